"""Mean average precision of labelled segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from tallib.errors import InputError, require_choice
from tallib.formats.names import label_key
from tallib.metrics.recall import ACTIVITYNET_THRESHOLDS
from tallib.ops import intersection, pair_iou
from tallib.structures import Array, Segments


@dataclass(frozen=True)
class DetectionScores:
    classes: list[str]
    """Those of the truth, in the order they first occur."""
    thresholds: tuple[float, ...]
    ap: Array
    """[thresholds, classes]"""

    @property
    def by_threshold(self) -> Array:
        return self.ap.mean(axis=1)

    def named(self, averaged: Sequence[float]) -> dict[str, float]:
        """`map`, the mean over the thresholds in `averaged`, then `map_50` and so on."""
        values = dict(zip(self.thresholds, self.by_threshold.tolist(), strict=True))
        mean = sum(values[threshold] for threshold in averaged) / len(averaged)
        return {"map": mean, **{f"map_{round(100 * level)}": value for level, value in values.items()}}


class SegmentTable(NamedTuple):
    """The segments of all videos. A group is one class in one video."""

    bounds: Array
    scores: Array
    classes: Array
    videos: Array
    groups: Array

    def ranking(self) -> Array:
        """The rows by class, and within one by falling score."""
        return np.lexsort((-self.scores, self.classes))

    def take(self, rows: Array) -> SegmentTable:
        return SegmentTable(*(column[rows] for column in self))


def detection_map(
    predictions: Mapping[str, Segments],
    truth: Mapping[str, Segments],
    *,
    thresholds: Sequence[float] = ACTIVITYNET_THRESHOLDS,
    rule: str = "activitynet",
    ambiguous: Mapping[str, Segments] | None = None,
) -> DetectionScores:
    """AP for each threshold and class, by the `rule` of ActivityNet's evaluator or THUMOS14's toolkit.

    Only the latter reads `ambiguous`. Predictions of a class that the truth lacks count for nothing.
    """
    require_choice("rule", rule, ("activitynet", "thumos14"))
    if rule == "thumos14":
        predictions = dict(sorted(predictions.items()))  # the toolkit ranks equal scores by video name
    found, known, names = segment_tables(predictions, truth)
    order = found.ranking()
    hits, _ = matches(found, known, thresholds, rule == "thumos14")
    excused = _excused(predictions, (rule == "thumos14" and ambiguous) or {})

    ap = np.zeros((len(thresholds), len(names)))
    edges = np.searchsorted(found.classes[order], np.arange(len(names) + 1))
    for index, count in enumerate(np.bincount(known.classes)):
        rows = order[edges[index] : edges[index + 1]]
        hit = hits[:, rows]
        precision = hit.cumsum(axis=1) / np.maximum(1, (hit | ~excused[rows]).cumsum(axis=1))
        if rule == "activitynet":
            precision = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        ap[:, index] = (precision * hit).sum(axis=1) / count
    return DetectionScores(names, tuple(thresholds), ap)


def segment_tables(
    predictions: Mapping[str, Segments], truth: Mapping[str, Segments]
) -> tuple[SegmentTable, SegmentTable, list[str]]:
    """Both sides in the order they were given, and the true classes. Any other has the number -1."""
    names: dict[str, str] = {}
    for label in dict.fromkeys(label for segments in truth.values() for label in _labels(segments)):
        names.setdefault(label_key(label), label)
    if not names:
        raise InputError("mAP needs at least one labelled segment.")
    classes = {key: index for index, key in enumerate(names)}
    videos = {video: index for index, video in enumerate({**truth, **predictions})}
    return _table(predictions, videos, classes), _table(truth, videos, classes), list(names.values())


def matches(
    found: SegmentTable, known: SegmentTable, thresholds: Sequence[float], truth_picks: bool = False
) -> tuple[Array, Array]:
    """[thresholds, found] and [thresholds, known]: the segments of each side that have a partner."""
    sides = np.lexsort((-found.scores, found.groups)), np.argsort(known.groups, kind="stable")
    found, known = found.take(sides[0]), known.take(sides[1])
    levels = np.array(thresholds, np.float64)
    in_order = _match(found.bounds, found.groups, known.bounds, known.groups, levels, truth_picks)
    hits, taken = map(np.empty_like, in_order)
    hits[:, sides[0]], taken[:, sides[1]] = in_order
    return hits, taken


def _labels(segments: Segments) -> list[str]:
    if segments.labels is None and len(segments):
        raise InputError("mAP needs a label on every segment.")
    return [] if segments.labels is None else segments.labels.tolist()


def _table(by_video: Mapping[str, Segments], videos: dict[str, int], classes: dict[str, int]) -> SegmentTable:
    parts = [Segments(), *by_video.values()]
    labels = [label for part in parts for label in _labels(part)]
    numbers = {label: classes.get(label_key(label), -1) for label in set(labels)}
    class_column = np.array([numbers[label] for label in labels], np.int64)
    video_column = np.repeat([0, *(videos[video] for video in by_video)], [len(part) for part in parts])
    return SegmentTable(
        np.concatenate([part.bounds for part in parts]),
        np.concatenate([part.scores for part in parts]),
        class_column,
        video_column,
        class_column * len(videos) + video_column,
    )


def _excused(predictions: Mapping[str, Segments], ambiguous: Mapping[str, Segments]) -> Array:
    """The predictions that touch an ambiguous stretch, and so are never false."""
    masks: list[Any] = [np.zeros(0, bool)]
    for video, found in predictions.items():
        if video in ambiguous:
            masks.append(intersection(found.bounds[:, None], ambiguous[video].bounds).any(axis=1))
        else:
            masks.append(np.zeros(len(found), bool))
    return np.concatenate(masks)


@njit(cache=True)
def _match(
    found: Array, found_groups: Array, known: Array, known_groups: Array, thresholds: Array, truth_picks: bool
) -> tuple[Array, Array]:
    """As `matches`. Both sides come sorted by group, then in order of choosing.

    On ActivityNet each prediction takes the best free true segment. On THUMOS14 each true segment takes
    the best free prediction, whatever its score, and must exceed the threshold.
    """
    hits = np.zeros((len(thresholds), len(found)), np.bool_)
    taken = np.zeros((len(thresholds), len(known)), np.bool_)
    for group in np.unique(known_groups):
        first, last = np.searchsorted(found_groups, group), np.searchsorted(found_groups, group + 1)
        low, high = np.searchsorted(known_groups, group), np.searchsorted(known_groups, group + 1)
        if truth_picks:
            _take_best(
                known[low:high], taken[:, low:high], found[first:last], hits[:, first:last], thresholds, True
            )
        else:
            _take_best(
                found[first:last], hits[:, first:last], known[low:high], taken[:, low:high], thresholds, False
            )
    return hits, taken


@njit(cache=True)
def _take_best(
    choosers: Array, served: Array, offers: Array, taken: Array, thresholds: Array, strict: bool
) -> None:
    overlaps = np.empty(len(offers))
    for chooser, (start, end) in enumerate(choosers):
        for offer in range(len(offers)):
            overlaps[offer] = pair_iou(start, end, offers[offer, 0], offers[offer, 1])
        for level, threshold in enumerate(thresholds):
            best, choice = -1.0, -1
            for offer, overlap in enumerate(overlaps):
                if overlap > best and not taken[level, offer]:
                    best, choice = overlap, offer
            if best > threshold or (best == threshold and not strict):
                served[level, chooser] = taken[level, choice] = True
