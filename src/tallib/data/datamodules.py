"""The datamodule of each task."""

from collections.abc import Sequence
from typing import Any

from tallib.data.bags import EvaluationBags, TrainingBags, check_length
from tallib.data.datamodule import TaskDataModule
from tallib.data.preparation import PreparedData
from tallib.data.sampling import Sampling
from tallib.data.windows import EvaluationWindows, TrainingWindows
from tallib.errors import require_choice
from tallib.metrics import FRAME_RATES, PROTOCOLS
from tallib.structures import Video


class SegmentDataModule(TaskDataModule):
    """Cuts `data` the way that a model's `sampling` asks. `settings` are those of `TaskDataModule`."""

    def __init__(
        self,
        data: PreparedData,
        sampling: Sampling,
        *,
        batch_size: int = 8,
        augment: bool = True,
        protocol: str = "activitynet",
        **settings: Any,
    ) -> None:
        require_choice("data.protocol", protocol, PROTOCOLS)
        super().__init__(data, batch_size, protocol, **settings)
        self.sampling = sampling
        if data.train:
            self.train_samples = TrainingWindows(data.train, sampling, augment, data.summary.class_names)
        for video in (*data.val, *data.test):
            sampling.steps(video)  # a video that is too long is refused now, not after training

    def evaluation_batches(self, videos: Sequence[Video], size: int) -> tuple[EvaluationWindows, list[range]]:
        windows = EvaluationWindows(videos, self.sampling)
        return windows, windows.batches(size)

    def describe_samples(self) -> str:
        return str(self.sampling)


class AnomalyDataModule(TaskDataModule):
    """Whole videos, which in training keep `max_length` rows at most. `settings` are as above."""

    def __init__(
        self,
        data: PreparedData,
        max_length: int,
        *,
        batch_size: int = 32,
        augment: bool = True,
        protocol: str = "ucf_crime",
        **settings: Any,
    ) -> None:
        require_choice("data.protocol", protocol, FRAME_RATES)
        super().__init__(data, batch_size, protocol, **settings)
        self.max_length = max_length
        if data.train:
            self.train_samples = TrainingBags(data.train, max_length, augment)
        for video in (*data.val, *data.test):
            check_length(video)

    def evaluation_batches(self, videos: Sequence[Video], size: int) -> tuple[EvaluationBags, list[range]]:
        bags = EvaluationBags(videos)
        return bags, bags.batches()

    def describe_samples(self) -> str:
        return f"up to {self.max_length} snippets of each video"
