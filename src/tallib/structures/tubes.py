"""Boxes through time: a model's result, or a video's labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from tallib.errors import InputError
from tallib.structures.tabular import ROWS_SHOWN, Array, Tabular


@dataclass(frozen=True, slots=True, eq=False)
class Tube:
    label: str
    start_frame: int
    boxes: Array
    """[frames, 4]: x1, y1, x2, y2 in the source's pixels, on consecutive frames."""
    score: float = 1.0
    box_scores: Array | None = None
    """A score for each frame. Without them each box has the tube's."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.ascontiguousarray(self.boxes, np.float64))
        if self.boxes.shape[1:] != (4,) or not len(self):
            raise InputError(f"A tube needs boxes of the shape [frames, 4], not {list(self.boxes.shape)}.")
        if self.box_scores is not None and len(self.box_scores) != len(self):
            raise InputError(f"A tube of {len(self)} boxes needs as many box scores.")

    @property
    def end_frame(self) -> int:
        """Its last."""
        return self.start_frame + len(self) - 1

    @property
    def frames(self) -> Array:
        return np.arange(self.start_frame, self.end_frame + 1)

    @property
    def scores(self) -> Array:
        return np.full(len(self), self.score) if self.box_scores is None else self.box_scores

    def clipped(self, width: int, height: int) -> Tube:
        return replace(self, boxes=self.boxes.clip(0, (width, height, width, height)))

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        return f"Tube({self.label!r}, frames {self.start_frame} to {self.end_frame}, score {self.score:.3f})"


class Tubes(Tabular, Sequence[Tube]):
    """Index it like an array: `result[0]`, `result[:5]`, `result[result.scores > 0.5]`."""

    __slots__ = ("_tubes",)

    def __init__(self, tubes: Iterable[Tube] = ()) -> None:
        self._tubes = tuple(tubes)

    @property
    def scores(self) -> Array:
        return np.array([tube.score for tube in self], np.float64)

    @property
    def labels(self) -> Array:
        return np.array([tube.label for tube in self], object)

    def ranked(self) -> Tubes:
        """By falling score, then by first frame."""
        return Tubes(sorted(self, key=lambda tube: (-tube.score, tube.start_frame)))

    def columns(self) -> dict[str, Array]:
        """A row for each box, as in boxes.csv. `score` is its tube's."""
        tracks = np.arange(len(self)).repeat([len(tube) for tube in self])
        boxes = np.concatenate([np.empty((0, 4)), *(tube.boxes for tube in self)])
        return {
            "frame": np.concatenate([np.empty(0, np.int64), *(tube.frames for tube in self)]),
            **dict(zip(("x1", "y1", "x2", "y2"), boxes.T, strict=True)),
            "label": self.labels[tracks],
            "track": tracks,
            "score": self.scores[tracks],
            "box_score": np.concatenate([[], *(tube.scores for tube in self)]),
        }

    def overview(self) -> dict[str, Array]:
        frames = {
            edge: np.array([getattr(tube, edge) for tube in self]) for edge in ("start_frame", "end_frame")
        }
        return {**frames, "score": self.scores, "label": self.labels}

    def __len__(self) -> int:
        return len(self._tubes)

    def __iter__(self) -> Iterator[Tube]:
        return iter(self._tubes)

    def __add__(self, other: Iterable[Tube]) -> Tubes:
        return Tubes([*self, *other])

    @overload
    def __getitem__(self, index: int) -> Tube: ...
    @overload
    def __getitem__(self, index: slice | Array | list[int]) -> Tubes: ...
    def __getitem__(self, index: int | slice | ArrayLike) -> Tube | Tubes:
        if isinstance(index, int | np.integer):
            return self._tubes[index]
        return Tubes(self._tubes[row] for row in np.arange(len(self))[index])  # type: ignore[index]

    def __repr__(self) -> str:
        lines = [f"{len(self)} tubes", f"{'frames':>15} {'score':>6}"]
        for tube in self[:ROWS_SHOWN]:
            lines.append(f"{f'{tube.start_frame} to {tube.end_frame}':>15} {tube.score:6.3f}  {tube.label}")
        return "\n".join([*lines, f"{'...':>15}"] if len(self) > ROWS_SHOWN else lines)


@dataclass(frozen=True, slots=True)
class GrowingTube:
    """Where a tube that has not ended stands in the newest frame."""

    id: int
    """The same in every update."""
    label: str
    start_frame: int
    score: float
    """So far."""
    box: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class TubeUpdate:
    """What a stream knows after one more frame."""

    frame: int
    time: float | None
    """That frame's, in seconds. Images without a frame rate have none."""
    growing: tuple[GrowingTube, ...]
    """Best first."""
    finished: Tubes
    """Those that will not change again. Each comes once, and together they are the offline result."""
