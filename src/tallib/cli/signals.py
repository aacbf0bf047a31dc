"""How a command ends on SIGTERM."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(KeyboardInterrupt):
    """SIGTERM."""


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """So that it ends a command as Ctrl-C does, with scratch files removed and a stream's results written."""

    def interrupt(*_: object) -> None:
        raise Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
