"""One rule for bands and for a FAR in every stage, and one operating point throughout a report."""

import csv
import json
import re

import numpy as np
import pytest
from ageing_scores import make_study, save
from drifting import drifting

from speaker_age.decision.operating_point import PairThresholds
from speaker_age.decision.thresholds import with_held_out_thresholds
from speaker_age.errors import DataError
from speaker_age.io.kinds.scores import read_scores
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.report import drift_text, plots
from speaker_age.report.answer.screen import answer
from speaker_age.report.assembly import assemble
from speaker_age.report.findings import decision_notes
from speaker_age.report.results import Plan, lapse_table
from speaker_age.report.words import percent, threshold_text


@pytest.fixture
def stages(run, tmp_path, monkeypatch):
    """stages(*options) gives what each stage found, in 20 speakers' trials of which 380 are non-targets."""
    monkeypatch.setattr("speaker_age.report.files.draw_plots", lambda report: {})
    study = make_study(tmp_path, speakers=20, impostors=0, genders="f")
    scores, key, data = save(tmp_path / "scores", study.scores()), study.key, study.data
    assert (~study.trials.labels).sum() == 380

    def run_all(*options, status=0):
        quick = "--resamples=0", "--data", data
        return (
            run("eval-hter", "--json", *options, *quick, scores, key, status=status),
            run("measure-drift", "--json", *options, scores, key, data, status=status),
            run("report", *options, *quick, f"--system=a={scores}", key, tmp_path, status=status),
        )

    return run_all, study


@pytest.mark.parametrize(
    ("options", "bands"), [(["--lapse-bands=0,5"], "0-5 5+"), ([], "0-1 5-10 10-20 20-30 30-40 40+")]
)
def test_every_stage_makes_the_same_bands(stages, tmp_path, options, bands):
    evaluated, drift, _ = stages[0](*options)
    reported = json.loads((tmp_path / "results.json").read_text())
    found = (
        json.loads(evaluated.stdout),
        json.loads(drift.stdout),
        reported["drift"]["a"],
        reported["systems"]["a"]["all"],
    )
    assert [list(result["by_lapse"]) for result in found] == [bands.split()] * 4


@pytest.mark.parametrize(("far", "is_enough"), [(0.005, True), (0.00263, True), (0.00262, False)])
def test_every_stage_takes_the_same_far(run, stages, tmp_path, far, is_enough):
    run_all, study = stages
    status, facts, impostors = int(not is_enough), study.facts, ~study.trials.labels
    results = run_all("--far", far, status=status)
    words = "set-thresholds", "--far", far, tmp_path / "scores", study.key, study.data, tmp_path / "decided.h5"
    results += (run(*words, status=status),)

    def as_tracking():
        sides = facts.model_speaker[impostors], facts.test_speaker[impostors]
        return PairThresholds.for_far(study.scores().values[impostors], sides, facts.speakers, far, False, 0).overall

    if is_enough:
        evaluated, drift = (json.loads(result.stdout) for result in results[:2])
        assert evaluated["threshold"] == drift["operating_point"]["threshold"] == as_tracking()
        assert f"set the threshold to {threshold_text(evaluated['threshold'])}." in results[2].output
        assert read_scores(tmp_path / "decided.h5")[0].operating_point.threshold == evaluated["threshold"]
    else:
        assert all("380 non-target trials cannot set a threshold" in result.stderr for result in results)
        with pytest.raises(DataError, match="380 non-target trials cannot set a threshold"):
            as_tracking()


def test_a_few_speakers_cannot_hold_a_far_once_two_are_held_out():
    sides = np.repeat(np.nonzero(1 - np.eye(4)), 10, axis=1)
    with pytest.raises(DataError, match="too few speakers: without a trial's own, 20 non-target trials are left"):
        PairThresholds.for_far(np.arange(120.0), tuple(sides), list("abcd"), 0.01, False, 0)


@pytest.mark.parametrize("decided_by", ["minimum", "far", "far by age", "held out"])
def test_a_bands_frr_is_the_same_in_findings_tables_and_plots(decided_by):
    study = drifting(40, per_decade=-1.5)
    evaluator, scores = Evaluator(study.scores.trials, study.facts, Settings(resamples=200)), study.scores
    if decided_by == "held out":
        scores = with_held_out_thresholds(scores, study.facts, "all-lapses")
    elif decided_by != "minimum":
        scores = evaluator.at_far(scores, 0.02, decided_by == "far by age")
    results = assemble(Plan("", ["a"]), [("a", scores, evaluator)], {}, []).results
    summary, drift = results.systems["a"], results.drift["a"]

    rows = drift_text.rejections_table(drift).only("years", "frr").rows
    assert [[figure] for _, figure in rows] == lapse_table(results, "a").only("frr").rows
    frr = {band.words: figure.value for band, figure in rows}
    said, _ = answer(results).explanation
    quoted = re.findall(r"are ([\w ]+) apart, \D+([\d.]+%)", said)
    assert len(quoted) == 2 and all(rate == percent(frr[band]) for band, rate in quoted)
    points = plots._drift(drift).axes[1].lines[: len(frr)]
    assert [point.get_ydata()[0] for point in points] == list(frr.values())

    assert f"accepts {percent(summary.overall.far.value)} of impostors" in said
    assert decision_notes(results) == [f"a: trials are decided by {summary.decision.description}."]
    assert drift.operating_point.far == summary.overall.far
    supported = [band for band in drift.by_lapse.values() if band.predicted_frr.value is not None]
    assert len(supported) > 3 and all(band.frr.low < band.predicted_frr.value < band.frr.high for band in supported)


def test_the_files_of_a_report_agree(stages, tmp_path):
    stages[0]()

    def frr(name, column):
        with (tmp_path / f"report/{name}.csv").open(newline="") as file:
            return {row[column]: row["frr"] for row in csv.DictReader(file)}

    by_years = frr("drift-lapses", "years")
    assert (
        len(by_years) == 6
        and {(f"lapse {years}", rate) for years, rate in by_years.items()} < frr("systems", "condition").items()
    )
