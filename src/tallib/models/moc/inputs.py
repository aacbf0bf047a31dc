"""From 8-bit RGB images to what a backbone takes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tallib.data.tubelets import FLOW_STACK

CHANNELS = {"rgb": 3, "flow": 3 * FLOW_STACK}


class _Convention(NamedTuple):
    is_bgr: bool
    mean: tuple[float, float, float]
    std: tuple[float, float, float]


CONVENTIONS = {
    "imagenet": _Convention(False, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "centernet": _Convention(
        True, (0.40789654, 0.44719302, 0.47026115), (0.28863828, 0.27408164, 0.27809835)
    ),
}


class Normalize(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, convention: str, size: tuple[int, int]) -> None:
        super().__init__()
        self.size, (self.is_bgr, mean, std) = size, CONVENTIONS[convention]
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std), persistent=False)

    def forward(self, images: Tensor, modality: str = "rgb", mirrored: bool = False) -> Tensor:
        """[B, T, h, w, 3] to [B, T, 3, H, W], or for flow to [B, T - 4, 15, H, W]."""
        values = images.to(self.mean.dtype, copy=True)
        if values.shape[2:4] != self.size:
            resized = F.interpolate(values.flatten(0, 1).permute(0, 3, 1, 2), self.size, mode="bilinear")
            values = resized.permute(0, 2, 3, 1).unflatten(0, images.shape[:2])
        if mirrored:
            values = values.flip(3)
            if modality == "flow":
                values[..., 0] = 255 - values[..., 0]
        # A whole line at a time: a CPU is slow at rows of three.
        lines = (values.flip(4) if self.is_bgr else values).flatten(3)
        values = (
            lines.sub_(self.mean.repeat(self.size[1])).div_(self.std.repeat(self.size[1])).view(values.shape)
        )
        if modality == "flow":
            count = values.shape[1] - FLOW_STACK + 1
            values = torch.cat([values[:, first : first + count] for first in range(FLOW_STACK)], dim=4)
        return values.movedim(4, 2)
