"""Results for new videos."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from tallib.data import EvaluationWindows
from tallib.errors import Faults
from tallib.formats.class_scores import best_classes
from tallib.inference.inputs import videos_for
from tallib.models import LocalizationModule
from tallib.structures import Segments, Video

_BATCH_SIZE = 16


def predict(
    model: LocalizationModule,
    features: Any,
    *,
    duration: float | None = None,
    fps: float | None = None,
    class_scores: Mapping[str, float] | None = None,
) -> Segments:
    """The segments in one video, best first.

    `features` is a video file or a folder of images, from which the model's own features are extracted,
    or a feature file, an array or a tensor of shape [time, channels]. Features need the `duration`, in
    seconds, unless we extracted them or the training features all had one rate. Images need it or `fps`.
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
    model: LocalizationModule, videos: Iterable[Video], class_scores: Mapping[str, Mapping[str, float]]
) -> Iterator[tuple[str, Segments]]:
    """As `predict` for many videos with their features, in shared batches."""
    waiting: list[Video] = []
    for video in videos:
        waiting.append(replace(video, class_scores=class_scores.get(video.id)))
        if sum(model.sampling.steps(each).size for each in waiting) >= _BATCH_SIZE * model.sampling.length:
            yield from _localize(model, waiting)
            waiting = []
    yield from _localize(model, waiting)


def _localize(model: LocalizationModule, videos: list[Video]) -> list[tuple[str, Segments]]:
    windows, merger = EvaluationWindows(videos, model.sampling), model.merger()
    with _evaluating(model):
        batches = (windows[indices].to(model.device) for indices in windows.batches(_BATCH_SIZE))
        return [(video.id, result) for batch in batches for video, result, _ in model.localize(batch, merger)]


@contextmanager
def _evaluating(model: LocalizationModule) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        with torch.inference_mode():
            yield
    finally:
        model.train(was_training)
