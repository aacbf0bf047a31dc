"""BSN's labels, for a whole batch on its own device."""

import torch
from torch import Tensor

from tallib.models.bsn.network import BSNOutput
from tallib.ops import ioa, iou

_BOUNDARY_SHARE = 0.1
"""Of its segment's length, but at least a step."""


def tem_targets(segments: Tensor, length: int) -> BSNOutput:
    """How much of each step lies in one of the segments [B, n, 2], near a start, and near an end."""
    edges = torch.arange(2, device=segments.device)
    steps = torch.arange(length, device=segments.device)[:, None] + edges
    widths = (_BOUNDARY_SHARE * segments.diff()).clamp(min=1)
    boundaries = segments[..., None] + widths[..., None] * (edges - 0.5)
    regions = torch.cat([segments[:, :, None], boundaries], dim=2)
    return BSNOutput(*ioa(steps.to(segments.dtype), regions[..., None, :]).amax(dim=1).unbind(dim=1))


def pem_targets(segments: Tensor, proposals: Tensor) -> Tensor:
    """[B, proposals]: each one's best IoU with a segment."""
    return iou(proposals[:, None], segments[:, :, None]).amax(dim=1)
