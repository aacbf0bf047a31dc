"""Results for new videos."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from tallib.data import EvaluationWindows
from tallib.data.checks import width_fault
from tallib.errors import Faults, InputError
from tallib.formats import as_features, read_features
from tallib.formats.class_scores import best_classes
from tallib.models import LocalizationModule
from tallib.structures import Segments, Video

_BATCH_SIZE = 16


def predict(
    model: LocalizationModule,
    features: Any,
    *,
    duration: float | None = None,
    class_scores: Mapping[str, float] | None = None,
) -> Segments:
    """The segments in one video, best first.

    `features` is a file, an array or a tensor of shape [time, channels]. `duration`, in seconds, may be
    left out if the model's training features all had one rate. `class_scores`, an outside classifier's
    for the whole video, label the segments in place of the model's own classifier.
    """
    if class_scores is not None:
        class_scores = best_classes(list(class_scores), list(class_scores.values()), "class_scores")
    video = replace(_video(model, "features", features, duration), class_scores=class_scores)
    return dict(_localize(model, [video]))["features"]


def predict_all(
    model: LocalizationModule,
    sources: Mapping[str, Any],
    duration: float | None,
    faults: Faults,
    class_scores: Mapping[str, Mapping[str, float]],
) -> Iterator[tuple[str, Segments]]:
    """As `predict` for many videos, in shared batches. One that cannot be used goes to `faults`."""
    waiting: list[Video] = []
    for name, features in sources.items():
        with faults.collect():
            waiting.append(
                replace(_video(model, name, features, duration), class_scores=class_scores.get(name))
            )
        if sum(model.sampling.steps(video).size for video in waiting) >= _BATCH_SIZE * model.sampling.length:
            yield from _localize(model, waiting)
            waiting = []
    yield from _localize(model, waiting)


def _video(model: LocalizationModule, name: str, source: Any, duration: float | None) -> Video:
    if isinstance(source, str | Path):
        origin, features = str(source), read_features(Path(source).expanduser())
    else:
        origin, features = "The array", as_features(source, "The array")
    if features.shape[1] != model.feature_dim:
        raise InputError(width_fault(origin, len(features), features.shape[1], model.feature_dim))
    video = model.timing.place(
        Video(name, features=features, num_rows=len(features), origin=origin), duration
    )
    model.sampling.steps(video)  # refuses one that is too long
    return video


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
