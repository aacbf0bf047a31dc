"""segments.csv and videos.csv."""

from pathlib import Path
from typing import Any

from tallib.errors import Faults
from tallib.formats.labels import SegmentRow, positive
from tallib.formats.names import label_key, subset_name, video_id
from tallib.formats.tables import read_table
from tallib.structures import Video

SEGMENT_COLUMNS = ("video", "start", "end")


def read_segment_table(path: Path, *, scored: bool = False) -> list[SegmentRow]:
    rows = []
    with Faults() as faults:
        for row in read_table(path, [*SEGMENT_COLUMNS, *(["score"] if scored else [])]):
            with faults.collect():
                times = row.number("start"), row.number("end")
                score = row.number("score") if scored else 1.0
                rows.append(SegmentRow(row.text("video"), *times, row.cells.get("label"), row.origin, score))
    return rows


def read_video_table(path: Path) -> list[Video]:
    videos = []
    with Faults() as faults:
        for row in read_table(path, ["video"]):
            cells: dict[str, Any] = {"group": label_key(row.cells.get("group", "")) or None}
            cells["label"] = row.cells.get("label")
            # Cell by cell, so that one bad cell does not make its video seem to lack the others.
            for column in ("duration", "fps"):
                with faults.collect():
                    cells[column] = positive(row.optional_number(column), column, row.origin)
            with faults.collect():
                if subset := row.cells.get("subset"):
                    cells["subset"] = subset_name(subset, row.origin)
            with faults.collect():
                videos.append(Video(video_id(row.text("video")), origin=row.origin, **cells))
    return videos
