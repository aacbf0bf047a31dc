"""Frames by their numbers, as boxes count them: upright RGB, from 0, in the order they are shown."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from tallib.errors import InputError
from tallib.structures import Array, Footage
from tallib.video.container import VideoFile, open_video
from tallib.video.decoding import timed_frames
from tallib.video.image_folders import frame_files, frame_number, image_size, read_image
from tallib.video.inspection import inspect_media
from tallib.video.live import LiveSource, open_live
from tallib.video.tracks import Pictures, Scaler, upright_size

type Size = tuple[int, int]
"""Width and height."""
type Fit = Callable[[Size], Size]
"""From a source's size, that of its decoded frames."""
_SEEKS = 3


class Frame(NamedTuple):
    image: Array
    time: float | None
    source_size: Size


def each_frame(
    source: Path | LiveSource, fit: Fit = lambda size: size, fps: float | None = None, threads: int = 1
) -> Generator[Frame]:
    """Each as soon as it is decoded, at the size that `fit` gives. `fps` is for a folder of images."""
    if isinstance(source, Path) and source.is_dir():
        files = _images(source)
        size = image_size(files[0])
        for number, path in enumerate(files):
            yield Frame(read_image(path, *fit(size), gray=False), number / fps if fps else None, size)
        return
    if isinstance(source, Path):
        inspect_media(source)  # refuses one that is cut off
    with open_video(source) if isinstance(source, Path) else open_live(source) as file:
        file.use_threads(threads)
        scaler = None
        for time, frame in timed_frames(file):
            assert time is not None
            if scaler is None:
                origin, size = time, upright_size(frame)
                scaler, was_untimed = _scaler(frame, fit(size)), frame.pts is None
            elif was_untimed:  # as RTSP's first frame is
                origin, was_untimed = time - file.frame_seconds, False
            yield Frame(scaler(frame), time - origin, size)


def index_frames(path: Path) -> Footage:
    """A file is decoded whole, because neither its header nor its packets tell how many frames it gives."""
    if path.is_dir():
        files = _images(path)
        return Footage(len(files), *image_size(files[0]), images=tuple(file.name for file in files))
    inspect_media(path)
    with open_video(path) as file:
        file.video.codec_context.options |= {"skip_loop_filter": "all"}
        keys = []
        for number, (_, frame) in enumerate(timed_frames(file)):
            if not number:
                size = upright_size(frame)
            elif frame.key_frame and (stamp := file.stamp(frame)) is not None:
                keys.append((number, stamp))
        can_seek = not file.clock_has_jumped and all(early[1] < late[1] for early, late in pairwise(keys))
    return Footage(number + 1, *size, tuple(keys) if can_seek else ())


def read_frames(path: Path, footage: Footage, start: int, stop: int, size: Size) -> Array:
    """[stop - start, height, width, 3] of a video that `index_frames` has been through."""
    images = np.empty((stop - start, size[1], size[0], 3), np.uint8)
    if footage.images:
        for image, name in zip(images, footage.images[start:stop], strict=True):
            image[:] = read_image(path / name, *size, gray=False)
        return images
    # A seek may land past the key frame that it aims at, so earlier ones are tried, and at last the start.
    usable = bisect_right(footage.key_frames, start, key=lambda key: key[0])
    keys = footage.key_frames[max(0, usable - _SEEKS) : usable]
    numbers = {stamp: number for number, stamp in keys}
    for target in (*reversed(numbers), None):
        with open_video(path) as file, closing(_frames_from(file, start, target, numbers.get)) as frames:
            scaler, count = None, 0
            for count, frame in enumerate(islice(frames, len(images)), 1):
                scaler = scaler or _scaler(frame, size)
                images[count - 1] = scaler(frame)
        if count == len(images):
            return images
    raise InputError(f"{path} lacks frame {start + count}, which it had when it was checked.")


def _frames_from(
    file: VideoFile, start: int, target: int | None, number_of: Callable[[int], int | None]
) -> Generator[av.VideoFrame]:
    """Nothing, if a seek to the timestamp `target` does not lead to a known key frame."""
    file.use_threads(1)
    frames: Iterator[av.VideoFrame] = (frame for _, frame in timed_frames(file))
    number: int | None = 0
    try:
        if target is not None:
            file.container.seek(target, stream=file.video)
            number = None
        for frame in frames:
            if number is None and frame.key_frame and (stamp := file.stamp(frame)) is not None:
                number = number_of(stamp)
                if number is None and stamp > (target or 0):
                    return
            if number is not None:
                if number >= start:
                    yield frame
                number += 1
    except av.FFmpegError, InputError:
        if target is None:
            raise


def _scaler(frame: av.VideoFrame, size: Size) -> Scaler:
    return Scaler(Pictures(1, *size), frame)


def _images(folder: Path) -> list[Path]:
    files = frame_files(folder)
    if [frame_number(path) for path in files[:2]] == [2, 3]:  # all the boxes would be one frame late
        raise InputError(f"{folder} lacks frame 1, before {files[0].name}.")
    return files
