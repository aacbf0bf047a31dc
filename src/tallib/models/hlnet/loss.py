"""Learning from one label a video."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from tallib.errors import require_choice, require_integer, require_number
from tallib.models.hlnet.network import HLNetOutput

LOSS_NAMES = ("loss", "offline_loss", "online_loss", "distillation_loss")


@dataclass(frozen=True)
class HLNetLoss:
    top_k_divisor: int = 16
    distillation: str = "positive"
    distillation_weight: float = 5.0

    def __post_init__(self) -> None:
        require_integer("top_k_divisor", self.top_k_divisor, 2)
        require_choice("distillation", self.distillation, ("positive", "full"))
        require_number("distillation_weight", self.distillation_weight)

    def __call__(self, output: HLNetOutput, lengths: Tensor, labels: Tensor) -> Tensor:
        logits = torch.stack(output).to(labels.dtype)
        padded = torch.arange(logits.shape[2], device=lengths.device) >= lengths[:, None]
        bags = self._top_means(logits.masked_fill(padded, -torch.inf), lengths)
        heads = F.binary_cross_entropy_with_logits(bags, labels.expand_as(bags), reduction="none").mean(dim=1)

        teacher, student = logits[0].detach().sigmoid(), logits[1]
        errors = -teacher * F.logsigmoid(student)
        if self.distillation == "full":
            errors = errors - (1 - teacher) * F.logsigmoid(-student)
        distilled = (errors.masked_fill(padded, 0).sum(dim=1) / lengths).mean()
        return torch.stack([heads.sum() + self.distillation_weight * distilled, *heads, distilled])

    def _top_means(self, logits: Tensor, lengths: Tensor) -> Tensor:
        counts = lengths // self.top_k_divisor + 1
        top = logits.topk(logits.shape[2] // self.top_k_divisor + 1).values
        beyond = torch.arange(top.shape[2], device=top.device) >= counts[:, None]
        return top.masked_fill(beyond, 0).sum(dim=2) / counts
