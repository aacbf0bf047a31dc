"""ActionFormer: localizing moments of actions with transformers (Zhang, Wu and Li, ECCV 2022)."""

from tallib.models.actionformer.module import ActionFormer
from tallib.models.actionformer.network import ActionFormerOutput

__all__ = ["ActionFormer", "ActionFormerOutput"]
