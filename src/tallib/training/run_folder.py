"""The directory of a run."""

import logging
from itertools import count
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from tallib.errors import InputError
from tallib.formats.checkpoints import run_checkpoint
from tallib.formats.results import RESULT_FILES
from tallib.formats.writing import replacing

log = logging.getLogger(__name__)

VALIDATION_FILE = "validation.json"
_RUN_FILES = ("csv", "tensorboard", "config.yaml", VALIDATION_FILE, *RESULT_FILES, "checkpoints")
"""The checkpoints move last, so that the next run finishes a move that was cut off."""


def set_aside_earlier_run(folder: Path) -> None:
    """A new run never overwrites a trained model."""
    if any(folder.glob("checkpoints/[!.]*")):
        places = (folder / f"earlier-{number}" for number in count(1))
        aside = next(each for each in places if not (each / "checkpoints").exists())
        aside.mkdir(exist_ok=True)
        for name in _RUN_FILES:
            if (folder / name).exists():
                (folder / name).rename(aside / name)
        log.warning(f"{folder} held a run already. It is now in {aside.name}/.")


def last_checkpoint(given: object) -> Path | None:
    """A checkpoint, or the last one in a run's directory. None if that run ended before it saved any."""
    path = Path(str(given)).expanduser().absolute()
    if found := run_checkpoint(path, "last.ckpt") or run_checkpoint(path, "best.ckpt"):
        return found
    if not (path / ".hydra").is_dir():
        raise InputError(f"{path} holds no checkpoints/last.ckpt.")
    log.info(f"{path} has no checkpoint yet, so the run starts from its beginning.")
    return None


def save_config(config: DictConfig, path: Path) -> None:
    with replacing(path) as scratch:
        OmegaConf.save(config, scratch, resolve=True)
