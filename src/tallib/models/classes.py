"""Changing the classes of a trained model."""

from collections.abc import Sequence

import torch
from torch import nn

from tallib.formats.names import label_key


@torch.no_grad()
def keep_classes(old: nn.Module, before: Sequence[str], new: nn.Module, after: Sequence[str]) -> None:
    """Copy the rows of the classes that remain, from one last layer into another."""
    rows = {label_key(name): row for row, name in enumerate(before)}
    for row, key in enumerate(map(label_key, after)):
        if key in rows:
            for ours, theirs in zip(new.parameters(), old.parameters(), strict=True):
                ours[row] = theirs[rows[key]]
