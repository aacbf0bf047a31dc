"""The commands, start-up included, and `tallib.predict` inside a running program."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import tallib
from benchmarks import timing
from benchmarks.feature_folder import write_feature_folder
from benchmarks.generated import scored_videos
from benchmarks.timing import report, seconds
from tallib.formats import write_results
from tallib.formats.tables import write_table
from tallib.structures import ScoreCurve


def run() -> None:
    _command("tallib --help", "--help")
    lightning = partial(subprocess.run, [sys.executable, "-c", "import pytorch_lightning"], check=True)
    report("import pytorch_lightning, the floor of train, test and predict", seconds(lightning, 3))
    for part in (_scoring, partial(_features, "bmn"), partial(_features, "bsn"), _curves, _videos):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))


def _command(name: str, *arguments: object) -> None:
    def uncached() -> None:
        with timing.empty_cache():
            timing.tallib(*arguments)

    report(name, seconds(uncached, 3))


def _scoring(folder: Path) -> None:
    annotations, results = folder / "segments.csv", folder / "results.json"
    for videos in (20, 4728):
        predictions, truth = scored_videos(videos, 100, 200)
        rows = (
            [video, *row]
            for video, s in truth.items()
            for row in zip(s.starts, s.ends, s.labels, strict=True)
        )
        write_table(annotations, ["video", "start", "end", "label"], rows)
        write_results(results, predictions)
        _command(f"tallib score, {videos:,} videos × 100", "score", annotations, results)


def _features(name: str, folder: Path) -> None:
    data = "data=folder", f"data.root={write_feature_folder(folder / 'data')}", f"hydra.run.dir={folder}"
    timing.tallib("train", f"model={name}", *data, "trainer.max_epochs=2")
    _command(f"{name}: tallib test, 8 videos", "test", f"checkpoint={folder}", *data)
    model = tallib.load(folder)
    report(f"{name}: tallib.load", seconds(partial(tallib.load, folder)))
    for minutes in (1, 60):
        features = np.resize(np.load(folder / "data/features/test_00.npy"), (minutes * 240, 32))
        np.save(folder / "video.npy", features)
        _command(
            f"{name}: tallib predict, {minutes} min of features", "predict", folder, folder / "video.npy"
        )
        report(
            f"{name}: tallib.predict, {minutes} min of features",
            seconds(partial(tallib.predict, model, features), 3),
        )


def _curves(folder: Path) -> None:
    data = "data=demo", f"data.root={folder / 'demo'}", f"hydra.run.dir={folder}"
    timing.tallib("train", "model=hlnet", *data, "trainer.max_epochs=2")
    model, random = tallib.load(folder), np.random.default_rng(0)
    for minutes in (1, 60):
        np.save(path := folder / "video.npy", random.random((minutes * 120, model.feature_dim), np.float32))
        name = f"{minutes} min of features"
        _command(f"hlnet: tallib predict, {name}", "predict", folder, path)
        _command(f"hlnet: tallib predict --online, {name}", "predict", folder, path, "--online")
        report(f"hlnet: tallib.predict, {name}", seconds(partial(tallib.predict, model, path)))
        report(f"hlnet: tallib.stream, {name}", seconds(lambda path=path: list(tallib.stream(model, path))))
    curves = {str(number): ScoreCurve(np.arange(180) / 1.5, random.random(180)) for number in range(800)}
    write_results(folder / "curves.json", curves)
    write_table(folder / "segments.csv", ["video", "start", "end"], ([name, 30, 60] for name in curves))
    _command("tallib score, 800 curves of 2 min", "score", folder, folder / "curves.json")


def _videos(folder: Path) -> None:
    data = "data=demo", f"data.root={folder / 'demo'}"
    with timing.empty_cache():
        timing.tallib(
            "train", *data, "data.extractor=default", "trainer.max_epochs=1", f"hydra.run.dir={folder}"
        )
    _command("tallib check, 36 videos", "check", *data)
    video = folder / "demo/new.mp4"
    _command("tallib predict, one demo video", "predict", folder, video)
    for extractor in ("default", "offline"):
        _command(
            f"tallib extract, one demo video, {extractor}",
            "extract",
            video,
            "--output",
            folder,
            "--extractor",
            extractor,
        )
