"""The light network that tells a proposal's class."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tallib.layers import Standardize, perturb
from tallib.models.classes import keep_classes
from tallib.ops import ioa

_BACKGROUND = ""
"""No class can have this name."""
_WIDTH = 128
_DILATIONS = (1, 3, 9, 27)
_NOISE_FACTOR = 1.5
"""Classes are learned by heart sooner than boundaries, so their features are perturbed more."""


class ProposalClassifier(nn.Module):
    """Maps features [B, T, channels] to logits [B, T, classes + 1]; the last is the background's.

    A proposal's class is the mean over its steps, so the cost does not grow with the number of proposals.
    It shares no weights with the network that proposes, whose recall it therefore cannot change.
    """

    def __init__(self, feature_dim: int, num_classes: int) -> None:
        super().__init__()
        self.standardize = Standardize(feature_dim)
        self.embed = nn.Linear(feature_dim, _WIDTH)
        self.context = nn.ModuleList(
            nn.Conv1d(_WIDTH, _WIDTH, 3, padding=gap, dilation=gap) for gap in _DILATIONS
        )
        self.head = nn.Linear(_WIDTH, num_classes + 1)

    @property
    def num_classes(self) -> int:
        return self.head.out_features - 1

    def forward(self, features: Tensor, noise: float = 0, lengths: Tensor | None = None) -> Tensor:
        hidden = self.embed(perturb(self.standardize(features, lengths), _NOISE_FACTOR * noise)).transpose(
            1, 2
        )
        for layer in self.context:
            hidden = hidden + layer(hidden).relu()
        return self.head(hidden.transpose(1, 2)).to(features.dtype)

    def loss(self, logits: Tensor, segments: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy at each step, from segments [B, n, 2] in steps and their class numbers [B, n]."""
        steps, classes = (torch.arange(size, device=logits.device) for size in logits.shape[1:])
        covered = ioa(torch.stack([steps, steps + 1], dim=1).to(segments.dtype)[:, None], segments[:, None])
        shares = covered @ (labels[..., None] == classes).to(covered.dtype)
        background = (1 - shares.sum(dim=-1, keepdim=True)).clamp(min=0)
        # Classes that overlap share their steps.
        targets = torch.cat([shares[..., :-1], background], dim=-1)
        return -(targets / targets.sum(dim=-1, keepdim=True) * logits.log_softmax(dim=-1)).sum(dim=-1).mean()

    def change_classes(self, before: Sequence[str], after: Sequence[str]) -> None:
        """Start afresh for the new classes, and keep what was learned of the others."""
        old, self.head = self.head, nn.Linear(_WIDTH, len(after) + 1).to(self.head.weight)
        keep_classes(old, [*before, _BACKGROUND], self.head, [*after, _BACKGROUND])
