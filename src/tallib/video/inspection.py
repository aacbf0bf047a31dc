"""What can be known of a video without decoding it."""

import math
from dataclasses import dataclass
from pathlib import Path

import av

from tallib.errors import InputError
from tallib.video.container import VideoFile, open_video
from tallib.video.decoding import timed_frames
from tallib.video.image_folders import frame_files

IMAGES_A_SECOND = 25.0
"""Of a folder of images, where nobody says and no result's times depend on it."""
_SLACK_SECONDS, _SLACK_SHARE = 0.5, 0.01
"""A whole file may end this much sooner than its header says."""


@dataclass(frozen=True)
class Media:
    path: Path
    duration: float
    """From the start of the first frame to the end of the last."""
    has_sound: bool = False


def inspect_media(path: Path, *, fps: float | None = None, duration: float | None = None) -> Media:
    """A file's true duration, from its packets: headers lack it or lie. Images need `fps` or `duration`."""
    if path.is_dir():
        count = len(frame_files(path))
        if not (seconds := count / fps if fps else duration):
            raise InputError(
                f"{path} is a folder of images, which have no times. Give their frame rate: "
                "--fps, data.fps, or a column fps or duration in videos.csv."
            )
        return Media(path, seconds)
    with open_video(path) as file:
        return Media(path, round(_end(file) - _first_frame_time(path), 6), file.audio is not None)


def frame_rate(path: Path, fps: float | None = None) -> float:
    """A file's mean one, or a folder's `fps`."""
    if path.is_dir():
        return fps or IMAGES_A_SECOND
    with open_video(path) as file:
        count = sum(1 for _ in file.picture_packets())
    return count / inspect_media(path).duration


def _end(file: VideoFile) -> float:
    ends: dict[int, float] = {}
    last, index = -math.inf, file.video.index
    for packet in file.packets():
        stamp = file.stamp(packet) if packet.stream_index == index else packet.pts
        if stamp is None or packet.is_discard:
            continue
        tick = packet.time_base.numerator / packet.time_base.denominator
        end = (stamp + (packet.duration or 0)) * tick
        ends[packet.stream_index] = max(end, ends.get(packet.stream_index, end))
        if packet.stream_index == index:
            last = max(last, stamp * tick)
    if index not in ends:
        raise InputError(f"{file.name} has no frames.")
    # A frame of an AVI file is one tick long, or several with only the first one stored.
    end = ends[index] if ends[index] > last and file.has_display_times else last + file.frame_seconds
    _require_whole(file, end, max(end, *ends.values()))
    return end


def _require_whole(file: VideoFile, video_end: float, end: float) -> None:
    name = file.container.format.name
    if name == "avi":
        promised, end = float(file.video.frames * (file.video.time_base or 0)), video_end
    elif name.startswith(("mov", "matroska")):
        promised = (file.container.duration or 0) / av.time_base
    else:
        return  # the others' durations are FFmpeg's estimates
    if end < promised * (1 - _SLACK_SHARE) - _SLACK_SECONDS:
        raise InputError(f"{file.name} is cut off: it ends after {end:.1f} of its {promised:.1f} s.")


def _first_frame_time(path: Path) -> float:
    """A recording may begin between two key frames, with packets that give no picture."""
    with open_video(path) as file:
        return next(timed_frames(file))[0] or 0.0
