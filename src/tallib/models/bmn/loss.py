"""BMN's loss."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tallib.errors import require_number
from tallib.layers import IoUSampler, balanced_loss, masked_mean
from tallib.models.bmn.network import BMNOutput
from tallib.models.bmn.targets import BMNTargets

LOSS_NAMES = ("loss", "boundary_loss", "regression_loss", "classification_loss")
_CLOSE_MATCH = 0.9


@dataclass(frozen=True)
class BMNLoss:
    sampler: IoUSampler
    regression_weight: float

    def __post_init__(self) -> None:
        require_number("regression_weight", self.regression_weight)

    def __call__(self, output: BMNOutput, targets: BMNTargets, valid: Tensor, draws: Tensor) -> Tensor:
        """The losses of `LOSS_NAMES`. `draws`, uniform and one a cell, choose the cells to regress."""
        boundary = balanced_loss(output.start, targets.start > 0.5) + balanced_loss(
            output.end, targets.end > 0.5
        )
        errors = (output.confidence[:, 0] - targets.iou).square()
        regression = masked_mean(errors, self.sampler(targets.iou, targets.iou > 0, draws)) / 2
        classification = balanced_loss(output.confidence[:, 1], targets.iou > _CLOSE_MATCH, valid)
        total = boundary + self.regression_weight * regression + classification
        return torch.stack([total, boundary, regression, classification])
