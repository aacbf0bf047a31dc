"""Reading every video's features once, and keeping in memory those that fit."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from tallib.errors import Faults, InputError
from tallib.formats import FEATURE_SUFFIXES, as_features, read_features
from tallib.formats.features import fill_cache, needs_parsing
from tallib.structures import Array, Video

_MEMORY_SHARE = 0.25
_FILES_WORTH_PROCESSES = 200
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_budget(processes: int = 1) -> float:
    """The bytes of features that each of a machine's processes may hold."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        total = min(total, int(_CONTAINER_LIMIT.read_text()))
    if megabytes := os.environ.get("SLURM_MEM_PER_NODE"):
        total = min(total, int(megabytes) * 2**20 or total)
    return _MEMORY_SHARE * total / processes


def load_features(videos: Sequence[Video], budget: float, faults: Faults) -> list[tuple[Video, int]]:
    """Each readable video with its row count set, and its feature width.

    Videos hold their features until `budget` bytes are used; the rest keep pointing to their files.
    """
    texts = [v.features for v in videos if isinstance(v.features, Path) and needs_parsing(v.features)]
    if len(texts) >= _FILES_WORTH_PROCESSES:
        jobs = Parallel(n_jobs=-1, return_as="generator_unordered")(map(delayed(fill_cache), texts))
        for _ in tqdm(jobs, "Parsing text features, once", len(texts), leave=False, disable=None):
            pass

    loaded = []
    for video in tqdm(videos, "Reading features", leave=False, delay=2, disable=None):
        with faults.collect():
            features = _checked_features(video)
            budget -= features.nbytes
            kept = features if budget >= 0 else video.features
            loaded.append((replace(video, features=kept, num_rows=len(features)), features.shape[1]))
    return loaded


def features_of(video: Video) -> Array:
    """The features of a video that `load_features` has passed."""
    assert video.features is not None
    return read_features(video.features, lazy=True) if isinstance(video.features, Path) else video.features


def _checked_features(video: Video) -> Array:
    if video.features is None:
        others = (
            ", as the other videos have. data.extractor=default extracts them all"
            if video.media
            else " or video of that name"
        )
        raise InputError(f"{video} has no feature file ({', '.join(FEATURE_SUFFIXES)}){others}.")
    if isinstance(video.features, Path):
        return read_features(video.features)
    return as_features(video.features, str(video))
