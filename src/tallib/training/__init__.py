"""From a Hydra config to a finished run or sweep. Importing this package does not import torch."""

from tallib.training.entry import run_command

__all__ = ["run_command"]
