"""What speeds up the commands that load Lightning. It concerns the whole process, so only they may ask."""

import ctypes
import logging
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

from tallib.garbage import collection_paused

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4
"""Of malloc.h."""


@contextmanager
def loading_lightning() -> Iterator[None]:
    with collection_paused(for_good=True):
        _keep_freed_memory()
        if "torchmetrics" not in sys.modules:
            _load_base_of_torchmetrics()
        yield


def _keep_freed_memory() -> None:
    """Glibc hands each large tensor back to the system, and the next one pays for every page again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**30)


def _load_base_of_torchmetrics() -> None:
    """Lightning needs two classes. The rest, with torchvision and transformers, loads on first use."""
    spec = find_spec("torchmetrics")
    assert spec and spec.loader
    package = sys.modules["torchmetrics"] = module_from_spec(spec)
    names, finish = vars(package), spec.loader.exec_module
    try:
        names["_logger"] = logging.getLogger("torchmetrics")
        names["__version__"] = import_module("torchmetrics.__about__").__version__
        import_module("torchmetrics.utilities")  # first, as the two import each other
        names["Metric"] = import_module("torchmetrics.metric").Metric
        names["MetricCollection"] = import_module("torchmetrics.collections").MetricCollection
    except ImportError, AttributeError:  # a version with another layout loads whole
        for name in [name for name in sys.modules if name.partition(".")[0] == "torchmetrics"]:
            del sys.modules[name]
        return

    def missing(name: str) -> Any:
        del names["__getattr__"]
        finish(package)
        return getattr(package, name)

    names["__getattr__"] = missing
