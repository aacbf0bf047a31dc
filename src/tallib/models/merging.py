"""From the candidates of single windows to one result a video."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallib.data import Window
from tallib.errors import InputError, require_integer, require_number, require_positive
from tallib.ops import soft_nms
from tallib.structures import Array, Segments, Video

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


class WindowMerger:
    """Takes the windows of each video in order, and suppresses once over the whole video."""

    def __init__(self, suppression: Suppression, length: int) -> None:
        self.suppression, self.length = suppression, length
        self._pending: list[tuple[Array, Array]] = []

    def merge(
        self, windows: Sequence[Window], candidates: Iterable[tuple[Array, Array]]
    ) -> Iterator[tuple[Video, Segments]]:
        """Take each window's candidates, in its own steps. A video's last window gives its result."""
        for window, (bounds, scores) in zip(windows, candidates, strict=True):
            if window.steps.size != self.length:
                bounds, scores = self._owned(window, bounds + window.first, scores)
            self._pending.append((bounds, scores))
            if window.is_last:
                bounds, scores = (np.concatenate(parts) for parts in zip(*self._pending, strict=True))
                self._pending = []
                yield window.video, self._suppress(window, bounds, scores)

    def _suppress(self, window: Window, bounds: Array, scores: Array) -> Segments:
        if not np.isfinite(scores).all():
            raise InputError(
                f"The scores of {window.video.id!r} are not finite. Either training diverged (try a lower "
                "model.lr), or these features are far larger than the training ones."
            )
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
        owned = (
            (centres >= window.owned[0]) & (centres < window.owned[1]) & (bounds[:, 1] <= window.steps.size)
        )
        rows, most = owned.nonzero()[0], _CANDIDATES_PER_PROPOSAL * self.suppression.num_proposals
        if len(rows) > most:
            rows = np.sort(rows[np.argpartition(-scores[rows], most)[:most]])
        return bounds[rows], scores[rows]
