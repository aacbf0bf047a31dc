"""Inputs of realistic size and shape."""

import os
import shutil
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from tallib.formats import read_annotations
from tallib.structures import Segments, Video


def public_data(name: str) -> Path | None:
    root = os.environ.get("TALLIB_PUBLIC_DATA")
    return Path(root, name) if root and Path(root, name).exists() else None


def scored_videos(
    videos: int, proposals: int, classes: int
) -> tuple[dict[str, Segments], dict[str, Segments]]:
    """Predictions scattered around one to three true segments a video, and that truth."""
    random = np.random.default_rng(0)
    predictions, truth = {}, {}
    for number in range(videos):
        bounds = np.sort(random.uniform(0, 120, (random.integers(1, 4), 2)))
        label = random.integers(classes)
        truth[f"video{number}"] = Segments(bounds, labels=[f"class {label}"] * len(bounds))
        near = np.sort(random.choice(bounds, proposals) + random.normal(0, 8, (proposals, 2)))
        labels = [f"class {each % classes}" for each in label + random.integers(2, size=proposals)]
        predictions[f"video{number}"] = Segments(near, random.random(proposals), labels)
    return predictions, truth


def write_activitynet(annotations: Path, root: Path, channels: int = 400, suffix: str = ".csv") -> None:
    """ActivityNet's real annotations, with features in which each segment shows through noise."""
    (root / "csv_mean_100").mkdir(parents=True)
    for name in ("anet_anno_action.json", "video_info_new.csv"):
        shutil.copyfile(annotations / name, root / name)
    videos = [video for video in read_annotations(root / "anet_anno_action.json") if video.subset != "test"]
    Parallel(n_jobs=-1 if suffix == ".csv" else 1)(
        delayed(_write_features)(root / "csv_mean_100" / f"{video.id}{suffix}", video, channels, seed)
        for seed, video in enumerate(videos)
    )


def _write_features(path: Path, video: Video, channels: int, seed: int) -> None:
    times = (np.arange(100)[:, None] + 0.5) / 100 * (video.feature_duration or video.duration)
    inside = ((times > video.segments.starts) & (times < video.segments.ends)).any(axis=1, keepdims=True)
    pattern = np.random.default_rng(0).standard_normal(channels) * 3 / np.sqrt(channels)
    features = inside * pattern + np.random.default_rng(seed + 1).standard_normal((100, channels))
    if path.suffix == ".csv":
        header = ",".join(f"f{index}" for index in range(channels))
        np.savetxt(path, features, "%.8f", ",", header=header, comments="")
    else:
        np.save(path, features.astype(np.float32))
