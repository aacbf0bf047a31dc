"""How well scores rank the positives above the negatives. Equal scores enter together."""

import numpy as np
from numpy.typing import ArrayLike

from tallib.errors import InputError


def ranking_scores(
    scores: ArrayLike, positives: ArrayLike, negatives: ArrayLike | None = None
) -> dict[str, float]:
    """`ap`, `pr_auc` and `roc_auc`.

    `positives` are labels of 0 and 1, or with `negatives` how many items of each kind have each score.
    """
    positives = np.asarray(positives, np.float64)
    negatives = 1 - positives if negatives is None else np.asarray(negatives, np.float64)
    if not (positives.any() and negatives.any()):
        raise InputError("Ranking needs both positive and negative items.")
    counted = positives + negatives > 0
    _, level = np.unique(-np.asarray(scores, np.float64)[counted], return_inverse=True)
    hits, false_alarms = (np.bincount(level, each[counted]).cumsum() for each in (positives, negatives))
    recall, precision = np.r_[0, hits / hits[-1]], np.r_[1, hits / (hits + false_alarms)]
    return {
        "ap": float(np.diff(recall) @ precision[1:]),
        "pr_auc": float(np.trapezoid(precision, recall)),
        "roc_auc": float(np.trapezoid(recall, np.r_[0, false_alarms / false_alarms[-1]])),
    }
