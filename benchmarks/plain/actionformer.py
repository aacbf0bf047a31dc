"""Attention with one weight for each pair of steps."""

import torch
from torch import Tensor


def dense_attention(
    query: Tensor, key: Tensor, value: Tensor, valid: Tensor, window: int, bias: Tensor | None
) -> Tensor:
    logits = torch.einsum("bihc,bjhc->bhij", query, key) / query.shape[3] ** 0.5
    steps = torch.arange(query.shape[1])
    ahead = steps - steps[:, None]
    if bias is not None:
        logits = logits + bias[:, (ahead + window // 2).clamp(0, window - 1)]
    is_seen = valid[:, None, None] & ((ahead.abs() <= window // 2) | (window == 0))
    return torch.einsum("bhij,bjhc->bihc", logits.masked_fill(~is_seen, -1e30).softmax(dim=3), value)
