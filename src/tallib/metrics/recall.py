"""Average recall against the average number of proposals a video (AR@AN), as ActivityNet defines it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from tallib.errors import InputError
from tallib.ops import pair_iou
from tallib.structures import Array, Segments

ACTIVITYNET_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())
_POINTS = 100


@dataclass(frozen=True)
class RecallCurve:
    proposals: Array
    """[100]: the average number of proposals a video, in even steps up to the budget."""
    recall: Array
    """[thresholds, 100]"""

    @property
    def average(self) -> Array:
        return self.recall.mean(axis=0)

    @property
    def auc(self) -> float:
        """The area under the average, at most 0.99 because the curve starts at its first point."""
        return float(np.trapezoid(self.average, self.proposals) / self.proposals[-1])

    def at(self, proposals: float) -> float:
        """The average recall at the point nearest to this number of proposals."""
        return float(self.average[np.abs(self.proposals - proposals).argmin()])


def average_recall(
    predictions: Mapping[str, Segments],
    truth: Mapping[str, Segments],
    *,
    budget: float | None = 100,
    thresholds: Sequence[float] = ACTIVITYNET_THRESHOLDS,
) -> RecallCurve:
    """Each video gets a share of the budget in proportion to the proposals it has. Labels are ignored.

    `budget=None` uses every proposal. A video that is missing from `predictions` counts as missed.
    """
    videos = [video for video, segments in truth.items() if len(segments)]
    if not videos:
        raise InputError("Recall needs at least one labelled segment.")
    total = max(1, sum(map(len, predictions.values())))
    budget = budget or total / len(videos)
    ranked = [
        predictions[video].ranked().bounds if video in predictions else np.empty((0, 2)) for video in videos
    ]

    # The order of these operations is the official one, since the products are rounded down.
    available = np.array([len(bounds) for bounds in ranked])
    kept = np.minimum(available, (available * (budget * len(videos) / total)).astype(int))
    kept_total = max(1, kept.sum())
    fractions = np.arange(1, _POINTS + 1) / _POINTS * (budget * len(videos) / kept_total)
    used = np.minimum(kept[:, None], (kept[:, None] * fractions).astype(int))

    levels = np.array(thresholds, np.float64)
    recalled = np.zeros((len(levels), _POINTS + 1))
    for video, bounds, counts in zip(videos, ranked, used, strict=True):
        _count_recalled(np.ascontiguousarray(truth[video].bounds), bounds, counts, levels, recalled)
    recall = recalled.cumsum(axis=1)[:, :-1] / sum(len(truth[video]) for video in videos)
    return RecallCurve(fractions * kept_total / len(videos), recall)


@njit(cache=True)
def _count_recalled(truth: Array, proposals: Array, used: Array, thresholds: Array, recalled: Array) -> None:
    """Add each true segment to `recalled` [thresholds, points] at the first point that finds it."""
    for start, end in truth:
        best = -1.0
        for rank in range(used[-1]):
            overlap = pair_iou(start, end, proposals[rank, 0], proposals[rank, 1])
            if overlap > best:
                for level, threshold in enumerate(thresholds):
                    if best < threshold <= overlap:
                        recalled[level, np.searchsorted(used, rank + 1)] += 1
                best = overlap
