"""From what a user hands to `predict` to videos with features that suit the model."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tallib.data.checks import width_fault
from tallib.data.loading import read_any, with_sizes
from tallib.data.sources import OUTSIDE_FEATURES, as_extracted
from tallib.errors import Faults, InputError, require_positive, some
from tallib.extractors.names import has_sound
from tallib.formats.extracted import Extracted, read_extracted
from tallib.formats.media import is_feature_file
from tallib.formats.streams import spelled_out
from tallib.inference.joining import as_streams
from tallib.models import FeatureModule
from tallib.structures import Video


def videos_for(
    model: FeatureModule,
    sources: Mapping[str, Any],
    duration: float | None,
    fps: float | None,
    faults: Faults,
) -> Iterator[Video]:
    """In order, each source that can be used: a video, or what `with_features` takes."""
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
                read = with_features(model, name, source, duration)
                model.workload(read)  # refuses one that is too long
                video = read
        if video:
            yield video


def _extracted(model: FeatureModule, films: list[Video], faults: Faults) -> dict[str, Path]:
    if not model.extraction:
        faults.add(cannot_take_videos(model, some([film.media for film in films])))
        return {}
    from tallib.extractors.pipeline import extract_all
    from tallib.extractors.sources import inspect_videos
    from tallib.video.reading import warn_of_silence

    sources = {}
    for name, source in inspect_videos(films, faults).items():
        with faults.collect():
            # One that is too long is refused now, not after hours of extraction.
            model.workload(as_extracted(Video(name), Extracted(model.extraction, source.media.duration)))
            sources[name] = source
    silent = [source.media.path for source in sources.values() if not source.media.has_sound]
    if silent and model.task.listens and has_sound(model.extraction.extractors):
        warn_of_silence(some(silent))
    return dict(extract_all(sources, model.extraction, faults, [str(model.device)]))


def cannot_take_videos(model: FeatureModule, names: str) -> str:
    reason = OUTSIDE_FEATURES
    if model.feature_source:
        reason = (
            f"These weights take {model.feature_source} only: {spelled_out(model.streams)}. "
            "tallib cannot make those from a video. Give it such files, or train on your videos."
        )
    return f"{names}: not a feature file. {reason}"


def _is_file_list(source: object) -> bool:
    return isinstance(source, list | tuple) and bool(source) and isinstance(source[0], str | Path)


def with_features(model: FeatureModule, name: str, source: Any, duration: float | None) -> Video:
    """From a feature file, the files of a video's crops and streams, or an array."""
    origin, record = "The array", None
    if isinstance(source, Path):
        origin, record = str(source), read_extracted(source)
    if _is_file_list(source) or (isinstance(source, Path) and len(model.streams) > 1):
        paths = [source] if isinstance(source, Path) else [Path(each).expanduser() for each in source]
        origin, source = str(paths[0]), as_streams(paths, model.streams)
    features = read_any(source, origin, model.task.keeps_crops)
    fault = record and model.extraction and model.extraction.mismatch(record.extraction, f"{origin} holds")
    if fault:
        raise InputError(f"{fault} Predict on the video, or use tallib extract --like CHECKPOINT.")
    if features.shape[-1] != model.feature_dim:
        raise InputError(width_fault(origin, len(features), features.shape[-1], model.feature_dim))
    video = with_sizes(Video(name, features=features, origin=origin), features)
    return as_extracted(video, record) if record else model.timing.place(video, duration)
