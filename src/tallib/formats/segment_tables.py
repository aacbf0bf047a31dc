"""segments.csv and videos.csv."""

from pathlib import Path

from tallib.errors import Faults
from tallib.formats.labels import SegmentRow, positive
from tallib.formats.names import label_key, subset_name, video_id
from tallib.formats.tables import read_table
from tallib.structures import Video


def read_segment_table(path: Path, *, scored: bool = False) -> list[SegmentRow]:
    rows = []
    with Faults() as faults:
        for row in read_table(path, ["video", "start", "end", *(["score"] if scored else [])]):
            with faults.collect():
                times = row.number("start"), row.number("end")
                score = row.number("score") if scored else 1.0
                rows.append(SegmentRow(row.text("video"), *times, row.cells.get("label"), row.origin, score))
    return rows


def read_video_table(path: Path) -> list[Video]:
    videos = []
    with Faults() as faults:
        for row in read_table(path, ["video"]):
            with faults.collect():
                subset = row.cells.get("subset")
                videos.append(
                    Video(
                        video_id(row.text("video")),
                        subset=subset_name(subset, row.origin) if subset else None,
                        duration=positive(row.optional_number("duration"), "duration", row.origin),
                        fps=positive(row.optional_number("fps"), "fps", row.origin),
                        group=label_key(row.cells.get("group", "")) or None,
                        origin=row.origin,
                    )
                )
    return videos
