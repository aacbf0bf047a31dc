"""Choosing a time scale from the lengths of the training labels."""

import numpy as np

from tallib.data.summary import DataSummary
from tallib.structures import Array

_MEDIAN_STEPS = 8
"""Finer steps draw boundaries better, but the convolutions see less around them."""
_RECALL_GAIN = 0.05
"""A departure from the plain choice must raise the reachable recall by this much."""


def choose_step(summary: DataSummary, longest: int, median_steps: int = _MEDIAN_STEPS) -> float:
    """The seconds of a step, for windows that hold segments of up to `longest` steps.

    The median segment gets about `median_steps`, or the nearest number that suits the spread of lengths.
    A step is never shorter than a feature row.
    """
    lengths = summary.segment_lengths
    plain = max(summary.row_seconds, float(np.median(lengths)) / median_steps)
    steps = np.maximum(summary.row_seconds, plain * 2 ** (np.arange(-12, 21) / 4))
    recalls = np.array([_reachable_recall(summary, lengths / step, longest) for step in steps])
    good = steps[recalls >= recalls.max() - _RECALL_GAIN]
    return float(f"{good[np.abs(np.log(good / plain)).argmin()]:.6g}")


def choose_mode(summary: DataSummary, length: int, step: float, longest: int) -> str:
    """Rescaling where segments grow with their videos, or windows of this `step` where they do not."""
    rescaled = _reachable_recall(summary, summary.segment_shares * length, length)
    gain = rescaled - _reachable_recall(summary, summary.segment_lengths / step, longest)
    # Where both would do, windows are safer: they keep working on a video of any other length.
    return "rescale" if gain > _RECALL_GAIN else "windows"


def _reachable_recall(summary: DataSummary, lengths: Array, longest: int) -> float:
    """Roughly the average recall of a perfect model if the segments have these lengths in steps."""
    # Rounding moves each end by a quarter of a step, or of a row if that is longer, on average.
    best_iou = np.minimum(1 - 0.5 / (np.minimum(lengths, summary.segment_rows) + 0.25), longest / lengths)
    return float(((best_iou - 0.475) / 0.5).clip(0, 1).mean())
