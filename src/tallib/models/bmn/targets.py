"""BMN's labels, for a whole batch on its own device."""

from typing import NamedTuple

import torch
from torch import Tensor

from tallib.ops import ioa, iou

_BOUNDARY_WIDTH = 3
"""Steps."""


class BMNTargets(NamedTuple):
    iou: Tensor
    """[B, rows, columns]: each cell's best IoU with a segment; 0 in invalid cells."""
    start: Tensor
    """[B, T]: how much of the step around each position lies near a segment's start."""
    end: Tensor


def bmn_targets(segments: Tensor, cells: Tensor, valid: Tensor) -> BMNTargets:
    """From segments [B, n, 2] and the map's `cells` [rows, T, 2], both in steps."""
    best_iou = iou(cells, segments[:, :, None, None]).amax(dim=1) * valid
    half = torch.arange(2, device=segments.device) - 0.5
    anchors = torch.arange(cells.shape[1], device=segments.device)[:, None] + half
    regions = segments[..., None, None] + _BOUNDARY_WIDTH * half
    return BMNTargets(best_iou, *ioa(anchors, regions).amax(dim=1).unbind(dim=1))
