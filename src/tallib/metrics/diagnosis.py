"""What is wrong with found segments, and which true ones are missed, after DETAD (Alwassel et al., 2018)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numba import njit

from tallib.metrics.detection import matches, segment_tables
from tallib.metrics.protocols import has_labels
from tallib.ops import pair_iou
from tallib.structures import Array, Segments

KINDS = "right", "double", "wrong label", "localization", "confusion", "background"
THRESHOLDS = 0.3, 0.5, 0.7
_ENOUGH, _TOUCHING = 0.5, 0.1
_MULTIPLES = 10


@dataclass(frozen=True)
class Diagnosis:
    """G is the number of a class's true segments. All but `hits` is at a tIoU of 0.5."""

    kinds: dict[str, Array]
    """For each found segment of each video, an index of `KINDS`."""
    hits: dict[str, Array]
    """[`THRESHOLDS`, found segments]"""
    profile: Array
    """[10, `KINDS`]: counts among each class's best G segments, among its next G, and so on."""
    lengths: Array
    """Of the true segments."""
    missed: Array
    """[2, true segments]: by each class's best G, and by its best 10 G."""


def diagnose(predictions: Mapping[str, Segments], truth: Mapping[str, Segments]) -> Diagnosis:
    """Matches by ActivityNet's rule. Unless both sides have labels, all segments are of one class."""
    if not (has_labels(predictions) and has_labels(truth)):
        predictions, truth = _of_one_class(predictions), _of_one_class(truth)
    found, known, _ = segment_tables(predictions, truth)
    hits, _ = matches(found, known, THRESHOLDS)
    overlaps, nearest = _nearest(found.bounds, found.videos, known.bounds, known.videos)
    is_alike, is_close = known.classes[nearest] == found.classes, overlaps >= _ENOUGH
    tests = hits[THRESHOLDS.index(_ENOUGH)], is_close & is_alike, is_close
    kinds = np.select([*tests, (overlaps >= _TOUCHING) & is_alike, overlaps >= _TOUCHING], range(5), 5)

    order, ranks = found.ranking(), np.empty(len(kinds), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(found.classes[order], found.classes[order])
    multiples = np.where(found.classes < 0, _MULTIPLES, ranks // np.bincount(known.classes)[found.classes])
    profile = np.zeros((_MULTIPLES + 1, len(KINDS)), int)
    np.add.at(profile, (multiples.clip(max=_MULTIPLES), kinds), 1)
    missed = [~matches(found.take(multiples < most), known, [_ENOUGH])[1][0] for most in (1, _MULTIPLES)]

    ends = np.cumsum([len(each) for each in predictions.values()], dtype=int)
    return Diagnosis(
        dict(zip(predictions, np.split(kinds, ends), strict=False)),
        dict(zip(predictions, np.split(hits, ends, axis=1), strict=False)),
        profile[:_MULTIPLES],
        np.diff(known.bounds)[:, 0],
        np.array(missed),
    )


def _of_one_class(by_video: Mapping[str, Segments]) -> dict[str, Segments]:
    return {name: Segments(each.bounds, each.scores, [""] * len(each)) for name, each in by_video.items()}


@njit(cache=True)
def _nearest(found: Array, found_videos: Array, known: Array, known_videos: Array) -> tuple[Array, Array]:
    """Each found segment's best tIoU in its video, and with which. The true ones come sorted by video."""
    overlaps, nearest = np.zeros(len(found)), np.zeros(len(found), np.int64)
    for row, video in enumerate(found_videos):
        for other in range(np.searchsorted(known_videos, video), np.searchsorted(known_videos, video + 1)):
            overlap = pair_iou(found[row, 0], found[row, 1], known[other, 0], known[other, 1])
            if overlap > overlaps[row]:
                overlaps[row], nearest[row] = overlap, other
    return overlaps, nearest
