"""Scoring anyone's result file against any annotation file."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tallib.errors import InputError, some
from tallib.formats import read_annotations, read_results
from tallib.formats.class_scores import read_class_scores, require_shared_classes
from tallib.formats.names import VideoIndex, label_key, subset_name
from tallib.formats.results import PROPOSALS_FILE, proposals_beside
from tallib.metrics.protocols import Scores, has_labels, score_segments
from tallib.structures import Segments, Video

log = logging.getLogger(__name__)


def score_files(
    annotations: str | Path,
    results: str | Path,
    *,
    subset: str | None = None,
    protocol: str | None = None,
    class_scores: str | Path | None = None,
) -> Scores:
    """The scores of a result file as it is: nothing is cut, merged or suppressed.

    A run's own file is scored as the run was. For any other, the default subset is the one that holds
    most of its videos, and the default protocol is ActivityNet's. `class_scores`, an outside classifier's
    file, labels a file of proposals.
    """
    videos, file = read_annotations(annotations), read_results(results)
    index = VideoIndex(video.id for video in videos)
    predictions = _by_annotated_id(file.results, index, str(results))
    if predictions and not any(video.id in predictions for video in videos):
        annotated = some([video.id for video in videos])
        raise InputError(f"No video of {results} ({some(predictions)}) is in {annotations} ({annotated}).")
    if subset or file.videos is None:
        scored = _subset(videos, predictions, subset, str(annotations))
    else:
        listed = {index.find(name, str(results)) or name for name in file.videos}
        known = {video.id: video for video in videos}
        scored = [known.get(name) or Video(name) for name in sorted(listed)]

    truth = {video.id: video.segments for video in scored}
    if predictions and not truth.keys() & predictions.keys():
        raise InputError(f"{results} has no video of the subset {subset!r}.")
    if not any(map(len, truth.values())):
        raise InputError(f"{annotations} has no segments for the videos to score ({some(truth)}).")
    proposals = None
    if class_scores:
        proposals, predictions = predictions, _labelled(predictions, str(results), class_scores, scored)
    elif file.proposals_digest and (beside := proposals_beside(results, file)):
        proposals = _by_annotated_id(beside, index, PROPOSALS_FILE)
    _report_mismatches(predictions, truth)
    ambiguous = {video.id: video.ambiguous for video in scored}
    scores = score_segments(
        predictions, truth, protocol or file.protocol or "activitynet", ambiguous, proposals
    )
    if file.proposals_digest and proposals is None:
        log.warning(
            f"Recall is left out: it comes from the run's {PROPOSALS_FILE}, which is not beside {results}."
        )
        scores = {name: value for name, value in scores.items() if not name.startswith("ar_")}
    if scores["protocol"] == "thumos14" and "map" in scores and not any(map(len, ambiguous.values())):
        log.warning(
            f"{annotations} marks nothing as Ambiguous. THUMOS14's text files give the toolkit's mAP."
        )
    return scores


def _labelled(
    proposals: dict[str, Segments], origin: str, path: str | Path, videos: list[Video]
) -> dict[str, Segments]:
    if has_labels(proposals):
        raise InputError(f"{origin} has labels already. Class scores go with a run's {PROPOSALS_FILE}.")
    class_scores = read_class_scores(path, proposals)
    require_shared_classes(path, class_scores, videos)
    return {video: found.with_classes(class_scores[video]) for video, found in proposals.items()}


def _by_annotated_id(results: dict[str, Segments], index: VideoIndex, origin: str) -> dict[str, Segments]:
    renamed: dict[str, Segments] = {}
    for name, segments in results.items():
        found = index.find(name, origin) or name
        # Another spelling never takes the place of the exact one.
        key = name if found != name and found in results else found
        renamed[key] = renamed[key] + segments if key in renamed else segments
    return renamed


def _subset(videos: list[Video], predicted: Iterable[str], wanted: str | None, origin: str) -> list[Video]:
    subsets = {video.id: video.subset for video in videos}
    if wanted:
        name: str | None = subset_name(wanted, "--subset")
        if name not in subsets.values():
            present = sorted({subset for subset in subsets.values() if subset})
            raise InputError(f"{origin} has no subset {wanted!r}. It has: {', '.join(present) or 'none'}.")
    else:
        counts = Counter(subsets[video] for video in predicted if video in subsets) or Counter(
            subsets.values()
        )
        if not counts:
            raise InputError(f"{origin} holds no videos.")
        name, most = counts.most_common(1)[0]
        if most < 0.9 * counts.total():
            raise InputError(f"The results span several subsets of {origin}. Choose one with --subset.")
        if name:
            log.info(f"Scoring the subset {name!r}.")
    return [video for video in videos if video.subset == name]


def _report_mismatches(predictions: dict[str, Segments], truth: dict[str, Segments]) -> None:
    if missing := [video for video, segments in truth.items() if len(segments) and video not in predictions]:
        log.warning(f"No results for {some(missing)}: their segments count as missed.")
    if extra := [video for video in predictions if video not in truth]:
        log.warning(f"Results for {some(extra)}, which are not being scored, count as false.")
    if has_labels(predictions) and has_labels(truth):
        known = set(map(label_key, _labels(truth)))
        if unknown := sorted(label for label in _labels(predictions) if label_key(label) not in known):
            log.warning(f"mAP leaves out the classes that the annotations lack: {some(unknown)}.")
    if empty := sum(int((segments.lengths <= 0).sum()) for segments in predictions.values()):
        log.warning(f"{empty} results do not end after they start, and match nothing.")


def _labels(by_video: dict[str, Segments]) -> set[str]:
    return {label for each in by_video.values() if each.labels is not None for label in each.labels.tolist()}
