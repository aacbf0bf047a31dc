"""The focal loss of the centres, and the L1 losses of movement and size."""

import torch
from torch import Tensor

from tallib.models.moc.targets import Targets

LOSS_NAMES = "loss", "center", "movement", "size"
_SURE = 1e-4


def moc_losses(
    center: Tensor,
    movement: Tensor,
    size: Tensor,
    targets: Targets,
    movement_weight: float = 1.0,
    size_weight: float = 0.1,
) -> Tensor:
    """`center` is a map of logits. The others are [B, M, K, 2], read at the targets' cells."""
    chance, is_center = center.float().sigmoid().clamp(_SURE, 1 - _SURE), targets.heat == 1
    miss = torch.where(is_center, 1 - chance, chance)
    weight = torch.where(is_center, 1, (1 - targets.heat) ** 4 * targets.counted)
    focal = -(weight * miss**2 * (1 - miss).log()).sum() / is_center.sum().clamp(min=1)

    def distance(found: Tensor, wanted: Tensor) -> Tensor:
        errors = (found.float() - wanted).abs().sum(dim=(2, 3)) * targets.present
        return errors.sum() / (2 * wanted.shape[2] * targets.present.sum() + 1e-4)

    moved, sized = distance(movement, targets.movement), distance(size, targets.size)
    return torch.stack([focal + movement_weight * moved + size_weight * sized, focal, moved, sized])


def class_loss(classes: Tensor, targets: Targets) -> Tensor:
    """The cross-entropy of log-probabilities [B, classes, h, w], over each actor's widened bump."""
    weights = targets.heat.sqrt().sqrt()
    return -((weights * classes).sum(dim=(1, 2, 3)) / weights.sum(dim=(1, 2, 3)).clamp(min=1)).mean()
