"""What a test leaves behind."""

from pathlib import Path

import pytorch_lightning as pl

from tallib.formats import write_results
from tallib.formats.files import copy_file, write_json
from tallib.formats.results import RESULT_FILES
from tallib.metrics.display import print_scores
from tallib.metrics.protocols import has_labels
from tallib.models import AnomalyModule, SegmentModule, TaskModule, TubeModule


class ResultFiles(pl.Callback):
    """Writes results.json, metrics.json and for segments proposals.json, in place of any earlier ones."""

    def on_test_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if not (trainer.is_global_zero and isinstance(pl_module, TaskModule) and pl_module.scores):
            return
        metrics, results, proposals = (Path(trainer.default_root_dir, name) for name in RESULT_FILES)
        # The scores go first and come back last, so they never stand beside another test's results.
        metrics.unlink(missing_ok=True)
        protocol = str(pl_module.scores["protocol"])
        if not isinstance(pl_module, SegmentModule):
            proposals.unlink(missing_ok=True)
            sizes = pl_module.frame_sizes if isinstance(pl_module, TubeModule) else None
            write_results(results, pl_module.results, protocol=protocol, frame_sizes=sizes)
        else:
            write_results(proposals, pl_module.proposals, protocol=protocol)
            if has_labels(pl_module.results):
                write_results(results, pl_module.results, protocol=protocol, proposals=proposals)
            else:
                copy_file(proposals, results)
        write_json(metrics, pl_module.scores, indent=True)


class ScoreTable(pl.Callback):
    """Prints the test's scores."""

    def on_test_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if trainer.is_global_zero and isinstance(pl_module, TaskModule) and pl_module.scores:
            print_scores(pl_module.scores)
            if isinstance(pl_module, AnomalyModule):
                print(pl_module.thresholds.describe())
