"""A gain is claimed only at equal false accepts over the user's system, and owed to ageing only against a control."""

import json
from dataclasses import replace

import numpy as np
import pytest
from ageing_scores import make_study, save
from drifting import drifting

from speaker_age.metrics.conditions import ALL
from speaker_age.metrics.equal_far import AtEqualFar, Effect, allowing_for_many, at_equal_far
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.figures import Figure
from speaker_age.protocol.covariates import Covariate, TrialCovariate
from speaker_age.protocol.flaws import Flaw
from speaker_age.report.assembly import assemble
from speaker_age.report.claims import Doubt, judge
from speaker_age.report.files import as_text
from speaker_age.report.findings import descriptions, findings
from speaker_age.report.results import Plan, years_table


def changed(study, gain=0.0, noise=0.0, seed=1):
    scores = study.scores
    noises = np.random.default_rng(seed).normal(0, noise, len(scores.values))
    return replace(scores, values=scores.values + gain * scores.trials.labels + noises)


def results_of(study, systems, equipment=(), **plan):
    settings = Settings(resamples=400, equipment=equipment, lapse_bands=(10,), age_bands=(99,))
    evaluator = Evaluator(study.scores.trials, study.facts, settings)
    rows = [(name, scores, evaluator) for name, scores in systems.items()]
    return assemble(Plan("", [next(iter(systems))], settings=settings, **plan), rows, {}, []).results


def effects(results):
    return {pair: found.effect for pair, found in results.claims.gains.items()}


@pytest.fixture(scope="module")
def study():
    return drifting(40, per_decade=-1.5)


def test_the_rejections_are_those_at_the_threshold_for_that_far(study):
    scores, labels = study.scores, study.scores.trials.labels
    found = Evaluator(scores.trials, study.facts, Settings(resamples=0)).evaluate(scores, compared_at=0.0102).at_far
    threshold = np.sort(scores.values[~labels])[-25]  # 24.48 of the 2,400 are to pass
    assert found.frr[0, 0] == pytest.approx(100 * np.mean(scores.values[labels] < threshold))


def test_a_looser_threshold_is_no_gain(study):
    evaluator = Evaluator(study.scores.trials, study.facts, Settings())
    systems = {name: evaluator.at_far(study.scores, far) for name, far in {"strict": 0.001, "loose": 0.01}.items()}
    results = results_of(study, systems, baseline="strict")
    assert results.systems["loose"].overall.frr.high < results.systems["strict"].overall.frr.value
    assert effects(results) == {("loose", "strict"): Effect.SAME}
    assert not any("helps" in line or "lowest" in line for line in findings(results))


def test_beating_a_worse_system_is_no_gain_over_the_users(study):
    systems = {"given": study.scores, "blind": changed(study, noise=1), "calibrated": changed(study, noise=0.01)}
    pairs = [("calibrated", "blind")]
    assert effects(results_of(study, systems, pairs=pairs)) == {("calibrated", "blind"): Effect.GAIN}
    assert effects(results_of(study, systems, pairs=pairs, baseline="given")) == {
        ("blind", "given"): Effect.LOSS,
        ("calibrated", "given"): Effect.NOT_ESTABLISHED,
    }


def test_equally_good_systems_are_seldom_told_apart():
    claims = 0
    for seed in range(20):
        study = drifting(20, seed, per_decade=-1, repeats=1)
        evaluator = Evaluator(study.scores.trials, None, Settings(resamples=400, seed=seed))
        first, *others = (evaluator.evaluate(changed(study, 0, 0.5, [seed, n]), compared_at=0.01) for n in range(5))
        found = allowing_for_many({(str(n), "first"): at_equal_far(own, first) for n, own in enumerate(others)})
        claims += any(own.effect is not Effect.NOT_ESTABLISHED for own in found.values())
    assert claims <= 1


