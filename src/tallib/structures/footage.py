"""What is known of a video's frames."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Footage:
    num_frames: int
    width: int
    """Of an upright frame, in the pixels that its boxes are given in."""
    height: int
    key_frames: tuple[tuple[int, int], ...] = ()
    """The number and timestamp of each frame of a file from which decoding can start."""
    images: tuple[str, ...] = ()
    """A folder's file names, in order."""
    fps: float | None = None
    pixel_aspect: float = 1.0
    """A pixel's width over its height."""
    stride: float = 1.0
    """Its frames for each that a model sees. If it is not 1, `num_frames` counts the model's."""
    num_source_frames: int | None = None
    """The video's own number of frames, in that case."""

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def display_size(self) -> tuple[int, int]:
        return display_size(self.size, self.pixel_aspect)


def display_size(size: tuple[int, int], pixel_aspect: float) -> tuple[int, int]:
    """The width and height at which a player shows such a frame. Neither shrinks."""
    return round(size[0] * max(1, pixel_aspect)), round(size[1] / min(1, pixel_aspect))
