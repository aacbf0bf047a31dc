"""The weights that a run starts from: ImageNet's, CenterNet's, or those of another MOC."""

import logging
from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor

from tallib.models.classes import keep_classes
from tallib.models.moc.inputs import CHANNELS
from tallib.models.moc.network import Network
from tallib.models.two_streams import imagenet_state, stream_state

log = logging.getLogger(__name__)


def start_from_imagenet(networks: Iterable[Network]) -> None:
    for network in networks:
        state = imagenet_state(network.backbone.imagenet_weights)
        trunk = network.backbone.trunk
        trunk.load_state_dict({key: _fitted(state[key], own) for key, own in trunk.state_dict().items()})


def start_from_state(
    networks: Mapping[str, Network],
    classes: Sequence[str],
    state: Mapping[str, Tensor],
    saved_classes: Sequence[str],
) -> None:
    """A stream that was not saved starts from the other. A branch of another shape starts afresh."""
    for name, network in networks.items():
        stream = stream_state(state, name)
        change_classes(network, [], saved_classes or classes)
        for part, layers in network.named_children():
            start = f"{part}."
            saved = {key.removeprefix(start): value for key, value in stream.items() if key.startswith(start)}
            own = layers.state_dict()
            saved = {key: _fitted(value, own.get(key, value)) for key, value in saved.items()}
            if part == "backbone" or _shapes(saved) == _shapes(own):
                layers.load_state_dict(saved)
            else:
                log.info(f"The {part} branch of the {name} stream starts afresh.")
        change_classes(network, saved_classes or classes, classes)


def change_classes(network: Network, before: Sequence[str], after: Sequence[str]) -> None:
    """Start afresh for the new classes, and keep what was learned of the others."""
    for old, new in network.renew_classes(len(after)):
        keep_classes(old, before, new, after)


def _shapes(state: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {key: value.shape for key, value in state.items()}


def _fitted(saved: Tensor, own: Tensor) -> Tensor:
    """An RGB stem serves flow with a fifth of its weights on each of the five images, and the reverse."""
    if saved.ndim == 4 and {saved.shape[1], own.shape[1]} == set(CHANNELS.values()):
        copies = own.shape[1] // 3
        return saved.unflatten(1, (-1, 3)).sum(dim=1).repeat(1, copies, 1, 1) / copies
    return saved
