"""Moving features [time, channels] from one time grid to another."""

import math

import numpy as np
from numba import njit

from tallib.structures import Array, TimeGrid

RESCALE_RULES = ("average", "cuhk", "endpoints", "linear", "mmaction2")

# The published rules stay this far from the first and last row.
_INSET = 1e-4


def resample(features: Array, source: TimeGrid, target: TimeGrid) -> Array:
    """Float32 rows on `target`: means where it is coarser, linear interpolation where it is finer.

    Rows beyond the features are zero. Only the rows needed are read, so `features` may be a memory map.
    """
    centres = source.to_positions(target.to_seconds(np.arange(target.size) + 0.5))
    width = max(1.0, target.step / source.step)
    first = min(max(0, math.floor(centres[0] - width / 2)), source.size)
    last = max(first, math.ceil(centres[-1] + width / 2))
    return _box_means(np.ascontiguousarray(features[first:last], np.float32), centres - first, width)


@njit(cache=True, nogil=True)
def _box_means(features: Array, centres: Array, width: float) -> Array:
    # A box one row wide that slides over constant rows is linear interpolation.
    means = np.zeros((len(centres), features.shape[1]), np.float32)
    for index, centre in enumerate(centres):
        if 0 <= centre <= len(features):
            low, high = max(0.0, centre - width / 2), min(float(len(features)), centre + width / 2)
            for row in range(int(low), math.ceil(high)):
                weight = np.float32((min(high, row + 1) - max(low, row)) / (high - low))
                for channel in range(features.shape[1]):
                    means[index, channel] += weight * features[row, channel]
    return means


def rescale(features: Array, source: TimeGrid, length: int, rule: str = "average") -> Array:
    """A whole video as `length` rows. Features that have that length count as rescaled already."""
    if source.size == length:
        return features
    if source.size == 1:
        return features.repeat(length, axis=0)
    if rule == "average":
        return resample(features, source, source.resized(length))

    rows, last = np.arange(length), source.size - 1
    if rule == "endpoints":
        return _mean_at(features, rows[:, None] * last / (length - 1))
    if rule == "linear":
        return _mean_at(features, (rows[:, None] + 0.5) * source.size / length - 0.5)
    if rule == "mmaction2":
        return _mean_at(features, _INSET + (rows[:, None] + np.arange(3) / 3) * (last - 2 * _INSET) / length)
    inset = _INSET / source.step
    low = np.maximum(inset, rows * source.size / length - 0.5)
    high = np.minimum(last - inset, (rows + 1) * source.size / length - 0.5)
    means = _mean_at(features, np.stack([low, (low + high) / 2, high], axis=1))
    means[(high < 0) | (low > last)] = 0
    return means


def _mean_at(features: Array, positions: Array) -> Array:
    """The mean of the rows interpolated at `positions` [length, samples]."""
    positions = positions.clip(0, len(features) - 1)
    below = np.minimum(positions.astype(int), len(features) - 2)
    fraction = (positions - below)[..., None].astype(np.promote_types(features.dtype, np.float32))
    return ((1 - fraction) * features[below] + fraction * features[below + 1]).mean(axis=1)


def means_between(rows: Array, bounds: Array) -> Array:
    """[n, channels]: the mean of `rows` over each of `bounds` [n, 2], where row k covers k to k + 1."""
    sums = np.zeros((len(rows) + 1, rows.shape[1]))
    np.cumsum(rows, axis=0, dtype=np.float64, out=sums[1:])
    # Outside the rows, the nearest one stands in.
    whole = bounds.astype(int).clip(0, len(rows) - 1)
    integrals = sums[whole] + (bounds - whole)[..., None] * rows[whole]
    return (integrals[:, 1] - integrals[:, 0]) / np.diff(bounds)
