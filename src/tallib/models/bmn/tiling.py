"""Tiles that cover the valid triangle of the map, so that the 3×3 layers skip the rest."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from tallib.layers import broadcast
from tallib.structures import Array

_REACH = 2
"""How far the two 3×3 layers see together."""


class Tiling(nn.Module):
    """Cuts the cells into small maps, and joins what the 3×3 layers make of those into the whole map.

    All invalid cells hold one vector, so far from the valid ones the output depends only on the
    distance to the map's border. One tiny tile of that vector stands in for all of them.
    """

    sources: Tensor
    destinations: Tensor

    def __init__(self, valid: Array, tile_rows: int) -> None:
        super().__init__()
        self.shape = height, width = valid.shape
        cells = np.where(valid, valid.cumsum().reshape(valid.shape) - 1, valid.sum())

        rows, columns = _by_distance_to_border(height), _by_distance_to_border(width)
        tiles = [np.full((rows[-1] + 1, columns[-1] + 1), valid.sum())]
        destinations = rows[:, None] * (columns[-1] + 1) + columns
        for top in range(0, height, tile_rows):
            kept_rows = slice(top, min(top + tile_rows, height))
            reached = np.flatnonzero(valid[_widened(kept_rows, height)].any(axis=0))
            kept = kept_rows, _widened(slice(reached[0], reached[-1] + 1), width)
            tile = _widened(kept[0], height), _widened(kept[1], width)
            positions = np.empty_like(cells)
            positions[tile] = sum(map(np.size, tiles)) + np.arange(cells[tile].size).reshape(
                cells[tile].shape
            )
            destinations[kept] = positions[kept]
            tiles.append(cells[tile])

        self.tile_shapes = [tile.shape for tile in tiles]
        self.register_buffer("sources", torch.tensor(np.concatenate(tiles, axis=None)), persistent=False)
        self.register_buffer("destinations", torch.tensor(destinations.ravel()), persistent=False)

    def cut(self, cells: Tensor, filler: Tensor) -> list[Tensor]:
        """Channels-last maps [B, C, h, w] from the valid cells [B, cells, C] and the others' [1, 1, C]."""
        table = torch.cat([cells, filler.expand(len(cells), -1, -1)], dim=1)
        sources = self.sources.split([height * width for height, width in self.tile_shapes])
        return [
            table.index_select(1, indices).unflatten(1, shape).permute(0, 3, 1, 2)
            for indices, shape in zip(sources, self.tile_shapes, strict=True)
        ]

    def join(self, tiles: list[Tensor]) -> Tensor:
        flat = torch.cat([tile.flatten(2) for tile in tiles], dim=2)
        return flat.index_select(2, self.destinations).unflatten(2, self.shape)


class WholeMap(nn.Module):
    """One tile, for a GPU, where a kernel more costs more than the cells that it would save."""

    positions: Tensor

    def __init__(self, valid: Array) -> None:
        super().__init__()
        self.shape = valid.shape
        self.register_buffer("positions", torch.tensor(np.flatnonzero(valid)), persistent=False)

    def cut(self, cells: Tensor, filler: Tensor) -> list[Tensor]:
        # A gather's backward pass would make thousands of atomic additions wait for the one filler.
        shape = cells.shape[0], math.prod(self.shape), cells.shape[2]
        whole = broadcast(filler.flatten(), shape).index_copy(1, self.positions, cells)
        return [whole.unflatten(1, self.shape).permute(0, 3, 1, 2)]

    def join(self, tiles: list[Tensor]) -> Tensor:
        return tiles[0]


def _widened(span: slice, size: int) -> slice:
    return slice(max(0, span.start - _REACH), min(size, span.stop + _REACH))


def _by_distance_to_border(size: int) -> Array:
    """0, 1, 2, 2, ..., 2, 3, 4: positions on the shortest axis that look the same to the 3×3 layers."""
    positions = np.arange(size)
    return positions - (positions - _REACH).clip(0, max(0, size - 2 * _REACH - 1))
