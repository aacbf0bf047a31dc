"""Split, check and summarise: everything between a reader and a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tallib.data.checks import check_split, check_videos
from tallib.data.loading import memory_budget
from tallib.data.splits import Split
from tallib.data.summary import DataSummary
from tallib.formats.class_scores import read_class_scores, require_shared_classes
from tallib.structures import Video


@dataclass(frozen=True, repr=False)
class PreparedData:
    train: list[Video]
    val: list[Video]
    """Chooses the best epoch. If it is empty, the last epoch is taken."""
    test: list[Video]
    feature_dim: int
    split: Split

    @cached_property
    def summary(self) -> DataSummary:
        return DataSummary.of(self.train, self.feature_dim)

    def with_class_scores(self, path: str | Path) -> "PreparedData":
        """The same data, whose test videos will be labelled by an outside classifier's scores."""
        scores = read_class_scores(path, [video.id for video in self.test])
        require_shared_classes(path, scores, self.test)
        return replace(self, test=[replace(video, class_scores=scores[video.id]) for video in self.test])

    def __repr__(self) -> str:
        parts = {"training": self.train, "validation": self.val, "test": self.test}
        counts = ", ".join(
            f"{len(videos):,} {name} videos ({sum(len(video.segments) for video in videos):,} segments)"
            for name, videos in parts.items()
            if videos
        )
        return f"{counts}; {self.feature_dim} channels"


def prepare(
    videos: Sequence[Video],
    split: Split | None = None,
    *,
    test_only: bool = False,
    memory: float | None = None,
) -> PreparedData:
    """Split and check the videos. Up to `memory` bytes of features stay in memory (a quarter of it)."""
    split = split or Split()
    train, val, test = split(videos)
    if test_only:
        train, val = [], []
    checked, feature_dim = check_videos([*train, *val, *test], memory_budget() if memory is None else memory)
    in_order = iter(checked)
    train, val, test = ([next(in_order) for _ in part] for part in (train, val, test))
    if not test_only:
        check_split(train, test)
    return PreparedData(train, val, test, feature_dim, split)
