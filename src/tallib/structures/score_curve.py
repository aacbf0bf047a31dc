"""How anomalous each moment of a video is."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from tallib.errors import InputError
from tallib.structures.segments import Segments
from tallib.structures.tabular import Array, Tabular


class ScoreUpdate(NamedTuple):
    """One snippet of a stream."""

    start: float
    end: float
    score: float
    alarm: bool
    """Whether the score is above the model's threshold."""


class ScoreCurve(Tabular):
    """Each of `scores` holds from its entry in `times` until the next, and the last until `duration`.

    `events` are the stretches above the model's threshold, in order of time, each with its highest score.
    `online_scores`, if there are any, come from a head that sees only the past.
    """

    __slots__ = ("duration", "events", "online_scores", "scores", "times")

    def __init__(
        self,
        times: ArrayLike,
        scores: ArrayLike,
        events: Segments | None = None,
        online_scores: ArrayLike | None = None,
        duration: float | None = None,
    ) -> None:
        self.times: Array = np.asarray(times, np.float64)
        self.scores: Array = np.asarray(scores, np.float64)
        self.online_scores = None if online_scores is None else np.asarray(online_scores, np.float64)
        self.events, self.duration = Segments() if events is None else events, duration
        columns = self.columns().values()
        if not self.times.size or any(each.shape != (self.times.size,) for each in columns):
            raise InputError("A score curve needs at least one time, and one score for each.")
        if not all(np.isfinite(each).all() for each in columns) or (np.diff(self.times) <= 0).any():
            raise InputError("A score curve needs finite scores and rising times.")

    @classmethod
    def from_updates(cls, updates: list[ScoreUpdate]) -> Self:
        starts, ends, scores, alarms = zip(*updates, strict=True)
        return cls(starts, scores, duration=ends[-1]).with_events(np.array(alarms))

    @property
    def edges(self) -> Array:
        """[n + 1]: the seconds between which each score counts. The first one reaches back to 0."""
        end = self.duration or 2 * self.times[-1] - (self.times[-2] if len(self) > 1 else 0)
        return np.r_[0, self.times[1:], end].clip(0, end)

    def with_events(self, alarms: Array) -> Self:
        """The same curve with an event for each run of `alarms`, such as `curve.scores > 0.8`."""
        runs = np.flatnonzero(np.diff(alarms, prepend=False, append=False)).reshape(-1, 2)
        events = Segments(self.edges[runs], [self.scores[first:end].max() for first, end in runs])
        return type(self)(
            self.times, self.scores, events[events.lengths > 0], self.online_scores, self.duration
        )

    def columns(self) -> dict[str, Array]:
        """`event` numbers the events from 1, and is 0 outside them."""
        columns = {"time": self.times, "score": self.scores}
        if self.online_scores is not None:
            columns["online_score"] = self.online_scores
        begun = np.searchsorted(self.events.starts, self.times, side="right")
        return columns | {"event": begun * (self.times < np.r_[0, self.events.ends][begun])}

    def overview(self) -> dict[str, Array]:
        return self.events.columns() if len(self.events) else self.columns()

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        peak = self.scores.argmax()
        head = f"{len(self):,} scores, at most {self.scores[peak]:.3f} at {self.times[peak]:.2f} s"
        events = f"{len(self.events):,} event{'s' * (len(self.events) != 1)}"
        return "\n".join([f"{head}; {events}", *(self.events.ranked().table() if len(self.events) else [])])
