"""BSN's losses."""

import torch
from torch import Tensor

from tallib.layers import balanced_loss, masked_mean
from tallib.models.bsn.network import BSNOutput

LOSS_NAMES = ("loss", "action_loss", "start_loss", "end_loss", "pem_loss")


def tem_losses(output: BSNOutput, targets: BSNOutput) -> Tensor:
    """Of the action, start and end curves."""
    pairs = zip(output, targets, strict=True)
    return torch.stack([balanced_loss(curve, target > 0.5) for curve, target in pairs])


def pem_loss(predicted: Tensor, iou: Tensor, chosen: Tensor) -> Tensor:
    """Smooth L1, which between 0 and 1 is half the squared error."""
    return masked_mean((predicted - iou).square(), chosen) / 2


def with_total(tem: Tensor, pem: Tensor) -> Tensor:
    """The losses of `LOSS_NAMES`. The action curve counts twice."""
    return torch.stack([tem[0] + tem.sum() + pem, *tem, pem])
