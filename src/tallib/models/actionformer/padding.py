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


def ceil_div(rows: int, size: int) -> int:
    # Not by negating twice: ONNX rounds a size's quotient towards zero.
    return (rows + size - 1) // size


class Extent(NamedTuple):
    """Of the videos of a batch, on one level of the pyramid."""

    valid: Tensor
    """[B, T, 1]"""
    has_tail: Tensor
    """[B, T, 1]: whether the rows after the video's end are its tail, and not zeros."""

    @classmethod
    def joined(cls, extents: Sequence[Extent]) -> Extent:
        return cls(*map(end_to_end, zip(*extents, strict=True)))

    def at(self, rows: slice) -> Extent:
        return Extent(*(each[:, rows] for each in self))

    def end(self, rows: Tensor, tail: Tensor) -> Tensor:
        """Overwrites the finite `rows` after each video's end with `tail` [channels], or else with zeros."""
        # Products, as `where` is several times slower on a CPU.
        is_tail = (self.has_tail & ~self.valid).to(rows.dtype)
        return rows.mul_(self.valid).addcmul_(is_tail, tail.to(rows.dtype))


def end_to_end(levels: Sequence[Tensor]) -> Tensor:
    """Levels [B, T, channels] as one, each with a row of zeros after it."""
    gap = torch.zeros_like(levels[0][:, :1])
    return torch.cat([part for level in levels for part in (level, gap)], dim=1)


class Padding:
    """The authors': to `length`, or beyond it to whole attention windows on every level."""

    def __init__(self, length: int, windows: Sequence[int]) -> None:
        self.length, self.levels = length, len(windows)
        self.unit = math.lcm(*(2**level * max(1, window - 1) for level, window in enumerate(windows)))

    def theirs(self, rows: int) -> int:
        return self.length if rows <= self.length else ceil_div(rows, self.unit) * self.unit

    def of_each(self, lengths: Tensor) -> Tensor:
        """The same on the device."""
        return torch.where(lengths <= self.length, self.length, -(-lengths // self.unit) * self.unit)

    def enough(self, rows: int) -> int:
        """To hold the tail on every level."""
        stride = 2 ** (self.levels - 1)
        with_tail = stride * (ceil_div(rows, stride) + 1)
        return with_tail if torch.compiler.is_exporting() else min(self.theirs(rows), with_tail)

    def extents(self, lengths: Tensor, rows: int) -> list[Extent]:
        lengths, padded = lengths[:, None, None], self.of_each(lengths)[:, None, None]
        places = torch.arange(rows, device=lengths.device)[:, None]
        return [
            Extent(*torch.broadcast_tensors(places[::stride] < lengths, lengths <= padded - stride))
            for stride in (2**level for level in range(self.levels))
        ]
