"""From a video's proposals at several time scales to one result."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import add

import numpy as np

from tallib.data import Sampling
from tallib.models.merging import Merged, Suppression
from tallib.models.segments import Found
from tallib.ops import soft_nms
from tallib.structures import Segments

_SHARED_RANGE = 0.6
"""A scale proposes only what is longer than this share of what the finer one can hold."""


class ScaleJoiner:
    """Takes each video's scales in order, from the finest on."""

    def __init__(self, sampling: Sampling, suppression: Suppression, longest: int) -> None:
        self._count, self._sigma = len(sampling.scales), suppression.sigma
        self._shortest = _SHARED_RANGE * min(longest, sampling.stride)
        self._levels: list[Merged] = []

    def join(self, completed: Iterable[Merged], label: Callable[[Merged], Segments]) -> Iterator[Found]:
        for merged in completed:
            if self._levels:
                long_enough = merged.proposals.lengths >= self._shortest * self._levels[-1].steps.step
                merged = merged._replace(proposals=merged.proposals[long_enough])
            self._levels.append(merged)
            if len(self._levels) == self._count:
                levels, self._levels = self._levels, []
                proposals = self._joined([each.proposals for each in levels])
                yield Found(merged.video, self._joined([label(each) for each in levels]), proposals)

    def _joined(self, levels: list[Segments]) -> Segments:
        """Each scale has been suppressed already, so only near copies at two scales still compete."""
        found = reduce(add, levels)
        groups = None if found.labels is None else np.unique(found.labels, return_inverse=True)[1]
        picks, scores = soft_nms(
            found.bounds,
            found.scores,
            sigma=self._sigma,
            low=0.7,
            high=0.7,
            limit=len(found),
            unit=math.inf,
            groups=groups,
        )
        return Segments(found.bounds[picks], scores, found[picks].labels)
