"""A linear layer that is fast on every CPU."""

from torch import Tensor, nn
from torch.nn import functional as F


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` for inputs [batch, rows, channels]."""
    if inputs.device.type != "cpu":
        return F.linear(inputs, weight, bias)
    # Torch sends matrix products to MKL and convolutions to oneDNN, which is over twice as fast on
    # AMD processors. Dilation does nothing to a 1×1 kernel, but keeps torch from rerouting it to MKL.
    image = inputs.unsqueeze(1).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[..., None, None], bias, dilation=2).permute(0, 2, 3, 1).squeeze(1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
