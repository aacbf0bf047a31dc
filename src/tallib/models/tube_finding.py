"""One video's way from frames to tubes, which validation, prediction and streams all take."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from tallib.errors import InputError
from tallib.ops.linking import Linker
from tallib.structures import Array, Tubes


class Tubelets(NamedTuple):
    """Of one window."""

    boxes: Array
    """[n, K, 4]"""
    scores: Array
    labels: Array


class TubeletDetector(Protocol):
    @property
    def look_ahead(self) -> int: ...
    def __call__(self, images: Mapping[str, Tensor]) -> Iterator[Tubelets]: ...


class TubeFinder:
    """`size` is the source's width and height. With `keep`, `windows` gathers every window's tubelets."""

    def __init__(
        self,
        detector: TubeletDetector,
        linker: Linker,
        size: tuple[int, int],
        evaluating: Callable[[], AbstractContextManager[object]],
        keep: bool = False,
    ) -> None:
        self.detector, self.linker, self._evaluating = detector, linker, evaluating
        self.windows: list[Tubelets] | None = [] if keep else None
        self.num_frames = 0
        self._sides = np.tile(size, 2)
        self._latest: Mapping[str, Tensor] = {}

    def push(self, images: Mapping[str, Tensor] | None) -> None:
        for _ in self.steps(images):
            pass

    def steps(self, images: Mapping[str, Tensor] | None) -> Iterator[None]:
        """Pauses after linking each window that these further images complete.

        None ends the video: its last images then repeat, for the windows that reach past them.
        """
        if images is None:
            missing = max(0, self.linker.num_frames - self.num_frames) + self.detector.look_ahead
            return self._linked(
                {name: each.expand(missing, -1, -1, -1) for name, each in self._latest.items()}
            )
        self.num_frames += len(next(iter(images.values())))
        self._latest = {name: each[-1:] for name, each in images.items()}
        return self._linked(images)

    def result(self) -> Tubes:
        """At the video's end, all its tubes, best first."""
        self.push(None)
        return self.finish().ranked()

    def finish(self) -> Tubes:
        """The tubes that the linker has not given yet."""
        return self.linker.finish(self.num_frames)

    def _linked(self, images: Mapping[str, Tensor]) -> Iterator[None]:
        with self._evaluating():
            windows = list(self.detector(images))
        for boxes, scores, labels in windows:
            if not np.isfinite(boxes).all() or np.isnan(scores).any():
                raise InputError(
                    "The model gives boxes that are not finite. In training, try a lower model.lr."
                )
            is_peak = scores > 0
            pixels = (boxes[is_peak] * self._sides).clip(0, self._sides - 1).astype(np.float32)
            tubelets = Tubelets(pixels, scores[is_peak], labels[is_peak])
            if self.windows is not None:
                self.windows.append(tubelets)
            self.linker.push(*tubelets)
            yield
