"""A whole run at ActivityNet's size on a GPU: nine epochs, validation and scoring. It writes 9 GB."""

import csv
import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

import pytorch_lightning as pl
import torch

from benchmarks.generated import public_data, write_activitynet
from benchmarks.timing import report, seconds, tallib
from tallib.data import SegmentDataModule, prepare
from tallib.formats import read_activitynet
from tallib.models import BMN

BATCH_SIZE = 16


def run() -> None:
    annotations = public_data("activitynet")
    if not annotations or not torch.cuda.is_available():
        print("Skipped: this needs a GPU, and ActivityNet's annotations in $TALLIB_PUBLIC_DATA/activitynet.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ |= {"TALLIB_CACHE": f"{folder}/cache", "NUMBA_CACHE_DIR": f"{folder}/numba"}
        write_activitynet(annotations, folder / "data")
        for caches in ("cold", "warm"):
            overrides = (
                "model=bmn",
                "data=activitynet",
                f"data.root={folder}/data",
                f"hydra.run.dir={folder}/{caches}",
            )
            report(
                f"tallib train, {caches} caches",
                seconds(partial(tallib, "train", *overrides, quiet=False), 1, 0),
            )
        with (folder / "warm/csv/version_0/metrics.csv").open() as file:
            rates = [float(rate) for row in csv.DictReader(file) if (rate := row["train/samples_per_second"])]
        note = f"{_peak_gibibytes(folder / 'data'):.2f} GiB at most"
        report(
            f"A step of {BATCH_SIZE} in that run, median epoch",
            BATCH_SIZE / statistics.median(rates),
            note=note,
        )


def _peak_gibibytes(root: Path) -> float:
    """All that torch takes from the GPU, the CUDA graphs' pool included, in training and validation."""
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    model = BMN()
    datamodule = SegmentDataModule(prepare(read_activitynet(root)), model.sampling, batch_size=BATCH_SIZE)
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    pl.Trainer(devices=1, max_epochs=2, precision="bf16-mixed", num_sanity_val_steps=0, **quiet).fit(
        model, datamodule
    )
    return torch.cuda.max_memory_reserved() / 2**30
