"""The base of the models that propose segments in windows of a fixed length."""

from collections.abc import Iterable, Iterator
from functools import partial

import torch
from torch import Tensor

from tallib.data import Sampling, WindowBatch
from tallib.layers import full_precision
from tallib.models.merging import Merged, Suppression, WindowMerger
from tallib.models.scales import ScaleJoiner
from tallib.models.segments import Found, Localizer, SegmentModule
from tallib.structures import Array, Segments


class LocalizationModule(SegmentModule):
    """A subclass supplies `settings_for`, `epochs_for`, `losses`, `candidates` and `configure_optimizers`."""

    def __init__(
        self, *, feature_dim: int, sampling: Sampling, suppression: Suppression, cuda_graph: bool
    ) -> None:
        super().__init__(feature_dim=feature_dim, sampling=sampling, cuda_graph=cuda_graph)
        self.suppression = suppression

    def objective(self, *batch: Tensor) -> Tensor:
        return self.losses(*batch[:2])

    def candidates(self, features: Tensor) -> Iterable[tuple[Array, Array]]:
        """For each window of a batch, bounds [n, 2] in steps and scores [n]."""
        raise NotImplementedError

    def curves(self, features: Tensor) -> Tensor:
        """[B, T, n]: values for each step, which `label` receives joined over the whole video."""
        return features[..., :0]

    def label(self, merged: Merged) -> Segments:
        """A video's result."""
        class_scores = merged.video.class_scores
        return merged.proposals if class_scores is None else merged.proposals.with_classes(class_scores)

    def graph_inputs(self, batch: int, length: int) -> dict[str, Tensor]:
        return {"features": torch.randn(batch, self.sampling.length, self.feature_dim)}

    def graph_outputs(self, *inputs: Tensor) -> dict[str, Tensor]:
        curves = self.curves(*inputs)
        return super().graph_outputs(*inputs) | ({"class_logits": curves} if curves.shape[2] else {})

    def merger(self) -> WindowMerger:
        return WindowMerger(self.suppression, self.sampling.length)

    def localizer(self) -> Localizer:
        return partial(
            self.localize,
            merger=self.merger(),
            joiner=ScaleJoiner(self.sampling, self.suppression, self.longest_steps),
        )

    def outputs(
        self, features: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Iterable[tuple[Array, Array]]]:
        """The curves and the candidates of windows whose rows past `lengths` are padding."""
        return self.curves(features), self.candidates(features)

    def localize(
        self, batch: WindowBatch, merger: WindowMerger, joiner: ScaleJoiner | None = None
    ) -> Iterator[Found]:
        with full_precision(self.device):
            curves, lazy = self.outputs(batch.features.to(self.dtype), batch.lengths)
            # A generator would else run its network later, on another thread and with gradients.
            candidates = list(lazy)
        completed = merger.merge(batch.windows, candidates, curves.detach().cpu().float().numpy())
        if joiner and len(self.sampling.scales) > 1:
            return joiner.join(completed, self.label)
        return (Found(merged.video, self.label(merged), merged.proposals) for merged in completed)
