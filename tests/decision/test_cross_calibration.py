"""Pooling the folds' calibrations costs nothing, and terms that show no gain can be left out."""

import json

import numpy as np
import pytest

from speaker_age.decision.cross_calibration import cross_calibrate
from speaker_age.decision.gains import log_losses
from speaker_age.decision.trial_calibration import CalibrationSettings, train_calibrations
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import Trials

SELECTED = CalibrationSettings(["lapse", "score-lapse"], draws=1, select_terms=True)


def synthetic(fall_a_year, seed=0, people=10):
    """Each person has a level of their own, so that the folds' calibrations differ."""
    rng = np.random.default_rng(seed)
    utt2spk = {f"p{person}-{year}": f"p{person}" for person in range(people) for year in range(0, 31, 3)}
    years = {name: float(name.split("-")[1]) for name in utt2spk}
    levels = {who: rng.normal(4, 0.7) for who in sorted(set(utt2spk.values()))}
    pairs = [(f"{who}-0", test) for who in levels for test in utt2spk if years[test]]
    is_target = np.array([utt2spk[model] == utt2spk[test] for model, test in pairs])
    means = np.array([levels[utt2spk[test]] - fall_a_year * years[test] for _, test in pairs]) * is_target
    trials = Trials.of_pairs(pairs, is_target)
    return Scores(trials, rng.normal(means)), trial_facts(DataDir(utt2spk, utt2age=years), trials)


def same_order(first, second):
    return (first.argsort() == second.argsort()).all()


@pytest.mark.parametrize("seed", range(2))
def test_without_ageing_the_terms_are_left_out_and_the_trials_rank_as_their_scores(seed):
    scores, facts = synthetic(0, seed)
    ratios = cross_calibrate(scores, facts, SELECTED)
    assert same_order(ratios.ranking, scores.values) and not same_order(ratios.margins[0], scores.values)
    assert not ratios.includes_lapse
    assert list(train_calibrations(scores, facts, "", SELECTED).informed.weights) == ["score"]


def test_terms_that_help_are_kept_on_the_common_scale_too():
    scores, facts = synthetic(0.15, people=12)
    ratios, is_target = cross_calibrate(scores, facts, SELECTED), scores.trials.labels

    def loss(calibrated):
        losses = log_losses(calibrated.ranking, is_target)
        return losses[is_target].mean() + losses[~is_target].mean()

    assert ratios.includes_lapse and loss(ratios) < 0.95 * loss(cross_calibrate(scores, facts, CalibrationSettings()))
    assert "lapse" in train_calibrations(scores, facts, "", SELECTED).informed.weights


def test_on_vox1_o_the_calibrated_cosine_rejects_no_more_than_the_cosine(run, test_data, tmp_path):
    corpus, data = test_data / "voxceleb1", tmp_path / "data"
    run("prepare-data", "--no-audio", corpus / "test-manifest.csv", data)
    trials = tmp_path / "trials"
    trials.write_text("".join((corpus / "test-trials").read_text().splitlines(keepends=True)[::5]))
    run("import-embeddings", corpus / "test-ecapa.npz", vectors := tmp_path / "vectors.h5")
    run("train-backend", "--method", "cosine", "--no-centre", vectors, data, backend := tmp_path / "backend.h5")
    run("score-embeddings", backend, vectors, vectors, trials, cosine := tmp_path / "cosine.h5")
    options = "--terms", "lapse,score-lapse", "--select-terms", "--draws", 1
    run("cross-calibrate", *options, cosine, trials, data, best := tmp_path / "best.h5")
    plain, calibrated = (
        json.loads(run("eval-hter", "--json", "--far", 0.001, "--resamples", 0, "--data", data, path, trials).stdout)
        for path in (cosine, best)
    )
    assert (calibrated["eer"], calibrated["frr"]) == pytest.approx((plain["eer"], plain["frr"]))
