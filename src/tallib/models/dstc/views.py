"""The DSTC module: one 3×3 kernel that looks at a clip from three sides.

Clips are [N, T, C, H, W] with the channels last in memory, so that a side's slices are plain images.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tallib.layers import deform_conv2d

type Stride = tuple[int, int, int]
"""Along time, height and width."""
VIEWS = {"hw": (0, 1, 2), "tw": (1, 0, 2), "th": (2, 0, 1)}
"""Of time, height and width: the axis that is sliced, then those of the kernel's rows and columns."""
_TABLE_START = 0.7, -0.7, -0.7


class Sampling(NamedTuple):
    """Where a view's nine taps look, for each output cell [N, T, H, W]."""

    offsets: Tensor
    """[..., 9, 2]: in input cells, along the kernel's rows and columns."""
    modulation: Tensor
    """[..., 9], from 0 to 2."""


class Attention(NamedTuple):
    view_weights: Tensor
    """[N, channels, 3], in the order of `VIEWS`."""
    sampling: dict[str, Sampling]
    """By view. Empty for a rigid module."""


class PredictedWeights(nn.Module):
    """CoST(b): each clip weighs the views by what they saw in it."""

    def __init__(self, channels: int, prior: float) -> None:
        super().__init__()
        self.prior = prior
        self.channels, self.views = nn.Linear(channels, channels, bias=False), nn.Linear(3, 3, bias=False)
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.01)

    def forward(self, outputs: list[Tensor]) -> Tensor:
        peaks = torch.stack([_peaks(each) for each in outputs], dim=1)
        logits = self.views(self.channels(peaks).mT)
        return (logits + self.prior * torch.eye(3, device=logits.device)[0]).softmax(dim=-1)


def _peaks(clips: Tensor) -> Tensor:
    if not torch.is_grad_enabled():
        return clips.amax(dim=(1, 2, 3))
    # Unlike `amax`, these keep only the peaks' places for the backward pass.
    if clips.is_cpu:  # Pooling is faster there, but on a GPU it has no deterministic backward pass.
        return F.adaptive_max_pool2d(clips.flatten(1, 2).permute(0, 3, 1, 2), 1).flatten(1)
    return clips.flatten(1, 3).max(dim=1).values


class LearnedWeights(nn.Module):
    """CoST(a): one table for all clips."""

    def __init__(self, channels: int, prior: float) -> None:
        super().__init__()
        start = torch.tensor(_TABLE_START) + torch.tensor([prior, 0, 0])
        self.table = nn.Parameter(start[:, None].repeat(1, channels))

    def forward(self, outputs: list[Tensor]) -> Tensor:
        return self.table.T.softmax(dim=-1).expand(outputs[0].shape[0], -1, -1)


class ThreeViews(nn.Module):
    """`predictors` is 3 for one offset predictor a view, 1 for a shared one, or 0 for rigid CoST."""

    def __init__(
        self, in_channels: int, out_channels: int, stride: Stride, predictors: int, weighing: nn.Module
    ) -> None:
        super().__init__()
        self.stride, self.weighing = stride, weighing
        kernel = nn.init.kaiming_normal_(torch.empty(out_channels, in_channels, 3, 3), mode="fan_out")
        # In any other layout, each view would keep a copy of it for the backward pass.
        self.weight = nn.Parameter(kernel.contiguous(memory_format=torch.channels_last))
        self.predictors = nn.ModuleList(nn.Conv2d(in_channels, 27, 3) for _ in range(predictors))
        for parameter in self.predictors.parameters():
            nn.init.zeros_(parameter)

    def forward(self, clips: Tensor) -> Tensor:
        outputs = [self.view(clips, name) for name in VIEWS]
        shares = (
            self.weighing(outputs).to(outputs[0].dtype).movedim(2, 0).contiguous()[:, :, None, None, None]
        )
        mixed = outputs[0] * shares[0]
        for output, share in zip(outputs[1:], shares[1:], strict=True):
            mixed = mixed.addcmul_(output, share)
        return mixed.movedim(4, 2)

    def view(self, clips: Tensor, name: str) -> Tensor:
        """The kernel's response from one side: [N, T, H, W, C]."""
        slices, stride = self._slices(clips, name)
        if self.predictors:
            maps = deform_conv2d(slices, *self._predict(slices, name, stride), self.weight, stride=stride)
        else:
            maps = F.conv2d(slices, self.weight, stride=stride, padding=1)
        return _restacked(maps, name, clips.shape[0])

    def attention(self, clips: Tensor) -> Attention:
        sampling = {}
        for name in VIEWS if self.predictors else ():
            slices, stride = self._slices(clips, name)
            offsets, modulation = (
                _restacked(each, name, len(clips)) for each in self._predict(slices, name, stride)
            )
            sampling[name] = Sampling(offsets.unflatten(-1, (9, 2)), modulation)
        return Attention(self.weighing([self.view(clips, name) for name in VIEWS]), sampling)

    def _slices(self, clips: Tensor, name: str) -> tuple[Tensor, tuple[int, int]]:
        step, down, across = (self.stride[axis] for axis in VIEWS[name])
        turned = clips.movedim(2, 4).permute(0, *(1 + axis for axis in VIEWS[name]), 4)[:, ::step]
        return turned.contiguous().flatten(0, 1).permute(0, 3, 1, 2), (down, across)

    def _predict(self, slices: Tensor, name: str, stride: tuple[int, int]) -> tuple[Tensor, Tensor]:
        weight, bias = self.predictors[list(VIEWS).index(name) % len(self.predictors)].parameters()
        offsets, logits = F.conv2d(slices, weight, bias, stride, padding=1).split([18, 9], dim=1)
        return offsets, 2 * logits.sigmoid()


def _restacked(maps: Tensor, name: str, count: int) -> Tensor:
    """From a view's slices back to `count` clips [N, T, H, W, C]."""
    turned = maps.permute(0, 2, 3, 1).unflatten(0, (count, -1))
    return turned.permute(0, *(1 + VIEWS[name].index(axis) for axis in range(3)), 4).contiguous()
