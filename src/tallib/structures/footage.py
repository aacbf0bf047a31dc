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

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height
