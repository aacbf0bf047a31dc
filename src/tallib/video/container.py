"""Opening a video file, and its packets on one unbroken clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from packaging.version import Version

from tallib.errors import InputError

MAX_PIXELS = 8192 * 8192
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,gif,yuv4mpegpipe"
# Containers only: a playlist under a video's name would make FFmpeg open other files or addresses.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": CONTAINERS,
    "max_pixels": str(MAX_PIXELS),
}
ANY_TAGS: dict[str, Any] = {} if Version(av.__version__) >= Version("19.2") else {"metadata_errors": "ignore"}
"""A title that is not UTF-8 must not keep a file from opening. Newer PyAV sees to that by itself."""
_LONGEST_STEP_BACK, _LONGEST_GAP = 0.5, 10.0
"""Seconds. Beyond them, a broadcast stream's clock has been reset, as where two files were joined."""
_FALLBACK_FPS = 25


class VideoFile:
    def __init__(self, name: str, container: InputContainer) -> None:
        self.name, self.container = name, container
        films = [
            each
            for each in container.streams.video
            if not each.disposition & av.stream.Disposition.attached_pic
        ]
        if not films:
            raise InputError(f"{name} has no video track.")
        self.video = max(films, key=_is_default)
        if self.video.codec_context is None:
            raise InputError(f"{name} has a video codec that FFmpeg cannot decode.")
        if self.video.codec_context.width * self.video.codec_context.height > MAX_PIXELS:
            raise InputError(f"{name} has frames of more than the limit of {MAX_PIXELS:,} pixels.")
        self.video.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        sounds = [each for each in container.streams.audio if each.codec_context is not None]
        self.audio = max(sounds, key=_is_default, default=None)
        self.frame_seconds = float(1 / (self.video.guessed_rate or self.video.average_rate or _FALLBACK_FPS))
        self.clock_may_jump = av.format.Flags.ts_discont in av.format.Flags(container.format.flags)
        self.clock_has_jumped = False
        self.has_display_times = container.format.name not in ("avi", "asf")
        """The others store only decoding times, and FFmpeg's guesses from them can be out of order."""

    def use_threads(self, count: int) -> None:
        if not self.video.codec_context.is_open:  # a caller's own container may have been read from
            self.video.codec_context.thread_type, self.video.codec_context.thread_count = "AUTO", count

    def packets(self, *streams: Any) -> Iterator[Any]:
        """Of these streams or all. Each stream ends with an empty packet, which drains its decoder."""
        offsets: dict[int, int] = {}
        expected: dict[int, int] = {}
        for packet in self.container.demux(*streams):
            if self.clock_may_jump and packet.dts is not None:
                index = packet.stream_index
                jump = packet.dts - expected.get(index, packet.dts)
                if not -_LONGEST_STEP_BACK <= jump * packet.time_base <= _LONGEST_GAP:
                    offsets[index] = offsets.get(index, 0) - jump
                    self.clock_has_jumped = True
                expected[index] = packet.dts + (packet.duration or 0)
                packet.dts += offsets.get(index, 0)
                if packet.pts is not None:
                    packet.pts += offsets.get(index, 0)
            yield packet

    def picture_packets(self) -> Iterator[Any]:
        return (each for each in self.packets(self.video) if each.size and not each.is_discard)

    def stamp(self, item: Any) -> int | None:
        """When a video packet or frame is shown, in its stream's time base."""
        return item.pts if self.has_display_times else item.dts


def _is_default(stream: av.stream.Stream) -> bool:
    return av.stream.Disposition.default in stream.disposition


@contextmanager
def open_video(path: Path) -> Iterator[VideoFile]:
    try:
        with av.open(f"file:{path.absolute()}", options=_OPTIONS, **ANY_TAGS) as container:
            yield VideoFile(str(path), container)
    except av.FFmpegError as error:
        known = isinstance(error, FileNotFoundError | PermissionError)
        raise InputError(
            f"{path}: {error.strerror}." if known else f"{path} is not a video, or is damaged or cut off."
        ) from error
