"""From the branches' outputs to tubelets. Movement and size are asked for only where there is a peak."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tallib.models.moc.network import Network, Windows
from tallib.models.moc.targets import cells_of


class Peaks(NamedTuple):
    """The tubelets of a batch of windows."""

    boxes: Tensor
    """[B, N, K, 4], in cells."""
    scores: Tensor
    """[B, N], falling."""
    labels: Tensor


class View(NamedTuple):
    """One stream's look at some windows, and its share in the fused maps."""

    network: Network
    windows: Windows
    mirrored: bool
    center_share: float
    box_share: float


def decode(
    heat: Tensor, movement_at: Callable[[Tensor], Tensor], size_at: Callable[[Tensor], Tensor], count: int
) -> Peaks:
    """The best `count` peaks of the probabilities [B, classes, h, w]."""
    _, classes, height, width = heat.shape
    peaks = (heat * (heat == F.max_pool2d(heat, 3, 1, 1))).permute(0, 2, 3, 1).flatten(1)
    scores, places = peaks.topk(min(count, peaks.shape[1]))
    key_cells = torch.stack([places // classes % width, places // (classes * width)], dim=-1)
    centers = key_cells[:, :, None] + movement_at(key_cells)
    cells = cells_of(centers.nan_to_num(), height, width)
    cells[:, :, cells.shape[2] // 2] = key_cells
    half = size_at(cells) / 2
    return Peaks(torch.cat([centers - half, centers + half], dim=-1), scores, places % classes)


def decode_views(views: Sequence[View], count: int) -> Peaks:
    """A mirrored view has a say in the centres and sizes, but not in the movement."""
    plain = [view for view in views if not view.mirrored]
    passes = len(views) / len(plain)

    def heat(view: View) -> Tensor:
        chances = view.network.center_logits(view.windows).float().sigmoid() * (view.center_share / passes)
        return chances.flip(3) if view.mirrored else chances

    def size(view: View, cells: Tensor) -> Tensor:
        if view.mirrored:
            cells = torch.stack([view.windows.fine.shape[2] - 1 - cells[..., 0], cells[..., 1]], dim=-1)
        return view.network.size_at(view.windows, cells).float() * (view.box_share / passes)

    def movement(view: View, cells: Tensor) -> Tensor:
        return view.network.movement_at(view.windows, cells).float() * view.box_share

    return decode(
        _total([heat(view) for view in views]),
        lambda cells: _total([movement(view, cells) for view in plain]),
        lambda cells: _total([size(view, cells) for view in views]),
        count,
    )


def _total(parts: list[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0])
