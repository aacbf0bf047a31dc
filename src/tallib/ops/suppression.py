"""Soft-NMS."""

import math

import numpy as np
from numba import njit

from tallib.ops.overlap import pair_iou
from tallib.structures import Array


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
    return _pick(
        np.ascontiguousarray(bounds, np.float64),
        np.array(scores, np.float64),
        float(sigma),
        float(low),
        float(high),
        min(limit, len(scores)),
        float(unit),
    )


@njit(cache=True, nogil=True)
def _pick(
    bounds: Array, scores: Array, sigma: float, low: float, high: float, limit: int, unit: float
) -> tuple[Array, Array]:
    # Scores only fall, so a stale score is an upper bound: a segment is decayed only when it
    # reaches the top of the heap, and most never do.
    size = len(scores)
    heap = np.arange(size)
    for node in range(size // 2 - 1, -1, -1):
        _sift_down(heap, scores, node, size)

    # Picks are filed by their start in bins as wide as the longest segment, so that on a long
    # video a segment meets only its neighbours. Each bin is a linked list, newest first.
    first = bounds[:, 0].min()
    width = max((bounds[:, 1] - bounds[:, 0]).max(), (bounds[:, 0].max() - first) / limit, 1e-12)
    newest = np.full(limit + 3, -1)
    older = np.empty(limit, np.int64)
    picks = np.empty(limit, np.int64)
    picks_applied = np.zeros(size, np.int32)

    count = 0
    while count < limit:
        top = heap[0]
        start, end = bounds[top, 0], bounds[top, 1]
        home = int((start - first) / width) + 1
        exponent = 0.0
        for nearby in range(home - 1, home + 2):
            pick = newest[nearby]
            while pick >= picks_applied[top]:
                pick_start, pick_end = bounds[picks[pick], 0], bounds[picks[pick], 1]
                overlap = pair_iou(start, end, pick_start, pick_end)
                if overlap > low + (high - low) * (pick_end - pick_start) / unit:
                    exponent += overlap * overlap
                pick = older[pick]
        picks_applied[top] = count
        if exponent > 0:
            scores[top] *= math.exp(-exponent / sigma)
        else:
            picks[count], older[count], newest[home] = top, newest[home], count
            count += 1
            size -= 1
            heap[0] = heap[size]
        _sift_down(heap, scores, 0, size)
    return picks, scores[picks]


@njit(cache=True, inline="always")
def _sift_down(heap: Array, scores: Array, node: int, size: int) -> None:
    item = heap[node]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size:
            child += _ranks_above(scores, heap[child + 1], heap[child])
        if not _ranks_above(scores, heap[child], item):
            break
        heap[node] = heap[child]
        node = child
    heap[node] = item


@njit(cache=True, inline="always")
def _ranks_above(scores: Array, a: int, b: int) -> bool:
    return (scores[a] > scores[b]) | ((scores[a] == scores[b]) & (a < b))
