"""Soft-NMS."""

import numpy as np
from numba import njit

from tallib.ops.overlap import pair_iou
from tallib.structures import Array

_BLOCK = 128
_NONE = 2**62
_SMALLEST, _PICKED = 1e-300, -1e300


def soft_nms(
    bounds: Array,
    scores: Array,
    *,
    sigma: float,
    low: float = 0.0,
    high: float = 0.0,
    limit: int,
    unit: float = 1.0,
) -> tuple[Array, Array]:
    """The indices of up to `limit` segments in the order they are picked, and their decayed scores.

    A pick of length w multiplies the score of each segment whose IoU u with it exceeds
    `low + (high - low) * w / unit` by `exp(-u² / sigma)`. Scores must not be negative.
    Ties go to the earlier segment.
    """
    if not len(scores):
        return np.empty(0, np.int64), np.empty(0)
    # In order of their starts, the segments that a pick can overlap lie side by side.
    order = np.argsort(bounds[:, 0])
    starts, ends = (bounds[order, side].astype(np.float64) for side in range(2))
    # On logarithms a decay is a subtraction, which the compiler can vectorise.
    logs = np.log(np.maximum(scores[order], _SMALLEST, dtype=np.float64))
    settings = float(sigma), float(low), float(high - low), float(unit)
    picks, decays = _pick(starts, ends, logs, order, min(limit, len(scores)), *settings)
    return picks, scores[picks] * np.exp(decays)


@njit(cache=True, nogil=True)
def _pick(
    starts: Array,
    ends: Array,
    logs: Array,
    ids: Array,
    limit: int,
    sigma: float,
    low: float,
    rise: float,
    unit: float,
) -> tuple[Array, Array]:
    initial, longest = logs.copy(), (ends - starts).max()
    # A tournament tree over blocks of segments: node n holds the position of the best one below it.
    leaves = (len(logs) + _BLOCK - 1) // _BLOCK
    tree = np.zeros(2 * leaves, np.int64)
    _replay(tree, logs, ids, 0, len(logs))

    picks, decays = np.empty(limit, np.int64), np.empty(limit)
    for count in range(limit):
        best = tree[1]
        picks[count], decays[count] = ids[best], logs[best] - initial[best]
        logs[best] = _PICKED
        start, end = starts[best], ends[best]
        threshold = low + rise * (end - start) / unit
        # To exceed the threshold, a segment must start this near; the slack covers rounding.
        after = (end - start) * (1.001 - threshold)
        before = min(longest, after / threshold) if threshold > 0 else longest
        first = min(best, np.searchsorted(starts, start - before))
        last = max(best + 1, np.searchsorted(starts, start + after))
        _decay(starts[first:last], ends[first:last], logs[first:last], start, end, threshold, 1 / sigma)
        _replay(tree, logs, ids, first, last)
    return picks, decays


@njit(cache=True, error_model="numpy")
def _decay(
    starts: Array, ends: Array, logs: Array, start: float, end: float, threshold: float, rate: float
) -> None:
    for index in range(len(logs)):
        overlap = pair_iou(start, end, starts[index], ends[index])
        logs[index] -= overlap * overlap * rate if overlap > threshold else 0.0


@njit(cache=True)
def _replay(tree: Array, logs: Array, ids: Array, first: int, last: int) -> None:
    """Bring the tree up to date after a change to the segments from `first` up to `last`."""
    leaves = len(tree) // 2
    low, high = first // _BLOCK, (last - 1) // _BLOCK
    for block in range(low, high + 1):
        part = slice(block * _BLOCK, (block + 1) * _BLOCK)
        tree[leaves + block] = part.start + _best_in(logs[part], ids[part])
    low, high = leaves + low, leaves + high
    while high > 1:
        low, high = max(1, low // 2), high // 2
        for node in range(high, low - 1, -1):
            tree[node] = _better(logs, ids, tree[2 * node], tree[2 * node + 1])


@njit(cache=True, inline="always")
def _better(logs: Array, ids: Array, a: int, b: int) -> int:
    return b if logs[b] > logs[a] or (logs[b] == logs[a] and ids[b] < ids[a]) else a


@njit(cache=True, fastmath=True)
def _best_in(logs: Array, ids: Array) -> int:
    # Two plain reductions vectorise, where one loop that keeps an index would not.
    highest = _PICKED
    for index in range(len(logs)):
        highest = max(highest, logs[index])
    earliest = _NONE
    for index in range(len(logs)):
        earliest = min(earliest, ids[index] * _BLOCK + index if logs[index] == highest else _NONE)
    return earliest % _BLOCK
