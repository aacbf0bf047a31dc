"""The models, as LightningModules that need no Hydra."""

from tallib.models.base import TaskModule
from tallib.models.bmn import BMN
from tallib.models.localization import LocalizationModule

MODELS: dict[str, type[LocalizationModule]] = {"BMN": BMN}
"""The only classes that a checkpoint can name."""

__all__ = ["BMN", "MODELS", "LocalizationModule", "TaskModule"]
