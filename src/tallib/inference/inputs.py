"""From what a user hands to `predict` to videos with features that suit the model."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tallib.data.checks import width_fault
from tallib.data.sources import OUTSIDE_FEATURES, as_extracted
from tallib.errors import Faults, InputError, require_positive, some
from tallib.formats import as_features, read_features
from tallib.formats.extracted import read_extracted
from tallib.formats.media import is_feature_file
from tallib.models import LocalizationModule
from tallib.structures import Video


def videos_for(
    model: LocalizationModule,
    sources: Mapping[str, Any],
    duration: float | None,
    fps: float | None,
    faults: Faults,
) -> Iterator[Video]:
    """In order, each source that can be used: a video, a feature file or an array."""
    if duration is not None:
        require_positive("The duration", duration)
    paths = {name: Path(each).expanduser() for name, each in sources.items() if isinstance(each, str | Path)}
    films = [
        Video(name, media=path, duration=duration, fps=fps)
        for name, path in paths.items()
        if not is_feature_file(path)
    ]
    extracted = _extracted(model, films, faults) if films else {}
    failed = {film.id for film in films} - extracted.keys()
    for name, source in {**sources, **paths, **extracted}.items():
        video = None
        if name not in failed:
            with faults.collect():
                video = _with_features(model, name, source, duration)
        if video:
            yield video


def _extracted(model: LocalizationModule, films: list[Video], faults: Faults) -> dict[str, Path]:
    if not model.extraction:
        faults.add(f"{some([film.media for film in films])}: not a feature file. {OUTSIDE_FEATURES}")
        return {}
    from tallib.extractors.pipeline import extract_all
    from tallib.extractors.sources import inspect_videos

    return dict(extract_all(inspect_videos(films, faults), model.extraction, faults, [str(model.device)]))


def _with_features(model: LocalizationModule, name: str, source: Any, duration: float | None) -> Video:
    if isinstance(source, Path):
        origin, features, record = str(source), read_features(source), read_extracted(source)
    else:
        origin, features, record = "The array", as_features(source, "The array"), None
    fault = record and model.extraction and model.extraction.mismatch(record.extraction, f"{origin} holds")
    if fault:
        raise InputError(f"{fault} Predict on the video, or use tallib extract --like CHECKPOINT.")
    if features.shape[1] != model.feature_dim:
        raise InputError(width_fault(origin, len(features), features.shape[1], model.feature_dim))
    video = Video(name, features=features, num_rows=len(features), origin=origin)
    video = as_extracted(video, record) if record else model.timing.place(video, duration)
    model.sampling.steps(video)  # refuses one that is too long
    return video
