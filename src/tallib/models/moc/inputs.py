"""From 8-bit RGB images to what a backbone takes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tallib.data.tubelets import FLOW_STACK
from tallib.errors import InputError, require_integer, require_positive
from tallib.models.moc.backbones import COARSEST_STRIDE

CHANNELS = {"rgb": 3, "flow": 3 * FLOW_STACK}
_LONGEST_SIDE = 2048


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


def size_for(resolution: int, aspect: float) -> list[int]:
    """A height and width of about that aspect, and about as many pixels as a square of that side."""
    require_integer("resolution", resolution, COARSEST_STRIDE, _LONGEST_SIDE)
    require_positive("aspect", aspect)
    sides = resolution / math.sqrt(aspect), resolution * math.sqrt(aspect)
    return [min(COARSEST_STRIDE * max(1, round(side / COARSEST_STRIDE)), _LONGEST_SIDE) for side in sides]


def checked_size(size: Sequence[int]) -> tuple[int, int]:
    if isinstance(size, str) or not isinstance(size, Sequence) or len(size) != 2:
        raise InputError(f"input_size must be a height and a width such as [288,512], not {size!r}.")
    for side in size:
        require_integer("Each side of input_size", side, COARSEST_STRIDE, _LONGEST_SIDE)
    if any(side % COARSEST_STRIDE for side in size):
        near = ",".join(str(COARSEST_STRIDE * round(side / COARSEST_STRIDE)) for side in size)
        raise InputError(f"The sides of input_size must be multiples of {COARSEST_STRIDE}. Try [{near}].")
    return int(size[0]), int(size[1])
