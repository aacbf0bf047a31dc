"""Work that the CPU does while the network runs."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor


class BackgroundList[Item]:
    """Drains lazy iterables on another thread, in order and one at a time, so that none pile up."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._running: Future[None] | None = None

    def extend(self, items: Iterable[Item]) -> None:
        self.result()
        # The thread ends with its job, so the model that holds this list can still be copied or forked.
        worker = ThreadPoolExecutor(1)
        self._running = worker.submit(self._items.extend, items)
        worker.shutdown(wait=False)

    def result(self) -> list[Item]:
        """Wait for the last job, and raise what it raised."""
        running, self._running = self._running, None
        if running:
            running.result()
        return self._items
