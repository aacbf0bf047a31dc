"""How features were made from a video."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from tallib.errors import InputError, require_number

CROPS = (1, 5, 10)
DEFAULT_RATE = 4.0
_SLIVER = 0.05
"""Of a row: a video that ends this soon after a row gets no further one."""


@dataclass(frozen=True, eq=False)
class TrainedExtractor:
    """A model of the user's own. Its name is a digest of its `record`, which checkpoints then carry."""

    name: str
    record: dict[str, Any]
    """Plain values and tensors."""
    build: Callable[[Any], Any]
    """From the extractors' `Options`, an `Extractor`."""


@dataclass(frozen=True)
class Extraction:
    """Row k describes the seconds from k / rate to (k + 1) / rate, by each extractor in turn."""

    extractors: tuple[str, ...]
    rate: float = DEFAULT_RATE
    crops: int = 1
    trained: tuple[TrainedExtractor, ...] = field(default=(), compare=False, repr=False)
    """The weights behind those names that no download gives, where they are at hand."""

    def __post_init__(self) -> None:
        require_number("The feature rate, in rows a second,", self.rate, 0.1, 64)
        if isinstance(self.crops, bool) or self.crops not in CROPS:
            raise InputError(f"The number of crops must be 1, 5 or 10, not {self.crops!r}.")

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(tuple(map(str, record["extractors"])), record["rate"], record["crops"])

    def to_record(self) -> dict[str, Any]:
        return {"extractors": list(self.extractors), "rate": float(self.rate), "crops": int(self.crops)}

    def num_rows(self, duration: float) -> int:
        return max(1, math.ceil(duration * self.rate - _SLIVER))

    def mismatch(self, other: "Extraction", source: str) -> str | None:
        """Why weights trained on these features cannot take the others. The rate and crops may differ."""
        if other.extractors == self.extractors:
            return None
        ours, theirs = (" + ".join(each.extractors) for each in (self, other))
        return f"The checkpoint was trained on {ours}, but {source} {theirs}."

    def __str__(self) -> str:
        crops = f", {self.crops} crops" if self.crops > 1 else ""
        return f"{' + '.join(self.extractors)} at {self.rate:g} row{'s' * (self.rate != 1)} a second{crops}"
