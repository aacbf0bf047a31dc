"""Feature files that are named <id>__<crop>, or <id>__vggish for the sound of all crops."""

import re
from collections.abc import Iterable
from pathlib import Path

_SUFFIX = re.compile(r"(?<=[^/])__(\d|vggish)$")


def split_crop(name: str) -> tuple[str, str | None]:
    """The video's id, which may itself hold `__`, and the suffix."""
    found = _SUFFIX.search(name)
    return (name[: found.start()], found[1]) if found else (name, None)


def by_video(files: Iterable[tuple[str, Path]]) -> dict[str, tuple[Path, ...]]:
    """Of one stream's named files, each video's in the order of the crops."""
    crops: dict[str, dict[str, Path]] = {}
    for name, path in files:
        video, crop = split_crop(name)
        if crop:
            crops.setdefault(video, {})[crop] = path
    return {video: tuple(paths[crop] for crop in sorted(paths)) for video, paths in crops.items()}


def with_crops(files: dict[str, Path]) -> dict[str, tuple[Path, ...]]:
    """Each file under its own name, and the files of a video's crops under the video's."""
    return by_video(files.items()) | {name: (path,) for name, path in files.items()}
