"""Any covariate of the recordings can be a term of a calibration. The scores here are synthetic."""

from dataclasses import replace

import numpy as np
import pytest

from speaker_age.decision.cross_calibration import cross_calibrate
from speaker_age.decision.trial_calibration import CalibrationSettings, apply_calibrations, train_calibrations
from speaker_age.errors import DataError
from speaker_age.protocol.covariates import MIXED, Covariate
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import Trials

PEOPLE, TAKES = 80, 8


def collection(covariate_of, shift=lambda enrolment, test: 0):
    """Scores are N(2, 1) for targets and N(0, 1) for impostors, plus `shift` of the two sides' values of `x`."""
    rng = np.random.default_rng(0)
    utt2spk = {f"p{person}-{take}": f"p{person}" for person in range(PEOPLE) for take in range(TAKES)}
    values, names = {name: covariate_of(int(who[1:]), rng) for name, who in utt2spk.items()}, list(utt2spk)
    pairs = [(a, b) for a in names for b in names if a < b and (utt2spk[a] == utt2spk[b] or rng.random() < 0.03)]
    is_target = np.array([utt2spk[a] == utt2spk[b] for a, b in pairs])
    scores = rng.normal(2 * is_target) + [shift(values[a], values[b]) for a, b in pairs]
    data = DataDir(utt2spk, covariates={"x": {name: str(value) for name, value in values.items()}})
    return Scores(Trials.of_pairs(pairs, is_target), scores), data


def train(scores, data):
    return train_calibrations(scores, trial_facts(data, scores.trials, ["x"]), "", CalibrationSettings(["x"]))


def cllr(ratios, is_target):
    return (np.logaddexp(0, -ratios[is_target]).mean() + np.logaddexp(0, ratios[~is_target]).mean()) / np.log(4)


def medium(person, rng):
    return rng.choice(["tape", "phone", "disc"])


def test_the_effects_of_a_number_are_recovered():
    calibration = train(
        *collection(lambda _, rng: rng.uniform(0, 4), lambda a, b: 0.5 * b - 0.25 * abs(a - b))
    ).informed
    expected = {"score": 2, "enrolment's x": 0, "test's x": -1, "difference in x": 0.5}
    assert calibration.weights == pytest.approx(expected, abs=0.13)


def test_a_category_restores_what_its_shift_cost_on_held_out_speakers():
    scores, data = collection(medium, lambda a, b: -1.5 * (a != b) + (b == "tape"))
    facts, is_target = trial_facts(data, scores.trials, ["x"]), scores.trials.labels
    blind, informed = (cross_calibrate(scores, facts, CalibrationSettings(terms)).values for terms in ([], ["x"]))
    best_possible = cllr(2 * collection(medium)[0].values - 2, is_target)
    assert cllr(blind, is_target) > 1.2 * best_possible
    assert cllr(informed, is_target) == pytest.approx(best_possible, rel=0.02)


@pytest.mark.parametrize("loyalty", [0.8, 1.0])
def test_a_covariate_that_gives_the_label_away_lends_no_weight(loyalty):
    """People keep to their own studio, which has no effect on the scores."""
    scores, data = collection(lambda person, rng: f"s{person % 6 if rng.random() < loyalty else rng.integers(6)}")
    ratios, _ = apply_calibrations(train(scores, data), scores, data)
    is_target, ideal = scores.trials.labels, 2 * scores.values - 2
    assert cllr(ratios.values, is_target) == pytest.approx(cllr(ideal, is_target), rel=0.05)


def test_no_other_score_of_a_trials_two_speakers_reaches_its_ratio():
    scores, data = collection(medium)
    facts = trial_facts(data, scores.trials, ["x"])
    trial = np.flatnonzero(~scores.trials.labels)[0]
    speakers = np.array([facts.model_speaker, facts.test_speaker])
    is_theirs = np.isin(speakers, speakers[:, trial]).any(axis=0) & (np.arange(len(scores.values)) != trial)
    changed = replace(scores, values=scores.values - 5 * is_theirs)
    before, after = (cross_calibrate(each, facts, CalibrationSettings(["x"])).values for each in (scores, changed))
    assert before[trial] == after[trial] and (before != after)[~is_theirs].any()


