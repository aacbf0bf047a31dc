"""Find what happens in a video, and when.

>>> model = tallib.load("best.ckpt")
>>> tallib.predict(model, "match.npy", duration=90.0).to_dataframe()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallib.errors import InputError

if TYPE_CHECKING:
    from tallib.inference import load, predict

__version__ = "0.2.0"
__all__ = ["InputError", "load", "predict"]


def __getattr__(name: str) -> Any:
    # Lightning takes seconds to import, which `tallib --help` and `tallib score` must not pay.
    if name in __all__:
        return getattr(import_module("tallib.inference"), name)
    raise AttributeError(f"module 'tallib' has no attribute {name!r}")
