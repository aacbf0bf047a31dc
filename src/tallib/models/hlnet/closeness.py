"""The score graph: snippets whose online scores are close weigh more."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

_BLOCK, _NODES = 256, 32
"""With this many nodes an interpolated weight is off by 3e-8 at most."""
_ON_A_NODE = 1e-20


def _weight(difference: Tensor) -> Tensor:
    """For a higher score minus a lower one. Overwrites its argument."""
    return difference.mul_(-10).add_(5).sigmoid_().exp_()


class ScoreWeights:
    """Multiplies by E, where E[i, j] = exp(sigmoid(5 - 10 |s[i] - s[j]|)), in linear time.

    The snippets are sorted by score and cut into blocks. Within a block E is written out. Between blocks
    the sign of the difference is known, so the weight is smooth, and is interpolated from Chebyshev nodes.
    """

    def __init__(self, scores: Tensor) -> None:
        self._order: Tensor | None = None
        blocks = scores[:, None]
        if not torch.compiler.is_exporting() and scores.shape[1] > _BLOCK:
            scores, self._order = scores.sort(dim=1)
            blocks = _in_blocks(scores[..., None], filler=1)[..., 0]
            self._shares, nodes = _interpolation(blocks)
            self._from_lower = _weight(blocks[..., None] - nodes)
            self._from_higher = _weight(nodes - blocks[..., None])
        self._within = _weight((blocks[..., None] - blocks[..., None, :]).abs_())

    def __call__(self, values: Tensor) -> Tensor:
        if self._order is None:
            return self._within[:, 0] @ values
        order = self._order[..., None].expand_as(values)
        blocks = _in_blocks(values.gather(1, order), filler=0)
        at_nodes = self._shares.mT @ blocks
        up_to = at_nodes.cumsum(dim=1)
        total = self._within @ blocks + self._from_lower @ (up_to - at_nodes)
        total = total + self._from_higher @ (up_to[:, -1:] - up_to)
        return torch.empty_like(values).scatter(1, order, total.flatten(1, 2)[:, : order.shape[1]])


def _in_blocks(rows: Tensor, filler: float) -> Tensor:
    return F.pad(rows, (0, 0, 0, -rows.shape[1] % _BLOCK), value=filler).unflatten(1, (-1, _BLOCK))


def _interpolation(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Each node's Lagrange polynomial at the scores, [..., nodes], and the nodes on 0 to 1."""
    degrees = torch.arange(_NODES, dtype=scores.dtype, device=scores.device)
    angles = (degrees + 0.5) * math.pi / _NODES
    nodes = (1 + angles.cos()) / 2
    # The barycentric form is accurate in float32, also for a score that lies on a node.
    distances = scores[..., None] - nodes
    terms = (1 - 2 * (degrees % 2)) * angles.sin() / distances.masked_fill_(distances == 0, _ON_A_NODE)
    return terms / terms.sum(dim=-1, keepdim=True), nodes
