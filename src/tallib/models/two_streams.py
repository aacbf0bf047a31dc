"""What MOC and DSTC share: a network for RGB, one for flow, or both, on trunks that may come trained."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from torch import Tensor, nn

from tallib.data import DataSummary, PreparedData
from tallib.errors import require_choice, require_integer, require_number, require_positive
from tallib.extractors.networks import fetching
from tallib.models.frames import FrameModule

_MODALITIES = {"rgb": ("rgb",), "flow": ("flow",), "both": ("rgb", "flow")}
_USUAL_BATCH = 16
_LR_SHARES = ("trunk_lr_share", "flow_trunk_lr_share", "offset_lr_share")


def modalities_of(modality: str) -> tuple[str, ...]:
    require_choice("modality", modality, _MODALITIES)
    return _MODALITIES[modality]


def samples_an_epoch(steps: int, epochs: int) -> float:
    """For a run of that many steps and epochs. Short epochs would leave most of it to its validations."""
    require_integer("target_steps", steps)
    return steps * _USUAL_BATCH / epochs


def imagenet_state(name: str) -> dict[str, Tensor]:
    import timm

    with fetching(name, "Start from a file with weights=, or from scratch with model.pretrained=false."):
        return timm.create_model(name, pretrained=True).state_dict()


def stream_state(state: Mapping[str, Tensor], modality: str) -> dict[str, Tensor]:
    """Of that stream's network or, if it was not saved, of the other's."""
    saved = {key.split(".")[1] for key in state if key.startswith("streams.")}
    prefix = f"streams.{modality if modality in saved else min(saved)}."
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}


class TwoStreamModule(FrameModule):
    """A subclass sets `streams`, and has the hyper-parameters that `check_training_settings` names."""

    streams: nn.ModuleDict
    most_epochs: int
    from_scratch = True

    def change_classes(self, names: Sequence[str]) -> None:
        """From `class_names` to these: new ones start afresh, and the others keep what they learned."""
        raise NotImplementedError

    def freeze_rgb(self, stages: int) -> None:
        raise NotImplementedError

    def part_of(self, parameter: str) -> str | None:
        """By a parameter's name, "trunk", "offset", or None for one that learns at the full rate."""
        raise NotImplementedError

    def check_training_settings(self) -> None:
        require_integer("num_classes", self.hparams["num_classes"], most=4096)
        require_integer("target_steps", self.hparams["target_steps"])
        require_integer("frozen_stages", self.hparams["frozen_stages"], 0, 5)
        require_positive("lr", self.hparams["lr"])
        require_number("weight_decay", self.hparams["weight_decay"])
        for name in _LR_SHARES:
            require_number(name, self.hparams[name], 0, 1)

    def graph_facts(self) -> dict[str, Any]:
        pixels = {name: self.get_buffer(f"normalize.{name}").tolist() for name in ("mean", "std")}
        return super().graph_facts() | pixels

    def protect_trunks(self) -> None:
        """Only trained ones are frozen, or learn more slowly than the rest."""
        self.from_scratch = False
        if "rgb" in self.streams:
            self.freeze_rgb(self.hparams["frozen_stages"])

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Those that learn at the full rate, and then those of each of `_LR_SHARES`."""
        members: dict[str | None, list[nn.Parameter]] = {share: [] for share in (None, *_LR_SHARES)}
        for name, parameter in self.named_parameters():
            part = self.part_of(name)
            is_flow_trunk = part == "trunk" and name.startswith("streams.flow.")
            members[part and f"{'flow_' * is_flow_trunk}{part}_lr_share"].append(parameter)
        return [
            {"params": own, "lr": self.hparams["lr"] * self._lr_share(share)}
            for share, own in members.items()
        ]

    def _lr_share(self, name: str | None) -> float:
        return 1 if name is None or (self.from_scratch and "trunk" in name) else self.hparams[name]

    def epochs_for(self, num_samples: int, batch_size: int) -> int:
        epochs = math.ceil(self.hparams["target_steps"] / math.ceil(num_samples / batch_size))
        return min(epochs, self.most_epochs)

    @classmethod
    def for_data(cls, summary: DataSummary, **settings: Any) -> Self:
        model = super().for_data(summary, **settings)
        model._take_classes(summary.class_names)
        return model

    def adopt(self, data: PreparedData) -> None:
        self._take_classes(data.summary.class_names)
        super().adopt(data)

    def _take_classes(self, names: list[str]) -> None:
        if names != self.class_names:
            self.change_classes(names)
            self.class_names, self.hparams["num_classes"] = names, len(names)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if not checkpoint["tallib"].get("from_scratch"):
            self.protect_trunks()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["tallib"]["from_scratch"] = self.from_scratch
