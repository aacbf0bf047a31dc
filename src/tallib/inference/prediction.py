"""Results for new videos."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from tallib.errors import Faults, InputError
from tallib.formats.class_scores import best_classes
from tallib.inference.inputs import videos_for
from tallib.models import LocalizationModule, TaskModule
from tallib.structures import Video


def predict(
    model: TaskModule,
    features: Any,
    *,
    duration: float | None = None,
    fps: float | None = None,
    class_scores: Mapping[str, float] | None = None,
) -> Any:
    """One video's `Segments`, best first, or from HL-Net its `ScoreCurve`.

    `features` is a video file or a folder of images, from which the model's own features are extracted,
    or a feature file, a list of the files of its crops and streams, or an array or a tensor of shape
    [time, channels]. Features need the `duration`, in seconds, unless we extracted them or the training
    features all had one rate. Images need it or `fps`.
    `class_scores`, an outside classifier's for the whole video, label the segments in place of the model's.
    """
    outside = {}
    if class_scores is not None:
        outside["video"] = best_classes(list(class_scores), list(class_scores.values()), "class_scores")
    with Faults() as faults:
        results = dict(
            predict_all(model, videos_for(model, {"video": features}, duration, fps, faults), outside)
        )
    return results["video"]


def predict_all(
    model: TaskModule, videos: Iterable[Video], class_scores: Mapping[str, Mapping[str, float]]
) -> Iterator[tuple[str, Any]]:
    """As `predict` for many videos with their features, in shared batches."""
    if class_scores and not isinstance(model, LocalizationModule):
        raise InputError(f"Class scores label segments, and a {type(model).__name__} finds none.")
    waiting, workload = [], 0.0
    for video in videos:
        waiting.append(replace(video, class_scores=class_scores.get(video.id)))
        if (workload := workload + model.workload(video)) >= 1:
            yield from model.find(waiting).items()
            waiting, workload = [], 0.0
    yield from model.find(waiting).items()
