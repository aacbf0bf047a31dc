"""The directory of a run."""

import logging
from itertools import count
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from tallib.errors import InputError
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


def checkpoint_file(given: object, name: str) -> Path:
    """A checkpoint, or the one called `name` in a run's directory."""
    path = Path(str(given)).expanduser().absolute()
    if not path.is_dir():
        return path
    for candidate in (path / "checkpoints" / name, path / name):
        if candidate.exists():
            return candidate
    raise InputError(f"{path} holds no checkpoints/{name}.")


def save_config(config: DictConfig, path: Path) -> None:
    with replacing(path) as scratch:
        OmegaConf.save(config, scratch, resolve=True)
