"""Where in a video a DSTC finds a class."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from tallib.errors import InputError
from tallib.inference.watching import stretches_of
from tallib.models import DSTC, TaskModule
from tallib.models.recognition import ClipCutter
from tallib.structures import Array


def heat_maps(model: TaskModule, video: Any, label: str, layer: int = 4) -> Iterator[Array]:
    """For each frame of what `predict` takes, `DSTC.heat_maps` of its central square."""
    if not isinstance(model, DSTC):
        raise InputError(f"Heat maps need a DSTC, not a {type(model).__name__}.")
    cutter = ClipCutter(model.sampling)
    for images in chain((images for _, images in stretches_of(model, video)), [None]):
        for clips, span in cutter.cut(images):
            maps = model.heat_maps(*model.normalized(clips), label=label, layer=layer).cpu().numpy()
            for clip in maps:
                yield from clip[np.arange(span) // model.sampling.frame_step]
