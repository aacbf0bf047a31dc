"""Which of one video's boxes and tubes are right, and what is wrong with the other boxes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from tallib.formats.names import label_key
from tallib.ops.boxes import box_iou, tube_iou
from tallib.structures import Array, Tube, Tubes

ERRORS = "localization", "classification", "timing", "other"
HIT, _LOCALIZATION, _CLASSIFICATION, _TIMING, _OTHER = range(1 + len(ERRORS))


class Rules(NamedTuple):
    pad: int
    """What is added to the difference of two edges, or of two frames, to give a length."""
    second_choice: bool
    """Whether a detection whose best match is taken may have another."""


class Matches(NamedTuple):
    """One class's detections."""

    num_true: int
    scores: Array
    outcomes: Array
    """[thresholds, detections]: `HIT`, or 1 + an index of `ERRORS`."""


def by_class(tubes: Iterable[Tube]) -> defaultdict[str, list[Tube]]:
    groups = defaultdict(list)
    for tube in tubes:
        groups[label_key(tube.label)].append(tube)
    return groups


def box_rows(tubes: Sequence[Tube]) -> Array:
    """[n, 6]: frame, box and score, in order of frames."""
    columns = Tubes(tubes).columns()
    rows = np.column_stack([columns[name] for name in ("frame", "x1", "y1", "x2", "y2", "box_score")])
    return rows[np.argsort(rows[:, 0], kind="stable")]


def match_boxes(
    found: dict[str, Array], truth: Sequence[Tube], threshold: float, rules: Rules
) -> dict[str, Matches]:
    """`found` has rows as `box_rows` gives them for each class's key."""
    known, every, matches = by_class(truth), box_rows(truth), {}
    for name in {**known, **found}:
        rows, own = found.get(name, np.empty((0, 6))), box_rows(known.get(name, []))
        outcomes = _box_outcomes(rows, own, every, threshold, *rules)
        matches[name] = Matches(len(own), rows[:, 5].astype(np.float32), outcomes[None])
    return matches


def match_tubes(
    found: Sequence[Tube], truth: Sequence[Tube], thresholds: Sequence[float], rules: Rules
) -> dict[str, Matches]:
    known, candidates, matches = by_class(truth), by_class(found), {}
    for name in {**known, **candidates}:
        tubes, own = sorted(candidates[name], key=lambda tube: -tube.score), known[name]
        outcomes = np.full((len(thresholds), len(tubes)), _OTHER, np.int8)
        taken = np.zeros((len(thresholds), len(own)), bool)
        starts, ends = (
            np.array([getattr(each, edge) for each in own]) for edge in ("start_frame", "end_frame")
        )
        for index, tube in enumerate(tubes if own else ()):
            near = np.flatnonzero((starts <= tube.end_frame) & (ends >= tube.start_frame))
            overlaps = np.array(
                [
                    tube_iou(tube.boxes, tube.start_frame, own[at].boxes, own[at].start_frame, rules.pad)
                    for at in near
                ]
            )
            for level, threshold in enumerate(thresholds):
                if len(near) and _claim(overlaps, near, taken[level], threshold, rules.second_choice):
                    outcomes[level, index] = HIT
        matches[name] = Matches(len(own), np.array([tube.score for tube in tubes]), outcomes)
    return matches


@njit(cache=True)
def _claim(overlaps: Array, offers: Array, taken: Array, threshold: float, second_choice: bool) -> bool:
    best, choice = -1.0, -1
    for overlap, offer in zip(overlaps, offers):  # noqa: B905 (Numba's `zip` has no `strict`)
        if overlap > best and not (second_choice and taken[offer]):
            best, choice = overlap, offer
    if best < threshold or taken[choice]:
        return False
    taken[choice] = True
    return True


@njit(cache=True, nogil=True)
def _box_outcomes(
    found: Array, own: Array, every: Array, threshold: float, pad: int, second_choice: bool
) -> Array:
    """All three come in order of frames. `own` are the true boxes of the class, and `every` of any."""
    outcomes, taken = np.full(len(found), _OTHER, np.int8), np.zeros(len(own), np.bool_)
    overlaps, numbers, first = np.empty(len(every)), np.arange(len(every)), 0
    while first < len(found):
        frame = found[first, 0]
        (_, last), (low, high), (start, stop) = (
            _rows_of(found, frame),
            _rows_of(own, frame),
            _rows_of(every, frame),
        )
        if low < high:
            for index in first + np.argsort(-found[first:last, 5], kind="mergesort"):
                for offer in range(low, high):
                    overlaps[offer] = box_iou(found[index, 1:], own[offer, 1:], pad)
                is_hit = _claim(overlaps[low:high], numbers[low:high], taken, threshold, second_choice)
                outcomes[index] = HIT if is_hit else _LOCALIZATION
        elif start < stop:
            for index in range(first, last):
                for other in range(start, stop):
                    if box_iou(found[index, 1:], every[other, 1:], pad) >= threshold:
                        outcomes[index] = _CLASSIFICATION
        elif len(own):
            outcomes[first:last] = _TIMING
        first = last
    return outcomes


@njit(cache=True)
def _rows_of(rows: Array, frame: float) -> tuple[int, int]:
    return int(np.searchsorted(rows[:, 0], frame)), int(np.searchsorted(rows[:, 0], frame, "right"))
