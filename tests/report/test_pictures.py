"""Plots, a notebook's tables, and videos with their timelines."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

import tallib
from tallib.inference import boundary_map
from tallib.models import BMN, BSN
from tallib.ops import intersection
from tallib.report import render_timeline
from tallib.report.timelines import in_lanes
from tallib.structures import ClassScores, ScoreCurve, Segments, Tube, Tubes, Video
from tallib.video.frames import each_frame
from tests.films import even_times, number_of, uneven_times, write_film
from tests.helpers import TINY, TINY_BSN

ODD = r"<b>$\x$</b>"
SEGMENTS = Segments([[1, 6], [2, 7], [8, 9]], [0.9, 0.5, 0.01], [ODD, "b", "faint"])
CURVE = ScoreCurve([0, 1, 2], [0.1, 0.9, 0.2], duration=3).with_events(np.array([False, True, False]))
TUBES = Tubes([Tube(ODD, 2, [[8, 8, 40, 30]] * 9, 0.7)])
CLASSES = ClassScores([ODD, "b"], [0.7, 0.3])


def texts(figure):
    assert figure._repr_png_().startswith(b"\x89PNG")
    return [each.get_text() for each in figure.findobj(Text)]


def test_segments_are_drawn_where_they_are_under_their_truth():
    figure = tallib.plot(SEGMENTS, Video("a", duration=20, segments=Segments([[1, 5]], labels=["true"])))
    (axes,) = figure.axes
    extents = [path.get_extents() for bars in axes.collections for path in bars.get_paths()]
    assert [(each.x0, each.x1) for each in extents] == [(1, 5), (1, 6), (2, 7)]
    assert extents[0].y1 < extents[1].y0 < extents[1].y1 < extents[2].y0
    assert axes.get_xlim() == (0, 20)
    assert {f"{ODD} 0.90", "true"} <= set(texts(figure))


@pytest.mark.parametrize(
    ("result", "truth", "text"),
    [
        (CURVE, Segments([[1, 2]]), "truth"),
        (TUBES, TUBES, f"{ODD} 0.70"),
        (CLASSES, "B", "0.300  truth"),
        (CLASSES, "unknown", "unknown"),
        (Segments(), None, "Nothing scores 0.1"),
        (Tubes(), Tubes(), "Nothing scores 0.1"),
    ],
)
def test_every_result_plots_and_shows_as_a_table(result, truth, text):
    assert text in texts(tallib.plot(result, truth))
    page = result._repr_html_()
    assert "<table" in page and "<b>" not in page


def test_tubes_are_drawn_on_their_frames(tmp_path):
    figure = tallib.plot(TUBES, video=write_film(tmp_path / "a.mp4", even_times(10, 2), fps=10))
    panels = [axes for axes in figure.axes if axes.images]
    assert [axes.get_title() for axes in panels] == [
        f"frame {number_of(axes.images[0].get_array())}" for axes in panels
    ]
    assert {tuple(axes.patches[0].get_bbox().extents) for axes in panels} == {(8, 8, 40, 30)}


@pytest.mark.parametrize(("result", "truth"), [({"a": SEGMENTS}, None), (SEGMENTS, "jump")])
def test_what_cannot_be_plotted_is_named(result, truth):
    with pytest.raises(tallib.InputError, match=r"dict|not str"):
        tallib.plot(result, truth)


@pytest.mark.parametrize(
    ("model_class", "settings"), [(BMN, TINY), (BMN, {**TINY, "layout": "start_end"}), (BSN, TINY_BSN)]
)
def test_the_boundary_map_explains_the_best_proposal(model_class, settings):
    model = model_class(feature_dim=4, sampling="windows", **settings).eval()
    features = np.random.default_rng(0).normal(size=(96, 4))
    later = boundary_map(model, features, at=47, duration=48)
    assert (later.steps.start // 1, later.steps.step) == (32, 0.5)
    seen, best = (
        boundary_map(model, features[:32], duration=16),
        tallib.predict(model, features[:32], duration=16)[0],
    )
    first, last = seen.steps.to_positions(best.bounds[0]).round().astype(int)
    product = (
        seen.curves["start"][first]
        * seen.curves["end"][min(last, 31)]
        * seen.confidence[last - first - 1, first]
    )
    assert product == pytest.approx(best.scores[0], rel=1e-4)
    assert "confidence" in texts(tallib.plot(seen, SEGMENTS))


@given(seed=st.integers(0, 999), count=st.integers(0, 40))
def test_bars_of_one_lane_barely_overlap_and_the_best_is_on_top(seed, count):
    random = np.random.default_rng(seed)
    segments = Segments(np.sort(random.uniform(0, 9, (count, 2))), random.random(count))
    bars = in_lanes(segments, count)
    assert [bar.score for bar in bars] == sorted(segments.scores, reverse=True)
    assert not bars or bars[0].lane == 0
    for one, other in combinations(bars, 2):
        shared = intersection(np.array(one[:2]), np.array(other[:2]))
        assert one.lane != other.lane or shared <= 0.15 * min(one.end - one.start, other.end - other.start)


def test_many_actions_at_once_all_get_a_lane_and_many_weak_guesses_do_not():
    assert [len(in_lanes(Segments([[0, 1]] * 8, [score] * 8))) for score in (0.9, 0.2)] == [8, 5]


@pytest.mark.parametrize("result", [Segments([[1, 2]], labels=[ODD]), CURVE])
def test_a_rendered_video_keeps_its_times_and_is_captioned_during_the_result(result, tmp_path):
    times = uneven_times(3)
    video = write_film(tmp_path / "a.mp4", times, lambda number: np.zeros((48, 64, 3), np.uint8))
    render_timeline(video, result, tmp_path / "drawn.mp4")
    frames = list(each_frame(tmp_path / "drawn.mp4"))
    np.testing.assert_allclose([each.time for each in frames], np.array(times, float), atol=1e-3)
    assert [each.image[:20, :20].mean() > 30 for each in frames] == [1 <= time < 2 for time in times]
    assert frames[0].image[-40:].mean() > 200
