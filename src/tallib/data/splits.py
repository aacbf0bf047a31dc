"""Which videos train, which choose the epoch, and which are reported."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from tallib.errors import InputError, require_integer, require_number
from tallib.structures import Video

log = logging.getLogger(__name__)

FEWEST_VALIDATION_VIDEOS = 5
"""Choosing an epoch by fewer is noise, and they are worth more in training."""


@dataclass(frozen=True)
class Split:
    """Takes what the annotations' subsets leave open from the training videos, by a hash of each id."""

    split_seed: int = 0
    val_fraction: float = 0.1
    test_fraction: float = 0.2

    def __post_init__(self) -> None:
        require_integer("data.split_seed", self.split_seed, 0)
        require_number("data.test_fraction", self.test_fraction, 0, 0.9)
        require_number("data.val_fraction", self.val_fraction, 0, round(0.95 - self.test_fraction, 6))

    def __call__(self, videos: Sequence[Video]) -> tuple[list[Video], list[Video], list[Video]]:
        """Training, validation and test videos. The test videos never choose anything."""
        train, val, test = (
            sorted((video for video in videos if (video.subset or "train") == name), key=lambda v: v.id)
            for name in ("train", "val", "test")
        )
        if not _labelled(val):
            val = []
        if not _labelled(test):
            test, val = val, []
        if not test:
            train, test = self._take_test(train)
        if not val:
            held_out = [video for video in train if self._draw(video) > 1 - self.val_fraction]
            rest = _without(train, held_out)
            if len(_labelled(held_out)) >= FEWEST_VALIDATION_VIDEOS and _labelled(rest):
                train, val = rest, held_out
        return train, val, test

    def _take_test(self, videos: list[Video]) -> tuple[list[Video], list[Video]]:
        draws = sorted({self._draw(video) for video in _labelled(videos)})
        if not draws:
            raise InputError("No video has a labelled segment, so there is nothing to learn from or score.")
        # However few the videos are, each side gets a labelled one if there are two.
        limit = max(draws[0], self.test_fraction) if draws[-1] > self.test_fraction else draws[0]
        test = [video for video in videos if self._draw(video) <= limit]
        log.info(f"The annotations name no test videos, so {len(test)} of {len(videos)} are set apart.")
        return _without(videos, test), test

    def _draw(self, video: Video) -> float:
        digest = hashlib.sha256(f"{self.split_seed}/{video.group or video.id}".encode()).digest()
        return int.from_bytes(digest[:8]) / 2**64


def _labelled(videos: list[Video]) -> list[Video]:
    return [video for video in videos if len(video.segments)]


def _without(videos: list[Video], taken: list[Video]) -> list[Video]:
    excluded = set(taken)
    return [video for video in videos if video not in excluded]
