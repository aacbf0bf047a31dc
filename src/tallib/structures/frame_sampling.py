"""Between a video's own frames and those that a model sees at the frame rate it was trained on.

With a `stride`, the model's frame k is the video's frame floor(k × stride).
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tallib.structures.tabular import Array
from tallib.structures.tubes import Tube, Tubes

_SAME_RATE = 1.3
"""Rates within this factor, such as 24 and 30, differ less than two people's speeds do."""
_ROUNDING = 1e-6


def frame_stride(rate: float | None, trained_rate: float | None) -> float:
    if not (rate and trained_rate) or 1 / _SAME_RATE <= rate / trained_rate <= _SAME_RATE:
        return 1.0
    # 59.94 and 30 are meant as two to one.
    ratio = rate / trained_rate
    simple = round(ratio) if ratio > 1 else 1 / round(1 / ratio)
    return simple if math.isclose(ratio, simple, rel_tol=0.03) else ratio


def source_frames(frames: Array | int, stride: float) -> Array:
    return np.floor(np.multiply(frames, stride) + _ROUNDING).astype(np.int64)


def count_sampled(num_frames: int, stride: float) -> int:
    """How many of the model's frames lie before that frame of the video."""
    return math.ceil((num_frames - _ROUNDING) / stride) if num_frames else 0


def sampled_tubes(tubes: Iterable[Tube], stride: float) -> Tubes:
    """On the model's frames. A tube that falls between two of them is left out."""
    kept = []
    for tube in tubes:
        frames = np.arange(count_sampled(tube.start_frame, stride), count_sampled(tube.end_frame + 1, stride))
        if len(frames):
            kept.append(
                Tube(tube.label, int(frames[0]), tube.boxes[source_frames(frames, stride) - tube.start_frame])
            )
    return Tubes(kept)


def source_tubes(tubes: Tubes, stride: float, num_frames: int) -> Tubes:
    """On the video's own frames, of which there are that many. Boxes in between are interpolated."""
    return tubes if stride == 1 else Tubes(_source_tube(tube, stride, num_frames) for tube in tubes)


def _source_tube(tube: Tube, stride: float, num_frames: int) -> Tube:
    known = source_frames(tube.frames, stride)
    stop = max(known[-1] + 1, min(num_frames, int(source_frames(tube.end_frame + 1, stride))))
    frames = np.arange(known[0], stop)
    *corners, scores = (np.interp(frames, known, column) for column in (*tube.boxes.T, tube.scores))
    return replace(tube, start_frame=int(known[0]), boxes=np.column_stack(corners), box_scores=scores)


def source_boxes(rows: Array, stride: float) -> Array:
    """Rows that begin with one of the model's frames, once for each of the video's that it stands for."""
    first, stop = (source_frames(rows[:, 0] + step, stride) for step in (0, 1))
    repeated = rows.repeat(stop - first, axis=0)
    repeated[:, 0] = np.arange(len(repeated)) + (stop - (stop - first).cumsum()).repeat(stop - first)
    return repeated[np.argsort(repeated[:, 0], kind="stable")]
