"""How well scores rank the positives above the negatives. Equal scores enter together."""

import numpy as np
from numpy.typing import ArrayLike

from tallib.errors import InputError
from tallib.structures import Array


def ranking_scores(
    scores: ArrayLike, positives: ArrayLike, negatives: ArrayLike | None = None
) -> dict[str, float]:
    """`ap`, `pr_auc` and `roc_auc`, from the arguments of `ranking_curves`."""
    recall, precision, false_alarm_rate = ranking_curves(scores, positives, negatives)
    return {
        "ap": float(np.diff(recall) @ precision[1:]),
        "pr_auc": float(np.trapezoid(precision, recall)),
        "roc_auc": float(np.trapezoid(recall, false_alarm_rate)),
    }


def ranking_curves(
    scores: ArrayLike, positives: ArrayLike, negatives: ArrayLike | None = None
) -> tuple[Array, Array, Array]:
    """Recall, precision and the false-alarm rate, as the threshold falls.

    `positives` are labels of 0 and 1, or with `negatives` how many items of each kind have each score.
    """
    positives = np.asarray(positives, np.float64)
    negatives = 1 - positives if negatives is None else np.asarray(negatives, np.float64)
    if not (positives.any() and negatives.any()):
        raise InputError("Ranking needs both positive and negative items.")
    counted = positives + negatives > 0
    _, level = np.unique(-np.asarray(scores, np.float64)[counted], return_inverse=True)
    hits, false_alarms = (np.bincount(level, each[counted]).cumsum() for each in (positives, negatives))
    precision = np.r_[1, hits / (hits + false_alarms)]
    return np.r_[0, hits / hits[-1]], precision, np.r_[0, false_alarms / false_alarms[-1]]


def precision_recall(scores: Array, hits: Array, num_true: int) -> tuple[Array, Array]:
    """Recall and precision after each right detection. Those between would only lower the precision."""
    ranks = 1 + np.flatnonzero(hits[np.argsort(-scores, kind="stable")])
    counts = np.arange(1, len(ranks) + 1)
    return counts / num_true, counts / ranks
