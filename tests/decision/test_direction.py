import json
from dataclasses import replace

import numpy as np
import pytest
from ageing_scores import make_study, save
from input_files import write_tables

from speaker_age.decision.direction import as_similarities
from speaker_age.errors import DataError
from speaker_age.io.kinds.scores import read_scores


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path)


@pytest.fixture
def files(study, tmp_path):
    scores = study.scores()
    return save(tmp_path / "scores", scores), save(tmp_path / "distances", replace(scores, values=-scores.values))


@pytest.mark.parametrize("speakers", [3, 6, 14])
def test_scores_at_chance_pass_however_much_speakers_differ(tmp_path, speakers):
    study, random = make_study(tmp_path, speakers), np.random.default_rng(0)
    for spread in np.tile([0, 1], 50):
        effects = spread * random.normal(size=len(study.facts.speakers))[study.facts.test_speaker]
        scores = replace(study.scores(), values=effects + random.normal(size=len(effects)))
        assert as_similarities(scores) is scores


def test_weak_distances_are_refused_but_not_a_trained_control(study):
    scores = study.scores(-2)
    with pytest.raises(DataError, match="give --negate"):
        as_similarities(scores)
    control = replace(scores, margins=scores.values[None])
    assert as_similarities(control) is control
    assert as_similarities(control, negate=True).margins is None


def test_eval_hter_refuses_distances_until_they_are_negated(run, study, files):
    scores, distances = files
    refusal = run("eval-hter", distances, study.key, status=1).stderr
    assert str(distances) in refusal and "give --negate" in refusal
    assert "Leave out --negate" in run("eval-hter", "--negate", scores, study.key, status=1).stderr
    assert run("eval-hter", "--negate", distances, study.key).stdout == run("eval-hter", scores, study.key).stdout
    paired = ("eval-hter", "--json", "--compare", distances, scores, study.key)
    assert "--negate-other" in run(*paired, status=1).stderr
    assert json.loads(run(*paired, "--negate-other").stdout)["comparison"]["eer"]["difference"] == 0


def test_report_negates_the_named_system(run, study, files, tmp_path):
    command = ("report", "--system", f"a={files[0]}", "--system", f"b={files[1]}", study.key, tmp_path / "work")
    assert "give --negate b" in run(*command, status=1).stderr
    run(*command, "--negate", "c", status=2)
    run(*command, "--negate", "b")
    systems = json.loads((tmp_path / "work" / "results.json").read_text())["systems"]
    assert systems["a"] == systems["b"]


@pytest.mark.parametrize("stage", ["set-thresholds", "cross-calibrate"])
def test_decisions_on_negated_distances_are_those_on_the_scores(run, study, files, tmp_path, stage):
    scores, distances = files
    assert "give --negate" in run(stage, distances, study.key, study.data, tmp_path / "b.h5", status=1).stderr
    run(stage, scores, study.key, study.data, tmp_path / "a.h5")
    run(stage, "--negate", distances, study.key, study.data, tmp_path / "b.h5")
    assert read_scores(tmp_path / "b.h5")[0].margins == pytest.approx(read_scores(tmp_path / "a.h5")[0].margins)


def test_a_calibration_trained_with_negate_takes_distances(run, study, files, tmp_path):
    assert "give --negate" in run("train-calibration", files[1], study.key, tmp_path / "no.h5", status=1).stderr
    ratios = []
    for path, options in zip(files, ([], ["--negate"]), strict=True):
        assert "don't score" not in run("train-calibration", *options, path, study.key, f"{path}-map.h5").stderr
        run("apply-calibration", f"{path}-map.h5", path, f"{path}.h5")
        ratios.append(read_scores(path.with_suffix(".h5"))[0].values)
    assert ratios[1] == pytest.approx(ratios[0], abs=1e-4)


def test_a_column_titled_distance_needs_negate_where_no_labels_can_tell(run, tmp_path):
    (scores := tmp_path / "scores").write_text("model test distance\na1 a2 0.1\nb1 b2 0.2\n")
    data = write_tables(tmp_path / "data", utt2spk="a1 a\na2 a\nb1 b\nb2 b\n")
    words = "eval-hter", "--json", "--data", data, scores
    assert "these are distances" in run(*words, "--threshold", 0.4, status=1).stderr
    assert json.loads(run(*words, "--negate", "--threshold", -0.4).stdout)["frr"] == 0