@pytest.mark.parametrize(
    ("p_values", "established"), [([0.04], 1), ([0.04, 0.5], 0), ([0.04, 0.02], 2), ([0.001, 0.03, 0.04], 1)]
)
def test_more_systems_need_stronger_evidence(p_values, established):
    found = {(str(p), "b"): AtEqualFar(1, Figure(), Figure(), Figure(), p, Effect.GAIN) for p in p_values}
    assert [own.effect for own in allowing_for_many(found).values()].count(Effect.GAIN) == established


def test_a_sure_but_slight_difference_is_no_gain():
    study = drifting(600, per_decade=-2.5)
    evaluator = Evaluator(study.scores.trials, None, Settings(resamples=200))
    found = at_equal_far(*(evaluator.evaluate(changed(study, gain), compared_at=0.01) for gain in (0.05, 0)))
    assert found.difference.high < 0 and found.effect is Effect.NOT_ESTABLISHED


def with_medium(study):
    """The longer the lapse, the likelier an enrolment on tape, which costs a genuine score 2 deviations."""
    lapse, chance = np.nan_to_num(study.facts.lapse), np.random.default_rng(0).random(len(study.facts.lapse))
    lapse = np.where(study.scores.trials.labels, lapse, np.random.default_rng(1).choice(lapse[lapse > 0], len(lapse)))
    is_tape = chance < lapse / 20
    sides = Covariate.of(np.where(is_tape, "tape", "disc")), Covariate.of(["disc"] * len(lapse))
    scores = replace(study.scores, values=study.scores.values - 2 * (is_tape & study.scores.trials.labels))
    return replace(study, scores=scores, facts=replace(study.facts, covariates={"medium": TrialCovariate(*sides)}))


@pytest.mark.parametrize(
    ("per_decade", "equipment", "gain", "control_gain", "doubt"),
    [
        (-1.5, ["medium"], 1.5, 0.5, None),
        (-1.5, ["medium"], 1.5, 1.5, Doubt.CONTROL_UNBEATEN),
        (-1.5, ["medium"], 0, -1, Doubt.NO_GAIN),
        (-1.5, ["medium"], 1.5, None, Doubt.NO_CONTROL),
        (-1.5, [], 1.5, 0.5, Doubt.EQUIPMENT_UNKNOWN),
        (0, ["medium"], 1.5, 0.5, Doubt.NO_AGEING),
    ],
)
def test_ageing_is_credited_only_where_all_of_it_is_shown(per_decade, equipment, gain, control_gain, doubt):
    study = with_medium(drifting(30, per_decade=per_decade, spread=0))
    systems = {"plain": study.scores, "ea": changed(study, gain, 0.1)}
    if control_gain is not None:
        systems["channel"] = changed(study, control_gain, 0.1, seed=2)
    controls = {"ea": "channel" if "channel" in systems else None}
    results = results_of(study, systems, equipment, baseline="plain", compensations=controls)
    assert results.claims.compensations["ea"].doubt is doubt
    assert descriptions(results)["ea"].startswith(f"It counts as {'channel' if doubt else 'ageing'} compensation")
    assert ("ageing compensation" in as_text(results)) == (doubt is None)


def test_beating_a_poor_control_is_no_ageing_compensation_without_a_baseline():
    study = with_medium(drifting(30, per_decade=-1.5, spread=0))
    systems = {"ea": study.scores, "channel": changed(study, -1.5, 0.1)}
    found = results_of(study, systems, ["medium"], compensations={"ea": "channel"}).claims.compensations["ea"]
    assert found.against_control.effect is Effect.GAIN and found.doubt is Doubt.NO_BASELINE


@pytest.mark.parametrize("gain", [0, 1.5])
def test_a_control_is_among_the_gains_only_if_its_compensation_is_not(study, gain):
    systems = {"plain": study.scores, "ea": changed(study, gain, 0.1), "channel": changed(study, 1.5, 0.1, seed=2)}
    results = results_of(study, systems, baseline="plain", compensations={"ea": "channel"})
    (helps,) = (line for line in findings(results) if line.startswith("What helps"))
    assert ("channel rejects" in helps) == (not gain)


