"""Features that come in several files."""

from dataclasses import dataclass
from pathlib import Path

from tallib.structures.tabular import Array

MODALITIES = ("rgb", "flow", "audio")
"""In the order of their columns."""


@dataclass(frozen=True)
class Stream:
    """One kind of features, such as RGB or audio. A video's streams are joined side by side."""

    name: str
    rate: float | None = None
    """Rows a second."""
    width: int = 0
    """Known once the features have been read."""
    files: tuple[Path, ...] = ()
    """One video's, a file for each crop."""


type Streams = tuple[Stream, ...]
type Features = Array | Path | Streams
