"""The boundary test of BSN and BMN."""

import numpy as np

from tallib.structures import Array


def likely_boundaries(probabilities: Array) -> Array:
    """Mask [..., T] of the two ends, the strict local peaks and all values above half the highest."""
    inner = probabilities[..., 1:-1]
    peak = (inner > probabilities[..., :-2]) & (inner > probabilities[..., 2:])
    mask = np.ones(probabilities.shape, bool)
    mask[..., 1:-1] = peak | (inner > 0.5 * probabilities.max(-1, keepdims=True))
    return mask
