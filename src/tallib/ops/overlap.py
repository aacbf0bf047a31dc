"""Overlap of segments [..., 2]. The functions broadcast, and take NumPy arrays and tensors alike."""

from typing import TYPE_CHECKING

from numba import njit

from tallib.structures import Array

if TYPE_CHECKING:
    from torch import Tensor


# Makes 0 / 0 an overlap of 0.
_TINY = 1e-30


def intersection[Bounds: (Array, Tensor)](a: Bounds, b: Bounds) -> Bounds:
    return (a[..., 1].clip(max=b[..., 1]) - a[..., 0].clip(min=b[..., 0])).clip(min=0)


def iou[Bounds: (Array, Tensor)](a: Bounds, b: Bounds) -> Bounds:
    """Intersection over union."""
    shared = intersection(a, b)
    return shared / ((a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - shared).clip(min=_TINY)


def ioa[Bounds: (Array, Tensor)](a: Bounds, b: Bounds) -> Bounds:
    """The share of `a` that lies inside `b`."""
    return intersection(a, b) / (a[..., 1] - a[..., 0]).clip(min=_TINY)


@njit(cache=True, inline="always")
def pair_iou(start: float, end: float, other_start: float, other_end: float) -> float:
    """`iou` of one pair, for compiled loops."""
    shared = min(end, other_end) - max(start, other_start)
    return shared / ((end - start) + (other_end - other_start) - shared) if shared > 0 else 0.0
