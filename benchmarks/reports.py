"""The pages of a run and of `tallib predict`, and a plot, from generated results."""

import tempfile
from functools import partial
from pathlib import Path

import tallib
from benchmarks.generated import results_of_each_kind
from benchmarks.timing import report, seconds
from tallib.report.pages import write_player, write_run_report


def run() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "page.html")
        for kind in ("segments", "curves", "tubes", "classes"):
            for count in (50, 5000):
                results, videos, scores = results_of_each_kind(kind, count, [f"class {n}" for n in range(20)])
                for name, write in (
                    ("A run's report", partial(write_run_report, page, "", scores, results, videos)),
                    ("The player", partial(write_player, page, "", results, {})),
                ):
                    time = seconds(write, 3)
                    report(
                        f"{name}, {kind}, {count:,} videos", time, note=f"{page.stat().st_size / 1e3:,.0f} kB"
                    )
            report(f"tallib.plot to a PNG file, {kind}", seconds(partial(_plot, results, videos[0], scratch)))


def _plot(results: dict, video: object, folder: str) -> None:
    tallib.plot(results[video.id], video).savefig(Path(folder, "plot.png"))
