"""Overlap of boxes and tubes, for compiled loops. `pad` is 1 where a side is x2 - x1 + 1 long, else 0."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from tallib.structures import Array


@njit(cache=True, inline="always")
def box_iou(a: Array, b: Array, pad: int) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]) + pad, min(a[3], b[3]) - max(a[1], b[1]) + pad
    if width <= 0 or height <= 0:
        return 0.0
    areas = (a[2] - a[0] + pad) * (a[3] - a[1] + pad) + (b[2] - b[0] + pad) * (b[3] - b[1] + pad)
    return width * height / (areas - width * height)


@njit(cache=True)
def mean_iou(a: Array, b: Array, pad: int) -> float:
    """Of as many boxes each, in pairs."""
    total = 0.0
    for frame in range(len(a)):
        total += box_iou(a[frame], b[frame], pad)
    return total / len(a)


@njit(cache=True)
def tube_iou(a: Array, a_start: int, b: Array, b_start: int, pad: int) -> float:
    """The mean over their common frames, times their overlap in time."""
    start, end = max(a_start, b_start), min(a_start + len(a), b_start + len(b))
    if end <= start:
        return 0.0
    union = len(a) + len(b) - (end - start) - 1 + pad
    in_time = (end - start - 1 + pad) / union if union else 1.0
    return in_time * mean_iou(a[start - a_start : end - a_start], b[start - b_start : end - b_start], pad)


@njit(cache=True, nogil=True)
def decay_duplicates(tubelets: Array, scores: Array, labels: Array) -> Array:
    """New scores for tubelets [n, K, 4]: 1 - IoU times the old, if a better one is much alike."""
    order = np.argsort(-scores, kind="mergesort")
    order = order[np.argsort(labels[order], kind="mergesort")]
    decayed, visited = scores.copy(), np.zeros(len(scores), np.bool_)
    for rank, best in enumerate(order):
        if not visited[best]:
            for other in order[rank + 1 :]:
                if labels[other] != labels[best]:
                    break
                if not visited[other]:
                    overlap = mean_iou(tubelets[best], tubelets[other], 1)
                    if overlap > 0.6:
                        visited[other] = True
                        decayed[other] *= 1 - overlap
    return decayed


def frame_detections(windows: Sequence[tuple[Array, Array, Array]], num_frames: int) -> dict[int, Array]:
    """Without linking: by class, rows (frame, box, score) of every box of the windows' tubelets.

    `windows` holds boxes [n, K, 4], scores and classes for each start frame.
    """
    length, rows = windows[0][0].shape[1], []
    for frame in range(num_frames):
        starts = range(max(0, frame - length + 1), min(frame + 1, len(windows)))
        parts = ((windows[start][0][:, frame - start], *windows[start][1:]) for start in starts)
        boxes, scores, labels = map(np.concatenate, zip(*parts, strict=True))
        scores = decay_duplicates(boxes[:, None].astype(np.float64), scores.astype(np.float64), labels)
        rows.append(np.column_stack([labels, np.full(len(labels), frame), boxes, scores]))
    table = np.concatenate(rows)
    labels = table[:, 0].astype(np.int16)
    classes = np.split(table[np.argsort(labels, kind="stable"), 1:], np.bincount(labels).cumsum())
    return {label: part for label, part in enumerate(classes) if len(part)}


def central_square(height: int, width: int) -> tuple[slice, slice]:
    """The rows and columns of the largest one in a frame."""
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    return slice(top, top + side), slice(left, left + side)
