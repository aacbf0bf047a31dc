"""One sample through each model at its published size, and through its exported graph."""

import tempfile
from functools import partial
from pathlib import Path

import onnxruntime
import torch

import tallib
from benchmarks.timing import report, seconds
from tallib.models import MODELS

_LENGTHS = {"ActionFormer": 2304, "HLNet": 2000, "DSTC": 16}


def run() -> None:
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        path = Path(scratch, "model.onnx")
        for name, model_class in MODELS.items():
            model = model_class().eval()
            tallib.export(model, path)
            inputs, session = model.graph_inputs(1, _LENGTHS.get(name, 0)), onnxruntime.InferenceSession(path)
            graph = partial(session.run, None, {key: each.numpy() for key, each in inputs.items()})
            own = partial(model.graph_outputs, *inputs.values())
            pairs = zip(graph(), own().values(), strict=True)
            difference = max(abs(found - wanted.numpy()).max() for found, wanted in pairs)
            note = f"{path.stat().st_size / 1e6:.0f} MB, differs by {difference:.0e}"
            report(f"{name}: in torch", seconds(own, 3))
            report(f"{name}: in ONNX Runtime", seconds(graph, 3), note=note)
