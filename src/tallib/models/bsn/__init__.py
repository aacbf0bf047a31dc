"""BSN: Boundary-Sensitive Network (Lin, Zhao, Su, Wang and Yang, ECCV 2018)."""

from tallib.models.bsn.module import BSN
from tallib.models.bsn.network import BSNOutput

__all__ = ["BSN", "BSNOutput"]
