"""HL-Net (Wu, Liu, Shi, Sun, Shao, Wu and Yang, ECCV 2020)."""

from tallib.models.hlnet.module import HLNet
from tallib.models.hlnet.network import HLNetOutput

__all__ = ["HLNet", "HLNetOutput"]
