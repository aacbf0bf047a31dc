"""Result files: ours, ActivityNet's and THUMOS14's."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from tallib.errors import InputError, require_choice
from tallib.formats.files import read_json, reading, write_json
from tallib.formats.json_annotations import expecting
from tallib.formats.labels import SegmentRow, class_spellings, to_segments
from tallib.formats.segment_tables import read_segment_table
from tallib.formats.tables import write_table
from tallib.formats.thumos14_text import read_detections
from tallib.garbage import collection_paused
from tallib.structures import Segments

METRICS_FILE = "metrics.json"
PROPOSALS_FILE = "proposals.json"
RESULT_FILES = (METRICS_FILE, "results.json", PROPOSALS_FILE)
"""What a test leaves in its directory."""
_VERSION = "tallib 1"


@dataclass(frozen=True)
class ResultFile:
    results: dict[str, Segments]
    protocol: str | None = None
    videos: list[str] | None = None
    """The videos that a run was scored on. Only a run's own file has these two."""
    proposals_digest: str | None = None
    """If the results are labelled copies of proposals: the SHA-256 of the file that holds those."""


def check_result_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before the work is done, a path that results cannot or must not go to."""
    require_choice(f"The suffix of {path}", path.suffix.lower(), (".json", ".csv"))
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the results.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is one of the inputs. Name another file for the results.")


def write_results(
    path: str | Path,
    results: Mapping[str, Segments],
    *,
    protocol: str | None = None,
    proposals: Path | None = None,
) -> None:
    """As JSON or CSV, by the suffix.

    So that its scores can be repeated, a run gives its `protocol`, and the file of any `proposals`
    that its results were made from.
    """
    path = Path(path)
    check_result_path(path)
    if path.suffix.lower() == ".csv":
        header = ["video", *next(iter(results.values()), Segments()).columns()]
        write_table(path, header, ([video, *row] for video, found in results.items() for row in _rows(found)))
        return
    # ActivityNet's evaluator insists on external_data.
    content: dict[str, Any] = {"version": _VERSION, "external_data": {}}
    if protocol:
        content["scored"] = {"protocol": protocol, "videos": list(results)}
        if proposals:
            content["scored"]["proposals_sha256"] = _digest(proposals)
    entries = {video: orjson.Fragment(orjson.dumps(to_entries(found))) for video, found in results.items()}
    write_json(path, {**content, "results": entries})


def read_results(path: str | Path) -> ResultFile:
    path = Path(path).expanduser()
    if path.suffix.lower() == ".txt":
        return _grouped(read_detections(path))
    if path.suffix.lower() != ".json":
        return _grouped(read_segment_table(path, scored=True))

    with collection_paused():
        content = read_json(path)
        with expecting(str(path), '{"results": {video: [{"segment": [start, end], "score": score}]}}'):
            version = str(content.get("version"))
            if version.startswith("tallib") and version != _VERSION:
                raise InputError(f"{path} has the format {version!r}. Upgrade tallib to read it.")
            results = {
                name: from_entries(found, f"{path}, {name}") for name, found in content["results"].items()
            }
            scored = content.get("scored", {})
            return ResultFile(
                results, scored.get("protocol"), scored.get("videos"), scored.get("proposals_sha256")
            )


def proposals_beside(path: str | Path, file: ResultFile) -> dict[str, Segments] | None:
    """The proposals that the results in `file` were made from, if they still lie beside its `path`."""
    other = Path(path).expanduser().with_name(PROPOSALS_FILE)
    return (
        read_results(other).results if other.is_file() and _digest(other) == file.proposals_digest else None
    )


def _digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def to_entries(segments: Segments) -> list[dict[str, Any]]:
    pairs = zip(segments.bounds.tolist(), segments.scores.tolist(), strict=True)
    entries = [{"segment": bounds, "score": score} for bounds, score in pairs]
    if segments.labels is not None:
        for entry, label in zip(entries, segments.labels, strict=True):
            entry["label"] = label
    return entries


def from_entries(entries: list[dict[str, Any]], origin: str) -> Segments:
    with expecting(origin, 'a list of {"segment": [start, end], "score": score} with finite numbers'):
        bounds = np.array([entry["segment"] for entry in entries], np.float64).reshape(len(entries), 2)
        scores = np.array([entry["score"] for entry in entries], np.float64).reshape(len(entries))
        if not (np.isfinite(bounds).all() and np.isfinite(scores).all()):
            raise ValueError(origin)
        labels = [str(label) for entry in entries if (label := entry.get("label")) is not None]
    if 0 < len(labels) < len(entries):
        raise InputError(f"{origin}: only some segments have a label. Label all or none.")
    return Segments(bounds, scores, labels or None)


def _rows(segments: Segments) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in segments.columns().values()), strict=True)


def _grouped(rows: list[SegmentRow]) -> ResultFile:
    by_video: dict[str, list[SegmentRow]] = {}
    for row in rows:
        by_video.setdefault(row.video, []).append(row)
    spellings = class_spellings(rows)
    return ResultFile({video: to_segments(own, spellings) for video, own in by_video.items()})
