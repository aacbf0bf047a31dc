"""How BSN and BMN keep their many negatives from drowning the positives."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tallib.errors import require_number

_EPSILON = 1e-6


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean where `mask` is set, and 0 if that is nowhere. It never waits for the GPU."""
    return (values * mask).sum() / mask.sum().clamp(min=1)


def balanced_loss(probabilities: Tensor, positive: Tensor, valid: Tensor | None = None) -> Tensor:
    """Positives and negatives of the whole batch weigh half each; an absent class adds nothing."""
    negative = ~positive
    if valid is not None:
        positive, negative = positive & valid, negative & valid
    log_likelihood = (torch.where(positive, probabilities, 1 - probabilities) + _EPSILON).log()
    return -(masked_mean(log_likelihood, positive) + masked_mean(log_likelihood, negative)) / 2


@dataclass(frozen=True)
class IoUSampler:
    """Chooses all segments of high IoU, about as many middling ones, and `low_ratio` times as many low."""

    low: float
    high: float
    low_ratio: float = 1.0

    def __post_init__(self) -> None:
        require_number("high_iou", self.high, 0, 1)
        require_number("low_iou, which may not exceed high_iou,", self.low, 0, self.high)

    def __call__(self, iou: Tensor, valid: Tensor, draws: Tensor) -> Tensor:
        """A mask over the `valid` entries. `draws` are uniform, one an entry."""
        chosen = high = valid & (iou > self.high)
        low = valid & (iou <= self.low)
        for group, ratio in ((valid & ~high & ~low, 1), (low, self.low_ratio)):
            chosen = chosen | (group & (draws > 1 - ratio * high.sum() / group.sum().clamp(min=1)))
        return chosen
