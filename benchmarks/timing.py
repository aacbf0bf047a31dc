"""Clocks, and the line that each measurement prints."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


def seconds(work: Callable[[], object], repeats: int = 7, warm_ups: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(warm_ups + repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[warm_ups:])


@contextmanager
def one_thread() -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, TALLIB_CACHE=cache):
        yield


def peak_memory() -> int:
    """This process's, in bytes, on Linux. A child's `ru_maxrss` would start at its parent's size."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith("VmHWM")).split()[1])


def tallib(*arguments: object, quiet: bool = True) -> None:
    output = subprocess.DEVNULL if quiet else None
    subprocess.run(
        [sys.executable, "-m", "tallib", *map(str, arguments)], check=True, stdout=output, stderr=output
    )


def report(name: str, ours: float, plain: float | None = None, note: str = "") -> None:
    against = f"  plain {_duration(plain)} {plain / ours:7.1f}x" if plain else ""
    print(f"{name:<58}{_duration(ours)}{against}  {note}".rstrip(), flush=True)


def _duration(value: float) -> str:
    return f"{value:8.2f} s " if value >= 1 else f"{value * 1000:8.2f} ms"
