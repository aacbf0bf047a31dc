"""Ctrl-C and SIGTERM, held back until a run can be saved."""

import logging
import signal
import threading
from typing import Any, NoReturn

import pytorch_lightning as pl

log = logging.getLogger(__name__)


class StopRequest:
    """While it listens, either signal is only noted. A second Ctrl-C interrupts as usual."""

    def __init__(self) -> None:
        self._received: set[int] = set()
        self._handlers: dict[int, Any] = {}

    def listen(self) -> None:
        self._received.clear()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._handlers[number] = signal.signal(number, self._note)

    def stop_listening(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def is_made(self, trainer: pl.Trainer) -> bool:
        """Of any process. All must ask together."""
        own = bool(self._received)
        return own if trainer.world_size == 1 else trainer.strategy.reduce_boolean_decision(own, all=False)

    def exit(self, trainer: pl.Trainer) -> NoReturn:
        # Lightning kills a machine's first process when another one fails.
        raise SystemExit(0 if trainer.local_rank else 128 + min(self._received, default=signal.SIGTERM))

    def _note(self, number: int, frame: object) -> None:
        if number == signal.SIGINT and number in self._received:
            raise KeyboardInterrupt
        if not self._received:
            log.info("Stopping after this step or validation. Another Ctrl-C stops at once, without saving.")
        self._received.add(number)
