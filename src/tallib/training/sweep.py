"""Multirun: each job in a process of its own, and a table of them all."""

import math
import os
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from tallib.formats.files import read_json
from tallib.formats.results import METRICS_FILE, REPORT_FILE
from tallib.formats.tables import write_table
from tallib.formats.writing import write_json
from tallib.metrics import headline
from tallib.metrics.display import print_table
from tallib.training.run_folder import VALIDATION_FILE, save_config

_JOB_FILE = ".hydra/job.json"
_REPEAT = re.compile(r"(seed|data\.split|data\.split_seed)=.*|data\.root=.*(split|fold)[-_]?\d+\W*")
"""Jobs that differ only in such overrides are repeats of one experiment."""
_SHOWN = (
    *("ar_10", "ar_100", "ar_auc", "map_50", "map"),
    *("ap", "roc_auc", "roc_auc_anomalous", "video_roc_auc", "online_ap", "online_roc_auc"),
    *("frame_map_50", "video_map_20", "video_map_50", "video_map"),
    *("top_1", "top_5"),
)


def run_job(command: str, config: DictConfig, folder: Path) -> float:
    """Run one job as if it had been typed alone, and return its validation score (NaN without one).

    Lightning starts further processes by repeating the command line, which must not be the sweep's.
    The job reads its resolved config from a file, so all its processes agree on every value.
    """
    (folder / _JOB_FILE).unlink(missing_ok=True)
    save_config(config, folder / ".hydra/job.yaml")
    arguments = [
        *("--config-path", str(folder / ".hydra"), "--config-name", "job"),
        "hydra.run.dir='{}'".format(str(folder).replace("'", r"\'")),
        *("hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none"),
    ]
    # A user's own model may be importable only from the folder of their script.
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")])),
    }
    with subprocess.Popen([sys.executable, "-m", "tallib", command, *arguments], env=environment) as job:
        try:
            succeeded = job.wait() == 0
        except BaseException:
            job.terminate()
            job.wait()  # it saves its run first
            raise

    scores: dict[str, Any] = {}
    for name in (VALIDATION_FILE, METRICS_FILE):
        if succeeded and (folder / name).exists():
            scores |= read_json(folder / name)
    if os.environ.get("SLURM_PROCID", "0") == "0":
        overrides = list(HydraConfig.get().overrides.task)
        write_json(folder / _JOB_FILE, {"overrides": overrides, "succeeded": succeeded, "scores": scores})
    return next((value for name, value in scores.items() if name.startswith("val/")), math.nan)


@dataclass(frozen=True)
class _Job:
    folder: Path
    settings: dict[str, str]
    succeeded: bool
    scores: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "_Job":
        record = read_json(path)
        settings = dict(override.lstrip("+").partition("=")[::2] for override in record["overrides"])
        return cls(path.parents[1], settings, record["succeeded"], record["scores"])


class SweepSummary(Callback):
    """Prints the mean and standard deviation over repeats; writes summary.csv, jobs.csv and report.html."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        # Jobs that an earlier sweep left in the same directory are not this one's.
        for path in Path(config.hydra.sweep.dir).rglob(_JOB_FILE):
            path.unlink()

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(config.hydra.sweep.dir).absolute()
        paths = sorted(folder.rglob(_JOB_FILE), key=lambda path: (len(str(path)), path))
        jobs = [_Job.read(path) for path in paths]
        _summarise(jobs, folder)
        print(f"Summary: {folder / 'summary.csv'}\nReport: {folder / REPORT_FILE}")
        if failed := [str(job.folder) for job in jobs if not job.succeeded]:
            # Hydra would turn an exception here into a warning.
            sys.exit(f"{len(failed)} of {len(jobs)} jobs failed, for the reasons above: {', '.join(failed)}")


def _summarise(jobs: list[_Job], folder: Path) -> None:
    keys = dict.fromkeys(key for job in jobs for key in job.settings)
    varied = [key for key in keys if len({job.settings.get(key) for job in jobs}) > 1]
    names = list(dict.fromkeys(name for job in jobs for name in headline(job.scores)))
    write_table(
        folder / "jobs.csv",
        ["job", *varied, "protocol", *names],
        (
            [
                job.folder.relative_to(folder),
                *map(job.settings.get, varied),
                *map(job.scores.get, ["protocol", *names]),
            ]
            for job in jobs
        ),
    )

    compared = [
        key for key in varied if not all(_REPEAT.fullmatch(f"{key}={job.settings.get(key)}") for job in jobs)
    ]
    groups: dict[tuple[str, ...], list[_Job]] = {}
    for job in jobs:
        groups.setdefault(tuple(job.settings.get(key, "") for key in compared), []).append(job)
    shown = [name for name in names if name in _SHOWN or name.startswith("val/")]
    file_rows, screen_rows = [], []
    for values, group in groups.items():
        done = [job for job in group if job.succeeded]
        spreads = {name: _spread([job.scores[name] for job in done if name in job.scores]) for name in names}
        lead = [*values, next((job.scores["protocol"] for job in done if "protocol" in job.scores), "")]
        file_rows.append([*lead, len(done), *(value for name in names for value in spreads[name])])
        count = str(len(done)) if len(done) == len(group) else f"{len(done)} of {len(group)}"
        screen_rows.append([*lead, count, *(_percent(*spreads[name]) for name in shown)])
    header = [*compared, "protocol", "jobs"]
    write_table(
        folder / "summary.csv", [*header, *(f"{n}{end}" for n in names for end in ("", "_std"))], file_rows
    )
    print_table([*header, *shown], screen_rows, len(compared) + 1)

    from tallib.report.pages import SweepRow, write_sweep_report  # not at the top, which --help would pay for

    rows = [
        SweepRow(
            job.folder,
            " ".join(f"{key}={job.settings.get(key, '')}" for key in compared),
            [job.settings.get(key, "") for key in varied],
            headline(job.scores),
            job.succeeded,
        )
        for job in jobs
    ]
    write_sweep_report(folder / REPORT_FILE, [[*header, *shown], *screen_rows], rows, varied, shown)


def _spread(values: list[float]) -> tuple[float | None, float | None]:
    return statistics.fmean(values) if values else None, statistics.stdev(values) if len(values) > 1 else None


def _percent(mean: float | None, deviation: float | None) -> str:
    if mean is None:
        return "-"
    return f"{100 * mean:.2f}" + ("" if deviation is None else f" ± {100 * deviation:.2f}")
