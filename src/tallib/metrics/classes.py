"""How often a video's class is among its best-scored ones."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from statistics import fmean

from tallib.errors import InputError, require_choice
from tallib.formats.names import label_key
from tallib.metrics.protocols import Scores
from tallib.structures import ClassScores

CLASS_PROTOCOLS = ("video",)


def score_classes(
    found: Mapping[str, ClassScores], truth: Mapping[str, str], protocol: str = "video"
) -> Scores:
    """Shares of the videos of `truth`, of which one without a result is wrong.

    `class_top_1` is the mean over the true classes, in which a rare one counts as much as a common one.
    """
    require_choice("protocol", protocol, CLASS_PROTOCOLS)
    if not truth:
        raise InputError("No video to score has a label.")
    first, among_five = defaultdict(list), []
    for video, label in truth.items():
        key, best = label_key(label), list(map(label_key, islice(found.get(video, ()), 5)))
        first[key].append(key in best[:1])
        among_five.append(key in best)
    return {
        "protocol": protocol,
        "num_videos": len(truth),
        "top_1": fmean(hit for hits in first.values() for hit in hits),
        "top_5": fmean(among_five),
        "class_top_1": fmean(map(fmean, first.values())),
    }
