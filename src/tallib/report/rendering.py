"""A video with its tubes drawn."""

import colorsys
import zlib
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tallib.errors import InputError
from tallib.structures import Array, Tube
from tallib.video.frames import each_frame
from tallib.video.inspection import frame_rate
from tallib.video.writing import write_mp4

_IMAGES_A_SECOND = 25


def render_tubes(
    video: str | Path, tubes: Iterable[Tube], output: str | Path, fps: float | None = None
) -> None:
    """Every one of `tubes` on the video file or folder of images, as an MP4 without sound."""
    video, output = Path(video).expanduser(), Path(output).expanduser()
    if output.exists() and output.samefile(video):
        raise InputError(f"{output} is the video itself. Render to another place.")
    rate = (fps or _IMAGES_A_SECOND) if video.is_dir() else frame_rate(video)
    frames = (frame.image for frame in each_frame(video))
    write_mp4(output, drawn(frames, tubes), Fraction(rate).limit_denominator(1001))


def drawn(frames: Iterable[Array], tubes: Iterable[Tube]) -> Iterator[Array]:
    coming, present = sorted(tubes, key=lambda tube: -tube.start_frame), list[Tube]()
    for number, frame in enumerate(frames):
        height, width = frame.shape[:2]
        if not number:
            line = max(2, min(height, width) // 200)
            font = ImageFont.load_default(6 * line)
        while coming and coming[-1].start_frame <= number:
            present.append(coming.pop())
        present = sorted((tube for tube in present if tube.end_frame >= number), key=lambda tube: -tube.score)
        # H.264 needs even sides.
        image = Image.fromarray(np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), "edge"))
        pen, captions = ImageDraw.Draw(image), list[tuple[float, ...]]()
        for tube in reversed(present):
            corners = np.sort(tube.boxes[number - tube.start_frame].reshape(2, 2), axis=0)
            pen.rectangle(corners.ravel().tolist(), outline=_color(tube.label), width=line)
        for tube in present:
            text = f"{' '.join(tube.label.split())} {tube.score:.2f}"
            size = pen.textlength(text, font) + 2 * line, 8 * line
            place = _free_place(tube.boxes[number - tube.start_frame, :2], size, captions, width)
            pen.rectangle(place, fill=_color(tube.label))
            pen.text((place[0] + line, place[1]), text, "black", font)
            captions.append(place)
        yield np.asarray(image)


def _free_place(
    corner: Array, size: tuple[float, float], taken: list[tuple[float, ...]], width: int
) -> tuple[float, ...]:
    """For a caption: in its box's corner, or below the captions that are there already."""
    left, top = max(0, min(corner[0], width - size[0])), max(0, corner[1])
    for other in sorted(taken, key=lambda other: other[1]):
        if left < other[2] and other[0] < left + size[0] and top < other[3] and other[1] < top + size[1]:
            top = other[3]
    return left, top, left + size[0], top + size[1]


def _color(label: str) -> tuple[int, ...]:
    """The same for a class in every video."""
    hue = zlib.crc32(label.encode()) / 2**32
    return tuple(round(255 * value) for value in colorsys.hsv_to_rgb(hue, 0.65, 1))
