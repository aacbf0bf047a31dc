"""Input scaling that travels in the checkpoint."""

import torch
from torch import Tensor, nn

from tallib.structures import Array
from tallib.structures.extraction import SILENCE_TOLERANCE


class Standardize(nn.Module):
    """Centres features [..., channels] and brings them to unit size. The identity until `fit`."""

    mean: Tensor
    scale: Tensor
    fitted: Tensor
    silence: Tensor | None
    audio_channels: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))
        self.register_buffer("fitted", torch.tensor(False))
        self.set_silence(None, None)

    def set_silence(self, channels: Array | None, values: Array | None) -> None:
        """Rows with those values in those channels have no audio, and get the mean in its place.

        Silence lies far from any recorded audio, and would else outweigh all that the frames show.
        """
        device = self.mean.device
        indices = torch.as_tensor([] if channels is None else channels % len(self.mean), device=device).long()
        self.register_buffer("audio_channels", indices, persistent=False)
        self.register_buffer(
            "silence", None if values is None else torch.tensor(values).to(self.mean), persistent=False
        )

    def fit(self, rows: Array) -> None:
        """Take the statistics of `rows` [n, channels]."""
        deviation, mean = torch.std_mean(torch.tensor(rows, dtype=torch.float64), dim=0, correction=0)
        # The floor keeps a channel that is nearly dead in training from exploding on other videos.
        live = deviation[deviation > 0]
        floor = live.median() if len(live) else torch.ones(())
        self.mean.copy_(mean)
        self.scale.copy_(1 / deviation.maximum(floor))
        self.fitted.fill_(True)

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        """With `lengths` [B], the padding of features [B, T, channels] comes out as zeros."""
        scaled = (self.padded(features, lengths) - self.mean).mul_(self.scale)
        if self.silence is None:
            return scaled
        distance = (features[..., self.audio_channels] - self.silence).abs().amax(dim=-1, keepdim=True)
        is_audio = torch.zeros_like(self.mean).index_fill_(0, self.audio_channels, 1) > 0
        return scaled.masked_fill((distance <= SILENCE_TOLERANCE) & is_audio, 0)

    def padded(self, features: Tensor, lengths: Tensor | None) -> Tensor:
        """Fills the rows past each length with the mean, which `forward` turns into zeros."""
        if lengths is None:
            return features
        padding_mask = torch.arange(features.shape[1], device=features.device) >= lengths[:, None]
        return torch.where(padding_mask[..., None], self.mean, features)