def test_a_control_that_is_surely_but_barely_over_chance_is_not_warned_of(study):
    summary = results_of(study, {"plain": study.scores}).first
    for auc, beats in ((0.52, False), (0.6, True)):
        errors = replace(summary.overall, auc=Figure(auc, (0.51, 0.7)))
        assert replace(summary, conditions={ALL: errors}).beats_chance(ALL) == beats


def test_a_flawed_control_credits_nothing(study):
    systems = {"plain": study.scores, "ea": changed(study, 2), "channel": study.scores.flawed([Flaw("it leaks")])}
    results = results_of(study, systems, baseline="plain", compensations={"ea": "channel"})
    assert results.claims.compensations["ea"].doubt is Doubt.FLAWED


def test_a_poor_system_does_not_look_the_most_robust(study):
    results = results_of(study, {"good": study.scores, "poor": changed(study, noise=2)}, baseline="good")
    assert abs(results.drift["poor"].per_decade.value) < abs(results.drift["good"].per_decade.value) / 2
    good, poor = ([cell.figure.value for cell in row[1:]] for row in years_table(results).rows)
    assert len(good) == 2 and all(np.less(good, poor))


@pytest.fixture
def report(run, tmp_path, monkeypatch):
    monkeypatch.setattr("speaker_age.report.files.draw_plots", lambda report: {})

    def results(*options, status=0, **design):
        study = make_study(folder := tmp_path / str(len(list(tmp_path.iterdir()))), **design)
        systems = [
            f"--system={name}={save(folder / name, study.scores(gap))}" for name, gap in {"a": 3, "b": 9}.items()
        ]
        words = "--resamples=200", "--data", study.data, study.key, folder
        run("report", *systems, *options, *words, status=status)
        return (folder, json.loads((folder / "results.json").read_text())) if status == 0 else None

    return results


def test_every_file_follows_the_verdict(report):
    work, results = report("--detail=a", "--describe=b=mine", "--compensation=b=absent", "--compensation=gone")
    assert [(row["system"], row["against"], row["effect"]) for row in results["at_equal_far"]] == [("b", "a", "gain")]
    assert [(name, own["kind"]) for name, own in results["compensations"].items()] == [("b", "channel")]
    for name in ("results.json", "report.html", "report/table.tex", "report/report.txt"):
        assert "mine. It counts as channel compensation" in (work / name).read_text()
    report("--compensation=b=b", status=2)


def test_any_system_can_be_the_one_that_should_be_at_chance(report):
    assert report("--chance-control=b")[1]["warnings"][0].startswith("b beats chance")


@pytest.mark.parametrize(("speakers", "impostors", "far"), [(20, 30, 0.01), (12, 10, 0.05), (2, 1, None)])
def test_the_automatic_far_is_one_that_the_trials_support(report, speakers, impostors, far):
    results = report("--far=auto", "--baseline=a", speakers=speakers, impostors=impostors)[1]
    assert results["systems"]["a"]["all"].get("operating_point", {}).get("far") == far
    assert results["at_equal_far"][0]["far"] == 100 * (far or 0.1)


def test_a_further_comparison_does_not_undo_the_gain_over_the_first():
    def compare(_, other):
        effect = Effect.GAIN if other == "plain" else Effect.NOT_ESTABLISHED
        return AtEqualFar(1, Figure(), Figure(), Figure(), 0.04 if other == "plain" else 0.5, effect)

    pairs, names = [("best", "plain"), ("best", "same-age")], {"best", "plain", "same-age", "channel"}
    claims = judge(pairs, {"best": "channel"}, names, True, compare)
    assert claims.gains[pairs[0]].effect is Effect.GAIN
    assert claims.compensations["best"].doubt is Doubt.CONTROL_UNBEATEN
