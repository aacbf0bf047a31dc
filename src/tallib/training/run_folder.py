"""The directory of a run."""

import logging
from itertools import count
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from tallib.errors import InputError
from tallib.formats.checkpoints import run_checkpoint
from tallib.formats.files import replacing
from tallib.formats.results import RESULT_FILES

log = logging.getLogger(__name__)

VALIDATION_FILE = "validation.json"
_RUN_FILES = ("checkpoints", "csv", "tensorboard", "config.yaml", VALIDATION_FILE, *RESULT_FILES)


def set_aside_earlier_run(folder: Path) -> None:
    """A new run never overwrites a trained model."""
    if (folder / "checkpoints").exists():
        aside = next(path for number in count(1) if not (path := folder / f"earlier-{number}").exists())
        aside.mkdir()
        for name in _RUN_FILES:
            if (folder / name).exists():
                (folder / name).rename(aside / name)
        log.warning(f"{folder} held a run already. It is now in {aside.name}/.")


def last_checkpoint(given: object) -> Path:
    """A checkpoint, or the last one in a run's directory."""
    path = Path(str(given)).expanduser().absolute()
    if not (found := run_checkpoint(path, "last.ckpt")):
        raise InputError(f"{path} holds no checkpoints/last.ckpt.")
    return found


def save_config(config: DictConfig, path: Path) -> None:
    with replacing(path) as scratch:
        OmegaConf.save(config, scratch, resolve=True)
