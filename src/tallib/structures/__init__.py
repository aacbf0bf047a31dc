"""The records that every layer passes around. Times are seconds from the first frame."""

from typing import TypeAlias

from tallib.structures.extraction import Extraction
from tallib.structures.score_curve import ScoreCurve, ScoreUpdate
from tallib.structures.segments import Array, Segments
from tallib.structures.streams import Features, Stream, Streams
from tallib.structures.time_grid import TimeGrid
from tallib.structures.video import NORMAL, Video, class_names, is_normal

Result: TypeAlias = Segments | ScoreCurve

__all__ = [
    "NORMAL",
    "Array",
    "Extraction",
    "Features",
    "Result",
    "ScoreCurve",
    "ScoreUpdate",
    "Segments",
    "Stream",
    "Streams",
    "TimeGrid",
    "Video",
    "class_names",
    "is_normal",
]
