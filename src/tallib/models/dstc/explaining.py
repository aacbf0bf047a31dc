"""Where in a clip the network looks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tallib.models.dstc.network import Network
from tallib.models.dstc.views import Attention, ThreeViews


def heat_maps(streams: Sequence[tuple[Network, Tensor]], class_number: int, layer: int) -> Tensor:
    """Grad-CAM [B, T, H, W] of the sum of the streams' logits, with each clip's maximum at 1."""
    evidence = torch.stack([_evidence(*stream, class_number, layer) for stream in streams]).sum(dim=0)
    frames, _, height, width = streams[0][1].shape[1:]
    heat = F.interpolate(evidence.relu()[:, None], (frames, height, width), mode="trilinear")[:, 0]
    return heat / heat.amax(dim=(1, 2, 3), keepdim=True).clamp(min=torch.finfo(heat.dtype).tiny)


def _evidence(network: Network, clips: Tensor, class_number: int, layer: int) -> Tensor:
    maps = network.maps(clips, last=layer)
    with torch.inference_mode(False), torch.enable_grad():
        start = maps.clone().requires_grad_()
        logits = network.fc(network.features(start, first=layer + 1))
        (gradient,) = torch.autograd.grad(logits[:, class_number].sum(), start)
    return (maps * gradient.mean(dim=(1, 3, 4), keepdim=True)).sum(dim=2)


def attention(network: Network, clips: Tensor) -> dict[str, Attention]:
    """By the name of each module with three views."""
    names = {module: name for name, module in network.named_modules() if isinstance(module, ThreeViews)}
    found = {}

    def note(module: nn.Module, inputs: tuple[Tensor]) -> None:
        assert isinstance(module, ThreeViews)
        found[names[module]] = module.attention(*inputs)

    hooks = [module.register_forward_pre_hook(note) for module in names]
    try:
        network(clips)
    finally:
        for hook in hooks:
            hook.remove()
    return found
