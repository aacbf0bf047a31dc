"""The subcommands that take ordinary arguments."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from tallib.errors import Faults, InputError
from tallib.garbage import collection_paused


def predict(
    checkpoint: Path,
    inputs: list[Path],
    output: Path | None,
    duration: float | None,
    fps: float | None,
    device: str | None,
    class_scores: Path | None,
) -> None:
    from tallib.formats import find_feature_files, find_videos, read_class_scores
    from tallib.formats.media import is_feature_file, named_inputs, uniquely_named
    from tallib.formats.results import check_result_path, write_results

    if output:
        check_result_path(output)
    with collection_paused(for_good=True):
        from tallib.inference import load, predict_all, videos_for

    model = load(checkpoint).to(_devices(device)[0])
    # In a folder with both, a model that extracts for itself takes the videos.
    finders = (find_videos, find_feature_files) if model.extraction else (find_feature_files, find_videos)
    sources = uniquely_named(named_inputs(inputs, *finders))
    if output:
        check_result_path(output, inputs=filter(None, [checkpoint, class_scores, *sources.values()]))
    outside_scores = read_class_scores(class_scores, sources) if class_scores else {}
    outside_features = not model.extraction and any(map(is_feature_file, sources.values()))
    if outside_features and duration is None and model.timing.rate:
        print(f"Taking {model.timing.rate:.4g} rows a second, as in training; --duration overrides that.")
    # The faults are raised last, so that one bad file does not lose the results of the others.
    with Faults() as faults:
        videos, results = videos_for(model, sources, duration, fps, faults), {}
        for name, result in predict_all(model, videos, outside_scores):
            results[name] = result
            if not output:
                print(f"{name}: {result}")
        if output and results:
            write_results(output, results)
            print(f"Wrote the results of {_videos(len(results))} to {output}")


def extract(
    inputs: list[Path],
    output: Path,
    extractor: list[str] | None,
    rate: float | None,
    crops: int | None,
    like: Path | None,
    fps: float | None,
    device: str | None,
) -> None:
    from tallib.extractors import DEFAULT_EXTRACTORS, extractor_names
    from tallib.extractors.saving import extract_to_folder
    from tallib.formats.media import find_videos, named_inputs
    from tallib.structures import Extraction

    named = named_inputs(inputs, find_videos)
    extraction = Extraction(DEFAULT_EXTRACTORS)
    if like:
        from tallib.data.sources import OUTSIDE_FEATURES
        from tallib.inference import read_checkpoint
        from tallib.models.base import saved_extraction

        if not (saved := saved_extraction(read_checkpoint(like))):
            raise InputError(f"{like}: {OUTSIDE_FEATURES}")
        extraction = saved
    given: dict[str, Any] = {
        "extractors": extractor and extractor_names(extractor),
        "rate": rate,
        "crops": crops,
    }
    extraction = replace(extraction, **{name: value for name, value in given.items() if value is not None})
    devices = _devices(device) if device else None
    with Faults() as faults:
        if written := extract_to_folder(named, output, extraction, fps, devices, faults):
            print(f"Wrote the features of {_videos(written)} to {output}: {extraction}")


def _devices(kind: str | None) -> list[str]:
    from tallib.extractors.networks import all_devices

    devices = ["cpu"] if kind == "cpu" else all_devices()
    if kind == "cuda" and devices == ["cpu"]:
        raise InputError("--device cuda, but torch finds no GPU.")
    return devices


def _videos(count: int) -> str:
    return f"{count:,} video{'s' * (count != 1)}"


def score(
    annotations: Path,
    results: Path,
    subset: str | None,
    protocol: str | None,
    class_scores: Path | None,
    as_json: bool,
) -> None:
    with collection_paused(for_good=True):
        from tallib.metrics import score_files

        scores = score_files(
            annotations, results, subset=subset, protocol=protocol, class_scores=class_scores
        )
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        from tallib.metrics.display import print_scores

        print_scores(scores)
