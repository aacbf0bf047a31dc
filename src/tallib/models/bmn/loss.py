"""BMN's loss."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tallib.errors import require_number
from tallib.layers import balanced_loss, masked_mean
from tallib.models.bmn.network import BMNOutput
from tallib.models.bmn.targets import BMNTargets

LOSS_NAMES = ("loss", "boundary_loss", "regression_loss", "classification_loss")
_CLOSE_MATCH = 0.9


@dataclass(frozen=True)
class BMNLoss:
    low_iou: float = 0.3
    high_iou: float = 0.7
    regression_weight: float = 10.0

    def __post_init__(self) -> None:
        require_number("high_iou", self.high_iou, 0, 1)
        require_number("low_iou, which may not exceed high_iou,", self.low_iou, 0, self.high_iou)
        require_number("regression_weight", self.regression_weight)

    def __call__(self, output: BMNOutput, targets: BMNTargets, valid: Tensor, draws: Tensor) -> Tensor:
        """The losses of `LOSS_NAMES`. `draws`, uniform and one a cell, choose the cells to regress."""
        boundary = balanced_loss(output.start, targets.start > 0.5) + balanced_loss(
            output.end, targets.end > 0.5
        )
        errors = (output.confidence[:, 0] - targets.iou).square()
        regression = masked_mean(errors, self._balanced_cells(targets.iou, draws)) / 2
        classification = balanced_loss(output.confidence[:, 1], targets.iou > _CLOSE_MATCH, valid)
        total = boundary + self.regression_weight * regression + classification
        return torch.stack([total, boundary, regression, classification])

    def _balanced_cells(self, iou: Tensor, draws: Tensor) -> Tensor:
        """All cells of high IoU, and about as many of middling and of low IoU."""
        high = chosen = iou > self.high_iou
        for group in ((iou > self.low_iou) & ~high, (iou > 0) & (iou <= self.low_iou)):
            chosen = chosen | (group & (draws > 1 - high.sum() / group.sum().clamp(min=1)))
        return chosen
