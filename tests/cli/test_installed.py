"""An installed tallib outside the checkout, with a user's own configs and the manual's model."""

import os
import re
import shutil
import subprocess
import sys

from tests.helpers import ROOT, read_json


def test_a_users_own_model_and_configs_serve_every_command(feature_root, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--no-compile", "--target", site, ROOT], check=True)
    assert (site / "tallib/report/pages/templates/player.js").exists()
    (work / "mine/model").mkdir(parents=True)
    (work / "mine/model/runs.yaml").write_text("_target_: runs.Runs")
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)[0]
    (work / "runs.py").write_text(code)
    shutil.copy(feature_root / "features/test_00.npy", work)

    def tallib(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        command = [site / "bin/tallib", *arguments]
        return subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)

    (site / "tallib/conf/data/shipped.yaml").write_text(f"defaults: [folder, _self_]\nroot: {feature_root}")
    done = tallib(
        "train",
        "--config-dir=mine",
        "model=runs",
        "data=shipped",
        "trainer.max_epochs=5",
        "hydra.run.dir=run",
    )
    assert done.returncode == 0, done.stderr
    assert read_json(work / "run/metrics.json")["ar_100"] > 0.2
    assert "--model-class MODULE.Runs" in tallib("predict", "run", "test_00.npy").stderr
    assert "segments" in tallib("predict", "run", "test_00.npy", "--model-class=runs.Runs").stdout
    tallib("test", "checkpoint=run", "model_class=runs.Runs", "data=shipped", "hydra.run.dir=again")
    assert read_json(work / "again/metrics.json") == read_json(work / "run/metrics.json")
