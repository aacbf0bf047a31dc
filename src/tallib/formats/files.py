"""Reading that fails with the file's name, and writing that is all or nothing."""

import pickle
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from tallib.errors import InputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error


def read_text(path: Path) -> str:
    try:
        with reading(path):
            return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from error


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """The origin and the text of each line that has any."""
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if text := line.strip():
            yield f"{path}, row {number}", text


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(read_text(path))
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error


def read_torch(path: Path) -> Any:
    """Tensors and plain values only, so that no file can run code."""
    import torch

    with reading(path), path.open("rb") as file:
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise InputError(
                f"{path} is not a torch file of tensors and plain values. Nothing else is safe to load."
            ) from error
        except Exception as error:  # what a damaged file raises depends on where it is damaged
            raise InputError(f"{path} is not a torch file, or is cut off.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` if the block succeeds, so that no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def copy_file(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def write_json(path: Path, content: object, *, indent: bool = False) -> None:
    options = orjson.OPT_APPEND_NEWLINE | (orjson.OPT_INDENT_2 if indent else 0)
    with replacing(path) as scratch:
        scratch.write_bytes(orjson.dumps(content, option=options))


def file_in(folder: Path, *names: str) -> Path | None:
    """The first of `names` that `folder` holds, in any letter case."""
    present = {path.name.lower(): path for path in sorted(folder.glob("*"))}
    return next((present[name.lower()] for name in names if name.lower() in present), None)
