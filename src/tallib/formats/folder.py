"""A user's own data: a folder of features and a table of segments."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tallib.errors import Faults, InputError, require_positive, some
from tallib.formats.annotations import file_in, read_annotations
from tallib.formats.features import FEATURE_SUFFIXES, find_feature_files
from tallib.formats.names import VideoIndex
from tallib.structures import Video

log = logging.getLogger(__name__)


def read_folder(
    root: str | Path,
    *,
    annotations: str | Path | None = None,
    features: str | Path | None = None,
    feature_rate: float | None = None,
) -> list[Video]:
    """The videos of `root`, which holds features/, segments.csv and perhaps videos.csv.

    `annotations` and `features` name other places, inside `root` or anywhere.
    `feature_rate` is the rows a second; without it the rows lie evenly over each video's duration.
    """
    root = Path(str(root)).expanduser()
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. data.root must hold features/ and segments.csv.")
    if feature_rate is not None:
        require_positive("data.feature_rate", feature_rate)
    videos = read_annotations(locate(root, annotations) or root, root=root)
    folder = locate(root, features) or file_in(root, "features") or root / "features"
    return [replace(video, feature_rate=feature_rate) for video in with_features(videos, folder)]


def locate(root: Path, given: str | Path | None) -> Path | None:
    """A path that the user gave, from `root` or else from the working directory."""
    if given is None:
        return None
    path = Path(str(given)).expanduser()
    return root / path if (root / path).exists() else path


def with_features(videos: Sequence[Video], folder: Path) -> list[Video]:
    """The videos, each with its feature file and under that file's id.

    A missing file is left for the checks, which know whether the run needs it.
    """
    files = find_feature_files(folder)
    if not files:
        raise InputError(f"{folder} holds no features: one file a video ({', '.join(FEATURE_SUFFIXES)}).")
    index = VideoIndex(files)
    matched: dict[str, Video] = {}
    with Faults() as faults:
        for video in videos:
            with faults.collect():
                found = index.find(video.id, video.origin) or video.id
                video = replace(video, id=found, features=files.get(found))
                matched[found] = _joined(matched[found], video) if found in matched else video
    if unused := [name for name in files if name not in matched]:
        log.info(f"Not used, as the annotations do not name them: the features of {some(unused)}.")
    return list(matched.values())


def _joined(first: Video, second: Video) -> Video:
    """Two names for one file are one video if only their segments were given."""
    if any(video.duration or video.subset for video in (first, second)):
        raise InputError(f"{second} is listed twice (first in {first.origin}).")
    return replace(
        first,
        segments=first.segments + second.segments,
        segment_origins=first.segment_origins + second.segment_origins,
    )
