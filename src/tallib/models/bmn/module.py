"""BMN as a LightningModule."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import torch
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from tallib.data import DataSummary, PreparedData, Sampling
from tallib.data.time_scale import choose_mode, choose_step
from tallib.errors import InputError, require_integer, require_number, require_positive
from tallib.layers import Standardize, perturb
from tallib.models.bmn.decoding import bmn_candidates
from tallib.models.bmn.geometry import MapGeometry
from tallib.models.bmn.loss import LOSS_NAMES, BMNLoss
from tallib.models.bmn.network import BMNNetwork, BMNOutput
from tallib.models.bmn.targets import bmn_targets
from tallib.models.localization import LocalizationModule
from tallib.models.merging import Suppression
from tallib.models.schedules import with_schedule
from tallib.structures import Array

_LENGTH = 100
_PAPER_EPOCHS, _MOST_EPOCHS, _SAMPLES_TO_LEARN = 9, 200, 6000


class BMN(LocalizationModule):
    """Scores every segment of a window by its two boundaries and by a map of all starts and durations.

    `BMN.for_data(summary)` chooses `feature_dim` and the time scale. conf/model/bmn.yaml explains
    each argument.
    """

    loss_names = LOSS_NAMES
    cells: Tensor
    valid: Tensor

    def __init__(
        self,
        *,
        feature_dim: int = 400,
        length: int = _LENGTH,
        max_duration: int | None = None,
        sampling: str = "rescale",
        step: float | Literal["row"] = "row",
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
        cuda_graph: bool = True,
    ) -> None:
        super().__init__(
            feature_dim=feature_dim,
            sampling=Sampling(sampling, length, step, rescale_rule),
            suppression=Suppression(nms_sigma, nms_low, nms_high, num_proposals),
            cuda_graph=cuda_graph,
        )
        self.save_hyperparameters()
        require_positive("lr", lr)
        require_number("weight_decay", weight_decay)
        require_number("base_weight_decay", base_weight_decay or 0)
        require_number("feature_noise", feature_noise, 0, 2)
        require_integer("lr_drop_epoch", lr_drop_epoch or 0, 0)
        self.loss = BMNLoss(low_iou, high_iou, regression_weight)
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
        self.standardize = Standardize(feature_dim)
        self.register_buffer("cells", torch.tensor(self.geometry.bounds).float(), persistent=False)
        self.register_buffer("valid", torch.tensor(self.geometry.valid), persistent=False)

    @classmethod
    def settings_for(cls, summary: DataSummary, given: dict[str, Any]) -> dict[str, Any]:
        length = given.get("length", _LENGTH)
        require_integer("length", length, 2)
        longest = given.get("max_duration", length if given.get("layout") == "start_end" else length // 2)
        require_integer("max_duration", longest)
        # Longer segments than half a window are found only where a window happens to hold them.
        reach = min(longest, length // 2)
        step = choose_step(summary, reach)
        mode = given.get("sampling") or (
            "windows" if "step" in given else choose_mode(summary, length, step, reach)
        )
        scale = {"step": step, "max_duration": longest} if mode == "windows" else {}
        return {**super().settings_for(summary, given), "sampling": mode, **scale}

    def epochs_for(self, num_samples: int, batch_size: int) -> int:
        return min(
            max(_PAPER_EPOCHS, math.ceil(_SAMPLES_TO_LEARN / max(num_samples, batch_size))), _MOST_EPOCHS
        )

    def adopt(self, data: PreparedData) -> None:
        super().adopt(data)
        if self.hparams["standardize"] and not self.standardize.fitted:
            self.standardize.fit(data.summary.sample_rows)

    def forward(self, features: Tensor) -> BMNOutput:
        """Probabilities for features [B, length, feature_dim]."""
        if features.shape[1:] != (self.geometry.length, self.feature_dim):
            raise InputError(
                f"This BMN takes features [batch, {self.geometry.length}, {self.feature_dim}], not "
                f"{list(features.shape)}. tallib.predict takes a video of any length."
            )
        return self.network(self.standardize(features))

    def losses(self, *batch: Tensor) -> Tensor:
        features, segments = batch
        noise = self.hparams["feature_noise"] if self.training else 0
        output = self.network(perturb(self.standardize(features), noise))
        targets = bmn_targets(segments, self.cells, self.valid)
        return self.loss(output, targets, self.valid, torch.rand_like(targets.iou))

    def candidates(self, features: Tensor) -> Iterable[tuple[Array, Array]]:
        options = {name: self.hparams[name] for name in ("square_root", "boundary_filter")}
        return bmn_candidates(self(features), self.geometry, **options)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        groups: list[dict[str, Any]] = [{"params": list(self.parameters())}]
        if (decay := self.hparams["base_weight_decay"]) is not None:
            base = dict.fromkeys(self.network.base.parameters())
            others = [parameter for parameter in self.parameters() if parameter not in base]
            groups = [{"params": others}, {"params": list(base), "weight_decay": decay}]
        # Lightning cannot clip gradients that a fused optimiser unscales by itself.
        fused = self.trainer.precision != "16-mixed"
        optimizer = torch.optim.Adam(
            groups, self.hparams["lr"], weight_decay=self.hparams["weight_decay"], fused=fused
        )
        return with_schedule(optimizer, self.trainer, self.hparams["lr_drop_epoch"])
