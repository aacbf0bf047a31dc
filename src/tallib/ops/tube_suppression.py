"""Greedy suppression of tubes, also while others are still growing."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from numba import njit

from tallib.ops.boxes import tube_iou
from tallib.structures import Array, Tube, Tubes

_MOST_OVERLAP = 0.3


def suppress_tubes(tubes: Iterable[Tube]) -> Tubes:
    """Those that no better one of their class is much like."""
    return TubeSuppression().push(tubes, lambda label: np.empty((0, 2), np.int64))


class TubeSuppression:
    """Holds a tube back only while one that is still growing could decide its fate."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[Tube]] = defaultdict(list)

    def push(self, tubes: Iterable[Tube], open_spans: Callable[[str], Array]) -> Tubes:
        """The tubes that are now sure to stay. `open_spans` gives a class's growing tubes' frames [n, 2]."""
        for tube in tubes:
            self._waiting[tube.label].append(tube)
        sure = []
        for label, waiting in list(self._waiting.items()):
            spans, kept, unsure = open_spans(label), list[Tube](), list[Tube]()
            for tube in sorted(waiting, key=lambda tube: -tube.score):
                if not _is_like_any(tube, kept):
                    waits = _may_meet(tube.start_frame, tube.end_frame, spans) or _is_like_any(tube, unsure)
                    (unsure if waits else kept).append(tube)
            sure += kept
            self._waiting[label] = unsure
            if not unsure:
                del self._waiting[label]
        return Tubes(sure)


def _is_like_any(tube: Tube, others: list[Tube]) -> bool:
    return any(
        tube_iou(tube.boxes, tube.start_frame, other.boxes, other.start_frame, 1) > _MOST_OVERLAP
        for other in others
    )


@njit(cache=True)
def _may_meet(first: int, last: int, spans: Array) -> bool:
    """Whether any of the spans can still come to overlap these frames enough."""
    for start, end in spans:
        if last - max(first, start) + 1 > _MOST_OVERLAP * (max(last, end) - min(first, start) + 1):
            return True
    return False
