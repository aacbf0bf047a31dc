"""From a checkpoint file to a model."""

from pathlib import Path
from typing import Any

from tallib.errors import InputError
from tallib.formats.files import read_torch
from tallib.models import MODELS, LocalizationModule
from tallib.models.base import CHECKPOINT_FORMAT


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    content = read_torch(Path(path).expanduser())
    record = content.get("tallib") if isinstance(content, dict) else None
    if not isinstance(record, dict):
        raise InputError(f"{path} is not a tallib checkpoint. A run keeps its own in checkpoints/best.ckpt.")
    if record.get("format") != CHECKPOINT_FORMAT:
        raise InputError(
            f"{path} has the checkpoint format {record.get('format')}. Upgrade tallib to read it."
        )
    return content


def load(
    path: str | Path, model_class: type[LocalizationModule] | None = None, **settings: Any
) -> LocalizationModule:
    """The model in a checkpoint, on the CPU and in eval mode.

    A class of your own must be passed as `model_class`. `settings` replace saved constructor
    arguments that the weights do not depend on, such as `nms_sigma`.
    """
    checkpoint = read_checkpoint(path)
    name = str(checkpoint["tallib"].get("model"))
    if (model_class := model_class or MODELS.get(name)) is None:
        raise InputError(f"{path} holds a {name}, which is not ours. Use tallib.load(path, {name}).")
    try:
        model = model_class(**{**checkpoint["hyper_parameters"], **settings})
        model.on_load_checkpoint(checkpoint)
        model.load_state_dict(checkpoint["state_dict"])
    except (KeyError, RuntimeError, TypeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path} does not fit a {model_class.__name__} with these settings: {reason}"
        ) from error
    return model.eval()
