"""From 8-bit images to what a stream takes."""

import torch
from torch import Tensor, nn

from tallib.data.frames import FrameFormat
from tallib.errors import require_integer, require_number
from tallib.layers.pixels import IMAGENET_MEAN, IMAGENET_STD, resized, standardized
from tallib.models.two_streams import modalities_of
from tallib.ops.boxes import central_square

CHANNELS = {"rgb": 3, "flow": 2}


def frame_format(modality: str, resolution: int, zoom_in: float, flow_limit: float) -> FrameFormat:
    require_integer("resolution", resolution, 16, 1024)
    require_number("flow_limit", flow_limit, 1, 128)
    return FrameFormat(
        resolution,
        resolution,
        modalities_of(modality),
        spare=zoom_in,
        keeps_aspect=True,
        flow_limit=flow_limit,
    )


class Normalize(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_MEAN), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_STD), persistent=False)

    def forward(self, images: Tensor, modality: str = "rgb") -> Tensor:
        """[B, T, h, w, 3] to the central squares [B, T, 3, side, side]. Flow has 2 channels, from -1 to 1."""
        rows, columns = central_square(*images.shape[2:4])
        square = images[:, :, rows, columns, : CHANNELS[modality]].to(self.mean.dtype, copy=True)
        values = resized(square, (self.side, self.side))
        values = values / 127.5 - 1 if modality == "flow" else standardized(values, self.mean, self.std)
        return values.movedim(4, 2)
