"""Which points answer for which action, and the focal and DIoU losses. Nothing here waits for the device."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tallib.errors import require_number, require_positive
from tallib.models.actionformer.network import ActionFormerOutput

LOSS_NAMES = ("loss", "class_loss", "offset_loss")
_FINEST_REACH = 4
"""Level 0 takes the points that are up to this many steps from their action's farther end."""
_SAME_LENGTH = 1e-3
_POSITIVE_WEIGHT, _MOMENTUM = 0.25, 0.9


class Targets(NamedTuple):
    classes: Tensor
    """[B, points, classes]"""
    offsets: Tensor
    """[B, points, 2], which mean something where `is_positive`."""
    is_positive: Tensor


def assign(sizes: list[int], segments: Tensor, labels: Tensor, num_classes: int, radius: float) -> Targets:
    """For levels of these sizes, `segments` [B, n, 2] in steps and `labels` [B, n]. Radius 0 is no limit."""
    device = segments.device
    strides = torch.cat(
        [torch.full((size, 1), 2.0**level, device=device) for level, size in enumerate(sizes)]
    )
    points = torch.cat([torch.arange(size, device=device) for size in sizes])[:, None] * strides + 0.5
    starts, ends = segments[:, None].unbind(3)
    before, after = points - starts, ends - points
    reach = before.maximum(after) / strides
    is_eligible = (
        (before.minimum(after) > 0)
        & ((reach >= _FINEST_REACH / 2) | (strides == 1))
        & ((reach <= _FINEST_REACH) | (strides == 2 ** (len(sizes) - 1)))
    )
    if radius:
        is_eligible &= (before - after).abs() < 2 * radius * strides
    lengths = torch.where(is_eligible, ends - starts, torch.inf)
    shortest, chosen = lengths.min(dim=2, keepdim=True)
    is_shortest = is_eligible & (lengths <= shortest + _SAME_LENGTH)
    classes = segments.new_zeros(*lengths.shape[:2], num_classes)
    classes.scatter_add_(
        2, labels.clamp(0, num_classes - 1)[:, None].expand_as(lengths), is_shortest.to(classes)
    )
    offsets = torch.cat([before.gather(2, chosen), after.gather(2, chosen)], dim=2) / strides
    return Targets(classes.clamp_(max=1), offsets, shortest[..., 0].isfinite())


class ActionFormerLoss(nn.Module):
    """`offset_weight=0` weighs the offsets' loss so that it equals the classes'."""

    normalizer: Tensor

    def __init__(self, radius: float, smoothing: float, offset_weight: float, normalizer: float) -> None:
        super().__init__()
        require_number("center_radius", radius)
        require_number("label_smoothing", smoothing, 0, 0.9)
        require_number("offset_weight", offset_weight)
        require_positive("first_normalizer", normalizer)
        self.radius, self.smoothing, self.offset_weight = radius, smoothing, offset_weight
        self.register_buffer("normalizer", torch.tensor(float(normalizer)))

    def sums(self, output: ActionFormerOutput, segments: Tensor, labels: Tensor) -> Tensor:
        """The focal loss, the DIoU loss and the number of positive points, over these videos."""
        logits, offsets, valid = (torch.cat(levels, dim=1).float() for levels in output)
        num_classes = logits.shape[2]
        targets = assign([each.shape[1] for each in output.valid], segments, labels, num_classes, self.radius)
        wanted = targets.classes * (1 - self.smoothing) + self.smoothing / (num_classes + 1)
        probabilities = logits.sigmoid()
        focal = (
            (wanted * _POSITIVE_WEIGHT + (1 - wanted) * (1 - _POSITIVE_WEIGHT))
            * (wanted + probabilities - 2 * wanted * probabilities).square()
            * F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        )
        true = torch.where(targets.is_positive[..., None], targets.offsets, 1)
        common, union = offsets.minimum(true).sum(dim=2), offsets.maximum(true).sum(dim=2).clamp(min=1e-8)
        distance = (offsets - true).diff(dim=2)[..., 0] / 2
        diou = 1 - common / union + (distance / union).square()
        positive = targets.is_positive * valid
        return torch.stack([(focal.sum(dim=2) * valid).sum(), (diou * positive).sum(), positive.sum()])

    def forward(self, sums: Tensor) -> Tensor:
        """From those of a whole batch, the losses of `LOSS_NAMES`."""
        normalizer = self.normalizer.lerp(sums[2].detach().clamp(min=1), 1 - _MOMENTUM)
        self.normalizer.copy_(normalizer)
        classes, offsets = sums[:2] / normalizer
        weight = self.offset_weight or (classes / offsets.clamp(min=0.01)).detach()
        return torch.stack([classes + weight * offsets, classes, offsets])
