"""From a frame to 64 channels at a quarter of its size: timm's trunks, and the paths back up."""

from typing import Self

import torch
from torch import Tensor, nn

from tallib.layers import DeformableConv2d

CHANNELS, STRIDE = 64, 4
COARSEST_CHANNELS, COARSEST_STRIDE = 512, 32
_SLOW_TO_CHANGE = 4
"""BatchNorm undoes this scale, but Adam's steps are that much smaller beside it."""


def deformable_block(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        DeformableConv2d(in_channels, out_channels), nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)
    )


def upsampling(channels: int, factor: int, groups: int) -> nn.ConvTranspose2d:
    layer = nn.ConvTranspose2d(channels, channels, 2 * factor, factor, factor // 2, groups=groups, bias=False)
    bilinear = 1 - (torch.arange(2 * factor) - (factor - 0.5)).abs() / factor
    # Each channel starts as itself. Through random kernels, every cell of the finer grid would learn alone.
    mixing = torch.ones(channels, 1) if groups == channels else _SLOW_TO_CHANGE * torch.eye(channels)
    layer.weight = nn.Parameter(mixing[..., None, None] * bilinear.outer(bilinear))
    return layer


class Backbone(nn.Module):
    imagenet_weights: str
    box_width: int
    """Of the hidden layer of the box branch."""
    stages: tuple[tuple[str, ...], ...]
    """The trunk's parts, from its stem on."""

    def __init__(self, name: str, in_channels: int, levels: tuple[int, ...]) -> None:
        import timm  # takes a second, which the other models must not pay

        super().__init__()
        self.trunk = timm.create_model(name, in_chans=in_channels, features_only=True, out_indices=levels)
        self._frozen: list[nn.Module] = []

    def enlarged(self, levels: list[Tensor]) -> Tensor:
        """From the trunk's maps, finest first."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The fine map, and the trunk's coarsest."""
        levels = self.trunk(images)
        return self.enlarged(levels), levels[-1]

    def freeze(self, count: int) -> None:
        """That many of the `stages`, with their BatchNorm statistics."""
        self._frozen = [self.trunk.get_submodule(name) for stage in self.stages[:count] for name in stage]
        for part in self._frozen:
            part.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self._frozen:
            part.eval()
        return self


class Merge(nn.Module):
    def __init__(self, coarse_channels: int, channels: int, factor: int = 2) -> None:
        super().__init__()
        self.project = deformable_block(coarse_channels, channels)
        self.enlarge = upsampling(channels, factor, groups=channels)
        self.blend = deformable_block(channels, channels)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.blend(self.enlarge(self.project(coarse)) + fine)


class DLA34(Backbone):
    imagenet_weights = "dla34.in1k"
    box_width = 256
    stages = ("base_layer", "level0", "level1"), ("level2",), ("level3",), ("level4",), ("level5",)

    def __init__(self, in_channels: int) -> None:
        super().__init__("dla34", in_channels, (2, 3, 4, 5))
        self.rounds = nn.ModuleList(
            nn.ModuleList(Merge(2 * channels, channels) for _ in range(count))
            for count, channels in enumerate((256, 128, CHANNELS), 1)
        )
        self.last_round = nn.ModuleList([Merge(128, CHANNELS), Merge(256, CHANNELS, 4)])

    def enlarged(self, levels: list[Tensor]) -> Tensor:
        *finer, coarsest = levels
        # Each round starts one level finer, and merges into it every map of the round before.
        maps, ends = [coarsest], []
        for merges in self.rounds.children():
            before, maps = maps, [finer.pop()]
            for merge, coarse in zip(merges.children(), before, strict=True):
                maps.append(merge(coarse, maps[-1]))
            ends.append(maps[-1])
        merged = ends.pop()
        for merge in self.last_round:
            merged = merge(ends.pop(), merged)
        return merged


class ResNet18(Backbone):
    imagenet_weights = "resnet18.tv_in1k"  # timm's default ones adapt far more slowly
    box_width = 64
    stages = ("conv1", "bn1"), ("layer1",), ("layer2",), ("layer3",), ("layer4",)

    def __init__(self, in_channels: int) -> None:
        super().__init__("resnet18", in_channels, (4,))
        self.up = nn.Sequential()
        for channels in (256, 128, CHANNELS):
            self.up += deformable_block(2 * channels, channels)
            self.up.extend([upsampling(channels, 2, 1), nn.BatchNorm2d(channels), nn.ReLU(inplace=True)])

    def enlarged(self, levels: list[Tensor]) -> Tensor:
        return self.up(levels[-1])


BACKBONES: dict[str, type[DLA34 | ResNet18]] = {"dla34": DLA34, "resnet18": ResNet18}
