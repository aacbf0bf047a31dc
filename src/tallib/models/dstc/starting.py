"""The weights that a stream starts from: a 2-D ResNet's, or those of another DSTC."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from tallib.models.classes import keep_classes
from tallib.models.dstc.network import Network, classifier

_STEM = "conv1.weight"


def inflate(network: Network, state: Mapping[str, Tensor], spread_stem: bool) -> None:
    """Each kernel goes to the middle frame of its own, or with `spread_stem` the stem's evenly to all."""
    own = network.state_dict()
    for key, saved in _with_stem_for(network, state).items():
        if own[key].ndim == 5:
            frames = own[key].shape[2]
            is_spread = spread_stem and key == _STEM
            shares = torch.full((frames,), 1 / frames) if is_spread else torch.eye(frames)[frames // 2]
            own[key] = saved[:, :, None] * shares[:, None, None]
        elif not key.startswith("fc."):
            own[key] = saved
    network.load_state_dict(own)


def start_from_state(
    network: Network, classes: Sequence[str], state: Mapping[str, Tensor], saved_classes: Sequence[str]
) -> None:
    change_classes(network, [], saved_classes)
    network.load_state_dict(_with_stem_for(network, state))
    change_classes(network, saved_classes, classes)


def change_classes(network: Network, before: Sequence[str], after: Sequence[str]) -> None:
    old: nn.Linear = network.fc
    network.fc = classifier(old.in_features, len(after)).to(old.weight)
    keep_classes(old, before, network.fc, after)


def _with_stem_for(network: Network, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The other modality's stem serves with its sum over the channels shared out evenly."""
    stem, channels = state[_STEM], network.conv1.in_channels
    if stem.shape[1] != channels:
        stem = stem.sum(dim=1, keepdim=True).repeat_interleave(channels, dim=1) / channels
    return {**state, _STEM: stem}
