"""Small data and models for the tests."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch

from tallib.cli import main
from tallib.data import SegmentDataModule
from tallib.structures import Segments, Video

ROOT = Path(__file__).parents[1]
TINY = {"length": 32, "base_dim": 32, "matching_dim": 32, "map_dim": 16, "num_bins": 8}
TINY_OVERRIDES = [f"model.{name}={value}" for name, value in TINY.items()]
TINY_BSN = {"length": 32, "tem_dim": 32, "pem_dim": 32}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def quiet_trainer(**settings):
    switches = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    return pl.Trainer(**{"accelerator": "cpu", **dict.fromkeys(switches, False), **settings})


def fitted(model_class, data, epochs, **settings):
    torch.manual_seed(0)
    model = model_class.for_data(data.summary, **settings)
    datamodule, trainer = SegmentDataModule(data, model.sampling), quiet_trainer(max_epochs=epochs)
    trainer.fit(model, datamodule)
    trainer.test(model, datamodule, verbose=False)
    return model


def marked_video(name, duration, bounds, subset=None, rate=4, channels=8, **fields):
    """A video whose features are high during its segments."""
    times = (np.arange(round(duration * rate))[:, None] + 0.5) / rate
    segments = Segments(bounds)
    inside = ((times > segments.starts) & (times < segments.ends)).any(axis=1, keepdims=True)
    noise = np.random.default_rng(list(name.encode())).normal(0, 0.1, (len(times), channels))
    features = (inside + noise).astype(np.float32)
    return Video(
        name, subset, duration, segments=segments, features=features, num_rows=len(features), **fields
    )


def write_folder(root, segments, videos=None, features=(), shape=(40, 4)):
    root.mkdir(exist_ok=True)
    (root / "segments.csv").write_text(segments, encoding="utf-8")
    if videos is not None:
        (root / "videos.csv").write_text(videos, encoding="utf-8")
    for name in features:
        (root / "features" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / "features" / f"{name}.npy", np.ones(shape, np.float32))
    return root


def run_script(*arguments, cwd, succeeds=True):
    """Run train.py in a process of its own, as several processes and sweeps need."""
    command = [sys.executable, ROOT / "train.py", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done


def read_json(path):
    return json.loads(Path(path).read_text())


def train(overrides, folder, *more):
    main(["train", *overrides, *more, f"hydra.run.dir={folder}"])
    return read_json(folder / "metrics.json")


def weights(folder, name="last"):
    return torch.load(folder / f"checkpoints/{name}.ckpt", weights_only=True)["state_dict"]


class Crash(pl.Callback):
    def __init__(self, epoch=1):
        self.epoch = epoch

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if (trainer.current_epoch, batch_idx) == (self.epoch, 3):
            raise MemoryError
