"""BMN as the paper describes it: sample a dense block for every cell, then convolve it."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def sampling_mask(length: int, rows: int, bins: int, per_bin: int, layout: str, legacy: bool) -> Tensor:
    mask = np.zeros((length, bins, rows, length), np.float32)
    for row, column in np.ndindex(rows, length):
        start, end = (column, column + row + 1) if layout == "duration_start" else (row, column + 1)
        if not start < end <= length:
            continue
        last = end - 1 if layout == "duration_start" else end
        low, high = start - (last - start + 1) / 2, last + (last - start + 1) / 2
        for sample in range(bins * per_bin):
            position = low + (high - low) / (bins * per_bin - 1) * sample
            position = 0 if legacy and -1 < position < 0 else position
            below = math.floor(position)
            for step, weight in ((below, 1 - (position - below)), (below + 1, position - below)):
                if 0 <= step < length:
                    mask[step, sample // per_bin, row, column] += weight / per_bin
    return torch.from_numpy(mask)


class PlainBMN(nn.Module):
    """Its parameters have the names of the authors' checkpoints."""

    def __init__(
        self,
        feature_dim: int = 400,
        length: int = 100,
        max_duration: int | None = None,
        num_bins: int = 32,
        samples_per_bin: int = 3,
        layout: str = "duration_start",
        legacy_sampling: bool = False,
    ) -> None:
        super().__init__()
        mask = sampling_mask(
            length, max_duration or length, num_bins, samples_per_bin, layout, legacy_sampling
        )
        self.register_buffer("mask", mask, persistent=False)

        def stack(*layers: nn.Module) -> nn.Sequential:
            return nn.Sequential(*[each for layer in layers for each in (nn.ReLU(inplace=True), layer)][1:])

        def grouped(channels: int) -> nn.Module:
            return nn.Conv1d(channels, 256, 3, padding=1, groups=4)

        self.x_1d_b = stack(grouped(feature_dim), grouped(256))
        self.x_1d_s = stack(grouped(256), nn.Conv1d(256, 1, 1))
        self.x_1d_e = stack(grouped(256), nn.Conv1d(256, 1, 1))
        self.x_1d_p = stack(nn.Conv1d(256, 256, 3, padding=1))
        self.x_3d_p = stack(nn.Conv3d(256, 512, (num_bins, 1, 1)))
        spatial = [nn.Conv2d(128, 128, 3, padding=1) for _ in range(2)]
        self.x_2d_p = stack(nn.Conv2d(512, 128, 1), *spatial, nn.Conv2d(128, 2, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        base = self.x_1d_b(features.transpose(1, 2)).relu_()
        sampled = torch.tensordot(self.x_1d_p(base).relu_(), self.mask, dims=1)
        # The 3-D convolution as a 2-D one over (bins, cells), which is the fastest form that a peer uses.
        kernel = self.x_3d_p[0]
        cells = F.conv2d(
            sampled.flatten(3), kernel.weight.squeeze(4), kernel.bias, (sampled.shape[2], 1)
        ).relu_()
        confidence = self.x_2d_p(cells.squeeze(2).unflatten(2, self.mask.shape[2:]))
        return (
            confidence.sigmoid(),
            self.x_1d_s(base).squeeze(1).sigmoid(),
            self.x_1d_e(base).squeeze(1).sigmoid(),
        )
