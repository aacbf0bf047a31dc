"""BMN: Boundary-Matching Network (Lin, Liu, Li, Ding and Wen, ICCV 2019)."""

from tallib.models.bmn.module import BMN
from tallib.models.bmn.network import BMNOutput

__all__ = ["BMN", "BMNOutput"]
