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


def run() -> None:
    def command(name: str, *arguments: object) -> None:
        report(name, seconds(partial(timing.tallib, *arguments), 3))

    command("tallib --help", "--help")
    lightning = partial(subprocess.run, [sys.executable, "-c", "import pytorch_lightning"], check=True)
    report("import pytorch_lightning, the floor of train, test and predict", seconds(lightning, 3))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for videos in (20, 4728):
            predictions, truth = scored_videos(videos, 100, 200)
            rows = (
                [video, *row]
                for video, s in truth.items()
                for row in zip(s.starts, s.ends, s.labels, strict=True)
            )
            write_table(folder / "segments.csv", ["video", "start", "end", "label"], rows)
            write_results(folder / "results.json", predictions)
            command(
                f"tallib score, {videos:,} videos × 100",
                "score",
                folder / "segments.csv",
                folder / "results.json",
            )

        demo = (
            "data=folder",
            f"data.root={write_feature_folder(folder / 'demo')}",
            f"hydra.run.dir={folder / 'run'}",
        )
        timing.tallib("train", *demo, "trainer.max_epochs=2")
        checkpoint = folder / "run/checkpoints/best.ckpt"
        command("tallib test, 8 videos", "test", f"checkpoint={checkpoint}", *demo)
        model = tallib.load(checkpoint)
        report("tallib.load", seconds(partial(tallib.load, checkpoint)))
        for minutes in (1, 60):
            features = np.resize(np.load(folder / "demo/features/test_00.npy"), (minutes * 240, 32))
            np.save(folder / "video.npy", features)
            command(f"tallib predict, {minutes} min of video", "predict", checkpoint, folder / "video.npy")
            report(
                f"tallib.predict, {minutes} min of video",
                seconds(partial(tallib.predict, model, features), 3),
            )
