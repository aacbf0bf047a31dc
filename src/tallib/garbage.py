"""Keeping the garbage collector out of the way while millions of objects are made."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STANDARD_ERROR = 2


@contextmanager
def collection_paused(*, for_good: bool = False) -> Iterator[None]:
    """Looking for cycles adds a third to importing Lightning, and more to parsing a large JSON file.

    With `for_good`, all that exists at the end is never looked at again, which only a command may decide.
    """
    was_enabled = gc.isenabled()
    if for_good and not gc.get_freeze_count():
        atexit.register(_drop_leak_reports)  # It is registered before the imports, so it runs after theirs.
    gc.disable()
    try:
        yield
    finally:
        if for_good:
            gc.freeze()
        if was_enabled:
            gc.enable()


def _drop_leak_reports() -> None:
    """Triton's C++ code lists frozen objects as leaks, and collecting them would add a second to a command.

    Python's own messages still reach the screen.
    """
    if "triton" in sys.modules and sys.stderr is sys.__stderr__:
        sys.stderr = os.fdopen(os.dup(_STANDARD_ERROR), "w", buffering=1, errors="backslashreplace")
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STANDARD_ERROR)
