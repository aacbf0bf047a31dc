"""The base of the models that find tubes: from stretches of frames to results and scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tallib.data import PreparedData, TubeDataModule
from tallib.data.frames import FrameFormat, footage_of
from tallib.data.preparation import TUBES
from tallib.data.tubelets import Stretch, TubeletSampling
from tallib.errors import InputError, require_integer, require_number, some
from tallib.formats.names import label_key
from tallib.layers import full_precision
from tallib.metrics.tubes import VideoMatches, match_video, summarize
from tallib.models.base import TaskModule
from tallib.models.tube_finding import TubeFinder, TubeletDetector
from tallib.ops.boxes import frame_detections
from tallib.ops.linking import Linker
from tallib.structures import Tubes, tube_classes


class TubeModule(TaskModule):
    """A subclass supplies `detector`, `losses`, `epochs_for` and `configure_optimizers`."""

    task = TUBES
    monitor = "val/video_map_50"
    mixes_on_cpu = True

    def __init__(
        self,
        *,
        wanted: FrameFormat,
        sampling: TubeletSampling,
        min_score: float,
        min_frames: int,
        max_score_ratio: float,
    ) -> None:
        super().__init__()
        require_number("min_score", min_score, 0, 1)
        require_integer("min_frames", min_frames)
        if max_score_ratio != 0:
            require_number("max_score_ratio, unless it is 0,", max_score_ratio, 1)
        self.frame_format, self.sampling = wanted, sampling
        self._linking: dict[str, Any] = {
            "min_score": min_score,
            "min_frames": min_frames,
            "max_ratio": max_score_ratio,
        }
        self.frame_sizes: dict[str, tuple[int, int]] = {}
        """Of the videos of `results`."""
        self._start_evaluation()

    def detector(self, streaming: bool = False) -> TubeletDetector:
        """With `streaming`, one that is set up for a frame at a time."""
        raise NotImplementedError

    def finder(self, size: tuple[int, int], keep: bool = False, streaming: bool = False) -> TubeFinder:
        """For a new video of this width and height."""
        linker = Linker(self.class_names, self.sampling.num_frames, **self._linking)
        return TubeFinder(self.detector(streaming), linker, size, self._exactly, keep)

    @contextmanager
    def _exactly(self) -> Iterator[None]:
        with self.evaluating(), full_precision(self.device):
            yield

    def datamodule(self, data: PreparedData, **settings: Any) -> TubeDataModule:
        return TubeDataModule(data, self.frame_format, self.sampling, **settings)

    def check_fits(self, data: PreparedData) -> None:
        super().check_fits(data)
        tested = tube_classes(data.test)
        if not data.train and set(map(label_key, tested)).isdisjoint(map(label_key, self.class_names)):
            raise InputError(f"The model finds {some(self.class_names)}, but the data has {some(tested)}.")

    def _start_evaluation(self) -> None:
        self._finder: TubeFinder | None = None
        self._finished: dict[str, tuple[Tubes, VideoMatches, tuple[int, int]]] = {}

    def _evaluate(self, batch: Stretch, batch_index: int) -> None:
        video, datamodule = batch.video, self.trainer.datamodule  # type: ignore[attr-defined]
        keep = getattr(datamodule, "score_unlinked", False)
        if not (ended := self._read_on(batch, keep)):
            return
        tubes, finder = ended
        unlinked = None
        if finder.windows is not None:
            rows = frame_detections(finder.windows, finder.num_frames)
            unlinked = {self.class_names[label]: own for label, own in rows.items()}
        size = footage_of(video).size
        self._finished[video.id] = (
            tubes,
            match_video(tubes, video.true_tubes(size), self.protocol("act"), unlinked),
            size,
        )

    on_validation_epoch_start = on_test_epoch_start = on_predict_epoch_start = _start_evaluation
    validation_step = test_step = _evaluate

    def predict_step(self, batch: Stretch, batch_index: int) -> dict[str, Tubes]:
        ended = self._read_on(batch, False)
        return {batch.video.id: ended[0]} if ended else {}

    def _read_on(self, batch: Stretch, keep: bool) -> tuple[Tubes, TubeFinder] | None:
        """The video's tubes, if this is its last stretch."""
        finder = self._finder = self._finder or self.finder(footage_of(batch.video).size, keep)
        images = dict(zip(self.frame_format.modalities, batch.tensors, strict=True))
        finder.push(images)
        if not batch.is_last:
            return None
        self._finder = None
        return finder.result(), finder

    def conclude(self, stage: str) -> None:
        finished = self.from_all_processes(self._finished)
        self.results = {name: tubes for name, (tubes, _, _) in finished.items()}
        self.frame_sizes = {name: size for name, (_, _, size) in finished.items()}
        matches = [each for _, each, _ in finished.values()]
        # A trial run's few batches may hold no video with a tube.
        is_labelled = any(each.num_true for video in matches for each in video.tubes.values())
        self.scores = summarize(matches, self.protocol("act")) if is_labelled else {}
