"""What a web browser needs to know of a video."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tallib.structures import Array
from tallib.video.container import open_video
from tallib.video.frames import Size, each_frame
from tallib.video.image_folders import frame_files
from tallib.video.inspection import IMAGES_A_SECOND, inspect_media

_PLAYABLE = {
    **dict.fromkeys((".mp4", ".m4v", ".mov"), ("h264",)),
    ".webm": ("vp8", "vp9"),
}


@dataclass(frozen=True)
class Playback:
    edges: Array
    """[frames + 1]: the seconds between which each frame is shown."""
    size: Size
    is_playable: bool
    """Whether the usual browsers play the file as it is, on our clock."""


def playback_of(path: Path, fps: float | None = None) -> Playback:
    with closing(each_frame(path)) as frames:
        size = next(frames).source_size
    if path.is_dir():
        return Playback(np.arange(len(frame_files(path)) + 1) / (fps or IMAGES_A_SECOND), size, False)
    with open_video(path) as file:
        codec, tick = file.video.codec_context, float(file.video.time_base or 0)
        is_usual = codec.name in _PLAYABLE.get(path.suffix.lower(), ()) and codec.pix_fmt in (
            "yuv420p",
            "yuvj420p",
        )
        packets = (each for each in file.packets(file.video) if each.size and not each.is_discard)
        times = tick * np.sort([stamp for each in packets if (stamp := file.stamp(each)) is not None])
        starts_at_zero = abs(times[0]) < file.frame_seconds
    return Playback(np.r_[times - times[0], inspect_media(path).duration], size, is_usual and starts_at_zero)