def test_new_trials_get_the_terms_of_training_whatever_values_they_have():
    scores, data = collection(lambda _, rng: rng.choice(["1", "2", "other"]), lambda a, b: int(b == "2"))
    calibrations, table = train(scores, data), data.covariates["x"]
    numbered = data.subset(name for name in table if table[name] != "other")  # alone, these would pass for numbers
    pairs = [tuple(scores.trials.name(row).split()) for row in range(len(scores.trials))]
    rows = [row for row, pair in enumerate(pairs) if all(name in numbered.utt2spk for name in pair)]
    some = Scores(Trials.of_pairs([pairs[row] for row in rows]), scores.values[rows])
    whole, part = apply_calibrations(calibrations, scores, data)[0], apply_calibrations(calibrations, some, numbered)[0]
    np.testing.assert_allclose(part.values, whole.values[rows])


@pytest.mark.parametrize(
    ("value", "cause"),
    [("vinyl", "no training trial had the x vinyl"), ("", "the test's x is unknown for .* such as p0-0 p0-7")],
)
def test_a_new_or_missing_category_is_refused_and_the_blind_calibration_serves(value, cause):
    scores, data = collection(medium)
    calibrations, first = train(scores, data), scores.select(np.arange(TAKES - 1))
    spoilt = replace(data, covariates={"x": data.covariates["x"] | {"p0-7": value}})
    with pytest.raises(DataError, match=cause):
        apply_calibrations(calibrations, first, spoilt)
    blind = apply_calibrations(calibrations, first, spoilt, blind=True)[0]
    np.testing.assert_array_equal(blind.values, calibrations.blind(first.values, {}))


def test_a_covariate_that_only_the_tests_have_gives_only_their_term():
    scores, data = collection(lambda _, rng: rng.random())
    from_first = scores.select(np.array([scores.trials.models[n].endswith("-0") for n in scores.trials.model_index]))
    later = from_first.select(np.array([scores.trials.tests[n][-1] != "0" for n in from_first.trials.test_index]))
    tests = {name: value for name, value in data.covariates["x"].items() if not name.endswith("-0")}
    assert list(train(later, replace(data, covariates={"x": tests})).informed.weights) == ["score", "test's x"]


def test_an_enrolment_of_several_recordings_pools_their_values():
    groups = [[0, 1], [0, 2], [2], [0]]
    assert Covariate.of(["tape", "disc", ""]).pooled(groups).texts().tolist() == [MIXED, "tape", "", "tape"]
    np.testing.assert_array_equal(Covariate.of(["10", "15", ""]).pooled(groups).numbers, [12.5, 10, np.nan, 10])


@pytest.mark.parametrize("known", [medium, lambda _, rng: rng.uniform(0, 4)])
def test_an_unknown_value_is_learnt_like_any_other(known):
    scores, data = collection(
        lambda who, rng: "" if rng.random() < 0.3 else known(who, rng), lambda _, b: 2 * (b == "")
    )
    ratios, is_target = apply_calibrations(train(scores, data), scores, data)[0].values, scores.trials.labels
    plain = collection(lambda who, rng: "" if rng.random() < 0.3 else known(who, rng))[0].values
    assert cllr(ratios, is_target) == pytest.approx(cllr(2 * plain - 2, is_target), rel=0.02)


def test_a_measure_of_quality_counts_on_its_own_scale():
    scores, data = collection(lambda _, rng: 1000 * 1.3 ** rng.uniform(0, 8), lambda _, b: np.log(b) / np.log(1.3) / 2)
    facts = trial_facts(replace(data, covariates={"bandwidth": data.covariates["x"]}), scores.trials, ["bandwidth"])
    weights = train_calibrations(scores, facts, "", CalibrationSettings(["bandwidth"])).informed.weights
    assert weights["test's bandwidth"] == pytest.approx(-1, abs=0.1)
