"""One stream of MOC: a backbone, and the centre, movement and box branches."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tallib.layers import linear
from tallib.models.moc.backbones import BACKBONES, CHANNELS

_RARE_CENTER = -2.19


class MOCOutput(NamedTuple):
    """Maps [B, channels, H / 4, W / 4]. Lengths are in their cells."""

    center: Tensor
    """A logit a class: that an actor's centre is here in the middle frame."""
    movement: Tensor
    """For each frame, x and y from this cell to that actor's centre."""
    size: Tensor
    """For each frame, the width and height of a box whose centre is here."""


class Branch(nn.Module):
    def __init__(self, in_channels: int, width: int, out_channels: int, bias: float = 0.0) -> None:
        super().__init__()
        self.hidden = nn.Conv2d(in_channels, width, 3, padding=1)
        self.hidden.bias = nn.Parameter(torch.zeros(width))
        self.first_bias = bias
        self.renew_output(out_channels)

    def renew_output(self, channels: int) -> nn.Conv2d:
        like = self.hidden.weight
        self.output = nn.Conv2d(len(like), channels, 1, device=like.device, dtype=like.dtype)
        self.output.bias = nn.Parameter(like.new_full((channels,), self.first_bias))
        return self.output

    def forward(self, maps: Tensor) -> Tensor:
        """[B, h, w, channels] to [B, channels, h, w]."""
        return self.output(self.hidden(maps.permute(0, 3, 1, 2)).relu_())

    def at(self, maps: Tensor, cells: Tensor) -> Tensor:
        """From maps [B, h, w, K, channels], the outputs [B, N, K, channels] at `cells` [B, N, K, x and y]."""
        count, height, width, layers, _ = maps.shape
        taps, images, layer = (torch.arange(size, device=maps.device) for size in (9, count, layers))
        x, y = cells[..., :1] + taps % 3 - 1, cells[..., 1:] + taps // 3 - 1
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        rows = ((images[:, None, None, None] * height + y) * width + x) * layers + layer[:, None]
        patches = maps.flatten(0, 3).index_select(0, (rows * inside).flatten()) * inside.view(-1, 1)
        kernel = self.hidden.weight.permute(0, 2, 3, 1).flatten(1)
        hidden = linear(patches.view(1, -1, kernel.shape[1]), kernel, self.hidden.bias).relu()
        outputs = linear(hidden, self.output.weight.flatten(1), self.output.bias)
        return outputs.reshape(*cells.shape[:3], -1)


class Network(nn.Module):
    """The branches read `windows` [B, h, w, K, 64]: the backbone's maps of K frames, side by side."""

    def __init__(
        self, backbone: str, in_channels: int, num_frames: int, num_classes: int, width: int
    ) -> None:
        super().__init__()
        self.backbone = BACKBONES[backbone](in_channels)
        self.center = Branch(num_frames * CHANNELS, width, num_classes, _RARE_CENTER)
        self.movement = Branch(num_frames * CHANNELS, width, 2 * num_frames)
        self.size = Branch(CHANNELS, self.backbone.box_width, 2)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def maps(self, images: Tensor) -> Tensor:
        """[N, channels, H, W] to [N, h, w, 64]."""
        return self.backbone(images.contiguous(memory_format=torch.channels_last)).permute(0, 2, 3, 1)

    def windows(self, frames: Tensor) -> Tensor:
        """Of frames [B, K, channels, H, W]."""
        return self.maps(frames.flatten(0, 1)).unflatten(0, frames.shape[:2]).movedim(1, 3).contiguous()

    def center_logits(self, windows: Tensor) -> Tensor:
        return self.center(windows.flatten(3))

    def movement_at(self, windows: Tensor, cells: Tensor) -> Tensor:
        """[B, N, K, 2] for the middle frame's `cells` [B, N, 2]."""
        return self.movement.at(windows.flatten(3)[..., None, :], cells[:, :, None]).view(
            *cells.shape[:2], -1, 2
        )

    def size_at(self, windows: Tensor, cells: Tensor) -> Tensor:
        """[B, N, K, 2] for each frame's own `cells` [B, N, K, 2]."""
        return self.size.at(windows, cells)

    def forward(self, frames: Tensor) -> MOCOutput:
        windows = self.windows(frames)
        size = torch.cat([self.size(maps) for maps in windows.unbind(3)], dim=1)
        return MOCOutput(self.center_logits(windows), self.movement(windows.flatten(3)), size)
