"""The one conversion between seconds and rows."""

from dataclasses import dataclass

from tallib.structures.tabular import Array


@dataclass(frozen=True, slots=True)
class TimeGrid:
    """`size` rows side by side. Row k covers the seconds from `start + k * step` to the next row's."""

    start: float
    step: float
    size: int

    @property
    def span(self) -> float:
        return self.step * self.size

    def to_seconds(self, positions: Array) -> Array:
        return self.start + positions * self.step

    def to_positions(self, seconds: Array) -> Array:
        return (seconds - self.start) / self.step

    def resized(self, size: int) -> TimeGrid:
        """The same stretch of time in another number of rows."""
        return TimeGrid(self.start, self.span / size, size)
