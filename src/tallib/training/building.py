"""The model and the Trainer that a config describes."""

import inspect
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from hydra.utils import instantiate
from lightning_fabric.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.strategies import DDPStrategy
from torch.nn.parallel import DistributedDataParallel

from tallib.callbacks import Checkpoints
from tallib.data import PreparedData
from tallib.errors import InputError
from tallib.models import LocalizationModule
from tallib.training.config import target_and_settings


def build_model(config: DictConfig, data: PreparedData, saved: dict[str, Any] | None) -> LocalizationModule:
    model_class, settings = target_and_settings(config.model, "model")
    model = (
        _rebuilt(model_class, settings, saved) if saved else model_class.for_data(data.summary, **settings)
    )
    model.check_fits(data)
    return model


def _rebuilt(
    model_class: type[LocalizationModule], settings: dict[str, Any], saved: dict[str, Any]
) -> LocalizationModule:
    """The model of a run to resume. A changed setting would be ignored or be wrong, so it is refused."""
    before = saved["hyper_parameters"]
    given = {key: value for key, value in settings.items() if value is not None}
    changed = [f"model.{key}={before.get(key)}" for key in given if given[key] != before.get(key, given[key])]
    if saved["tallib"]["model"] != model_class.__name__:
        changed = [f"the model {saved['tallib']['model']}"]
    if changed:
        raise InputError(f"The run to resume had {' '.join(changed)}. Repeat its command, and add resume=.")
    return model_class(**{**before, **given})


def build_trainer(config: DictConfig, hardware: dict[str, Any], folder: Path) -> pl.Trainer:
    callbacks, loggers = (
        [instantiate(node, _convert_="all") for node in (config.get(group) or {}).values() if node]
        for group in ("callbacks", "logger")
    )
    arguments = {"default_root_dir": folder, **hardware}
    for switch, kind in (("enable_progress_bar", ProgressBar), ("enable_checkpointing", Checkpoints)):
        if not arguments.setdefault(switch, any(isinstance(each, kind) for each in callbacks)):
            callbacks = [each for each in callbacks if not isinstance(each, kind)]
    if arguments["strategy"] == "ddp":
        # Our buffers never change, so no step needs to broadcast them.
        renamed = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
        no_broadcast: dict[str, Any] = {"forward_sync_buffers" if renamed else "broadcast_buffers": False}
        arguments["strategy"] = DDPStrategy(gradient_as_bucket_view=True, **no_broadcast)
    try:
        return pl.Trainer(callbacks=callbacks, logger=loggers or False, **arguments)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"Lightning refuses the trainer settings: {error}") from error
