"""Work on many videos at once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count
from tqdm.auto import tqdm

from tallib.errors import Faults
from tallib.structures import Video

_Done = TypeVar("_Done")


def in_threads(
    work: Callable[[Video], _Done], videos: Sequence[Video], title: str, faults: Faults
) -> Iterator[tuple[Video, _Done]]:
    """In order, each video whose work met no fault, with the outcome."""
    pool = ThreadPoolExecutor(cpu_count())
    try:
        jobs = [(video, pool.submit(work, video)) for video in videos]
        for video, job in tqdm(jobs, title, leave=False, delay=2, disable=None):
            with faults.collect():
                yield video, job.result()
    finally:
        pool.shutdown(cancel_futures=True)
