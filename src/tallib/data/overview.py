"""What `tallib check` shows of sound data."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from tallib.data.preparation import PreparedData
from tallib.metrics.display import print_table
from tallib.structures import Video

_NO_LABEL = "(no label)"


def print_overview(data: PreparedData) -> None:
    parts = {
        name: part for name, part in (("train", data.train), ("val", data.val), ("test", data.test)) if part
    }
    print_table(
        ["subset", "videos", "without segments", "minutes", "segments"],
        ([name, *_counts(videos)] for name, videos in parts.items()),
        1,
    )
    lengths = defaultdict(list)
    for video in data.videos:
        for label, length in zip(_labels(video), video.segments.lengths, strict=True):
            lengths[label].append(length)
    counts = [Counter(label for video in videos for label in _labels(video)) for videos in parts.values()]
    rows = [
        [label, *(f"{count[label]:,}" for count in counts), *_spread(lengths[label])]
        for label in sorted(lengths, key=lambda label: (-len(lengths[label]), label))
    ]
    if len(rows) > 1:
        everything = [length for own in lengths.values() for length in own]
        rows.append(["(all)", *(f"{count.total():,}" for count in counts), *_spread(everything)])
    print_table(["class", *parts, "shortest, s", "median, s", "longest, s"], rows, 1)


def _labels(video: Video) -> list[str]:
    labels = video.segments.labels
    return [_NO_LABEL] * len(video.segments) if labels is None else labels.tolist()


def _counts(videos: Sequence[Video]) -> list[str]:
    segments = [len(video.segments) for video in videos]
    minutes = sum(video.end for video in videos) / 60
    return [f"{len(videos):,}", f"{segments.count(0):,}", f"{minutes:,.1f}", f"{sum(segments):,}"]


def _spread(lengths: list[float]) -> list[str]:
    return [f"{value:,.2f}" for value in np.quantile(lengths, [0, 0.5, 1])]
