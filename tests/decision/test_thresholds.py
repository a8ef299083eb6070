import json
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from ageing_scores import make_study, save

from speaker_age.decision.cross_validation import TrialSplits
from speaker_age.decision.thresholds import ThresholdSearch, min_hter_threshold, with_held_out_thresholds
from speaker_age.io.kinds.scores import read_scores


def naive_threshold(values, labels):
    distinct = np.unique(values)
    cuts = np.r_[distinct[0], (distinct[1:] + distinct[:-1]) / 2]
    misses, false_alarms = (values[labels, None] < cuts).sum(0), (values[~labels, None] >= cuts).sum(0)
    return cuts[(misses * (~labels).sum() + false_alarms * labels.sum()).argmin()]


@pytest.mark.parametrize("seed", range(60))
def test_search_agrees_with_trying_every_cut(seed):
    generator = np.random.default_rng(seed)
    labels = np.r_[True, False, generator.random(generator.choice([4, 60, 12000])) < 0.5]
    values = (generator.normal(size=len(labels)) + generator.choice([-2, 0, 2, 9]) * labels).round(seed % 3)
    gone = np.r_[False, False, generator.random(len(labels) - 2) < 0.4]
    assert min_hter_threshold(values, labels) == naive_threshold(values, labels)
    assert ThresholdSearch(values, labels).without(values[gone], labels[gone]) == naive_threshold(
        values[~gone], labels[~gone]
    )


def test_the_papers_leave_one_out(run, tmp_path):
    study = make_study(tmp_path)
    scores, facts, labels = study.scores(), study.facts, study.trials.is_target
    text = save(tmp_path / "scores", scores)

    def hter(pool):
        rates = []
        for speaker in set(facts.model_speaker[pool]):
            own = facts.model_speaker == speaker
            train = pool & ~own & (~labels | (facts.lapse < 1))
            accepted = scores.values >= naive_threshold(scores.values[train], labels[train])
            rates.append(50 * (accepted[own & ~labels].mean() + 1 - accepted[own & labels].mean()))
        return pytest.approx(np.mean(rates))

    direct = json.loads(run("eval-hter", "--json", "--leave-one-out", "--data", study.data, text, study.key).stdout)
    assert direct["hter"] == hter(facts.gender != "")
    assert direct["by_gender"]["female"]["hter"] == hter(facts.gender == "f")
    command = ("set-thresholds", text, study.key, study.data, tmp_path / "decided.h5")
    run(*command)
    assert "up to date" in run(*command).stderr
    assert "within a year of enrolment" in read_scores(tmp_path / "decided.h5")[1].details["threshold"]
    assert (
        json.loads(run("eval-hter", "--json", "--data", study.data, tmp_path / "decided.h5", study.key).stdout)
        == direct
    )


@pytest.mark.parametrize("impostors", [0, 7])
@pytest.mark.parametrize("speakers", [12, 70])
def test_folds_hold_out_both_speakers_in_both_roles(tmp_path, speakers, impostors):
    study = make_study(tmp_path, speakers, impostors)
    facts, tested = study.facts, np.zeros(len(study.trials), int)
    splits = TrialSplits(facts, study.trials.is_target, impostor_folds=3)
    for split in (split for gender in "mf" for split in splits(facts.gender == gender)):
        train, test = split.train(), np.isin(np.arange(len(tested)), split.test)
        tested += test
        seen, decided = ({*facts.model_speaker[mask], *facts.test_speaker[mask]} for mask in (train, test))
        assert not seen & decided
        assert len(set(facts.gender[train | test])) == 1
    assert (tested == 1).all()
    assert len(list(TrialSplits(facts, study.trials.is_target)(tested == 1))) == min(speakers, 30)


def test_no_threshold_moves_with_its_trials_speakers(tmp_path):
    study = make_study(tmp_path, impostors=0)
    scores, facts = study.scores(), study.facts
    involved = (facts.model_speaker == 3) | (facts.test_speaker == 3)
    changed = replace(scores, values=np.where(involved, 3 - scores.values, scores.values))
    before, after = (s.values - with_held_out_thresholds(s, facts, "all-lapses").margins[0] for s in (scores, changed))
    np.testing.assert_allclose(before[involved], after[involved])
    assert not np.allclose(before, after)


@pytest.mark.parametrize("options", [[], ["--leave-one-out"], ["--leave-one-out", "--train-on", "all-lapses"]])
def test_shuffled_lines_give_the_same_figures(run, tmp_path, options):
    study = make_study(tmp_path, speakers=40)
    text = save(tmp_path / "scores", study.scores())
    command = ["eval-hter", "--json", *options, *(["--data", study.data] if options else []), text, study.key]
    before = run(*command).stdout
    for seed, path in enumerate([text, study.key]):
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(random.Random(seed).sample(lines, len(lines))))
    assert run(*command).stdout == before


def test_what_leave_one_out_lacks_is_named(run, tmp_path):
    study = make_study(tmp_path, speakers=3)
    text = save(tmp_path / "scores", study.scores())
    command = ("set-thresholds", text, study.key, study.data, tmp_path / "out.h5")
    assert "same gender other than s1" in run(*command, status=1).stderr
    thin = run(*command[:-1], tmp_path / "thin.h5", "--train-on", "all-lapses").stderr
    decided = read_scores(tmp_path / "thin.h5")[0]
    assert "too few female speakers" in thin
    women = study.facts.gender == "f"
    np.testing.assert_array_equal(decided.margins_within_gender[:, women], decided.margins[:, women])
    (study.data / "utt2age").unlink()
    assert "--train-on all-lapses" in run(*command, status=1).stderr
    assert not (tmp_path / "out.h5").exists()
    for options in (["--leave-one-out"], ["--costs", "2"], ["--lapse-bands", "5,1"], ["--threshold", "nan"]):
        run("eval-hter", *options, text, study.key, status=2)


def test_eval_hter_says_what_its_figures_rest_on(run, tmp_path):
    study = make_study(tmp_path)
    plain = save(tmp_path / "scores", study.scores())
    calibrated = save(tmp_path / "llrs.h5", replace(study.scores(), calibrated=True))
    printed = run("eval-hter", "--compare", calibrated, plain, study.key).stdout
    for phrase in ("minimum half total error rate", "same-person trials link", "likelihood ratios", "ratio under 1"):
        assert phrase in printed
    result = json.loads(run("eval-hter", "--json", "--compare", plain, calibrated, study.key).stdout)
    assert (result["threshold"], result["hter_is_minimum"]) == (0, False)
    assert result["comparison"]["hter"]["difference"] == pytest.approx(result["hter"] - result["other"]["hter"])


def test_a_condition_without_targets_is_null(run, tmp_path):
    study = make_study(tmp_path)
    text = save(tmp_path / "scores", study.scores())
    lines = np.array(study.key.read_text().splitlines(keepends=True))
    study.key.write_text("".join(lines[~(study.trials.is_target & (study.facts.gender == "f"))]))
    command = ("eval-hter", "--threshold", 1, "--compare", text, "--data", study.data, text, study.key)
    female = json.loads(run(*command, "--json").stdout, parse_constant=pytest.fail)["by_gender"]["female"]
    assert female["eer"] is female["hter"] is female["min_dcf"] is female["intervals"]["eer"] is None
    assert female["far"] > 0
    assert "nan" not in run(*command).stdout


def test_eval_hter_loads_no_heavy_library():
    code = "import sys, speaker_age.cli.stages.evaluation.eval_hter; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "numba", "sklearn", "matplotlib", "soundfile", "jinja2"} & set(loaded)
