"""Decoding: upright pictures and mono sound, by their true times from the first frame."""

from tallib.video.inspection import Media, inspect_media
from tallib.video.live import LiveSource
from tallib.video.reading import read_samples
from tallib.video.tracks import SOUND_RATE, Clock, Pictures, Sound

__all__ = ["SOUND_RATE", "Clock", "LiveSource", "Media", "Pictures", "Sound", "inspect_media", "read_samples"]
