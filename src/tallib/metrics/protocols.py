"""The named protocols: which scores a benchmark reports, and by which rules."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tallib.errors import require_choice
from tallib.metrics.detection import detection_map
from tallib.metrics.recall import ACTIVITYNET_THRESHOLDS, average_recall
from tallib.structures import Segments

type Scores = dict[str, float | int | str]


@dataclass(frozen=True)
class Protocol:
    recall_thresholds: tuple[float, ...]
    proposal_counts: tuple[int, ...]
    """The last is the budget."""
    map_thresholds: tuple[float, ...]
    """`map` is their mean."""


PROTOCOLS = {
    "activitynet": Protocol(ACTIVITYNET_THRESHOLDS, (1, 5, 10, 20, 50, 100), ACTIVITYNET_THRESHOLDS),
    "thumos14": Protocol(
        tuple(np.linspace(0.5, 1.0, 11).tolist()), (50, 100, 200, 500, 1000), (0.3, 0.4, 0.5, 0.6, 0.7)
    ),
}
_LOOSE_THRESHOLDS = (0.1, 0.2, 0.3, 0.4)


def score_segments(
    predictions: Mapping[str, Segments],
    truth: Mapping[str, Segments],
    protocol: str = "activitynet",
    ambiguous: Mapping[str, Segments] | None = None,
    proposals: Mapping[str, Segments] | None = None,
) -> Scores:
    """Recall always, and mAP where both sides have labels, as fractions in one flat dictionary.

    Recall is that of `proposals`, if the predictions were made from such.
    """
    require_choice("protocol", protocol, PROTOCOLS)
    rules = PROTOCOLS[protocol]
    curve = average_recall(
        proposals or predictions, truth, budget=rules.proposal_counts[-1], thresholds=rules.recall_thresholds
    )
    scores: Scores = {
        "protocol": protocol,
        "num_videos": len(truth),
        "num_segments": sum(map(len, truth.values())),
        **{f"ar_{count}": curve.at(count) for count in rules.proposal_counts},
        "ar_auc": curve.auc,
    }
    if has_labels(predictions) and has_labels(truth):
        thresholds = sorted({*_LOOSE_THRESHOLDS, *rules.map_thresholds})
        found = detection_map(predictions, truth, thresholds=thresholds, rule=protocol, ambiguous=ambiguous)
        scores |= found.named(rules.map_thresholds)
    return scores


def has_labels(by_video: Mapping[str, Segments]) -> bool:
    return any(segments.labels is not None and len(segments) for segments in by_video.values())


def headline(scores: Scores) -> dict[str, float]:
    """The scores proper, without the protocol and the counts."""
    return {name: value for name, value in scores.items() if isinstance(value, float)}
