import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from speaker_age.decision.bounding import elub
from speaker_age.decision.calibration import LAPSE_CURVES, fit_calibration
from speaker_age.decision.linear import fit_rule, logistic, squared_hinge
from speaker_age.decision.trial_calibration import CalibrationSettings, train_calibrations
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import TrialFacts, Trials


@pytest.mark.parametrize("prior", [0.5, 0.1])
@pytest.mark.parametrize("loss", [logistic, squared_hinge])
def test_linear_rules_agree_with_scikit_learn(loss, prior):
    rng = np.random.default_rng(0)
    is_target = rng.random(500) < 0.2
    features = (rng.standard_normal((500, 3)) + np.outer(is_target, [2, -1, 0])) * [1, 30, 0.01] + 5
    shares = np.where(is_target, prior / is_target.sum(), (1 - prior) / (~is_target).sum())
    centred = features - shares @ features
    standard = centred / np.sqrt(shares @ centred**2)
    peer = (
        LogisticRegression(C=100, tol=1e-10) if loss is logistic else LinearSVC(C=100, tol=1e-12, intercept_scaling=100)
    )
    expected = peer.fit(standard, is_target, sample_weight=shares).decision_function(standard)
    np.testing.assert_allclose(fit_rule(features, is_target, loss, 0.01, prior)(features), expected, atol=1e-3)


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_known_weights_are_recovered_at_any_prior(prior):
    rng = np.random.default_rng(1)
    is_target = np.arange(60_000) % 3 == 0
    terms = {
        "lapse": rng.uniform(0, 40, len(is_target)),
        "age": rng.uniform(20, 60, len(is_target)),
        "duration": rng.uniform(5, 60, len(is_target)),
    }
    ratios = rng.normal(np.where(is_target, 2, -2), 2)  # a variance of twice the mean makes them true log ratios
    scores = (ratios - 0.1 * terms["lapse"] + 0.02 * terms["age"] - 0.5 * np.log(terms["duration"]) + 1) / 3
    found = fit_calibration(scores, is_target, [terms], prior=prior)
    assert found.weights == pytest.approx({"score": 3, "lapse": 0.1, "age": -0.02, "duration": 0.5}, rel=0.1)
    assert np.abs(found(scores, terms) - ratios).mean() < 0.05


def test_few_trials_without_errors_give_modest_ratios_and_no_extrapolation():
    scores, is_target = np.r_[np.linspace(5, 6, 9), np.linspace(-1, 1, 19)], np.arange(28) < 9
    lapses = np.r_[np.linspace(0, 20, 9), np.linspace(0, 30, 19)]
    people = np.arange(28)
    facts = TrialFacts.given(people.astype(str), people, people, lapse=lapses, enrolment_age=np.full(28, 30.0))
    trials = Trials.of_pairs([(str(person), "test") for person in people], is_target)
    found = train_calibrations(Scores(trials, scores), facts, "", CalibrationSettings(["lapse", "age"])).informed

    def ratios(scores, lapses):
        return found(np.array(scores), {"lapse": np.array(lapses), "age": np.full(len(scores), 30.0)})

    np.testing.assert_allclose(ratios([1e6, -1e6], [0, 0]), np.log([18, 19 / 180]), atol=0.024)  # ELUB without errors
    assert found.weights["age"] == 0
    assert found.outside("lapse", np.array([20, 21])).tolist() == [False, True]
    assert ratios([3.0], [500]) == ratios([3.0], [20])


def test_a_slope_and_an_offset_that_change_with_the_lapse_are_recovered():
    rng = np.random.default_rng(2)
    is_target, lapse = np.arange(60_000) % 2 == 0, rng.uniform(0, 30, 60_000)
    ratios = rng.normal(np.where(is_target, 2, -2), 2)
    scores = (ratios - 0.1 * lapse - 0.004 * lapse**2) / (3 - 0.05 * lapse)
    found = fit_calibration(scores, is_target, [{"lapse": lapse}], curves=LAPSE_CURVES)
    assert found.weights == pytest.approx(
        {"score": 3, "lapse": 0.1, "lapse-squared": 0.004, "score-lapse": -0.05}, rel=0.2, abs=1e-9
    )
    assert np.abs(found(scores, {"lapse": lapse}) - ratios).mean() < 0.05


def ratios_for_elub(seed):
    """In log10: from few trials to many, well and badly calibrated."""
    rng = np.random.RandomState(seed)  # its stream is frozen
    targets, apart, stretch, offset = [(20, 3, 1, 0), (200, 2, 1, 0), (200, 2, 3, 0), (60, 4, 1, 1), (40, 0, 1, 0)][
        seed
    ]
    is_target = np.arange(6 * targets) < targets
    return stretch * (rng.normal(np.where(is_target, apart, 0)) - apart / 2) * max(apart, 1) / np.log(
        10
    ) + offset, is_target


# lir.algorithms.bayeserror.elub, of the Netherlands Forensic Institute's lir 1.3.1, on the same ratios
LIR_BOUNDS = [[-1.15, 1.85], [-1.58, 1.63], [-0.83, 0.98], [-1.62, 1.71], [-0.06, 0.05]]


@pytest.mark.parametrize("seed", range(5))
def test_elub_agrees_with_lir_and_with_its_definition(seed):
    ratios, is_target = ratios_for_elub(seed)
    found = np.array(elub(ratios * np.log(10), is_target)) / np.log(10)
    assert found == pytest.approx(LIR_BOUNDS[seed], abs=0.0101)

    def helps(threshold):
        missed = np.mean([*(ratios[is_target] <= threshold), True])
        accepted = np.mean([*(ratios[~is_target] > threshold), True])
        return missed + 10**threshold * accepted <= min(10**threshold, 1)

    least, most = np.round(100 * found).astype(int)
    assert least == most or all(helps(step / 100) for step in range(least, most + 1))
    assert not helps((least - 1) / 100) and not helps((most + 1) / 100)
