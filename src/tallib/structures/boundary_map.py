"""What BMN or BSN sees in one window, before it proposes."""

from dataclasses import dataclass

from tallib.structures.tabular import Array
from tallib.structures.time_grid import TimeGrid


@dataclass(frozen=True, eq=False, repr=False)
class BoundaryMap:
    steps: TimeGrid
    """Each value belongs to the moment at which its step starts."""
    curves: dict[str, Array]
    """The probabilities of a `start`, of an `end` and, from BSN, of an `action`."""
    confidence: Array
    """[durations, steps]: of the segment that starts at that step and lasts its row + 1. NaN if none fits."""

    def __repr__(self) -> str:
        start, end = self.steps.start, self.steps.start + self.steps.span
        return f"BoundaryMap of {self.steps.size} steps, from {start:.2f} to {end:.2f} s"
