"""A ReLU and dropout in one."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_LEVELS = 256


def relu_dropout(inputs: Tensor, rate: float) -> Tensor:
    """`F.dropout(F.relu(inputs), rate)`. On a CPU the rate is rounded down to a multiple of 1/256."""
    if not rate or not inputs.is_cpu:
        return F.dropout(F.relu(inputs), rate, training=bool(rate))
    return _ReluDropout.apply(inputs, int(rate * _LEVELS))


class _ReluDropout(torch.autograd.Function):
    """Torch's CPU kernel makes a random draw for each value. Here one serves eight, and no mask is kept."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, dropped_levels: int) -> Tensor:
        draws = torch.empty(-(-inputs.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.uint8)[: inputs.numel()].ge_(dropped_levels).view(inputs.shape)
        ctx.scale = _LEVELS / (_LEVELS - dropped_levels)
        outputs = kept.to(inputs.dtype).mul_(inputs).relu_().mul_(ctx.scale)
        ctx.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.threshold_backward(gradients[0], ctx.saved_tensors[0], 0).mul_(ctx.scale), None
