"""The models, as LightningModules that need no Hydra."""

from tallib.models.actionformer import ActionFormer
from tallib.models.anomaly import AnomalyModule
from tallib.models.base import TaskModule
from tallib.models.bmn import BMN
from tallib.models.bsn import BSN
from tallib.models.dstc import DSTC
from tallib.models.features import FeatureModule
from tallib.models.frames import FrameModule
from tallib.models.hlnet import HLNet
from tallib.models.localization import LocalizationModule
from tallib.models.moc import MOC
from tallib.models.recognition import RecognitionModule
from tallib.models.segments import SegmentModule
from tallib.models.tubes import TubeModule

MODELS: dict[str, type[TaskModule]] = {
    "ActionFormer": ActionFormer,
    "BMN": BMN,
    "BSN": BSN,
    "HLNet": HLNet,
    "MOC": MOC,
    "DSTC": DSTC,
}
"""The only classes that a checkpoint can name."""

__all__ = [
    "BMN",
    "BSN",
    "DSTC",
    "MOC",
    "MODELS",
    "ActionFormer",
    "AnomalyModule",
    "FeatureModule",
    "FrameModule",
    "HLNet",
    "LocalizationModule",
    "RecognitionModule",
    "SegmentModule",
    "TaskModule",
    "TubeModule",
]
