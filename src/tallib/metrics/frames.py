"""Score curves against the frames that are anomalous, and against whole videos' labels."""

from collections.abc import Mapping, Sequence

import numpy as np

from tallib.errors import require_choice
from tallib.metrics.protocols import Scores
from tallib.metrics.ranking import ranking_scores
from tallib.structures import Array, ScoreCurve, Segments, Video

FRAME_RATES = {"ucf_crime": 30, "xd_violence": 24}
"""The protocols. Each counts every video's frames at one rate, so that all seconds weigh the same."""


def score_curves(
    curves: Mapping[str, ScoreCurve], videos: Sequence[Video], protocol: str = "ucf_crime"
) -> Scores:
    """Fractions in one flat dictionary. Those of online scores, if all curves have them, start `online_`.

    Frames are scored if some anomalous video has segments. Anomalous videos without any are left out.
    """
    require_choice("protocol", protocol, FRAME_RATES)
    own = [curves[video.id] for video in videos]
    anomalous = np.array([video.is_anomalous for video in videos])
    counts = np.concatenate(
        [frame_counts(curve, video, FRAME_RATES[protocol]) for curve, video in zip(own, videos, strict=True)],
        axis=1,
    )
    in_anomalous = anomalous.repeat([len(curve) for curve in own])

    scores: Scores = {"protocol": protocol, "num_videos": len(videos)}
    if counts[0].any():
        scores["num_frames"] = int(counts.sum())
    for kind, head in scores_by_head(own).items():
        prefix = "online_" if kind == "online" else ""
        found, pooled = {}, np.concatenate(head)
        if counts.any(axis=1).all():
            found = ranking_scores(pooled, *counts)
        if counts[:, in_anomalous].any(axis=1).all():
            found["roc_auc_anomalous"] = ranking_scores(pooled[in_anomalous], *counts[:, in_anomalous])[
                "roc_auc"
            ]
        if 0 < anomalous.sum() < len(videos):
            found["video_roc_auc"] = ranking_scores([each.max() for each in head], anomalous)["roc_auc"]
        scores |= {prefix + name: value for name, value in found.items()}
    return scores


def scores_by_head(curves: Sequence[ScoreCurve]) -> dict[str, list[Array]]:
    """The `offline` ones, and the `online` ones if all curves have them."""
    heads = {"offline": [curve.scores for curve in curves]}
    online = [curve.online_scores for curve in curves if curve.online_scores is not None]
    return heads | {"online": online} if len(online) == len(curves) else heads


def is_unlocated(video: Video) -> bool:
    """Whether it has an anomaly, but nothing says when."""
    return video.is_anomalous and not len(video.anomalies)


def frame_counts(curve: ScoreCurve, video: Video, fps: float) -> Array:
    """[2, snippets]: the anomalous and the normal frames that take each score."""
    if is_unlocated(video):
        return np.zeros((2, len(curve)))
    if not curve.duration and video.duration:
        curve = ScoreCurve(curve.times, curve.scores, duration=video.duration)
    edges = _frames_before(curve.edges, fps)
    positives = np.diff(_covered(video.anomalies, edges, fps))
    return np.stack([positives, np.diff(edges) - positives])


def _frames_before(seconds: Array, fps: float) -> Array:
    """A frame is placed by its middle, so times that were rounded in a file find their frame again."""
    return np.ceil(seconds * fps - 0.5 - 1e-6)


def _covered(segments: Segments, edges: Array, fps: float) -> Array:
    """How many frames before each edge lie in a segment. Overlaps count once."""
    if not len(segments):
        return np.zeros_like(edges)
    starts, ends = _frames_before(segments.bounds[segments.starts.argsort()], fps).T
    reach = np.maximum.accumulate(np.maximum(starts, ends))
    starts = np.maximum(starts, np.r_[-np.inf, reach[:-1]])
    totals = np.r_[0, (reach - starts).cumsum()]
    return np.interp(edges, np.c_[starts, reach].ravel(), np.c_[totals[:-1], totals[1:]].ravel())
