"""`tallib predict --online`: a line for each snippet, as it ends."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from tallib.errors import Faults
from tallib.inference.streaming import require_online, stream
from tallib.models import TaskModule
from tallib.structures import ScoreCurve, ScoreUpdate


def follow(
    model: TaskModule,
    stored: dict[str, Any],
    live: list[str],
    settings: dict[str, Any],
    faults: Faults,
    keep: bool,
) -> dict[str, ScoreCurve]:
    """The sources one after another. With `keep`, their curves as far as they got."""
    require_online(model)
    sources = dict(stored)
    for number, source in enumerate(live, start=1):
        from tallib.video import LiveSource

        name = str(LiveSource(source))
        sources[f"{name} ({number})" if name in sources else name] = source
    kept: dict[str, list[ScoreUpdate]] = {}
    with _ending_on_signals():
        for name, source in sources.items():
            with faults.collect(), closing(stream(model, source, **settings)) as updates:
                for update in updates:
                    if keep:
                        kept.setdefault(name, []).append(update)
                    line = f"{name}  {update.start:8.2f} {update.end:8.2f}  {update.score:.3f}"
                    print(line + "  ALARM" * update.alarm, flush=True)
    return {name: ScoreCurve.from_updates(updates) for name, updates in kept.items()}


@contextmanager
def _ending_on_signals() -> Iterator[None]:
    """Ctrl-C or a service's stop is how a camera's stream ends, so the results must still be written."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, before)
