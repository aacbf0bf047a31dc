"""From `Video` records to batches: split, check, extract, summarise, then cut into samples."""

from tallib.data.datamodule import SegmentDataModule
from tallib.data.demo import read_demo
from tallib.data.preparation import PreparedData, prepare
from tallib.data.sampling import Sampling
from tallib.data.splits import Split
from tallib.data.summary import DataSummary, FeatureTiming
from tallib.data.windows import EvaluationWindows, Window, WindowBatch

__all__ = [
    "DataSummary",
    "EvaluationWindows",
    "FeatureTiming",
    "PreparedData",
    "Sampling",
    "SegmentDataModule",
    "Split",
    "Window",
    "WindowBatch",
    "prepare",
    "read_demo",
]
