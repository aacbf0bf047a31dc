"""Input scaling that travels in the checkpoint."""

import torch
from torch import Tensor, nn

from tallib.structures import Array


class Standardize(nn.Module):
    """Centres features [..., channels] and brings them to unit size. The identity until `fit`."""

    mean: Tensor
    scale: Tensor
    fitted: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))
        self.register_buffer("fitted", torch.tensor(False))

    def fit(self, rows: Array) -> None:
        """Take the statistics of `rows` [n, channels]."""
        deviation, mean = torch.std_mean(torch.tensor(rows, dtype=torch.float64), dim=0, correction=0)
        # The floor keeps a channel that is nearly dead in training from exploding on other videos.
        live = deviation[deviation > 0]
        floor = live.median() if len(live) else torch.ones(())
        self.mean.copy_(mean)
        self.scale.copy_(1 / deviation.maximum(floor))
        self.fitted.fill_(True)

    def forward(self, features: Tensor) -> Tensor:
        # Rows of zeros are padding, and stay zero.
        is_used = features.any(dim=-1, keepdim=True).to(features.dtype)
        return torch.addcmul(features, is_used, self.mean, value=-1).mul_(self.scale)
