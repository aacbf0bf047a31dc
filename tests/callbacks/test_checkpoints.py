import pytorch_lightning as pl
import torch

from tallib.callbacks import Checkpoints
from tests.helpers import quiet_trainer


class Scripted(pl.LightningModule):
    monitor = "val/score"

    def __init__(self, scores):
        super().__init__()
        self.scores, self.weight = scores, torch.nn.Parameter(torch.ones(()))

    def training_step(self, batch):
        return self.weight

    def validation_step(self, batch):
        self.log(self.monitor, self.scores[self.current_epoch], batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def saved_epochs(folder, scores, resume=None, **settings):
    trainer = quiet_trainer(
        max_epochs=len(scores),
        callbacks=Checkpoints(),
        enable_checkpointing=True,
        default_root_dir=folder,
        **settings,
    )
    trainer.fit(Scripted(scores), [0], [0] if any(scores) else [], ckpt_path=resume)
    return {path.name: torch.load(path)["epoch"] for path in (folder / "checkpoints").iterdir()}


def test_scores_that_rise_and_fall_leave_the_best_epoch_also_after_resuming_elsewhere(tmp_path):
    scores, last = [0.2, 0.6, 0.4, 0.5, 0.7], tmp_path / "checkpoints/last.ckpt"
    assert saved_epochs(tmp_path, scores[:3]) == {"best.ckpt": 1, "last.ckpt": 2}
    assert saved_epochs(tmp_path / "done", scores[:3], last) == {"best.ckpt": 1, "last.ckpt": 2}
    assert saved_epochs(tmp_path / "worse", scores[:4], last) == {"best.ckpt": 1, "last.ckpt": 3}
    assert saved_epochs(tmp_path / "better", scores, last) == {"best.ckpt": 4, "last.ckpt": 4}
    (tmp_path / "better/checkpoints/best.ckpt").replace(tmp_path / "checkpoints/best.ckpt")  # another run's
    assert saved_epochs(tmp_path / "lost", scores[:4], last) == {"best.ckpt": 3, "last.ckpt": 3}


def test_without_validation_the_last_epoch_is_the_best(tmp_path):
    assert saved_epochs(tmp_path, [0, 0, 0]) == {"best.ckpt": 2, "last.ckpt": 2}


def test_of_equal_scores_the_later_wins_but_only_if_it_was_validated(tmp_path):
    assert saved_epochs(tmp_path / "each", [1, 1, 0.5])["best.ckpt"] == 1
    assert saved_epochs(tmp_path / "some", [1, 1, 1], check_val_every_n_epoch=2)["best.ckpt"] == 1
