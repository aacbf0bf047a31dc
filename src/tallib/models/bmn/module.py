"""BMN as a LightningModule."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from tallib.data import Sampling
from tallib.errors import require_integer, require_number
from tallib.layers import IoUSampler, perturb
from tallib.models.bmn.decoding import bmn_candidates
from tallib.models.bmn.geometry import MapGeometry
from tallib.models.bmn.loss import LOSS_NAMES, BMNLoss
from tallib.models.bmn.network import BMNNetwork, BMNOutput
from tallib.models.bmn.targets import bmn_targets
from tallib.models.labelling import Labelling
from tallib.models.merging import Suppression
from tallib.models.proposals import LENGTH, ProposalModule
from tallib.models.schedules import with_schedule
from tallib.structures import Array, BoundaryMap, TimeGrid


class BMN(ProposalModule):
    """Scores every segment of a window by its two boundaries and by a map of all starts and durations.

    `BMN.for_data(summary)` chooses `feature_dim` and the time scale. conf/model/bmn.yaml explains
    each argument.
    """

    loss_names = LOSS_NAMES
    weight_settings = (
        *ProposalModule.weight_settings,
        *("base_dim", "matching_dim", "map_dim", "groups"),
        *("num_bins", "samples_per_bin", "layout", "legacy_sampling"),
    )
    fewest_epochs, samples_to_learn = 9, 6000
    cells: Tensor
    valid: Tensor

    def __init__(
        self,
        *,
        feature_dim: int = 400,
        length: int = LENGTH,
        max_duration: int | None = None,
        sampling: str = "rescale",
        step: float | Literal["row"] = "row",
        scales: Sequence[float] | None = None,
        rescale_rule: str = "average",
        standardize: bool = True,
        base_dim: int = 256,
        matching_dim: int = 512,
        map_dim: int = 128,
        groups: int = 4,
        num_bins: int = 32,
        samples_per_bin: int = 3,
        layout: str = "duration_start",
        legacy_sampling: bool = False,
        low_iou: float = 0.3,
        high_iou: float = 0.7,
        regression_weight: float = 10.0,
        feature_noise: float = 1.0,
        lr: float = 1e-3,
        weight_decay: float = 1e-4,
        base_weight_decay: float | None = None,
        lr_drop_epoch: int | None = None,
        square_root: bool = False,
        boundary_filter: bool = False,
        nms_sigma: float = 0.4,
        nms_low: float = 0.5,
        nms_high: float = 0.9,
        num_proposals: int = 100,
        classify: bool = True,
        num_classes: int = 0,
        top_classes: int = 2,
        label_nms_sigma: float = 0.3,
        cuda_graph: bool = True,
    ) -> None:
        super().__init__(
            feature_dim=feature_dim,
            sampling=Sampling(
                sampling, length, step, rescale_rule, scales=(1,) if scales is None else scales
            ),
            suppression=Suppression(nms_sigma, nms_low, nms_high, num_proposals),
            labelling=Labelling(top_classes, label_nms_sigma),
            num_classes=num_classes,
            cuda_graph=cuda_graph,
        )
        self.save_hyperparameters()
        self.check_training_settings()
        require_number("base_weight_decay", base_weight_decay or 0)
        require_integer("lr_drop_epoch", lr_drop_epoch or 0, 0)
        self.loss = BMNLoss(IoUSampler(low_iou, high_iou), regression_weight)
        self.geometry = MapGeometry(length, length if max_duration is None else max_duration, layout)
        self.network = BMNNetwork(
            self.geometry,
            feature_dim,
            base_dim,
            matching_dim,
            map_dim,
            groups,
            num_bins,
            samples_per_bin,
            legacy_sampling,
        )
        self.register_buffer("cells", torch.tensor(self.geometry.bounds).float(), persistent=False)
        self.register_buffer("valid", torch.tensor(self.geometry.valid), persistent=False)

    @classmethod
    def longest_in_window(cls, length: int, given: dict[str, Any]) -> int:
        return length if given.get("layout") == "start_end" else super().longest_in_window(length, given)

    def forward(self, features: Tensor) -> BMNOutput:
        """Probabilities for features [B, length, feature_dim]."""
        self.check_shape(features)
        return self.network(self.standardize(features))

    def losses(self, *batch: Tensor) -> Tensor:
        features, segments = batch
        output = self.network(perturb(self.standardize(features), self.feature_noise))
        targets = bmn_targets(segments, self.cells, self.valid)
        return self.loss(output, targets, self.valid, torch.rand_like(targets.iou))

    def candidates(self, features: Tensor) -> Iterable[tuple[Array, Array]]:
        options = {name: self.hparams[name] for name in ("square_root", "boundary_filter")}
        return bmn_candidates(self(features), self.geometry, **options)

    def boundary_map(self, features: Tensor, window: TimeGrid) -> BoundaryMap:
        confidence, start, end = (values[0].cpu().numpy() for values in self(features[None]))
        first, last = self.geometry.segments.T
        cells = np.full(self.geometry.valid.shape, np.nan)
        cells[last - first - 1, first] = confidence.prod(axis=0)[self.geometry.valid]
        return BoundaryMap(window, {"start": start, "end": end}, cells)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        groups: list[dict[str, Any]] = [{"params": []}]
        if (decay := self.hparams["base_weight_decay"]) is not None:
            groups.append({"params": self.network.base.parameters(), "weight_decay": decay})
        return with_schedule(self.adam(groups), self.trainer, self.hparams["lr_drop_epoch"])
