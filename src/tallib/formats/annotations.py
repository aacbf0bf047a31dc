"""One way in for segment annotations of any format."""

from dataclasses import replace
from pathlib import Path

from tallib.errors import InputError, all_faults_at_once
from tallib.formats.json_annotations import read_json_annotations
from tallib.formats.labels import with_segments
from tallib.formats.segment_tables import read_segment_table, read_video_table
from tallib.formats.thumos14_text import class_files, read_class_files
from tallib.structures import Video


def read_annotations(path: str | Path, *, root: Path | None = None) -> list[Video]:
    """Videos from a JSON file, a segments.csv, a folder that has one, or THUMOS14's text files.

    The last three hold no durations, so a videos.csv beside them or in `root` is read too.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        path = file_in(path, "segments.csv") or path
    if path.suffix.lower() == ".json":
        return read_json_annotations(path)

    folder = path if path.is_dir() else path.parent
    table = file_in(folder, "videos.csv") or (root and file_in(root, "videos.csv"))
    texts = class_files(path) if path.is_dir() else []
    if path.is_dir() and not texts:
        raise InputError(f"{path} has no segments.csv. Add one with the columns video,start,end[,label].")
    with all_faults_at_once():
        listed = read_video_table(table) if table else []
        labelled, rows = read_class_files(texts) if texts else ([], read_segment_table(path))
        videos = with_segments(listed, rows)
    subsets = {video.id: video.subset for video in labelled}
    return [video if video.subset else replace(video, subset=subsets.get(video.id)) for video in videos]


def file_in(folder: Path, *names: str) -> Path | None:
    """The first of `names` that `folder` holds, in any letter case."""
    present = {path.name.lower(): path for path in sorted(folder.glob("*"))}
    return next((present[name.lower()] for name in names if name.lower() in present), None)
