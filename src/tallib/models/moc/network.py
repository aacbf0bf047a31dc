"""One stream of MOC: a backbone, and the centre, movement and box branches."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tallib.layers import linear
from tallib.models.moc.backbones import BACKBONES, CHANNELS, COARSEST_CHANNELS

_RARE_CENTER = -2.19
_SHORTCUT_DROPOUT = 0.3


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
        self.output = nn.Conv2d(width, out_channels, 1)
        self.output.bias = nn.Parameter(torch.full((out_channels,), bias))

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


class Shortcut(nn.Module):
    """Classes straight from the trunk: at each of its cells, and from the whole frame in equal parts.

    The way up to the fine map starts untrained, and takes most of a long run to carry the classes.
    """

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout2d(_SHORTCUT_DROPOUT)
        self.output = nn.Conv2d(COARSEST_CHANNELS, num_classes, 1)
        for parameter in self.output.parameters():
            nn.init.zeros_(parameter)

    def forward(self, coarsest: Tensor) -> Tensor:
        return self.output(self.dropout((coarsest + coarsest.mean(dim=(2, 3), keepdim=True)) / 2))


class Maps(NamedTuple):
    """The backbone's output for N frames."""

    fine: Tensor
    """[N, h, w, 64]"""
    votes: Tensor
    """[N, classes, h / 8, w / 8]: the shortcut's logits. Without a shortcut it has no classes."""


class Windows(NamedTuple):
    """What the branches read."""

    fine: Tensor
    """[B, h, w, K, 64]: the maps of K frames, side by side."""
    classes: Tensor | None
    """[B, classes, h, w]: the shortcut's log-probabilities."""

    @classmethod
    def of(cls, fine: Tensor, votes: Tensor) -> Windows:
        """From `Maps` whose first axis has been split into [B, K]."""
        classes = None
        if votes.shape[2]:
            logits = votes.to(torch.promote_types(votes.dtype, torch.float32)).mean(dim=1)
            classes = F.interpolate(logits.log_softmax(dim=1), fine.shape[2:4], mode="bilinear")
        return cls(fine.movedim(1, 3).contiguous(), classes)


class Network(nn.Module):
    def __init__(
        self,
        backbone: str,
        in_channels: int,
        num_frames: int,
        num_classes: int,
        width: int,
        shortcut: bool = False,
    ) -> None:
        super().__init__()
        self.backbone = BACKBONES[backbone](in_channels)
        self.center = Branch(num_frames * CHANNELS, width, num_classes, _RARE_CENTER)
        self.movement = Branch(num_frames * CHANNELS, width, 2 * num_frames)
        self.size = Branch(CHANNELS, self.backbone.box_width, 2)
        self.shortcut = Shortcut(num_classes) if shortcut else None
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def renew_classes(self, count: int) -> list[tuple[nn.Module, nn.Module]]:
        """Untrained last layers for that many classes. Gives each old one with the new."""
        parts: list[tuple[Branch | Shortcut, nn.Conv2d]] = [
            (self.center, Branch(1, self.center.hidden.out_channels, count, _RARE_CENTER).output)
        ]
        parts += [(self.shortcut, Shortcut(count).output)] if self.shortcut else []
        pairs: list[tuple[nn.Module, nn.Module]] = []
        for part, new in parts:
            pairs.append((part.output, new.to(part.output.weight)))
            part.output = new
        return pairs

    def maps(self, images: Tensor) -> Maps:
        """Of [N, channels, H, W]."""
        fine, coarsest = self.backbone(images.contiguous(memory_format=torch.channels_last))
        return Maps(fine.permute(0, 2, 3, 1), self.shortcut(coarsest) if self.shortcut else coarsest[:, :0])

    def windows(self, frames: Tensor) -> Windows:
        """Of [B, K, channels, H, W]."""
        return Windows.of(*(each.unflatten(0, frames.shape[:2]) for each in self.maps(frames.flatten(0, 1))))

    def center_logits(self, windows: Windows) -> Tensor:
        logits = self.center(windows.fine.flatten(3))
        return logits if windows.classes is None else logits + windows.classes

    def movement_at(self, windows: Windows, cells: Tensor) -> Tensor:
        """[B, N, K, 2] for the middle frame's `cells` [B, N, 2]."""
        return self.movement.at(windows.fine.flatten(3)[..., None, :], cells[:, :, None]).view(
            *cells.shape[:2], -1, 2
        )

    def size_at(self, windows: Windows, cells: Tensor) -> Tensor:
        """[B, N, K, 2] for each frame's own `cells` [B, N, K, 2]."""
        return self.size.at(windows.fine, cells)

    def forward(self, frames: Tensor) -> MOCOutput:
        windows = self.windows(frames)
        size = torch.cat([self.size(maps) for maps in windows.fine.unbind(3)], dim=1)
        return MOCOutput(self.center_logits(windows), self.movement(windows.fine.flatten(3)), size)
