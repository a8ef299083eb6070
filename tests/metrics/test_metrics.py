from dataclasses import replace

import numpy as np
import pytest
from ageing_scores import make_study
from llreval.pav_rocch import PAV, ROCCH
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr

from speaker_age.metrics.conditions import ALL, Condition
from speaker_age.metrics.detection import Costs
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.figures import Contrast, Figure, as_json
from speaker_age.metrics.summary import compare, summarise
from speaker_age.protocol.bands import Band
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import Trials


def figures(values, labels, threshold=None, **settings):
    trials = Trials(["m"], [], np.zeros(len(values), int), np.arange(len(values)), np.asarray(labels, bool))
    evaluation = Evaluator(trials, None, Settings(**settings)).evaluate(
        Scores(trials, np.array(values, float)), threshold
    )
    return as_json(summarise(evaluation))


def assert_agrees_with_llreval(values, labels):
    ours = figures(values, labels)
    expected = scoreslabels_2_eer_cllr_mincllr(values, labels.astype(int))
    assert [ours["eer"] / 100, ours["cllr"], ours["min_cllr"]] == pytest.approx(expected, abs=1e-6)
    prior = 0.1 / (0.1 + 0.99)
    risk = ROCCH(PAV(values, labels.astype(int))).Bayes_error_rate(np.log(prior / (1 - prior)))
    assert ours["min_dcf"] == pytest.approx(risk / prior, abs=1e-6)


def test_real_scores_agree_with_llreval(test_data):
    rows = np.loadtxt(test_data / "scores" / "asvspoof2019-la-dev.txt", str)
    assert_agrees_with_llreval(rows[:, 0].astype(float), rows[:, 1] == "target")


@pytest.mark.parametrize("seed", range(30))
def test_random_scores_with_ties(seed):
    random = np.random.default_rng(seed)
    labels = np.r_[True, False, random.random(random.choice([3, 40, 3000])) < 0.3]
    values = (random.normal(size=len(labels)) + random.uniform(-1, 4) * labels).round(seed % 3)
    assert_agrees_with_llreval(values, labels)
    ours, targets, nontargets = figures(values, labels, costs=Costs(0.8)), values[labels], values[~labels]
    assert ours["hter"] == pytest.approx(min(50 * ((targets < t).mean() + (nontargets >= t).mean()) for t in values))
    assert ours["act_dcf"] == pytest.approx(4 * (targets < -np.log(4)).mean() + (nontargets >= -np.log(4)).mean())
    assert ours["auc"] == pytest.approx((np.sign(targets[:, None] - nontargets).mean() + 1) / 2)


def test_equal_scores_are_chance():
    result = figures([1] * 8, [1, 0] * 4)
    assert (result["eer"], result["hter"], result["min_cllr"]) == (50, 50, 1)
    assert set(result["intervals"].values()) == {None}


def test_hter_weighs_the_classes_equally_and_accepts_at_the_threshold():
    result = figures([0, -1] + [-2] * 20, [1, 1] + [0] * 20, threshold=0)
    assert (result["hter"], result["frr"], result["far"]) == (25, 50, 0)


def test_margins_are_averaged_per_speaker_then_over_draws(tmp_path):
    study = make_study(tmp_path)
    keep = np.random.default_rng(0).random(len(study.trials)) < 0.7  # speakers get unequal numbers of trials
    trials = study.trials.select(keep)
    facts = replace(study.facts, **{k: v[keep] for k, v in vars(study.facts).items() if isinstance(v, np.ndarray)})
    pooled, within = np.random.default_rng(1).normal(size=(2, 3, len(trials)))
    results = Evaluator(trials, facts, Settings()).evaluate(Scores(trials, pooled[0], False, pooled, within)).results

    def rate(margins, chosen):
        wrong = (margins >= 0) != trials.is_target
        return 100 * np.mean(
            [wrong[:, chosen & (facts.model_speaker == s)].mean() for s in set(facts.model_speaker[chosen])]
        )

    assert results[ALL].figures["frr"][0] == pytest.approx(rate(pooled, trials.is_target))
    female = results[Condition("gender", "female")]
    assert female.figures["far"][0] == pytest.approx(rate(within, ~trials.is_target & (facts.gender == "f")))
    band = results[Condition("lapse", Band(40, np.inf))]
    assert band.figures["frr"][0] == pytest.approx(rate(pooled, facts.lapse == 40))
    assert band.nontargets == results[ALL].nontargets


def test_blocks_and_threads_change_nothing(tmp_path, monkeypatch):
    study = make_study(tmp_path)
    scores = replace(study.scores(), margins=study.scores().values[None] - 2)
    evaluator = Evaluator(study.trials, study.facts, Settings(resamples=50))
    whole = summarise(evaluator.evaluate(scores))
    monkeypatch.setattr("speaker_age.metrics.evaluation.BLOCK_TRIALS", 17)
    assert summarise(evaluator.evaluate(scores)) == whole


def test_pairing_resolves_a_small_steady_difference(tmp_path):
    study = make_study(tmp_path, speakers=28)
    evaluator = Evaluator(study.trials, study.facts, Settings())
    better, worse = (evaluator.evaluate(study.scores(separation)) for separation in (3.3, 3))
    assert summarise(better).overall.eer.high > summarise(worse).overall.eer.value
    gain = compare(better, worse).conditions[ALL]["eer"]
    assert gain.difference.high < 0 and gain.ratio.high < 1
    assert compare(worse, worse).conditions[ALL]["hter"] == Contrast(Figure(0, (0, 0)), Figure(1, (1, 1)))


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_random_scores_seldom_beat_chance(tmp_path, threshold):
    study = make_study(tmp_path, speakers=20)
    evaluator = Evaluator(study.trials, study.facts, Settings(resamples=200))

    def flagged(separation, seed):
        summary = summarise(evaluator.evaluate(study.scores(separation, seed), threshold))
        return any(map(summary.beats_chance, summary.main_conditions))

    assert sum(flagged(0, seed) for seed in range(20)) <= 2
    assert flagged(2, 0)
