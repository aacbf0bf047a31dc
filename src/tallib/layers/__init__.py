"""Torch pieces that models share."""

from tallib.layers.balanced_loss import balanced_loss, masked_mean
from tallib.layers.cuda_graph import GraphedLoss
from tallib.layers.linear import Linear, linear
from tallib.layers.sparse import SparseMatrix
from tallib.layers.standardize import Standardize

__all__ = ["GraphedLoss", "Linear", "SparseMatrix", "Standardize", "balanced_loss", "linear", "masked_mean"]
