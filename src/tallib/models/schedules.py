"""Learning-rate schedules."""

import math

import pytorch_lightning as pl
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, MultiStepLR

from tallib.errors import InputError

_WARM_UP_SHARE = 0.05


def with_schedule(
    optimizer: Optimizer, trainer: pl.Trainer, drop_epoch: int | None
) -> OptimizerLRSchedulerConfig:
    """A tenth of the rate after `drop_epoch` epochs, or without one a short warm-up and a cosine to 0."""
    if drop_epoch is not None:
        return {"optimizer": optimizer, "lr_scheduler": MultiStepLR(optimizer, [drop_epoch], 0.1)}
    total = trainer.estimated_stepping_batches
    if not 0 <= total < math.inf:
        raise InputError("The cosine schedule needs an end: set max_epochs or max_steps.")
    # A closure stays out of the checkpoint, so a run resumed with more epochs follows the longer curve.
    cosine = LambdaLR(optimizer, lambda step: _warm_cosine(step, max(1, total)))
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cosine, "interval": "step"}}


def _warm_cosine(step: int, total: float) -> float:
    return min(1, (step + 1) / (_WARM_UP_SHARE * total)) * (1 + math.cos(math.pi * min(1, step / total))) / 2
