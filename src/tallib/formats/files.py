"""Reading that fails with the file's name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import orjson

from tallib.errors import InputError

MOST_TEXT_BYTES = 2**32
"""Of a table, a list, a JSON file or text features."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error


def require_file(path: Path, most_bytes: int) -> None:
    """Refuse unread what has no end, or is larger than that."""
    with reading(path):
        size = path.stat().st_size
    if path.is_fifo() or path.is_char_device():
        raise InputError(f"{path} is a pipe or a device. Save its content as a file.")
    if size > most_bytes:
        raise InputError(f"{path} is larger than the limit of {most_bytes // 2**30} GiB. Cut it into parts.")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    require_file(path, MOST_TEXT_BYTES)
    try:
        with reading(path), path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from error


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """The origin and the text of each line that has any."""
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            if text := line.strip():
                yield f"{path}, row {number}", text


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(read_text(path))
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error


def file_in(folder: Path, *names: str) -> Path | None:
    """The first of `names` that `folder` holds, in any letter case."""
    present = {path.name.lower(): path for path in sorted(folder.glob("*"))}
    return next((present[name.lower()] for name in names if name.lower() in present), None)
