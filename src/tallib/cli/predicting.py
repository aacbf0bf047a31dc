"""`tallib predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallib.cli.commands import count_videos, devices_of
from tallib.errors import Faults, InputError, require_number
from tallib.garbage import collection_paused

if TYPE_CHECKING:
    from tallib.models import TaskModule

_SHOWN_SCORE, _HEAT_LAYER = 0.1, 4


def predict(
    checkpoint: Path,
    recipe: str | None,
    inputs: list[str],
    output: Path | None,
    duration: float | None,
    fps: float | None,
    device: str | None,
    class_scores: Path | None,
    false_alarm_rate: float | None,
    online: bool,
    format: str | None,
    option: list[str],
    render: Path | None,
    show: float | None,
    layer: int | None,
) -> None:
    from tallib.formats import read_class_scores
    from tallib.formats.results import check_result_path, write_results

    if output:
        check_result_path(output)
    if online and class_scores:
        raise InputError("--class-scores labels segments, and --online finds none.")
    if malformed := [each for each in option if "=" not in each]:
        raise InputError(f"--option takes KEY=VALUE, not {malformed[0]!r}.")
    with collection_paused(for_good=True):
        from tallib.cli.online import follow
        from tallib.inference import predict_each
        from tallib.inference.streaming import is_live
        from tallib.models import DSTC, TubeModule

    live = [each for each in inputs if format or is_live(each)]
    if not online and (live or option):
        raise InputError("An address, a device, a pipe, --format and --option need --online.")
    model = _model(checkpoint, recipe, false_alarm_rate).to(devices_of(device)[0])
    for option_name, value, kinds in (
        ("render", render, (TubeModule, DSTC)),
        ("show", show, TubeModule),
        ("layer", layer, DSTC),
    ):
        if value is not None and not isinstance(model, kinds):
            raise InputError(
                f"--{option_name} does not apply to a {type(model).__name__}. See tallib predict --help."
            )
    if render and live:
        raise InputError("--render reads a video a second time, so it needs a file or a folder of images.")
    show = _SHOWN_SCORE if show is None else show
    require_number("--show", show, 0, 1)
    sources = _sources(model, [Path(each) for each in inputs if each not in live], duration)
    if output:
        files = [path for each in sources.values() for path in (each if isinstance(each, list) else [each])]
        check_result_path(output, inputs=filter(None, [checkpoint, class_scores, *files]))
    films = _rendered_paths(render, sources) if render else {}
    # The faults are raised last, so that one bad file does not lose the results of the others.
    with Faults() as faults:
        results: dict[str, Any] = {}
        if online:
            options = dict(each.split("=", 1) for each in option)
            settings = {"duration": duration, "fps": fps, "format": format, "options": options}
            results = follow(model, sources, live, settings, faults, bool(output or render), show)
        else:
            outside_scores = read_class_scores(class_scores, sources) if class_scores else {}
            for name, result in predict_each(model, sources, duration, fps, outside_scores, faults):
                results[name] = result
                if not output:
                    print(f"{name}: {result}")
        if output and results:
            write_results(output, results)
            print(f"Wrote the results of {count_videos(len(results))} to {output}")
        for name, result in results.items() if render else ():
            with faults.collect():
                drawn = _render(model, sources[name], result, films[name], fps, show, layer or _HEAT_LAYER)
                print(f"Drew {drawn} into {films[name]}")


def _render(
    model: "TaskModule", video: Path, result: Any, output: Path, fps: float | None, show: float, layer: int
) -> str:
    """Says what it drew."""
    from tallib.inference import heat_maps
    from tallib.report import render_heat, render_tubes
    from tallib.structures import Tubes

    if isinstance(result, Tubes):
        render_tubes(video, result[result.scores >= show], output, fps)
        return f"the tubes that score at least {show:g}"
    heat = heat_maps(model, video, result.label, layer)
    render_heat(video, heat, f"{result.label} {result.scores[0]:.2f}", output, fps)
    return f"the heat map of {result.label}"


def _rendered_paths(folder: Path, sources: dict[str, Path]) -> dict[str, Path]:
    """Inputs that share an id go by their paths, which must not lead out of the folder."""
    parts = {name: [part for part in name.split("/") if part not in ("", "..")] for name in sources}
    paths = {name: folder / f"{'/'.join(own)}.mp4" for name, own in parts.items()}
    inputs = {path.resolve() for path in sources.values()}
    if taken := [path for path in paths.values() if path.resolve() in inputs]:
        raise InputError(f"{taken[0]} is one of the inputs. Name another folder for --render.")
    if len(set(paths.values())) < len(paths):
        raise InputError("Two of the inputs would be rendered to one file. Give them one at a time.")
    return paths


def _model(checkpoint: Path, recipe: str | None, false_alarm_rate: float | None) -> "TaskModule":
    from tallib.inference.loading import model_from, read_checkpoint
    from tallib.models import AnomalyModule

    saved = read_checkpoint(checkpoint, recipe)
    model = model_from(saved, checkpoint, None, {})
    if false_alarm_rate is None:
        return model
    if not (isinstance(model, AnomalyModule) and model.thresholds.calibrated):
        raise InputError(
            f"--false-alarm-rate needs thresholds from held-out normal videos; {checkpoint} has none."
        )
    return model_from(saved, checkpoint, None, {"false_alarm_rate": false_alarm_rate})


def _sources(model: "TaskModule", inputs: list[Path], duration: float | None) -> dict[str, Any]:
    from tallib.formats import find_feature_files, find_videos
    from tallib.formats.media import is_feature_file, named_inputs, uniquely_named
    from tallib.inference.joining import by_video
    from tallib.models import FeatureModule

    if not isinstance(model, FeatureModule):
        return uniquely_named(named_inputs(inputs, find_videos))
    # In a folder with both, a model that extracts for itself takes the videos.
    finders = (find_videos, find_feature_files) if model.extraction else (find_feature_files, find_videos)
    named = named_inputs(inputs, *finders)
    outside_features = not model.extraction and any(is_feature_file(path) for _, path in named)
    if outside_features and duration is None and model.timing.rate:
        print(f"Taking {model.timing.rate:.4g} rows a second, as in training; --duration overrides that.")
    return by_video(named, len(model.streams)) if model.streams else uniquely_named(named)
