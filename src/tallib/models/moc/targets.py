"""What the three branches should say of a batch's tubelets."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class Targets(NamedTuple):
    heat: Tensor
    """[B, classes, h, w], 1 at each centre."""
    counted: Tensor
    """The same shape. False around an actor who is there for only a part of the window."""
    cells: Tensor
    """[B, M, K, 2], x and y of the cell with each frame's centre."""
    movement: Tensor
    size: Tensor
    present: Tensor
    """[B, M]"""


def cells_of(points: Tensor, height: int, width: int) -> Tensor:
    """For x and y [..., 2], the nearest cells of a map."""
    return torch.stack([points[..., 0].clamp(0, width - 1), points[..., 1].clamp(0, height - 1)], -1).long()


def gaussian_radius(size: Tensor) -> Tensor:
    """CornerNet's, in closed form, for widths and heights [..., 2] in cells."""
    sides = size.ceil()
    total = sides.sum(dim=-1)
    # In whole numbers, so that an exact root is not rounded down past itself.
    return (((49 * total**2 + 84 * sides.prod(dim=-1)).sqrt() - 7 * total) / 10).floor()


def tubelet_targets(boxes: Tensor, labels: Tensor, whole: Tensor, shape: tuple[int, int, int]) -> Targets:
    """For maps of `shape` (classes, h, w), from `boxes` [B, M, K, 4] in cells and `labels` [B, M].

    A label of -1 is padding. `whole` [B, M] says which actors are there in all K frames.
    """
    _, height, width = shape
    centers, size = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    cells = cells_of(centers, height, width)
    key = boxes.shape[2] // 2
    radius = gaussian_radius(size[:, :, key])[..., None]

    def profile(axis: int, length: int) -> Tensor:
        distance = (torch.arange(length, device=boxes.device) - cells[:, :, key, axis, None]).abs()
        return torch.exp(-18 * (distance / (2 * radius + 1)) ** 2) * (distance <= radius)

    bumps = profile(1, height)[..., None] * profile(0, width)[..., None, :]
    classes = labels.clamp(min=0)[..., None, None].expand_as(bumps)

    def drawn(chosen: Tensor) -> Tensor:
        empty = bumps.new_zeros(len(boxes), *shape)
        return empty.scatter_reduce_(1, classes, bumps * chosen[..., None, None], "amax")

    present = (labels >= 0) & whole
    heat = drawn(present)
    counted = drawn((labels >= 0) & ~whole) <= heat
    return Targets(heat, counted, cells, centers - cells[:, :, key, None], size, present)


def with_neighbors(targets: Targets, count: int) -> Targets:
    """With `count` further cells for each actor, drawn from its bump, on any of which a peak may lie."""
    cells, key = targets.cells, targets.cells.shape[2] // 2
    radius = gaussian_radius(targets.size[:, :, key])[..., None, None, None]
    draws = torch.rand(*cells.shape[:2], count, 1, 2, device=cells.device)
    shifts = F.pad(((2 * draws - 1) * (radius + 0.5)).round(), (0, 0, 0, 0, 1, 0))
    moved = cells_of(cells[:, :, None] + shifts, *targets.heat.shape[2:])
    movement = targets.movement[:, :, None] - (moved - cells[:, :, None])[..., key, None, :]
    size, present = (each.repeat_interleave(count + 1, dim=1) for each in (targets.size, targets.present))
    return Targets(targets.heat, targets.counted, moved.flatten(1, 2), movement.flatten(1, 2), size, present)
