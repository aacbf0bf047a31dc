"""What lies past a video's last row.

The authors pad each video, and their convolutions read the first padded row, which their layer norms have
turned into a bias. Trained weights depend on it. Here that *tail* comes from each video's own length, so
neither the padding nor the rest of the batch is needed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Extent(NamedTuple):
    """Of the videos of a batch, on one level of the pyramid."""

    valid: Tensor
    """[B, T, 1]"""
    has_tail: Tensor
    """[B, 1, 1]"""

    def ended(self, rows: Tensor, tail: Tensor | None = None) -> Tensor:
        """With zeros after each video's end, or `tail` [channels] where it has one."""
        return torch.where(self.valid, rows, 0 if tail is None else (tail * self.has_tail).to(rows.dtype))


class Padding:
    """The authors': to `length`, or beyond it to whole attention windows on every level."""

    def __init__(self, length: int, windows: Sequence[int]) -> None:
        self.length, self.levels = length, len(windows)
        self.unit = math.lcm(*(2**level * max(1, window - 1) for level, window in enumerate(windows)))

    def theirs(self, rows: int) -> int:
        return self.length if rows <= self.length else -(-rows // self.unit) * self.unit

    def of_each(self, lengths: Tensor) -> Tensor:
        """The same on the device."""
        return torch.where(lengths <= self.length, self.length, -(-lengths // self.unit) * self.unit)

    def enough(self, rows: int) -> int:
        """To hold the tail on every level."""
        stride = 2 ** (self.levels - 1)
        return min(self.theirs(rows), stride * (-(-rows // stride) + 1))

    def extents(self, lengths: Tensor, rows: int) -> list[Extent]:
        lengths, padded = lengths[:, None, None], self.of_each(lengths)[:, None, None]
        places = torch.arange(rows, device=lengths.device)[:, None]
        return [
            Extent(places[::stride] < lengths, lengths <= padded - stride)
            for stride in (2**level for level in range(self.levels))
        ]
