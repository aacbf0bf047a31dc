"""Extraction against a plain decode-then-infer loop, for a minute of video; its memory for longer ones."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch

import tallib
from benchmarks.generated_video import looped, write_scene
from benchmarks.plain.extraction import PlainExtractor
from benchmarks.timing import empty_cache, report, seconds
from tallib.extractors import extractor_names
from tallib.extractors.names import parse_name

_SIZES = {"240p": (426, 240), "1080p": (1920, 1080)}
_NETWORKS = ("image", "resnet50", "resnet18")
_RATE, _SECONDS, _PLAIN_BATCHES = 4, 60, (1, 8)
_MEASURED = """
import sys, tallib.cli, benchmarks.timing
tallib.cli.main(sys.argv[1:])
print(benchmarks.timing.peak_memory())
"""


def run() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        scenes = {size: write_scene(Path(scratch, f"{size}.mp4"), *pixels) for size, pixels in _SIZES.items()}
        speed(scenes)
        if sys.platform == "linux":
            memory(scenes)


def speed(scenes: dict[str, Path]) -> None:
    minutes = {size: looped(scene, _SECONDS) for size, scene in scenes.items()}
    for network in _NETWORKS:
        name = parse_name(extractor_names(network)[0])
        plains = [PlainExtractor(name, batch_size) for batch_size in _PLAIN_BATCHES]
        images = torch.randn(_RATE * _SECONDS, 3, plains[0].side, plains[0].side)
        alone = min(seconds(partial(plain.network, images), 1, 0) for plain in plains)
        _uncached(scenes["240p"], network)  # loads the network
        for size, path in minutes.items():
            plain_time = min(seconds(partial(plain, path, _RATE), 1, 0) for plain in plains)
            ours = seconds(partial(_uncached, path, network), 3, 0)
            report(
                f"{name.model}, {size}",
                ours,
                plain_time,
                f"{ours / alone:.2f} of the plain network's own time",
            )
    for extractor in ("default", "offline"):
        _uncached(scenes["240p"], extractor)
        for size, path in minutes.items():
            report(f"{extractor}, {size}", seconds(partial(_uncached, path, extractor), 3, 0))


def memory(scenes: dict[str, Path]) -> None:
    for size, scene in scenes.items():
        for minutes in (6, 60):
            path = looped(scene, 60 * minutes)
            with tempfile.TemporaryDirectory() as folder, empty_cache():
                command = [sys.executable, "-c", _MEASURED, "extract", path, "--output", folder]
                started = time.perf_counter()
                printed = subprocess.check_output(command)
            peak = int(printed.split()[-1]) / 2**20
            report(
                f"tallib extract, {minutes} min at {size}",
                time.perf_counter() - started,
                note=f"{peak:,.0f} MiB",
            )
            path.unlink()


def _uncached(path: Path, extractor: str) -> None:
    with empty_cache():
        tallib.extract(path, extractor, rate=_RATE)
