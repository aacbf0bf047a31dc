"""Torch pieces that models share."""

from tallib.layers.balanced_loss import IoUSampler, balanced_loss, masked_mean
from tallib.layers.boundaries import likely_boundaries
from tallib.layers.cuda_graph import GraphedCall, GraphedLoss
from tallib.layers.deformable import DeformableConv2d, deform_conv2d
from tallib.layers.dropout import relu_dropout
from tallib.layers.early_gradients import summed_in_turn
from tallib.layers.fast import (
    Conv1d,
    Conv2d,
    Linear,
    avoid_slow_kernels,
    broadcast,
    in_pairs,
    linear,
    over_time,
    row_products,
    runs_on_cpu,
)
from tallib.layers.packed import packed
from tallib.layers.perturb import perturb
from tallib.layers.precision import full_precision, without_autocast
from tallib.layers.sparse import SparseMatrix
from tallib.layers.standardize import Standardize

__all__ = [
    "Conv1d",
    "Conv2d",
    "DeformableConv2d",
    "GraphedCall",
    "GraphedLoss",
    "IoUSampler",
    "Linear",
    "SparseMatrix",
    "Standardize",
    "avoid_slow_kernels",
    "balanced_loss",
    "broadcast",
    "deform_conv2d",
    "full_precision",
    "in_pairs",
    "likely_boundaries",
    "linear",
    "masked_mean",
    "over_time",
    "packed",
    "perturb",
    "relu_dropout",
    "row_products",
    "runs_on_cpu",
    "summed_in_turn",
    "without_autocast",
]
