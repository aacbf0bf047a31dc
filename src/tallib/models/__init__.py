"""The models, as LightningModules that need no Hydra."""

from tallib.models.anomaly import AnomalyModule
from tallib.models.base import TaskModule
from tallib.models.bmn import BMN
from tallib.models.bsn import BSN
from tallib.models.hlnet import HLNet
from tallib.models.localization import LocalizationModule

MODELS: dict[str, type[TaskModule]] = {"BMN": BMN, "BSN": BSN, "HLNet": HLNet}
"""The only classes that a checkpoint can name."""

__all__ = ["BMN", "BSN", "MODELS", "AnomalyModule", "HLNet", "LocalizationModule", "TaskModule"]
