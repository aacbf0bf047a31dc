"""Feature files: .npy, .npz, .pt and .csv, each of shape [time, channels]."""

import hashlib
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tallib.errors import InputError, some
from tallib.formats.files import read_text, read_torch, reading, replacing
from tallib.formats.names import video_id
from tallib.structures import Array

FEATURE_SUFFIXES = (".npy", ".npz", ".pt", ".csv")
_ARRAY_NAMES = ("features", "feats", "feature", "feat")
_INDEX_COLUMNS = ("", "unnamed: 0", "index", "frame", "time", "timestamp")
"""A first column of such a name numbers the rows."""
_CACHE_FORMAT = 1


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tallib"
    return Path(os.environ.get("TALLIB_CACHE") or default)


def find_feature_files(folder: Path) -> dict[str, Path]:
    """Every feature file below `folder` by its video's id, in order."""
    files: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = here.resolve()
        # A link to a folder above would never end.
        folders[:] = [f for f in folders if f[0] != "." and not above.is_relative_to((here / f).resolve())]
        prefix = here.relative_to(folder).as_posix()
        for name in names:
            if name.lower().endswith(FEATURE_SUFFIXES) and not name.startswith("."):
                path = here / name
                if (other := files.setdefault(video_id(f"{prefix}/{name}"), path)) is not path:
                    raise InputError(f"{other} and {path} are features of the same video. Remove one.")
    return dict(sorted(files.items()))


def name_feature_files(inputs: Iterable[Path]) -> dict[str, Path]:
    """The files among `inputs` and in its folders, each under an id of its own."""
    named: list[tuple[str, Path]] = []
    for path in dict.fromkeys(inputs):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        found = find_feature_files(path) if path.is_dir() else {video_id(path.name): path}
        if not found:
            raise InputError(f"{path} holds no feature files ({', '.join(FEATURE_SUFFIXES)}).")
        named += found.items()
    named = list(dict.fromkeys(named))
    uses = Counter(name for name, _ in named)
    return {name if uses[name] == 1 else path.as_posix(): path for name, path in named}


def read_features(path: Path, *, lazy: bool = False) -> Array:
    """The file's array. With `lazy` it is a memory map where the format allows, and is not checked."""
    suffix = path.suffix.lower()
    if suffix not in FEATURE_SUFFIXES:
        raise InputError(f"{path} is not a feature file ({', '.join(FEATURE_SUFFIXES)}).")
    try:
        with reading(path):
            if suffix == ".csv":
                content = _read_text_cached(path, lazy)
            elif suffix == ".pt":
                content = _only_array(path, read_torch(path))
            else:
                content = np.load(path, mmap_mode="r" if lazy else None, allow_pickle=False)
                if isinstance(content, np.lib.npyio.NpzFile):
                    with content as archive:
                        content = _only_array(path, archive)
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is cut off, or is not a {suffix} file of numbers.") from error
    return content if isinstance(content, np.memmap) else as_features(content, str(path))


def as_features(values: Any, origin: str) -> Array:
    """An array or tensor as checked features."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().float()
    features = np.asarray(values)
    if features.dtype.kind not in "biuf":
        raise InputError(f"{origin} must hold numbers, not values of type {features.dtype}.")
    if features.ndim != 2 or not features.size:
        raise InputError(f"{origin} has the shape {list(features.shape)}; features are [time, channels].")
    if features.dtype != np.float16:
        with np.errstate(over="ignore"):
            features = features.astype(np.float32, copy=False)
    if not np.isfinite(features).all():
        row = np.isfinite(features).all(axis=1).argmin()
        raise InputError(f"{origin}, row {row} (from 0): a value is NaN or infinite. Extract it again.")
    return features


def needs_parsing(path: Path) -> bool:
    """Whether this is a text file that the cache does not hold yet."""
    return path.suffix.lower() == ".csv" and path.exists() and not _cached_copy(path).exists()


def fill_cache(path: Path) -> None:
    """Parse a text file ahead of its use. A fault in it is reported when it is read."""
    with suppress(InputError):
        read_features(path)


def _only_array(path: Path, content: Any) -> Any:
    if not isinstance(content, Mapping):
        return content
    names = list(content) if len(content) == 1 else [name for name in _ARRAY_NAMES if name in content]
    if not names:
        raise InputError(f"{path} holds {some(list(content)) or 'nothing'}. Name the right array 'features'.")
    return content[names[0]]


def _cached_copy(path: Path) -> Path:
    status = path.stat()
    identity = f"{path.absolute()}|{status.st_size}|{status.st_mtime_ns}|{status.st_ctime_ns}"
    return (
        cache_folder() / f"features-{_CACHE_FORMAT}/{hashlib.sha256(os.fsencode(identity)).hexdigest()}.npy"
    )


def _read_text_cached(path: Path, lazy: bool) -> Array:
    copy = _cached_copy(path)
    try:
        return np.load(copy, mmap_mode="r" if lazy else None, allow_pickle=False)
    except (OSError, ValueError, EOFError):
        features = _parse(path)
    try:
        with replacing(copy) as scratch, scratch.open("wb") as file:
            np.save(file, features)
    except OSError as error:
        raise InputError(f"Cannot write {copy}: {error.strerror}. Point TALLIB_CACHE elsewhere.") from error
    return features


def _parse(path: Path) -> Array:
    numbered = [(n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip(" \t,;")]
    if not numbered:
        raise InputError(f"{path} is empty.")
    separator = next((mark for mark in ";\t," if mark in numbered[len(numbered) // 2][1]), None)

    def numbers(lines: list[str]) -> Array:
        lines = [line.rstrip(" \t,;") for line in lines]
        if separator in (";", "\t"):
            lines = [line.replace(",", ".") for line in lines]
        return np.loadtxt(lines, np.float32, delimiter=separator, ndmin=2, quotechar='"', comments=None)

    # The width comes from the rows: mmaction2 writes 400 names above any number of columns.
    names = []
    while numbered and _is_header(cells := [c.strip(' "') for c in numbered[0][1].split(separator)]):
        names, numbered = cells, numbered[1:]
    if not numbered:
        raise InputError(f"{path} has no rows of numbers.")
    try:
        features = numbers([line for _, line in numbered])
    except ValueError:
        for number, line in numbered:
            try:
                numbers([numbered[0][1], line])
            except ValueError as error:
                raise InputError(
                    f"{path}, row {number}: a value is missing, extra or not a number."
                ) from error
        raise
    return features[:, 1:] if names and names[0].casefold() in _INDEX_COLUMNS else features


def _is_header(cells: list[str]) -> bool:
    """Names, or the 0, 1, 2, ... that pandas gives to unnamed columns."""
    named = [cell for cell in cells if cell]
    if len(named) > 1 and named == [str(index) for index in range(len(named))]:
        return True
    return not any(re.fullmatch(r"[-+]?([\d.,]+(e[-+]?\d+)?|nan|inf)", cell.lower()) for cell in named)
