"""Optical flow, by OpenCV's Dense Inverse Search."""

from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from tallib.structures import Array

STILL = 128
USUAL_LIMIT = 8.0
_FLOW_SIZE = 320, 240
"""Flow is found at this size and counted in its pixels, so that it is alike for any resolution."""


def optical_flow(frames: Array) -> Array:
    """From gray frames [n + 1, H, W], how far each pixel moves to the next: [n, H, W, 2], right and down."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow = np.zeros((len(frames) - 1, *frames.shape[1:], 2), np.float32)
    for index, (before, after) in enumerate(pairwise(np.ascontiguousarray(frames))):
        if not np.array_equal(before, after):
            flow[index] = search.calc(before, after, None)  # type: ignore[call-overload]
    return flow


def flow_images(frames: Array, limit: float = USUAL_LIMIT) -> Array:
    """From RGB frames [n + 1, H, W, 3], pictures of the flow: red is right, green down, blue speed.

    A colour's range ends at `limit` pixels either way.
    """
    height, width = frames.shape[1:3]
    gray = [
        cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), _FLOW_SIZE, interpolation=cv2.INTER_AREA)
        for frame in frames
    ]
    pictures = np.empty((len(frames) - 1, height, width, 3), np.uint8)
    for flow, picture in zip(optical_flow(np.stack(gray)), pictures, strict=True):
        right, down = cv2.split(cv2.resize(flow, (width, height)))
        planes = cv2.merge([right, down, cv2.magnitude(right, down)])
        picture[:] = (planes * (STILL / limit) + (STILL + 0.5)).clip(0, 255)
    return pictures


def mirror_flow(pictures: Any) -> None:
    """Of an array or a tensor whose columns have been reversed: in a mirror, right is left."""
    pictures[..., 0] = 255 - pictures[..., 0]
