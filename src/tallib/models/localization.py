"""The base of the models that find segments: one path from windows to results and scores."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from tallib.data import EvaluationWindows, PreparedData, Sampling, SegmentDataModule, WindowBatch
from tallib.data.preparation import SEGMENTS
from tallib.layers import full_precision
from tallib.metrics import score_segments
from tallib.models.background import BackgroundList
from tallib.models.features import FeatureModule
from tallib.models.merging import Merged, Suppression, WindowMerger
from tallib.structures import Array, Segments, Video

_BATCH_SIZE = 16


class Found(NamedTuple):
    video: Video
    result: Segments
    """With labels, if the model gives any."""
    proposals: Segments
    """Without labels, and each stretch of time once. Recall is scored on these."""


class LocalizationModule(FeatureModule):
    """A subclass supplies `settings_for`, `epochs_for`, `losses`, `candidates` and `configure_optimizers`."""

    task = SEGMENTS
    monitor = "val/ar_auc"

    def __init__(
        self, *, feature_dim: int, sampling: Sampling, suppression: Suppression, cuda_graph: bool
    ) -> None:
        super().__init__(feature_dim=feature_dim, cuda_graph=cuda_graph)
        self.sampling, self.suppression = sampling, suppression
        self.proposals: dict[str, Segments] = {}
        """Those that the `results` were made from."""
        self._start_evaluation()

    def datamodule(self, data: PreparedData, **settings: Any) -> SegmentDataModule:
        return SegmentDataModule(data, self.sampling, **settings)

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

    def workload(self, video: Video) -> float:
        return self.sampling.steps(video).size / (_BATCH_SIZE * self.sampling.length)

    def find(self, videos: Sequence[Video]) -> dict[str, Segments]:
        windows, merger = EvaluationWindows(videos, self.sampling), self.merger()
        with self.evaluating():
            batches = (windows[indices].to(self.device) for indices in windows.batches(_BATCH_SIZE))
            return {
                video.id: result for batch in batches for video, result, _ in self.localize(batch, merger)
            }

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

    def conclude(self, stage: str) -> None:
        finished = self.from_all_processes(
            {found.video.id: found for found in self._merging.result()}
        ).items()
        self.results = {name: found.result for name, found in finished}
        self.proposals = {name: found.proposals for name, found in finished}
        truth = {name: found.video.segments for name, found in finished}
        self.scores = {}
        if any(map(len, truth.values())):  # a few batches, as in a sanity check, may complete no such video
            ambiguous = {name: found.video.ambiguous for name, found in finished}
            self.scores = score_segments(
                self.results, truth, self.protocol("activitynet"), ambiguous, self.proposals
            )
