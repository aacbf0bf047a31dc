import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.moc import drifting_tubelets, link
from benchmarks.plain.moc import plain_link
from tallib.ops.linking import Linker

NAMES = ["a", "b", "c"]
BOX = [10.0, 10, 50, 90]
NOTHING = np.empty((0, 3, 4)), np.empty(0), np.empty(0)


def sighting(score=0.9, box=BOX):
    return np.tile(box, (1, 3, 1)), np.array([score]), np.array([0])


def pushed(linker, *window):
    linker.push(*window)
    return linker.finished()


def link_promptly(windows, names):
    linker = Linker(names, windows[0][0].shape[1])
    return [*(tube for window in windows for tube in pushed(linker, *window)), *linker.finish()]


@pytest.mark.parametrize("link", [link, link_promptly])
@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6), count=st.integers(1, 30), length=st.integers(1, 5), seen=st.integers(1, 40)
)
def test_it_equals_the_plain_linker(link, seed, count, length, seen):
    windows = [
        (boxes[:seen], scores[:seen], labels[:seen] % 3)
        for boxes, scores, labels in drifting_tubelets(count, length, seed)
    ]
    found, wanted = (sorted(each(windows, NAMES), key=lambda tube: tube.score) for each in (link, plain_link))
    assert [(tube.label, tube.start_frame) for tube in found] == [
        (tube.label, tube.start_frame) for tube in wanted
    ]
    for ours, plain in zip(found, wanted, strict=True):
        assert_allclose(ours.boxes, plain.boxes, atol=1e-3)
        assert_allclose(ours.score, plain.score)


def test_a_tube_grows_under_one_id_and_comes_once_it_has_ended():
    linker = Linker(NAMES, 3)
    for _ in range(5):
        assert not pushed(linker, *sighting())
        assert [(each.id, each.label, list(each.box)) for each in linker.growing()] == [(0, "a", BOX)]
    ended = [pushed(linker, *NOTHING) for _ in range(3)]
    assert list(map(len, ended)) == [0, 0, 1]
    assert (ended[2][0].start_frame, ended[2][0].end_frame) == (0, 6)
    assert not linker.growing() and not linker.finish()


def test_an_endless_tube_does_not_hold_back_the_others_of_its_class():
    linker, waited = Linker(NAMES, 3), []
    for start in range(200):
        seen = [sighting(0.1, [200.0, 10, 250, 90]), *([sighting()] * (start % 20 < 8))]
        waited += [
            start - tube.end_frame for tube in pushed(linker, *map(np.concatenate, zip(*seen, strict=True)))
        ]
    assert len(waited) == 10
    assert max(waited) <= 25 and set(waited[2:]) == {1}


def test_weak_and_short_tubes_are_dropped_and_padding_is_cut():
    for limits, count in (({}, 1), ({"min_frames": 4}, 0), ({"min_score": 0.95}, 0)):
        linker = Linker(NAMES, 3, **limits)
        pushed(linker, *sighting())
        assert [len(tube) for tube in linker.finish(num_frames=2)] == [2] * count


def test_an_action_is_not_drowned_in_the_weak_sightings_around_it():
    linker = Linker(NAMES, 3, max_ratio=5)
    for score in [0.02] * 300 + [0.5, 0.8, 0.9, 0.7, 0.4] * 4 + [0.02] * 300:
        linker.push(*sighting(score))
    best = linker.finish().ranked()[0]
    assert (best.start_frame, best.end_frame, best.score) == pytest.approx((300, 321, 0.66))
