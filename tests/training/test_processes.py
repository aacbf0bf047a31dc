"""Several processes and sweeps, through the real script."""

import csv
import socket
import statistics
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.generated import write_activitynet
from tallib.cli import main
from tallib.formats import read_annotations
from tallib.metrics import score_files
from tests.helpers import ROOT, TINY_OVERRIDES, read_json, run_script


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def scored_alone(run, data, folder):
    main(["test", f"checkpoint={run}", *data, "trainer=cpu", "data.batch_size=7", f"hydra.run.dir={folder}"])
    return read_json(folder / "metrics.json")


@pytest.mark.slow
def test_a_sweep_over_one_and_two_processes(quick, finished_run, feature_root, tmp_path):
    done = run_script("-m", *quick, "trainer.gpus=1,2", "seed=0,1", "hydra.sweep.dir=my sweep", cwd=tmp_path)
    sweep = tmp_path / "my sweep"
    assert list(tmp_path.iterdir()) == [sweep]
    assert done.stderr.count("on 2 × CPU") == done.stderr.count("on 1 × CPU") == 2
    # Each job is as if started alone.
    assert read_json(sweep / "0/metrics.json") == read_json(finished_run / "metrics.json")
    assert read_json(sweep / "2/metrics.json") == scored_alone(sweep / "2", quick[:2], tmp_path / "alone")

    # The five validation videos count once each on two processes.
    (tmp_path / "segments.csv").write_text((feature_root / "segments.csv").read_text())
    videos = (feature_root / "videos.csv").read_text().replace(",test,", ",train,").replace(",val,", ",test,")
    (tmp_path / "videos.csv").write_text(videos)
    validation = scored_alone(
        sweep / "2",
        [*quick[:2], f"data.annotations={tmp_path}", "data.score_training_videos=true"],
        tmp_path / "val",
    )
    assert validation["num_videos"] == 5
    assert read_json(sweep / "2/validation.json")["val/ar_auc"] == pytest.approx(
        validation["ar_auc"], abs=1e-6
    )

    scores = [read_json(sweep / f"{job}/metrics.json")["ar_100"] for job in (2, 3)]
    summary = rows(sweep / "summary.csv")[1]
    assert (summary["trainer.gpus"], summary["jobs"]) == ("2", "2")
    assert (float(summary["ar_100"]), float(summary["ar_100_std"])) == (
        statistics.fmean(scores),
        statistics.stdev(scores),
    )
    assert "±" in done.stdout
    assert "Warning" not in done.stderr and "deprecated" not in done.stderr


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
@pytest.mark.slow
def test_a_launcher_runs_ddp_jobs_and_a_failed_job_loses_no_other(quick, tmp_path, launcher):
    overrides = (
        "trainer.gpus=2",
        "trainer.max_epochs=1",
        "model.low_iou=0.9,0.3",
        f"hydra/launcher={launcher}",
    )
    done = run_script("-m", *quick, *overrides, "hydra.sweep.dir=.", cwd=tmp_path, succeeds=False)
    assert "1 of 2 jobs failed" in done.stderr
    assert "Traceback" not in done.stderr
    assert [row["jobs"] for row in rows(tmp_path / "summary.csv")] == ["0", "1"]


@pytest.mark.slow
def test_two_nodes_train_together_and_a_process_without_a_video_does_no_harm(quick, feature_root, tmp_path):
    (tmp_path / "segments.csv").write_text((feature_root / "segments.csv").read_text())
    videos = (feature_root / "videos.csv").read_text()
    (tmp_path / "videos.csv").write_text(videos.replace(",test,", ",train,", 7))
    data = [*quick[:2], f"data.annotations={tmp_path}"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    job = [ROOT / "train.py", *quick, data[2], "trainer.num_nodes=2", "trainer.max_epochs=1"]
    nodes = [
        subprocess.Popen([*launch, f"--node-rank={n}", *job, f"hydra.run.dir={tmp_path}/node{n}"])
        for n in range(2)
    ]
    try:
        assert [node.wait(timeout=200) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    scores = read_json(tmp_path / "node0/metrics.json")
    assert scores["num_videos"] == 1
    assert scores == scored_alone(tmp_path / "node0", data, tmp_path / "alone")
    assert not (tmp_path / "node1/checkpoints").exists()


@pytest.mark.slow
def test_activitynet_on_two_processes(public, tmp_path):
    write_activitynet(
        public / "activitynet", root := tmp_path / "data/activitynet", channels=4, suffix=".npy"
    )
    overrides = (
        "model=bmn",
        "data=activitynet",
        "trainer.gpus=2",
        "trainer.accelerator=cpu",
        "trainer.max_steps=60",
    )
    run_script(*overrides, *TINY_OVERRIDES, "model.lr=5e-3", "hydra.run.dir=run", cwd=tmp_path)
    scores = read_json(tmp_path / "run/metrics.json")
    assert (scores["num_videos"], scores["num_segments"]) == (4728, 7293)
    assert scores["ar_auc"] > 0.65
    assert {len(video) for video in read_json(tmp_path / "run/results.json")["results"]} == {11}
    assert score_files(root / "anet_anno_action.json", tmp_path / "run/results.json") == scores


@pytest.mark.slow
def test_thumos14_by_its_recipe(public, tmp_path):
    (tmp_path / "features").mkdir()
    for video in read_annotations(public / "thumos14/thumos14.json"):
        times = (4 * np.arange(int(video.duration * video.fps - 12) // 4)[:, None] + 8) / video.fps
        inside = ((times > video.segments.starts) & (times < video.segments.ends)).any(axis=1, keepdims=True)
        np.save(tmp_path / f"features/{video.id}.npy", inside.repeat(4, axis=1).astype(np.float16))
    data = "data=thumos14", f"data.root={tmp_path}", f"data.annotations={public}/thumos14/thumos14.json"
    small = *TINY_OVERRIDES, "model.length=64", "model.max_duration=32", "model.map_dim=8", "model.lr=1e-2"
    main(["train", *data, *small, "trainer=cpu", "trainer.max_steps=40", f"hydra.run.dir={tmp_path}/run"])
    scores = read_json(tmp_path / "run/metrics.json")
    assert (scores["protocol"], scores["num_videos"], scores["num_segments"]) == ("thumos14", 212, 3358)
    assert scores["ar_1000"] > 0.5


def test_a_sweep_of_tests_averages_over_split_folders(checkpoint, feature_root, tmp_path):
    for name in ("split_1", "split_2"):
        (tmp_path / name).symlink_to(feature_root)
    roots = f"data.root={tmp_path}/split_1,{tmp_path}/split_2"
    main(
        ["test", "-m", f"checkpoint={checkpoint}", "data=folder", roots, f"hydra.sweep.dir={tmp_path}/sweep"]
    )
    [summary] = rows(tmp_path / "sweep/summary.csv")
    assert (summary["jobs"], summary["ar_100_std"]) == ("2", "0.0")
