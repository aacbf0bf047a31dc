"""MOC as a LightningModule."""

import math
from collections.abc import Sequence
from typing import Any, Self, cast

import torch
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn
from torch.nn import functional as F

from tallib.data import DataSummary, PreparedData
from tallib.data.frames import FrameFormat
from tallib.data.tubelets import TubeletSampling
from tallib.errors import (
    InputError,
    require_choice,
    require_integer,
    require_number,
    require_positive,
    require_switch,
)
from tallib.models.moc.backbones import BACKBONES, COARSEST_STRIDE, STRIDE
from tallib.models.moc.detector import Detector, Pass
from tallib.models.moc.inputs import CHANNELS, CONVENTIONS, Normalize
from tallib.models.moc.loss import LOSS_NAMES, class_loss, moc_losses
from tallib.models.moc.network import MOCOutput, Network
from tallib.models.moc.starting import change_classes, start_from_imagenet, start_from_state
from tallib.models.moc.targets import tubelet_targets, with_neighbors
from tallib.models.schedules import Stage, checked_drop_epochs, total_steps, with_stages
from tallib.models.tubes import TubeModule

_MODALITIES = {"rgb": ("rgb",), "flow": ("flow",), "both": ("rgb", "flow")}
_SLOWER_PARTS = {
    ".rgb.backbone.trunk.": "trunk_lr_share",
    ".flow.backbone.trunk.": "flow_trunk_lr_share",
    ".sampling.": "offset_lr_share",
}
_LONGEST_SIDE, _MOST_EPOCHS = 2048, 50


