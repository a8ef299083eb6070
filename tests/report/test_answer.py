"""A report's first screen: whether the voices age, how much, and what to do, in plain words."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from ageing_scores import make_study, save
from drifting import THRESHOLD, drifting, true_frr

from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.figures import Figure
from speaker_age.protocol.flaws import Flaw
from speaker_age.report.answer import ageing
from speaker_age.report.answer.screen import MOST_PROBLEMS, answer, as_text
from speaker_age.report.assembly import assemble
from speaker_age.report.results import Plan
from speaker_age.report.words import percent, threshold_text, years


def results_of(study, others=None, **plan):
    evaluator = Evaluator(study.scores.trials, study.facts, Settings(resamples=300))
    rows = [(name, scores, evaluator) for name, scores in ({"plain": study.scores} | (others or {})).items()]
    return assemble(Plan("Title", ["plain"], baseline="plain", **plan), rows, {}, []).results


def improved(study):
    return replace(study.scores, values=study.scores.values + study.scores.trials.labels)


@pytest.mark.parametrize(
    ("speakers", "per_decade", "headline", "advice"),
    [
        (60, -1, "People become harder to recognise", "enrol again"),
        (60, 0, "This data shows no clear sign", "no reason to have people enrol again"),
        (60, 1, "No ageing was found", "Check the dates"),
        (3, -1, "Too few people", "Add people"),
    ],
)
def test_the_headline_and_the_advice_follow_the_planted_ageing(speakers, per_decade, headline, advice):
    found = answer(results_of(drifting(speakers, per_decade=per_decade)))
    assert found.headline.startswith(headline) and advice in found.next_steps[0]


def test_voices_that_do_not_age_seldom_get_the_headline_of_ageing():
    headlines = [ageing.headline(drifting(20, seed, per_decade=0, spread=0).drift()) for seed in range(20)]
    assert sum("harder to recognise" in headline for headline in headlines) <= 2


def test_the_advised_years_are_those_at_which_the_true_rejections_pass_the_limit():
    drift = drifting(300).drift(threshold=THRESHOLD, max_frr=true_frr(12) / 100)
    advised = re.search(r"after about (\d+) years", ageing.advice(drift)[0])
    assert int(advised[1]) == pytest.approx(12, abs=2)


def test_the_advice_never_contradicts_the_observed_rejections():
    drift = drifting(300).drift(threshold=THRESHOLD, max_frr=true_frr(12) / 100)
    band, own = next(iter(ageing.quoted_bands(drift).items()))
    worse = replace(drift, by_lapse=drift.by_lapse | {band: replace(own, frr=Figure(40.0, (35.0, 45.0)))})
    assert "already above" in ageing.advice(worse)[0] and "after about" not in ageing.advice(worse)[0]


def test_the_first_band_is_quoted_even_if_only_the_late_ones_are_known_well():
    drift = drifting(300).drift(threshold=THRESHOLD)
    (band, own), *_ = (bands := ageing.quoted_bands(drift)).items()
    unsure = replace(drift, by_lapse=drift.by_lapse | {band: replace(own, frr=Figure(30.0, (5.0, 70.0)))})
    assert list(ageing.quoted_bands(unsure)) == list(bands) and "roughly 30%" in ageing.paragraphs(unsure)[0][0]


def test_the_screen_holds_no_code_no_bracket_and_no_control():
    study = drifting(40, per_decade=-1)
    plan = {"labels": {"plain": "the old model", "x-1": "the new model"}, "controls": ["x-2"]}
    results = results_of(study, {"x-1": improved(study), "x-2": improved(study)}, **plan)
    screen = as_text(results)
    assert not re.search(r"plain\b|x-\d|[\[(]", screen) and len(screen.splitlines()) < 30
    assert answer(results).what_helps[0].startswith("The new model cuts false rejections to")


def test_scores_that_are_too_optimistic_give_no_answer():
    study = drifting(40, per_decade=-1)
    found = answer(results_of(replace(study, scores=study.scores.flawed([Flaw("it leaks")]))))
    assert "too optimistic" in found.headline and "it leaks" in found.problems[0]
    assert found.next_steps[0].startswith("Remove the cause")


def test_many_problems_are_counted_and_not_all_listed():
    problems = [f"Problem {number}." for number in range(MOST_PROBLEMS + 4)]
    found = answer(results_of(drifting(12), problems=problems)).problems
    assert found[:-1] == problems[:MOST_PROBLEMS] and found[-1].startswith("There are 4 more")


def test_the_stage_prints_one_screen_with_the_papers_table_and_the_users_words(run, tmp_path):
    study = make_study(tmp_path)
    scores = study.scores()
    better = save(tmp_path / "better", replace(scores, values=scores.values + 3 * scores.trials.labels))
    words = ["--system", f"gmm-ubm={save(tmp_path / 'plain', scores)}", "--system", f"ea-paper={better}"]
    words += ["--system", f"check={better}", "--control", "check", "--baseline", "gmm-ubm", "--paper", "kelly2013"]
    words += ["--label", "ea-paper=<new>", "--advice", "ea-paper=Use the new one.", "--problem", "A tape was lost."]
    printed = run("report", "--brief", *words, "--data", study.data, study.key, tmp_path / "out").stdout
    hter = json.loads((tmp_path / "out/results.json").read_text())["systems"]["ea-paper"]["all"]["hter"]
    assert re.search(rf"<new> .* {hter:.1f} +12.7 +13.0 +13.2\n", printed) and "check " not in printed
    assert "Use the new one." in printed and "A tape was lost." in printed
    assert printed.startswith((tmp_path / "out/report/summary.txt").read_text()) and printed.endswith("report.html\n")
    first_screen, *folded = (tmp_path / "out/report.html").read_text().split("<details>")
    assert "&lt;new&gt;" in first_screen and "Use the new one." in first_screen and len(folded) > 5


def test_a_shortened_threshold_is_close_and_accepts_nothing_more():
    rng = np.random.default_rng(0)
    for threshold in rng.normal(0, 1, 200) * 10.0 ** rng.integers(-4, 5, 200):
        assert threshold <= float(threshold_text(threshold)) <= threshold + abs(threshold) * 1e-3
    assert (threshold_text(0.31654321), threshold_text(0.99998765432)) == ("0.3166", "0.9999877")


def test_figures_in_sentences_are_rounded():
    assert list(map(percent, (0.0943, 5.24, 9.97, 49.4))) == ["0.094%", "5.2%", "10%", "49%"]
    assert list(map(years, (0.01, 0.5, 1.0, 2.46, 12.4))) == ["1 month", "6 months", "1 year", "2.5 years", "12 years"]
