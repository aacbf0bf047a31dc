"""From 8-bit images [..., H, W, C] to what a network takes."""

from torch import Tensor
from torch.nn import functional as F

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resized(values: Tensor, size: tuple[int, int]) -> Tensor:
    """To that height and width."""
    if values.shape[-3:-1] == size:
        return values
    images = F.interpolate(values.flatten(0, -4).permute(0, 3, 1, 2), size, mode="bilinear")
    return images.permute(0, 2, 3, 1).unflatten(0, values.shape[:-3])


def standardized(values: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """It may overwrite `values`."""
    # A whole line at a time: a CPU is slow at rows of three.
    width = values.shape[-2]
    return values.flatten(-2).sub_(mean.repeat(width)).div_(std.repeat(width)).unflatten(-1, (width, -1))
