"""The boundary-matching layer, fused with the 3-D convolution that follows it."""

import math

import torch
from torch import Tensor, nn

from tallib.layers import SparseMatrix, broadcast, linear
from tallib.models.bmn.geometry import MapGeometry


class BoundaryMatching(nn.Module):
    """Maps features [B, T, in_channels] to a vector for each valid cell, [B, cells, out_channels].

    The paper samples `num_bins` feature vectors for each cell and reduces them with a 3-D convolution.
    Both steps are linear, so here the kernel comes first, on T steps instead of T² cells, and the
    sampling after it. The result is the same, for a sixtieth of the arithmetic.
    """

    def __init__(
        self,
        geometry: MapGeometry,
        in_channels: int,
        out_channels: int,
        num_bins: int,
        samples_per_bin: int,
        legacy_sampling: bool,
    ) -> None:
        super().__init__()
        self.geometry = geometry
        self.sampler = SparseMatrix(geometry.sampling_matrix(num_bins, samples_per_bin, legacy_sampling))
        bound = 1 / math.sqrt(in_channels * num_bins)  # as nn.Conv3d starts
        self.weight = nn.Parameter(torch.empty(num_bins, out_channels, in_channels).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(out_channels).uniform_(-bound, bound))

    def forward(self, features: Tensor) -> Tensor:
        return self.sample(self.project(features))

    def project(self, features: Tensor) -> Tensor:
        """[B, T * num_bins, out_channels]: what each step would add to a cell through each bin."""
        return linear(features, self.weight.flatten(0, 1)).reshape(features.shape[0], -1, len(self.bias))

    def sample(self, projected: Tensor) -> Tensor:
        cells = self.sampler @ projected
        return cells.add_(broadcast(self.bias.to(cells.dtype), cells.shape))

    def sampling_weights(self, start: int, end: int) -> Tensor:
        """[num_bins, T]: how the segment from step `start` up to `end` samples the features."""
        cell = (self.geometry.segments == (start, end)).all(axis=1).nonzero()[0]
        if not len(cell):
            raise IndexError(f"The map has no cell for the segment from step {start} to {end}.")
        return torch.from_numpy(self.sampler.matrix[cell].toarray()).view(self.geometry.length, -1).T

    def all_sampling_weights(self) -> Tensor:
        """[T, num_bins, rows, columns]: the paper's whole mask, 128 MB at T = 100."""
        valid = torch.from_numpy(self.geometry.valid)
        weights = torch.zeros(self.sampler.matrix.shape[1], *valid.shape)
        weights[:, valid] = torch.from_numpy(self.sampler.matrix.toarray()).T
        return weights.unflatten(0, (self.geometry.length, -1))
