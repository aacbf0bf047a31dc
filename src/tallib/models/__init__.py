"""The models, as LightningModules that need no Hydra."""

from tallib.models.base import TaskModule
from tallib.models.bmn import BMN
from tallib.models.bsn import BSN
from tallib.models.localization import LocalizationModule

MODELS: dict[str, type[LocalizationModule]] = {"BMN": BMN, "BSN": BSN}
"""The only classes that a checkpoint can name."""

__all__ = ["BMN", "BSN", "MODELS", "LocalizationModule", "TaskModule"]
