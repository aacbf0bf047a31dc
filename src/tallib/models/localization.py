"""The base of the models that find segments: one path from windows to results and scores."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from tallib.data import DataSummary, PreparedData, Sampling, WindowBatch
from tallib.errors import InputError
from tallib.layers import full_precision
from tallib.metrics import headline, score_segments
from tallib.models.background import BackgroundList
from tallib.models.base import TaskModule
from tallib.models.merging import Merged, Suppression, WindowMerger
from tallib.structures import Array, Segments, Video


class Found(NamedTuple):
    video: Video
    result: Segments
    """With labels, if the model gives any."""
    proposals: Segments
    """Without labels, and each stretch of time once. Recall is scored on these."""


class LocalizationModule(TaskModule):
    """A subclass supplies `settings_for`, `epochs_for`, `losses`, `candidates` and `configure_optimizers`."""

    monitor = "val/ar_auc"

    def __init__(
        self, *, feature_dim: int, sampling: Sampling, suppression: Suppression, cuda_graph: bool
    ) -> None:
        super().__init__(cuda_graph=cuda_graph)
        self.feature_dim, self.sampling, self.suppression = feature_dim, sampling, suppression
        self.results: dict[str, Segments] = {}
        """Of the latest validation or test, from all processes."""
        self.proposals: dict[str, Segments] = {}
        self._start_evaluation()

    @classmethod
    def settings_for(cls, summary: DataSummary, given: dict[str, Any]) -> dict[str, Any]:
        """The constructor arguments that suit the data, in view of those that the user has given."""
        return {"feature_dim": summary.feature_dim}

    @classmethod
    def for_data(cls, summary: DataSummary, **settings: Any) -> Self:
        """A model whose sizes and time scale suit the data. Any setting that is not None wins."""
        given = {name: value for name, value in settings.items() if value is not None}
        return cls(**{**cls.settings_for(summary, given), **given})

    def epochs_for(self, num_samples: int, batch_size: int) -> int:
        """How long to train on this many samples when nobody says."""
        raise NotImplementedError

    def objective(self, *batch: Tensor) -> Tensor:
        features, segments, _ = batch
        return self.losses(features, segments)

    def candidates(self, features: Tensor) -> Iterable[tuple[Array, Array]]:
        """For each window of a batch, bounds [n, 2] in steps and scores [n]."""
        raise NotImplementedError

    def curves(self, features: Tensor) -> Tensor:
        """[B, T, n]: values for each step, which `label` receives joined over the whole video."""
        return features[..., :0]

    def label(self, merged: Merged) -> Segments:
        """A video's result."""
        class_scores = merged.video.class_scores
        return merged.proposals if class_scores is None else merged.proposals.with_classes(class_scores)

    def merger(self) -> WindowMerger:
        return WindowMerger(self.suppression, self.sampling.length)

    def localize(self, batch: WindowBatch, merger: WindowMerger) -> Iterator[Found]:
        """The results of the videos that this batch completes. The network runs now, the merging lazily."""
        with full_precision(self.device):
            features = batch.features.to(self.dtype)
            curves, candidates = self.curves(features), self.candidates(features)
        completed = merger.merge(batch.windows, candidates, curves.detach().cpu().float().numpy())
        return (Found(merged.video, self.label(merged), merged.proposals) for merged in completed)

    def check_fits(self, data: PreparedData) -> None:
        super().check_fits(data)
        if data.feature_dim != self.feature_dim:
            raise InputError(
                f"The model takes features of {self.feature_dim} channels, but these have {data.feature_dim}."
            )

    def _start_evaluation(self) -> None:
        self._merger = self.merger()
        self._merging = BackgroundList[Found]()

    def _evaluate(self, batch: WindowBatch, batch_index: int) -> None:
        # Soft-NMS of this batch runs beside the network's pass over the next.
        self._merging.extend(self.localize(batch, self._merger))

    on_validation_epoch_start = on_test_epoch_start = on_predict_epoch_start = _start_evaluation
    validation_step = test_step = _evaluate

    def predict_step(self, batch: WindowBatch, batch_index: int) -> dict[str, Segments]:
        return {video.id: result for video, result, _ in self.localize(batch, self._merger)}

    def on_validation_epoch_end(self) -> None:
        self._score("val")

    def on_test_epoch_end(self) -> None:
        self._score("test")

    def _score(self, stage: str) -> None:
        own = self._merging.result()
        parts = [own]
        if self.trainer.world_size > 1:
            parts *= self.trainer.world_size
            torch.distributed.all_gather_object(parts, own)
        # By id, so that a repeated video counts once and the order is the same for any process count.
        finished = sorted({found.video.id: found for part in parts for found in part}.items())
        self.results = {name: found.result for name, found in finished}
        self.proposals = {name: found.proposals for name, found in finished}
        truth = {name: found.video.segments for name, found in finished}
        self.scores = {}
        if any(map(len, truth.values())):  # a few batches, as in a sanity check, may complete no such video
            protocol = getattr(self.trainer.datamodule, "protocol", "activitynet")  # type: ignore[attr-defined]
            ambiguous = {name: found.video.ambiguous for name, found in finished}
            self.scores = score_segments(self.results, truth, protocol, ambiguous, self.proposals)
            self.log_dict(
                {f"{stage}/{name}": value for name, value in headline(self.scores).items()}, sync_dist=True
            )
