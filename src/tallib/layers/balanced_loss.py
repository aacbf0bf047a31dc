"""The class-balanced log loss of BSN and BMN."""

import torch
from torch import Tensor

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
