"""From the candidates of single windows to one result a video."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallib.data import Window
from tallib.errors import InputError, require_integer, require_number, require_positive
from tallib.ops import soft_nms
from tallib.structures import Array, Segments, TimeGrid, Video

_CANDIDATES_PER_PROPOSAL = 20
"""What each window of a long video keeps until the last one is in, which bounds the memory."""


@dataclass(frozen=True)
class Suppression:
    """Soft-NMS's settings; see `tallib.ops.soft_nms`."""

    sigma: float
    low: float
    high: float
    num_proposals: int
    """For each window's length of video."""

    def __post_init__(self) -> None:
        require_positive("nms_sigma", self.sigma)
        require_number("nms_high", self.high, 0, 1)
        require_number("nms_low, which may not exceed nms_high,", self.low, 0, self.high)
        require_integer("num_proposals", self.num_proposals)


class Merged(NamedTuple):
    video: Video
    steps: TimeGrid
    proposals: Segments
    curves: Array
    """[steps, n]: whatever else the model says of each step."""


class WindowMerger:
    """Takes the windows of each video in order, and suppresses once over the whole video."""

    def __init__(self, suppression: Suppression, length: int) -> None:
        self.suppression, self.length = suppression, length
        self._pending: list[tuple[Array, Array, Array]] = []

    def merge(
        self, windows: Sequence[Window], candidates: Iterable[tuple[Array, Array]], curves: Array
    ) -> Iterator[Merged]:
        """Take each window's candidates, in its own steps, and its curves. A video's last window ends it."""
        for window, (bounds, scores), curve in zip(windows, candidates, curves, strict=True):
            if window.steps.size != self.length:
                bounds, scores = self._owned(window, bounds + window.first, scores)
                first, end = (math.ceil(min(max(0, edge), window.steps.size)) for edge in window.owned)
                curve = curve[first - window.first : end - window.first]
            self._pending.append((bounds, scores, curve))
            if window.is_last:
                bounds, scores, curve = (np.concatenate(parts) for parts in zip(*self._pending, strict=True))
                self._pending = []
                require_finite(window.video, scores, curve)
                yield Merged(window.video, window.steps, self._suppress(window, bounds, scores), curve)

    def _suppress(self, window: Window, bounds: Array, scores: Array) -> Segments:
        settings = self.suppression
        limit = math.ceil(settings.num_proposals * max(1, window.steps.size / self.length))
        picks, scores = soft_nms(
            bounds,
            scores,
            sigma=settings.sigma,
            low=settings.low,
            high=settings.high,
            limit=limit,
            unit=self.length,
        )
        seconds = window.steps.to_seconds(bounds[picks]).round(6).clip(0, window.video.end)
        inside = seconds[:, 0] < seconds[:, 1]
        return Segments(seconds[inside], scores[inside])

    def _owned(self, window: Window, bounds: Array, scores: Array) -> tuple[Array, Array]:
        centres = (bounds[:, 0] + bounds[:, 1]) / 2
        # In a short video's padding, only the step that touches the video can hold an end.
        inside = bounds[:, 1] < window.steps.size + 1
        owned = (centres >= window.owned[0]) & (centres < window.owned[1]) & inside
        rows, most = owned.nonzero()[0], _CANDIDATES_PER_PROPOSAL * self.suppression.num_proposals
        if len(rows) > most:
            rows = np.sort(rows[np.argpartition(-scores[rows], most)[:most]])
        return bounds[rows].clip(max=window.steps.size), scores[rows]


def require_finite(video: Video, *outputs: Array) -> None:
    if not all(np.isfinite(values).all() for values in outputs):
        raise InputError(
            f"The scores of {video.id!r} are not finite. Either training diverged (try a lower "
            "model.lr), or these features are far larger than the training ones."
        )
