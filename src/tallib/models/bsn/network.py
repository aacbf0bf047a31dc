"""BSN's two networks. Their scale factors are not in the paper, but the authors' weights need them."""

from typing import NamedTuple

from torch import Tensor, nn

from tallib.layers import Linear
from tallib.models.bsn.sampling import BSP_DIM


class BSNOutput(NamedTuple):
    action: Tensor
    """[B, T]: the probability that this step lies inside a segment."""
    start: Tensor
    """[B, T]: the probability that a segment starts within this step."""
    end: Tensor


class TEM(nn.Module):
    """The temporal evaluation module: three curves from features [B, T, channels]."""

    def __init__(self, feature_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(feature_dim, hidden_dim, 3, padding=1)
        self.conv2 = nn.Conv1d(hidden_dim, hidden_dim, 3, padding=1)
        self.conv3 = nn.Conv1d(hidden_dim, 3, 1)

    def forward(self, features: Tensor) -> BSNOutput:
        hidden = self.conv2(self.conv1(features.transpose(1, 2)).relu_()).relu_()
        return BSNOutput(*(0.01 * self.conv3(hidden).to(features.dtype)).sigmoid().unbind(1))


class PEM(nn.Module):
    """The proposal evaluation module: from BSP features [B, n, 32], each proposal's likely IoU [B, n]."""

    def __init__(self, hidden_dim: int) -> None:
        super().__init__()
        self.fc1 = Linear(BSP_DIM, hidden_dim)
        self.fc2 = nn.Linear(hidden_dim, 1)

    def forward(self, features: Tensor) -> Tensor:
        # The hidden layer's factor of 0.1 passes through the ReLU, so it is applied to far fewer values.
        hidden = self.fc1(features).relu()
        logits = 0.1 * (hidden @ self.fc2.weight[0]).to(features.dtype) + self.fc2.bias
        return (0.1 * logits).sigmoid()
