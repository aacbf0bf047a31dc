"""Optical flow, by OpenCV's Dense Inverse Search."""

from itertools import pairwise

import cv2
import numpy as np

from tallib.structures import Array


def optical_flow(frames: Array) -> Array:
    """From gray frames [n + 1, H, W], how far each pixel moves to the next: [n, H, W, 2], right and down."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow = np.zeros((len(frames) - 1, *frames.shape[1:], 2), np.float32)
    for index, (before, after) in enumerate(pairwise(np.ascontiguousarray(frames))):
        if not np.array_equal(before, after):
            flow[index] = search.calc(before, after, None)  # type: ignore[call-overload]
    return flow
