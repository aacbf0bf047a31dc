"""Keeping the garbage collector out of the way while millions of objects are made."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused(*, for_good: bool = False) -> Iterator[None]:
    """Looking for cycles adds a third to importing Lightning, and more to parsing a large JSON file.

    With `for_good`, all that exists at the end is never looked at again, which only a command may decide.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if for_good:
            gc.freeze()
            # Extension modules such as Triton's report the objects that were never collected as leaks.
            atexit.unregister(gc.unfreeze)
            atexit.register(gc.unfreeze)
        if was_enabled:
            gc.enable()
