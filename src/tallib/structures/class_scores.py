"""How likely each class is for a whole video."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from tallib.errors import InputError
from tallib.structures.tabular import Array, Tabular

_ROWS_PRINTED = 5


class ClassScores(Tabular, Mapping[str, float]):
    """A mapping from labels to scores, and the same as `labels` [n] and `scores` [n].

    The best class is first, and ties keep the order in which they were given.
    """

    __slots__ = ("labels", "scores")

    def __init__(self, labels: ArrayLike, scores: ArrayLike) -> None:
        names, values = np.asarray(labels, object), np.asarray(scores, np.float64)
        if not names.size or names.ndim != 1 or values.shape != names.shape or not np.isfinite(values).all():
            raise InputError("Class scores need at least one class, and a finite score for each.")
        order = np.argsort(-values, kind="stable")
        self.labels: Array = names[order]
        self.scores: Array = values[order]

    @property
    def label(self) -> str:
        """The best class."""
        return self.labels[0]

    def columns(self) -> dict[str, Array]:
        return {"label": self.labels, "score": self.scores}

    def __getitem__(self, label: str) -> float:
        if not len(found := self.scores[self.labels == label]):
            raise KeyError(label)
        return float(found[0])

    def __iter__(self) -> Iterator[str]:
        return iter(self.labels.tolist())

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        best = zip(self.labels[:_ROWS_PRINTED], self.scores, strict=False)
        rest = [f"{'...':>7}"] * (len(self) > _ROWS_PRINTED)
        return "\n".join(
            [f"{len(self):,} classes", *(f"{score:7.3f}  {label}" for label, score in best), *rest]
        )
