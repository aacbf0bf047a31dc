"""What every model shares: the training step, its logs, and a checkpoint that is enough."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from tallib.data import FeatureTiming, PreparedData, Split
from tallib.errors import InputError
from tallib.layers import GraphedLoss
from tallib.metrics import Scores
from tallib.structures import Extraction

CHECKPOINT_FORMAT = 1


class TaskModule(pl.LightningModule):
    monitor: ClassVar[str]
    """The validation score that chooses the best epoch; higher is better."""
    loss_names: ClassVar[tuple[str, ...]]
    """Of the entries of `losses`, the total first."""
    weight_settings: ClassVar[tuple[str, ...]] = ()
    """The constructor arguments that trained weights depend on."""

    def __init__(self, *, cuda_graph: bool = False) -> None:
        super().__init__()
        self.cuda_graph = cuda_graph
        # From the training data, and kept in the checkpoint.
        self.class_names: list[str] = []
        self.timing = FeatureTiming()
        self.split = Split()
        self.extraction: Extraction | None = None
        self.scores: Scores = {}
        """Of the latest validation or test."""
        self.latest_losses: Tensor | None = None
        self._graphed: GraphedLoss | None = None
        self._loss_sums: Tensor | float = 0.0
        self._steps_summed = 0

    def losses(self, *batch: Tensor) -> Tensor:
        raise NotImplementedError

    def objective(self, *batch: Tensor) -> Tensor:
        """What a step minimises: `losses`, and those of any part that trains along."""
        return self.losses(*batch)

    @property
    def objective_names(self) -> tuple[str, ...]:
        return self.loss_names

    def adopt(self, data: PreparedData) -> None:
        """Take what the model must remember of its training data."""
        self.class_names, self.timing, self.split = data.summary.class_names, data.summary.timing, data.split
        self.extraction = data.extraction

    def check_fits(self, data: PreparedData) -> None:
        """Refuse data that the model cannot take."""
        if (
            self.extraction
            and data.extraction
            and (fault := self.extraction.mismatch(data.extraction, "the data has"))
        ):
            raise InputError(fault)

    def setup(self, stage: str) -> None:
        self.hparams.update(_plain(self.hparams))
        data = getattr(self.trainer.datamodule, "data", None)  # type: ignore[attr-defined]
        if isinstance(data, PreparedData):
            self.check_fits(data)
            if stage == "fit":
                self.adopt(data)

    def on_train_start(self) -> None:
        self.record_graph_anew()

    def record_graph_anew(self) -> None:
        """To be called whenever `objective` starts to compute something else."""
        # A graph's backward pass runs before float16's loss scaling could protect it.
        if self.cuda_graph and self.device.type == "cuda" and self.trainer.precision != "16-mixed":
            self._graphed = GraphedLoss(self, self.objective)

    def on_train_end(self) -> None:
        self._graphed = None

    def training_step(self, batch: Any, batch_index: int) -> Tensor:
        compute: Callable[..., Tensor] = self._graphed or self.objective
        losses = compute(*batch.tensors)
        # Not through `self.log`, which would wait for the GPU on every step from then on.
        self.latest_losses = losses.detach()
        self._loss_sums += self.latest_losses
        self._steps_summed += 1
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if interval and (self.global_step + 1) % interval == 0:
            for logger in self.loggers:
                logger.log_metrics({"train/step_loss": self.latest_losses[0].item()}, self.global_step)
        return losses[0]

    def on_train_epoch_start(self) -> None:
        self._loss_sums, self._steps_summed = 0.0, 0

    def on_train_epoch_end(self) -> None:
        if losses := self.mean_losses():
            if not all(map(math.isfinite, losses.values())):
                raise InputError(
                    f"The loss is not finite in epoch {self.current_epoch}. Try a lower model.lr."
                )
            self.log_dict({f"train/{name}": value for name, value in losses.items()}, sync_dist=True)

    def mean_losses(self) -> dict[str, float]:
        """Over this epoch's steps so far. All processes must call it together."""
        if not self._steps_summed:
            return {}
        means = self.trainer.strategy.reduce(torch.as_tensor(self._loss_sums) / self._steps_summed)
        return dict(zip(self.objective_names, means.tolist(), strict=True))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["tallib"] = {
            "format": CHECKPOINT_FORMAT,
            "model": type(self).__name__,
            "class_names": self.class_names,
            "timing": _plain(asdict(self.timing)),
            "split": _plain(asdict(self.split)),
            "extraction": self.extraction and self.extraction.to_record(),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        record = checkpoint["tallib"]
        self.class_names = record["class_names"]
        self.timing, self.split = FeatureTiming(**record["timing"]), Split(**record["split"])
        self.extraction = saved_extraction(checkpoint)


def saved_extraction(checkpoint: dict[str, Any]) -> Extraction | None:
    record = checkpoint["tallib"].get("extraction")
    return Extraction.from_record(record) if record else None


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """A NumPy scalar would make a checkpoint unreadable under `weights_only`."""
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
