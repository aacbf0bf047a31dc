"""One streaming pass over a video that serves every kind of sample."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence

import av

from tallib.structures import Array
from tallib.video.container import VideoFile, open_video
from tallib.video.decoding import timed_frames
from tallib.video.image_folders import frame_files, read_image
from tallib.video.inspection import Media
from tallib.video.tracks import Pictures, Scaler, Sound, SoundTrack, repeated

_MOST_EARLY_SOUND = 2000
"""Audio frames that wait for the first picture: most of a minute."""


def read_samples(
    media: Media, wanted: Sequence[Pictures | Sound], threads: int = 1
) -> Generator[tuple[Pictures | Sound, Array], None, None]:
    """Blocks of consecutive samples [n, ...] of each wanted kind, as the file gives them."""
    pictures = [each for each in dict.fromkeys(wanted) if isinstance(each, Pictures)]
    if media.path.is_dir():
        yield from _from_images(media, pictures)
        return
    with open_video(media.path) as file:
        file.video.codec_context.thread_type, file.video.codec_context.thread_count = "AUTO", threads
        yield from _FileReader(file, pictures, media.duration).read(sound=Sound() in wanted)


def _from_images(media: Media, pictures: list[Pictures]) -> Iterator[tuple[Pictures, Array]]:
    files = frame_files(media.path)
    step = media.duration / len(files)
    for number, path in enumerate(files):
        for wanted in pictures:
            if count := _times_shown(wanted, number * step, (number + 1) * step, number + 1 == len(files)):
                yield wanted, repeated(read_image(path, wanted.width, wanted.height, wanted.gray), count)


def _times_shown(wanted: Pictures, start: float, end: float, is_last: bool = False) -> int:
    """The last frame also gives the sample after the end, so that even the shortest video has one."""
    return max(0, wanted.count_before(end) - wanted.count_before(start)) + is_last


class _FileReader:
    def __init__(self, file: VideoFile, pictures: list[Pictures], duration: float) -> None:
        self.file, self.pictures, self.duration = file, pictures, duration
        self._origin: float | None = None
        self._scalers: list[Scaler] = []

    def read(self, sound: bool) -> Iterator[tuple[Pictures | Sound, Array]]:
        track = SoundTrack()
        waiting: deque[tuple[float | None, av.AudioFrame]] = deque(maxlen=_MOST_EARLY_SOUND)
        shown, since = None, 0.0
        for time, frame in timed_frames(self.file, sound=sound, is_seen=self._is_seen):
            if isinstance(frame, av.AudioFrame):
                waiting.append((time, frame))
            elif time is not None:
                if self._origin is None:
                    self._origin, self._scalers = time, [Scaler(wanted, frame) for wanted in self.pictures]
                # Only the next frame tells how long one is on show.
                if shown:
                    yield from self._show(shown, since, time - self._origin)
                shown, since = frame, time - self._origin
            while waiting and self._origin is not None:
                time, frame = waiting.popleft()
                for block in track.take(None if time is None else time - self._origin, frame):
                    yield Sound(), block
        assert shown  # or `timed_frames` would have refused the file
        yield from self._show(shown, since, self.duration, is_last=True)
        yield from ((Sound(), block) for block in track.drain())

    def _show(
        self, frame: av.VideoFrame, start: float, end: float, is_last: bool = False
    ) -> Iterator[tuple[Pictures, Array]]:
        for scaler in self._scalers:
            if count := _times_shown(scaler.wanted, start, end, is_last):
                yield scaler.wanted, repeated(scaler(frame), count)

    def _is_seen(self, start: float, end: float) -> bool:
        origin = self._origin
        return origin is None or any(
            _times_shown(each, start - origin, end - origin) for each in self.pictures
        )
