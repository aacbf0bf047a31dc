"""A user's own data: a folder of videos or features, and a table of segments."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tallib.errors import Faults, InputError, require_positive, some
from tallib.formats.annotations import file_in, read_annotations
from tallib.formats.features import FEATURE_SUFFIXES
from tallib.formats.media import find_feature_files, find_videos
from tallib.formats.names import VideoIndex
from tallib.structures import Video

log = logging.getLogger(__name__)


def read_folder(
    root: str | Path,
    *,
    annotations: str | Path | None = None,
    videos: str | Path | None = None,
    features: str | Path | None = None,
    feature_rate: float | None = None,
    fps: float | None = None,
) -> list[Video]:
    """The videos of `root`, which holds videos/ or features/, segments.csv and perhaps videos.csv.

    `annotations`, `videos` and `features` name other places, inside `root` or anywhere.
    `feature_rate` is the rows a second, of the features or of their extraction. Without it, features
    from another tool lie evenly over each video's duration. `fps` is for folders of images.
    """
    root = Path(str(root)).expanduser()
    if not root.is_dir():
        raise InputError(
            f"{root} is not a folder. data.root must hold segments.csv, and videos/ or features/."
        )
    for name, value in {"feature_rate": feature_rate, "fps": fps}.items():
        if value is not None:
            require_positive(f"data.{name}", value)
    listed = read_annotations(locate(root, annotations) or root, root=root)
    feature_folder = locate(root, features) or file_in(root, "features")
    video_folder = locate(root, videos) or file_in(root, "videos")
    for given, folder in ((features, feature_folder), (videos, video_folder)):
        if given is not None and folder and not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
    files = find_feature_files(feature_folder) if feature_folder else {}
    media = find_videos(video_folder or root) if video_folder or not files else {}
    if not files and not media:
        raise InputError(
            f"{video_folder or feature_folder or root} holds no videos and no features. Put video files into "
            f"videos/, or one file a video ({', '.join(FEATURE_SUFFIXES)}) into features/."
        )
    return [
        replace(video, feature_rate=feature_rate, fps=video.fps or (None if video.duration else fps))
        for video in _with_files(listed, files, media)
    ]


def locate(root: Path, given: str | Path | None) -> Path | None:
    """A path that the user gave, from `root` or else from the working directory."""
    if given is None:
        return None
    path = Path(str(given)).expanduser()
    return root / path if (root / path).exists() else path


def with_features(videos: Sequence[Video], folder: Path) -> list[Video]:
    files = find_feature_files(folder)
    if not files:
        raise InputError(f"{folder} holds no features: one file a video ({', '.join(FEATURE_SUFFIXES)}).")
    return _with_files(videos, files, {})


def _with_files(videos: Sequence[Video], features: dict[str, Path], media: dict[str, Path]) -> list[Video]:
    """The videos, each with its files and under their id.

    A missing file is left for the checks, which know whether the run needs it.
    """
    indexes = VideoIndex(features), VideoIndex(media)
    matched: dict[str, Video] = {}
    with Faults() as faults:
        for video in videos:
            with faults.collect():
                feature_id, media_id = (index.find(video.id, video.origin) or "" for index in indexes)
                found = feature_id or media_id or video.id
                video = replace(video, id=found, features=features.get(feature_id), media=media.get(media_id))
                matched[found] = _joined(matched[found], video) if found in matched else video
    used = {
        path for video in matched.values() for path in (video.features, video.media) if isinstance(path, Path)
    }
    for kind, files in {"the features of": features, "the videos": media}.items():
        if unused := [name for name, path in files.items() if path not in used]:
            log.info(f"Not used, as the annotations do not name them: {kind} {some(unused)}.")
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
