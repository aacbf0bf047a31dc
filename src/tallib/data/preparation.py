"""Split, check, extract and summarise: everything between a reader and a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tallib.data.checks import check_split, check_videos
from tallib.data.loading import load_features, memory_budget
from tallib.data.sources import FeatureRequest, extract_missing, plan_features
from tallib.data.splits import Split
from tallib.data.summary import DataSummary
from tallib.errors import Faults, all_faults_at_once, has_gathered_faults
from tallib.formats.class_scores import read_class_scores, require_shared_classes
from tallib.structures import Extraction, Video


@dataclass(frozen=True, repr=False)
class PreparedData:
    train: list[Video]
    val: list[Video]
    """Chooses the best epoch. If it is empty, the last epoch is taken."""
    test: list[Video]
    feature_dim: int
    """0 while all the features are still to be extracted."""
    split: Split
    extraction: Extraction | None = None
    """How the features are made from the videos, unless another tool made them."""

    @property
    def videos(self) -> list[Video]:
        return [*self.train, *self.val, *self.test]

    @cached_property
    def summary(self) -> DataSummary:
        return DataSummary.of(self.train, self.feature_dim)

    def extracted(self, memory: float | None = None, devices: Sequence[str] | None = None) -> "PreparedData":
        """The same data with the missing features extracted, or taken from the cache."""
        missing = [video for video in self.videos if video.features is None]
        if not missing or not self.extraction:
            return self
        held = sum(video.features.nbytes for video in self.videos if isinstance(video.features, np.ndarray))
        budget = (memory_budget() if memory is None else memory) - held
        with Faults() as faults:
            loaded = load_features(extract_missing(missing, self.extraction, devices), budget, faults)
        done = {old: new for old, (new, _) in zip(missing, loaded, strict=True)}
        train, val, test = (
            [done.get(video, video) for video in part] for part in (self.train, self.val, self.test)
        )
        return replace(self, train=train, val=val, test=test, feature_dim=loaded[0][1])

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
        features = [f"{self.feature_dim} channels" if self.feature_dim else "", str(self.extraction or "")]
        return f"{counts}; {' of '.join(filter(None, features))}"


def prepare(
    videos: Sequence[Video],
    split: Split | None = None,
    *,
    extractor: str | Sequence[str] | None = None,
    crops: int | None = None,
    test_only: bool = False,
    memory: float | None = None,
    devices: Sequence[str] | None = None,
) -> PreparedData:
    """Split and check the videos, and extract the features that they lack.

    Up to `memory` bytes of features stay in memory (a quarter of it). `devices` are the extractors':
    by default every GPU, or the CPU.
    """
    checked = check_data(videos, split or Split(), FeatureRequest(extractor, crops), test_only, memory)
    return checked.extracted(memory, devices)


def check_data(
    videos: Sequence[Video], split: Split, request: FeatureRequest, test_only: bool, memory: float | None
) -> PreparedData:
    """All that `prepare` does short of extracting, so that no fault waits for hours of that."""
    with all_faults_at_once():
        train, val, test = split(videos)
        if test_only:
            train, val = [], []
        with Faults() as faults:
            planned, extraction = plan_features([*train, *val, *test], train, request, faults)
        budget = memory_budget() if memory is None else memory
        checked, feature_dim = check_videos([*train, *val, *test], planned, budget)
        train, val, test = (
            [checked[each.id] for each in part if each.id in checked] for part in (train, val, test)
        )
        if not test_only and not has_gathered_faults():
            check_split(train, test)
    return PreparedData(train, val, test, feature_dim, split, extraction)