class MOC(TubeModule):
    """Finds each actor as a centre in the middle of `num_frames` frames, its movement, and a box a frame.

    `MOC.for_data(summary)` chooses the classes and `input_size`. conf/model/moc.yaml explains each argument.
    """

    loss_names = LOSS_NAMES
    weight_settings = ("backbone", "pixels", "flow_source")

    def __init__(
        self,
        *,
        num_classes: int = 24,
        num_frames: int = 7,
        backbone: str = "dla34",
        head_width: int = 256,
        shortcut: bool = False,
        pretrained: bool = False,
        modality: str = "rgb",
        flow_source: str = "dis",
        resolution: int = 288,
        input_size: Sequence[int] | None = None,
        pixels: str = "imagenet",
        window_stride: int = 8,
        background: bool = True,
        zoom_out: float = 4.0,
        zoom_in: float = 3.3,
        neighbors: int = 0,
        movement_weight: float = 1.0,
        size_weight: float = 0.1,
        target_steps: int = 20_000,
        lr: float = 5e-4,
        trunk_lr_share: float = 1.0,
        flow_trunk_lr_share: float = 1.0,
        offset_lr_share: float = 0.01,
        frozen_stages: int = 0,
        weight_decay: float = 0.0,
        lr_drop_epochs: Sequence[int] | None = None,
        flip_test: bool = False,
        rgb_center_share: float = 0.5,
        rgb_box_share: float = 0.8,
        max_tubelets: int = 100,
        max_score_ratio: float = 5.0,
        min_score: float = 0.005,
        min_frames: int = 1,
        cuda_graph: bool = True,
    ) -> None:
        require_choice("modality", modality, _MODALITIES)
        require_choice("flow_source", flow_source, ("dis", "brox"))
        size = _checked_size(_size_for(resolution, 1) if input_size is None else input_size)
        super().__init__(
            wanted=FrameFormat(*size, _MODALITIES[modality], modality != "rgb" and flow_source == "brox"),
            sampling=TubeletSampling(num_frames, window_stride, background, zoom_out, zoom_in),
            min_score=min_score,
            min_frames=min_frames,
            max_score_ratio=max_score_ratio,
        )
        self.save_hyperparameters(ignore="pretrained")  # so that loading a checkpoint downloads nothing
        self.hparams["input_size"] = list(size)
        self.hparams["lr_drop_epochs"] = checked_drop_epochs("lr_drop_epochs", lr_drop_epochs)
        require_choice("backbone", backbone, BACKBONES)
        require_choice("pixels", pixels, CONVENTIONS)
        for name in ("num_classes", "head_width", "max_tubelets"):
            require_integer(name, self.hparams[name], most=4096)
        for name in (*_SLOWER_PARTS.values(), "rgb_center_share", "rgb_box_share"):
            require_number(name, self.hparams[name], 0, 1)
        require_integer("target_steps", target_steps)
        require_integer("frozen_stages", frozen_stages, 0, 5)
        require_positive("lr", lr)
        require_integer("neighbors", neighbors, 0, 256)
        for name in ("weight_decay", "movement_weight", "size_weight"):
            require_number(name, self.hparams[name])
        for name, value in {
            "shortcut": shortcut,
            "pretrained": pretrained,
            "flip_test": flip_test,
            "cuda_graph": cuda_graph,
        }.items():
            require_switch(name, value)

        self.class_names = [str(number) for number in range(num_classes)]
        self.normalize = Normalize(pixels, size)
        self.streams = nn.ModuleDict(
            {
                name: Network(backbone, CHANNELS[name], num_frames, num_classes, head_width, shortcut)
                for name in _MODALITIES[modality]
            }
        )
        if "rgb" in self.streams:
            self.networks["rgb"].backbone.freeze(frozen_stages)
        if pretrained:
            start_from_imagenet(self.networks.values())

    @property
    def networks(self) -> dict[str, Network]:
        return cast("dict[str, Network]", dict(self.streams.items()))

    @classmethod
    def settings_for(cls, summary: DataSummary, given: dict[str, Any]) -> dict[str, Any]:
        size = _size_for(given.get("resolution", 288), summary.aspect)
        # Clips that are all action cannot teach where one ends.
        unbroken = {"max_score_ratio": 0.0} if summary.is_trimmed else {}
        return {"num_classes": len(summary.class_names), "input_size": size, **unbroken}

    @classmethod
    def for_data(cls, summary: DataSummary, **settings: Any) -> Self:
        model = super().for_data(summary, **settings)
        model._take_classes(summary.class_names)
        height, width = model.normalize.size
        usual_box = torch.tensor(summary.box_shares) * torch.tensor([width, height]) / STRIDE
        for network in model.networks.values():
            network.size.output.bias = nn.Parameter(usual_box.clone())
        return model

    def start_from(self, checkpoint: dict[str, Any]) -> None:
        start_from_state(
            self.networks, self.class_names, checkpoint["state_dict"], checkpoint["tallib"]["class_names"]
        )

    def adopt(self, data: PreparedData) -> None:
        self._take_classes(data.summary.class_names)
        super().adopt(data)

    def _take_classes(self, names: list[str]) -> None:
        if names != self.class_names:
            for network in self.networks.values():
                change_classes(network, self.class_names, names)
            self.class_names, self.hparams["num_classes"] = names, len(names)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not checkpoint["tallib"]["class_names"]:
            raise InputError(
                "These are CenterNet's weights, which know no actions. Start a run: weights=FILE."
            )
        super().on_load_checkpoint(checkpoint)

    def forward(self, frames: Tensor, flow: Tensor | None = None) -> MOCOutput:
        """For normalised `frames` [B, K, 3, H, W] and `flow` [B, K, 15, H, W]. One stream takes `frames`."""
        inputs = [frames] if flow is None else [frames, flow]
        wanted = [(self.sampling.num_frames, CHANNELS[name]) for name in self.streams]
        if [each.shape[1:-2] for each in inputs] != wanted or any(
            side % COARSEST_STRIDE for side in frames.shape[-2:]
        ):
            shapes = " and ".join(f"[batch, {count}, {channels}, H, W]" for count, channels in wanted)
            given = " and ".join(str(list(each.shape)) for each in inputs)
            raise InputError(
                f"This MOC takes {shapes} with H and W multiples of {COARSEST_STRIDE}, not {given}."
            )
        outputs = [network(each) for network, each in zip(self.networks.values(), inputs, strict=True)]
        if flow is None:
            return outputs[0]
        (rgb, moving), shares = outputs, self._shares("rgb")
        center = torch.lerp(moving.center.sigmoid(), rgb.center.sigmoid(), shares[0]).logit(1e-7)
        return MOCOutput(
            center, moving.movement.lerp(rgb.movement, shares[1]), moving.size.lerp(rgb.size, shares[1])
        )

    def _shares(self, modality: str) -> tuple[float, float]:
        """Of that stream in the centres, and in movement and size."""
        center, box = self.hparams["rgb_center_share"], self.hparams["rgb_box_share"]
        return (
            (1, 1)
            if len(self.streams) == 1
            else (center, box)
            if modality == "rgb"
            else (1 - center, 1 - box)
        )

    def detector(self) -> Detector:
        passes = [
            Pass(network, name, mirrored, *self._shares(name))
            for name, network in self.networks.items()
            for mirrored in ((False, True) if self.hparams["flip_test"] else (False,))
        ]
        return Detector(
            passes,
            self.normalize,
            self.sampling.num_frames,
            self.hparams["max_tubelets"],
            self.hparams["cuda_graph"],
        )

    def losses(self, *batch: Tensor) -> Tensor:
        """Each stream learns on its own, and their losses add up."""
        boxes, labels, whole, *images = batch
        height, width = (side // STRIDE for side in self.normalize.size)
        in_cells = torch.stack([boxes[..., 0::2] * width, boxes[..., 1::2] * height], dim=-1).flatten(-2)
        targets = tubelet_targets(in_cells, labels, whole, (len(self.class_names), height, width))
        if count := self.hparams["neighbors"]:
            targets = with_neighbors(targets, count)
        losses, weights = [], (self.hparams["movement_weight"], self.hparams["size_weight"])
        for (name, network), own in zip(self.networks.items(), images, strict=True):
            windows = network.windows(self.normalize(own, name))
            movement = network.movement_at(windows, targets.cells[:, :, self.sampling.num_frames // 2])
            size = network.size_at(windows, targets.cells)
            losses.append(moc_losses(network.center_logits(windows), movement, size, targets, *weights))
            if windows.classes is not None:
                losses.append(F.pad(class_loss(windows.classes, targets)[None], (0, len(LOSS_NAMES) - 1)))
        return torch.stack(losses).sum(dim=0)

    def on_validation_start(self) -> None:
        # Each process has kept BatchNorm's statistics of its own batches.
        if self.trainer.world_size > 1:
            for statistic in self.streams.buffers():
                if statistic.is_floating_point():
                    statistic.copy_(self.trainer.strategy.reduce(statistic.clone()))

    def epochs_for(self, num_samples: int, batch_size: int) -> int:
        return min(
            math.ceil(self.hparams["target_steps"] / math.ceil(num_samples / batch_size)), _MOST_EPOCHS
        )

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        groups: list[dict[str, Any]] = [{"params": []}]
        for part, share in _SLOWER_PARTS.items():
            own = [each for name, each in self.named_parameters() if part in name]
            groups.append({"params": own, "lr": self.hparams["lr"] * self.hparams[share]})
        total, per_epoch = total_steps(self.trainer)
        stage = Stage(0, total, per_epoch, self.hparams["lr_drop_epochs"])
        return with_stages(self.adam(groups), [stage] * len(groups), total)


def _size_for(resolution: int, aspect: float) -> list[int]:
    """A height and width of about that aspect, and about as many pixels as a square of that side."""
    require_integer("resolution", resolution, COARSEST_STRIDE, _LONGEST_SIDE)
    sides = resolution / math.sqrt(aspect), resolution * math.sqrt(aspect)
    return [min(COARSEST_STRIDE * max(1, round(side / COARSEST_STRIDE)), _LONGEST_SIDE) for side in sides]


def _checked_size(size: Sequence[int]) -> tuple[int, int]:
    if isinstance(size, str) or not isinstance(size, Sequence) or len(size) != 2:
        raise InputError(f"input_size must be a height and a width such as [288,512], not {size!r}.")
    for side in size:
        require_integer("Each side of input_size", side, COARSEST_STRIDE, _LONGEST_SIDE)
    if any(side % COARSEST_STRIDE for side in size):
        near = ",".join(str(COARSEST_STRIDE * round(side / COARSEST_STRIDE)) for side in size)
        raise InputError(f"The sides of input_size must be multiples of {COARSEST_STRIDE}. Try [{near}].")
    return int(size[0]), int(size[1])
