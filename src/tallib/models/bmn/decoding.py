"""From BMN's outputs to scored candidates."""

from collections.abc import Iterator

import numpy as np

from tallib.layers import likely_boundaries
from tallib.models.bmn.geometry import MapGeometry
from tallib.models.bmn.network import BMNOutput
from tallib.structures import Array


def bmn_candidates(
    output: BMNOutput, geometry: MapGeometry, *, square_root: bool = False, boundary_filter: bool = False
) -> Iterator[tuple[Array, Array]]:
    """For each window, the valid cells' bounds in steps and their fused scores."""
    confidence, start, end = (values.detach().cpu().double().numpy() for values in output)
    bounds = geometry.segments
    # The curves have no value for the window's very end, so the last step's stands in.
    starts, ends = bounds[:, 0], np.minimum(bounds[:, 1], geometry.length - 1)
    matched = (confidence[:, 0] * confidence[:, 1])[:, geometry.valid]
    scores = start[:, starts] * end[:, ends] * (np.sqrt(matched) if square_root else matched)
    if not boundary_filter:
        return ((bounds, row) for row in scores)
    may_start, may_end = (likely_boundaries(curve).cpu().numpy() for curve in (output.start, output.end))
    likely = may_start[:, starts] & may_end[:, ends]
    return ((bounds[kept], row[kept]) for row, kept in zip(scores, likely, strict=True))
