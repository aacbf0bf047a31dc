"""Tubelets from a video's frames as they come. The backbone sees each frame once."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from tallib.data.tubelets import FLOW_STACK
from tallib.models.moc.backbones import STRIDE
from tallib.models.moc.decoding import View, decode_views
from tallib.models.moc.inputs import Normalize
from tallib.models.moc.network import Network
from tallib.models.tube_finding import Tubelets

_PIXELS_ON_CPU, _PIXELS_ON_GPU = 2**18, 2**22
"""Of the frames that go through the network together."""


class Pass(NamedTuple):
    """A network, what it looks at, and its share in the fused maps."""

    network: Network
    modality: str
    mirrored: bool
    center_share: float
    box_share: float


class Detector:
    """For one video. It keeps the last K - 1 maps of each pass, and the images that flow looks ahead to."""

    def __init__(self, passes: list[Pass], normalize: Normalize, num_frames: int, count: int) -> None:
        self.passes, self.normalize, self.num_frames, self.count = passes, normalize, num_frames, count
        self._ahead = {each.modality: (FLOW_STACK - 1) * (each.modality == "flow") for each in passes}
        self._waiting: dict[str, Tensor] = {}
        self._maps: dict[int, Tensor] = {}

    def __call__(self, images: Mapping[str, Tensor]) -> Iterator[Tubelets]:
        """Of the windows that these further images complete, with boxes in shares of the sides."""
        for name, new in images.items():
            self._waiting[name] = torch.cat([self._waiting[name], new]) if name in self._waiting else new
        height, width = self.normalize.size
        step = max(1, (_PIXELS_ON_CPU if new.is_cpu else _PIXELS_ON_GPU) // (height * width))
        while (count := min(step, len(self._waiting[name]) - self.look_ahead)) > 0:
            if views := [view for number in range(len(self.passes)) if (view := self._view(number, count))]:
                boxes, scores, labels = decode_views(views, self.count)
                shares = boxes.cpu().double().numpy() * STRIDE / (width, height, width, height)
                yield from map(Tubelets, shares, scores.cpu().numpy(), labels.cpu().numpy())
            self._waiting = {name: each[count:] for name, each in self._waiting.items()}

    @property
    def look_ahead(self) -> int:
        """The images that must follow a window's last."""
        return max(self._ahead.values())

    def _view(self, number: int, count: int) -> View | None:
        network, modality, mirrored, center_share, box_share = self.passes[number]
        images = self._waiting[modality][None, : count + self._ahead[modality]]
        maps = network.maps(self.normalize(images, modality, mirrored)[0])
        maps = torch.cat([self._maps[number], maps]) if number in self._maps else maps
        complete = max(0, len(maps) - self.num_frames + 1)
        self._maps[number] = maps[complete:]
        if not complete:
            return None
        windows = maps.unfold(0, self.num_frames, 1).transpose(3, 4).contiguous()
        return View(network, windows, mirrored, center_share, box_share)
