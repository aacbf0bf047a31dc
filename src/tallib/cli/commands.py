"""The subcommands that take ordinary arguments."""

import json
from pathlib import Path

from tallib.errors import Faults, InputError
from tallib.garbage import collection_paused


def predict(
    checkpoint: Path,
    inputs: list[Path],
    output: Path | None,
    duration: float | None,
    device: str | None,
    class_scores: Path | None,
) -> None:
    from tallib.formats import read_class_scores
    from tallib.formats.features import name_feature_files
    from tallib.formats.results import check_result_path, write_results

    sources = name_feature_files(inputs)
    if output:
        check_result_path(output, inputs=filter(None, [checkpoint, class_scores, *sources.values()]))
    outside_scores = read_class_scores(class_scores, sources) if class_scores else {}

    with collection_paused(for_good=True):
        import torch

        from tallib.inference import load, predict_all

    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda, but torch finds no GPU.")
    model = load(checkpoint).to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if duration is None and model.timing.rate:
        print(f"Taking {model.timing.rate:.4g} rows a second, as in training; --duration overrides that.")
    # The faults are raised last, so that one bad file does not lose the results of the others.
    with Faults() as faults:
        results = {}
        for name, result in predict_all(model, sources, duration, faults, outside_scores):
            results[name] = result
            if not output:
                print(f"{name}: {result}")
        if output and results:
            write_results(output, results)
            print(f"Wrote the results of {len(results)} video{'s' * (len(results) > 1)} to {output}")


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
