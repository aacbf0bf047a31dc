"""How a video becomes inputs of a fixed length: rescaled whole, or in sliding windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from tallib.errors import InputError, require_choice, require_integer, require_number, require_positive
from tallib.ops import RESCALE_RULES
from tallib.structures import TimeGrid, Video

MAX_STEPS = 2_000_000
"""Of one video: three days at 8 steps a second."""


@dataclass(frozen=True)
class Sampling:
    mode: str = "rescale"
    length: int = 100
    step: float | Literal["row"] = "row"
    """Windows only: the seconds of a step, or "row" for the features' own rows."""
    rescale_rule: str = "average"
    any_length: bool = False
    """Whether the model takes inputs of any length. Only its training then needs windows."""
    scales: Sequence[float] = (1,)
    """Windows only: a video is cut once for each of these multiples of the step, which rise from 1."""

    def __post_init__(self) -> None:
        require_choice("sampling", self.mode, ("rescale", "windows"))
        require_choice("rescale_rule", self.rescale_rule, RESCALE_RULES)
        require_integer("length", self.length, 2)
        if self.step != "row":
            require_positive('step, unless it is "row",', self.step)
        if (
            not isinstance(self.scales, Sequence)
            or isinstance(self.scales, str)
            or not 1 <= len(self.scales) <= 8
        ):
            raise InputError(f"scales must be a list of up to 8 numbers such as [1,8], not {self.scales!r}.")
        for scale in self.scales:
            require_number("Each of scales", scale, 1, 10**6)
        if self.scales[0] != 1 or any(second <= first for first, second in pairwise(self.scales)):
            raise InputError(f"scales must rise from 1, as [1,8] does, and not be {list(self.scales)}.")
        if self.mode == "rescale" and len(self.scales) > 1:
            raise InputError("Several scales need sampling=windows.")
        object.__setattr__(self, "scales", tuple(self.scales))

    @property
    def stride(self) -> int:
        """Windows overlap by half, so a segment of up to half a window lies whole in one."""
        return self.length // 2

    def steps(self, video: Video, scale: float = 1) -> TimeGrid:
        """The whole video in the model's steps, stretched a little so that the last one ends with it."""
        rows = video.grid
        if self.mode == "rescale":
            return rows.resized(self.length)
        size = rows.size if self.step == "row" else rows.span / self.step
        if size > MAX_STEPS:
            raise InputError(
                f"{video} lasts {rows.span:g} s, which is more than the limit of {MAX_STEPS:,} steps. "
                "Check that its duration is in seconds, or cut it into parts."
            )
        return rows.resized(max(1, round(size / scale)))

    def window_starts(self, num_steps: int) -> list[int]:
        """The last window is moved back to end with the video; a short video gets one, padded."""
        last = max(0, num_steps - self.length)
        return [*range(0, last, self.stride), last]

    def __str__(self) -> str:
        if self.mode == "rescale":
            return f"each video rescaled to {self.length} steps"
        step = "one feature row" if self.step == "row" else f"{self.step:.3g} s"
        if len(self.scales) > 1:
            step += f", and of {' and '.join(f'{scale:g}' for scale in self.scales[1:])} times that"
        return f"windows of {self.length} steps of {step}" + ", and whole videos to score" * self.any_length
