"""A Slurm job whose time is up, with a stand-in for scontrol."""

import os
import shutil
import socket
import subprocess
import sys
from signal import SIGUSR1

import pytest
import torch

from tallib.cli import main
from tests.helpers import ROOT, crash, read_json, train, weights


@pytest.fixture
def scontrol(tmp_path, monkeypatch):
    """Puts the test into a Slurm job of one task. Returns the file that gets scontrol's arguments."""
    (program := tmp_path / "bin/scontrol").parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    for name, value in {"JOB_ID": "41", "JOB_NAME": "train", "NTASKS": "1", "PROCID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    return tmp_path / "calls"


def test_one_task_saves_is_requeued_and_ends_as_if_unbroken(
    quick, finished_run, scontrol, tmp_path, monkeypatch
):
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "40")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "1")
    run = tmp_path / "run"
    with pytest.raises(SystemExit, match=str(128 + SIGUSR1)):
        train(quick, run, f"resume={run}", crash(epoch=1, batch=2, signal=SIGUSR1.value))
    assert scontrol.read_text() == "requeue 40_1\n"
    assert train(quick, run, f"resume={run}") == read_json(finished_run / "metrics.json")


def test_a_job_that_would_start_afresh_is_saved_but_not_requeued(quick, scontrol, tmp_path, capsys):
    with pytest.raises(SystemExit, match=str(128 + SIGUSR1)):
        train(quick, tmp_path, crash(epoch=0, batch=1, signal=SIGUSR1.value))
    assert torch.load(tmp_path / "checkpoints/last.ckpt")["global_step"] == 2
    assert not scontrol.exists() and "resume=DIR" in capsys.readouterr().err


@pytest.mark.slow
def test_two_tasks_save_together_and_are_requeued_once(quick, scontrol, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(server.getsockname()[1])}
    job = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_NTASKS_PER_NODE": "2"}
    job |= {"SLURM_NODEID": "0", "PYTHONPATH": str(ROOT)}
    command = [
        sys.executable,
        "-m",
        "tallib",
        "train",
        *quick,
        "trainer.gpus=2",
        "hydra.run.dir=.",
        "resume=.",
    ]
    tasks = [
        subprocess.Popen(
            [*command, crash(epoch=0, batch=1, signal=SIGUSR1.value, rank=rank)],
            cwd=tmp_path,
            env=os.environ | meeting | job | {"SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank)},
        )
        for rank in range(2)
    ]
    assert [task.wait(120) for task in tasks] == [128 + SIGUSR1, 0]
    assert scontrol.read_text() == "requeue 41\n" and not list(tmp_path.glob("hpc_ckpt*"))
    assert torch.load(tmp_path / "checkpoints/last.ckpt")["global_step"] == 2


def test_a_checkpoint_of_lightnings_requeueing_is_kept_and_never_loaded(
    quick, finished_run, scontrol, tmp_path
):
    train(quick, tmp_path / "short", "trainer.max_steps=2")
    for name in ("train", "test"):
        (tmp_path / name).mkdir()
        shutil.copy(tmp_path / "short/checkpoints/last.ckpt", tmp_path / name / "hpc_ckpt_1.ckpt")
    train(quick, tmp_path / "train")
    torch.testing.assert_close(weights(tmp_path / "train"), weights(finished_run), atol=0, rtol=0)
    main(["test", f"checkpoint={finished_run}", *quick[:2], "trainer=cpu", f"hydra.run.dir={tmp_path}/test"])
    for name in ("train", "test"):
        assert read_json(tmp_path / name / "metrics.json") == read_json(finished_run / "metrics.json")
        assert (tmp_path / name / "requeued_1.ckpt").exists()
