import json
from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent
CASES = json.loads((FOLDER / "cases.json").read_text())
LAYOUTS = {"jjboy": "start_end", "mmaction2": "duration_start"}


@cache
def vectors(name):
    with np.load(FOLDER / f"{name}.npz") as archive:
        return dict(archive)


def covered_duration(video):
    video = CASES["labels"]["videos"][video]
    return video["duration_second"] * video["feature_frame"] / video["duration_frame"]
