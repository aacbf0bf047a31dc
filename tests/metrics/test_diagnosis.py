import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallib.metrics.diagnosis import KINDS, diagnose
from tallib.ops import iou
from tallib.structures import Segments


def test_each_kind_of_mistake():
    truth = {"a": Segments([[0, 10], [20, 22]], labels=["run", "sit"])}
    bounds = [[0, 9], [1, 10], [0, 10], [0, 3], [0, 3], [30, 40]]
    found = Segments(bounds, [6, 5, 4, 3, 2, 1], ["run", "Run", "sit", "run", "sit", "run"])
    result = diagnose({"a": found}, truth)
    assert [KINDS[each] for each in result.kinds["a"]] == list(KINDS)
    assert result.profile[:2].tolist() == [[1, 0, 1, 0, 0, 0], [0, 1, 0, 0, 1, 0]]
    assert result.missed.tolist() == [[False, True]] * 2
    unlabelled = diagnose({"a": Segments(found.bounds, found.scores)}, truth)
    assert unlabelled.kinds["a"].tolist() == [0, 1, 1, 3, 3, 5]


def plain_kinds(found, truth):
    kinds, taken = {}, set()
    for row in np.argsort(-found.scores):
        overlaps, label = iou(found.bounds[row], truth.bounds), found.labels[row]
        free = [at for at in np.argsort(-overlaps) if truth.labels[at] == label and at not in taken]
        if free and overlaps[free[0]] >= 0.5:
            kinds[row] = "right"
            taken.add(free[0])
        elif overlaps.max(initial=0) < 0.1:
            kinds[row] = "background"
        else:
            names = ("double", "wrong label") if overlaps.max() >= 0.5 else ("localization", "confusion")
            kinds[row] = names[truth.labels[overlaps.argmax()] != label]
    return [kinds[row] for row in range(len(found))]


@given(seed=st.integers(0, 999))
def test_kinds_and_counts_are_those_of_a_plain_loop(seed):
    random = np.random.default_rng(seed)

    def segments(count):
        bounds = np.sort(random.uniform(0, 10, (count, 2)))
        return Segments(bounds, random.random(count), random.choice(["x", "y"], count))

    truth = {"b": segments(4), "a": segments(random.integers(3))}
    found = {"a": segments(random.integers(30)), "b": segments(random.integers(1, 30))}
    result = diagnose(found, truth)
    assert all(
        [KINDS[at] for at in result.kinds[name]] == plain_kinds(found[name], truth[name]) for name in found
    )
    assert (~result.missed).sum(axis=1).tolist() == [result.profile[0, 0], result.profile[:, 0].sum()]
