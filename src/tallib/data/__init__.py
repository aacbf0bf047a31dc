"""From `Video` records to batches: split, check, extract, summarise, then cut into samples."""

from tallib.data.bags import BagBatch, EvaluationBags
from tallib.data.datamodule import TaskDataModule
from tallib.data.datamodules import AnomalyDataModule, ClassDataModule, SegmentDataModule, TubeDataModule
from tallib.data.demo import read_demo
from tallib.data.preparation import PreparedData, prepare
from tallib.data.sampling import Sampling
from tallib.data.splits import Split
from tallib.data.summary import DataSummary, FeatureTiming
from tallib.data.windows import EvaluationWindows, Window, WindowBatch

__all__ = [
    "AnomalyDataModule",
    "BagBatch",
    "ClassDataModule",
    "DataSummary",
    "EvaluationBags",
    "EvaluationWindows",
    "FeatureTiming",
    "PreparedData",
    "Sampling",
    "SegmentDataModule",
    "Split",
    "TaskDataModule",
    "TubeDataModule",
    "Window",
    "WindowBatch",
    "prepare",
    "read_demo",
]
