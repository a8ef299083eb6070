import numpy as np
import pytest

from speaker_age.metrics.slopes import Lines


def simulated(seed, speakers=30):
    """Nobody ages, but the noise rises with the lapse, and lowers the score."""
    rng, speaker = np.random.default_rng(seed), np.arange(speakers).repeat(8)
    lapse = rng.uniform(0, 20, len(speaker))
    covariates = np.c_[lapse / 4 + rng.normal(size=len(lapse)), rng.random(len(lapse)) < 0.3]
    scores = rng.normal(size=speakers)[speaker] - covariates @ [0.5, 1] + rng.normal(0, 0.5, len(lapse))
    return speaker, lapse, covariates, scores


def test_with_covariates_the_slope_is_that_of_the_multiple_regression():
    speaker, lapse, covariates, scores = simulated(0)
    expected = np.linalg.lstsq(np.c_[lapse, covariates, np.eye(30)[speaker]], scores)[0][0]
    plain, lines = Lines(speaker, lapse, 30), Lines(speaker, lapse, 30, covariates)
    assert lines.common_slope(scores).value == pytest.approx(expected)
    assert plain.common_slope(lines.adjusted(scores)).value == pytest.approx(expected)
    assert np.average(lines.own_slopes(scores), weights=lines.spread) == pytest.approx(expected)
    assert plain.common_slope(scores).figure().high < -0.1
    idle = np.c_[covariates, covariates[:, 0], speaker]  # a copy, and one that never varies within a speaker
    assert Lines(speaker, lapse, 30, idle).common_slope(scores).value == pytest.approx(expected)


def test_the_adjusted_slopes_interval_holds_the_truth():
    runs = map(simulated, range(300))
    slopes = [
        Lines(speaker, lapse, 30, others).common_slope(scores).figure() for speaker, lapse, others, scores in runs
    ]
    assert 0.92 <= np.mean([slope.low < 0 < slope.high for slope in slopes]) <= 0.98
