"""Files that a released version wrote. They are never regenerated: every later version must open them."""

from pathlib import Path

import numpy as np

import tallib
from tallib.formats import read_results

STORED = Path(__file__).parent / "stored"


def test_a_checkpoint_of_format_1_still_gives_its_result_file():
    features = np.sin(np.arange(60 * 32).reshape(60, 32) / 50)
    result = tallib.predict(tallib.load(STORED / "bmn-1.ckpt"), features)[:5]
    expected = read_results(STORED / "results-1.json").results["sine"]
    np.testing.assert_allclose(result.bounds, expected.bounds)
    np.testing.assert_allclose(result.scores, expected.scores, atol=1e-5)
