"""The records that every layer passes around. Times are seconds from the first frame."""

from tallib.structures.extraction import Extraction
from tallib.structures.segments import Array, Segments
from tallib.structures.time_grid import TimeGrid
from tallib.structures.video import Video, class_names

__all__ = ["Array", "Extraction", "Segments", "TimeGrid", "Video", "class_names"]
