"""CSV tables as people save them."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tallib.errors import Faults, InputError
from tallib.formats.files import open_text
from tallib.formats.writing import replacing

_SEPARATORS = ",;\t|"
_MOST_LINES_ABOVE_HEADER, _MOST_BEFORE_ROWS = 50, 2**20
_SYNONYMS = {
    "video": "videoid videoname videopath videofile file filename filepath path clip clipid name id",
    "start": "starttime tstart begin onset from",
    "end": "endtime tend stop stoptime finish offset to",
    "label": "class classname labelname action category event",
    "subset": "split set",
    "duration": "seconds length",
    "fps": "framerate",
    "group": "",
    "score": "confidence",
}
_CURVE_SYNONYMS = {"video": _SYNONYMS["video"], "time": "timestamp", "score": "confidence", "onlinescore": ""}
_BOX_SYNONYMS = {
    **{name: _SYNONYMS[name] for name in ("video", "label", "score")},
    "frame": "frameid frameindex frameidx framenumber frameno",
    "x1": "xmin left xtl",
    "y1": "ymin top ytl",
    "x2": "xmax right xbr",
    "y2": "ymax bottom ybr",
    "track": "trackid tube tubeid actor actorid person personid objectid id",
    "boxscore": "",
}
_NUMERIC = ("start", "end", "duration", "fps", "score", "time", "x1", "y1", "x2", "y2")
_UNIT = re.compile(r"(?<=\w)[\W_]+(in[\W_])?(s|secs?|seconds?)\W*$")
_PLAIN = re.compile(r"\d{1,15}(\.(\d\d?|\d{4,}))?")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d)([.,]\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,\s'])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


class _Header(NamedTuple):
    separator: str
    line: int
    titles: list[str]
    columns: dict[str, int]
    """The index of each known one."""


class Row(NamedTuple):
    origin: str
    cells: dict[str, str]
    """By the columns' standard names. Empty cells are left out."""
    decimal_mark: Callable[[], str | None]
    """What the rest of the table says, which settles whether 1,234 is above a thousand."""

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise InputError(f"{self.origin}: the {column} is empty.")
        return self.cells[column]

    def number(self, column: str) -> float:
        """A plain number, or seconds spelled as 12 s, 1:02.5 or 1:02:03.5."""
        text = self.text(column)
        if _PLAIN.fullmatch(text):
            return float(text)
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds, decimals = clock.groups("0")
            whole = (int(hours) * 60 + int(minutes)) * 60 + int(seconds)
            return float(f"{whole}.{decimals.lstrip('.,')}")
        digits = re.sub(r"\s*(s|secs?|seconds?)$", "", text)
        if unclear := _MAYBE_THOUSANDS.fullmatch(digits):
            if unclear[1] != (self.decimal_mark() or "."):
                raise InputError(
                    f"{self.origin}: the {column} {text[:80]!r} may be in thousands or have decimals. "
                    "Write numbers with one decimal mark and no thousands separator."
                )
        elif grouped := _GROUPED.fullmatch(digits):
            digits = digits.replace(grouped[1], "")
        try:
            value = float(digits.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(
                f"{self.origin}: the {column} {text[:80]!r} is not a number such as 62.5 or 1:02.5."
            )
        return value

    def optional_number(self, column: str) -> float | None:
        return self.number(column) if column in self.cells else None


def read_table(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """The rows below the first line that names the `required` columns. Unknown columns are ignored."""
    header = _find_header(path, required)

    @cache  # few tables have a number that needs this further pass
    def decimal_mark() -> str | None:
        rows = _named_cells(path, header, Faults())
        return _decimal_mark(
            (cells.get(name, "") for _, cells in rows for name in _NUMERIC), header.separator
        )

    with Faults() as faults:
        for origin, cells in _named_cells(path, header, faults):
            yield Row(origin, cells, decimal_mark)


def _named_cells(path: Path, header: _Header, faults: Faults) -> Iterator[tuple[str, dict[str, str]]]:
    width, columns, lead = len(header.titles), header.columns.items(), f"{path}, row"
    with open_text(path) as file:
        for line, cells in _records(path, file, header.separator, skip=header.line):
            if any(cells[width:]):
                faults.add(
                    f"{lead} {line}: {len(cells)} cells under {width} columns. "
                    f"Put quotes around a value that contains {header.separator!r}."
                )
            elif any(cells) and cells != header.titles:
                cells += [""] * (width - len(cells))
                yield f"{lead} {line}", {name: _unguarded(cells[at]) for name, at in columns if cells[at]}


def has_columns(path: Path, required: Sequence[str]) -> bool:
    return bool(_headers(path, _first_lines(path), required))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_guarded, row) for part in ([header], rows) for row in part)


def _guarded(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip("'").startswith(_FORMULA_SIGNS) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[0] == "'" and cell.lstrip("'").startswith(_FORMULA_SIGNS) else cell


def _records(path: Path, lines: Iterable[str], separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(islice(lines, skip, None), delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for cells in reader:
            runs_on = cells if skip + reader.line_num > line else ()
            if any(separator in cell.partition("\n")[2] and cell.count(separator) > 1 for cell in runs_on):
                raise csv.Error("a quote is not closed")
            yield line, [cell.strip() for cell in cells]
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {line}: {error}.") from error


def _first_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        return file.read(_MOST_BEFORE_ROWS).split("\n")[:_MOST_LINES_ABOVE_HEADER]


def _headers(path: Path, lines: list[str], required: Sequence[str]) -> list[_Header]:
    known = _CURVE_SYNONYMS if "time" in required else _BOX_SYNONYMS if "frame" in required else _SYNONYMS
    return [
        _Header(separator, number, cells, columns)
        for number, line in enumerate(lines, start=1)
        for separator in _SEPARATORS
        for _, cells in _records(path, [line], separator, skip=0)
        if set(required) <= (columns := _columns(cells, known)).keys()
    ]


def _find_header(path: Path, required: Sequence[str]) -> _Header:
    lines = _first_lines(path)
    if not (candidates := _headers(path, lines, required)):
        first_line = next(filter(None, map(str.strip, lines)), "")[:80]
        hint = (
            " Times must be seconds, not frames."
            if "frame" in first_line.casefold() and "frame" not in required
            else ""
        )
        raise InputError(
            f"{path} needs a header with the columns {','.join(required)}, but begins {first_line!r}.{hint}"
        )
    # A title may happen to be one column's name, so the fullest match wins.
    header = max(candidates, key=lambda candidate: len(candidate.columns))
    titles = list(map(_plain, header.titles))
    for name, index in header.columns.items():
        if titles.count(titles[index]) > 1:
            raise InputError(f"{path}, row {header.line}: two columns give the {name}. Remove or rename one.")
    return header


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", title.casefold()))


def _columns(header: list[str], known: dict[str, str]) -> dict[str, int]:
    titles = [_plain(cell) for cell in header]
    columns: dict[str, int] = {}
    for name, synonyms in known.items():
        title = next((title for title in [name, *synonyms.split()] if title in titles), None)
        if title and titles.index(title) not in columns.values():
            columns[name] = titles.index(title)
    return columns


def _decimal_mark(numbers: Iterable[str], separator: str) -> str | None:
    telling = (re.search(r"([.,])\d+$", text) for text in numbers if not _MAYBE_THOUSANDS.fullmatch(text))
    marks = {found[1] for found in telling if found}
    if len(marks) == 1:
        return marks.pop()
    return "," if separator == ";" and not marks else None
