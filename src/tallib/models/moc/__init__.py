"""MOC: actions as moving points (Li et al., ECCV 2020)."""

from tallib.models.moc.module import MOC
from tallib.models.moc.network import MOCOutput

__all__ = ["MOC", "MOCOutput"]
