"""checkpoints/last.ckpt and checkpoints/best.ckpt."""

import math
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint

from tallib.errors import InputError, require_choice, some
from tallib.formats.files import copy_file, read_torch, replacing

_MOST_TIME_SAVING = 0.05
"""Where epochs take a blink, some go unsaved: never the best by validation or the final one."""


class Checkpoints(Checkpoint):
    """Saves the last and the best epoch. Without validation, the last one is the best.

    Unlike Lightning's `ModelCheckpoint` it serialises once an epoch, never leaves half a file, and
    remembers the best score when a run is resumed in another directory.
    `monitor=None` takes the model's own choice.
    """

    def __init__(self, monitor: str | None = None, mode: str = "max") -> None:
        require_choice("mode", mode, ("max", "min"))
        self.monitor, self._sign = monitor, 1 if mode == "max" else -1
        self.best_score: float | None = None
        self._next_save, self._validated_step = -math.inf, -1

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score = state_dict["best_score"]

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        self.folder = Path(trainer.strategy.broadcast(trainer.default_root_dir), "checkpoints")
        self.best, self.last = self.folder / "best.ckpt", self.folder / "last.ckpt"

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.monitor = self.monitor or str(pl_module.monitor)
        if not (trainer.ckpt_path and trainer.is_global_zero) or self.best.exists():
            return
        resumed = Path(trainer.ckpt_path)
        earlier_best = resumed.with_name("best.ckpt")
        if not self._is_our_best(earlier_best):
            # That epoch is lost, so its score must not be the one to beat.
            earlier_best, self.best_score = resumed, None
        copy_file(resumed, self.last)
        copy_file(earlier_best, self.best)

    def _is_our_best(self, path: Path) -> bool:
        if self.best_score is None or not path.exists():
            return False
        return read_torch(path).get("callbacks", {}).get(self.state_key) == self.state_dict()

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._validated_step = trainer.global_step

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if trainer.fast_dev_run:  # type: ignore[attr-defined]
            return
        score = self._score(trainer)
        gain = None if score is None or self.best_score is None else self._sign * (score - self.best_score)
        # Of equals the later, because a few videos are all ranked right long before training is done.
        # An epoch without validation still sees the score of an earlier one.
        ties = gain == 0 and self._validated_step == trainer.global_step
        improved = self.best_score is None or ties or (gain or 0) > 0
        if improved:
            self.best_score = score
        ending = (
            trainer.should_stop
            or trainer.current_epoch + 1 == trainer.max_epochs
            or trainer.global_step == trainer.max_steps
        )
        due = ending or (improved and score is not None) or time.monotonic() >= self._next_save
        if trainer.strategy.broadcast(due):
            started = time.monotonic()
            self._save(trainer, improved)
            self._next_save = started + (time.monotonic() - started) / _MOST_TIME_SAVING

    def _save(self, trainer: pl.Trainer, improved: bool) -> None:
        if trainer.is_global_zero:
            with replacing(self.last) as scratch:
                trainer.save_checkpoint(scratch, weights_only=False)
                if improved:
                    copy_file(scratch, self.best)
        else:
            trainer.save_checkpoint(self.last, weights_only=False)  # takes part, and writes nothing
        trainer.strategy.barrier()

    def _score(self, trainer: pl.Trainer) -> float | None:
        logged = trainer.callback_metrics
        if self.monitor not in logged and any(name.startswith("val/") for name in logged):
            raise InputError(f"There is no score {self.monitor!r} to monitor, only {some(logged, 20)}.")
        score = float(logged.get(str(self.monitor), math.nan))
        return None if math.isnan(score) else score
