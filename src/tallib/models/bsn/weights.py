"""The checkpoints of wzmsltw and mmaction2, which keep the TEM and the PEM in a file each."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

PARTS = {
    part: frozenset(f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias"))
    for part, layers in {"tem": ("conv1", "conv2", "conv3"), "pem": ("fc1", "fc2")}.items()
}
KEYS = PARTS["tem"] | PARTS["pem"]


def import_bsn(tensors: Mapping[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The settings and the state of a BSN, from tensors under the names in `KEYS`."""
    tem_dim, feature_dim, _ = tensors["conv1.weight"].shape
    settings = {"feature_dim": feature_dim, "tem_dim": tem_dim, "pem_dim": len(tensors["fc1.weight"])}
    return settings, {f"{part}.{name}": tensors[name] for part, names in PARTS.items() for name in names}
