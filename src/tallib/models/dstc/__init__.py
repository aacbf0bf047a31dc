"""DSTC: a ResNet of deformable spatio-temporal convolutions (Li, Zhang and Jiang)."""

from tallib.models.dstc.module import DSTC, DSTCOutput

__all__ = ["DSTC", "DSTCOutput"]
