"""A column of the user's, from its title to a calibration's term. The scores are synthetic."""

import numpy as np
import pytest
from input_files import write_tables

from speaker_age.io.kinds.scores import read_scores


@pytest.fixture
def folder(tmp_path):
    """Six people, whose first recording enrols. Only one enrolment is on wax."""
    rng, people = np.random.default_rng(0), "abcdef"
    names = [f"{who}{take}" for who in people for take in range(5)]
    pairs = [(f"{who}0", test, who == test[0]) for who in people for test in names if test[1] != "0"]
    media = {name: rng.choice(["tape", "disc"]) for name in names} | {"a0": "wax"}
    write_tables(
        tmp_path / "data",
        utt2spk="".join(f"{name} {name[0]}\n" for name in names),
        utt2age="".join(f"{name} 3{name[1]}\n" for name in names),
    )
    (tmp_path / "data/utt2tape_type").write_text("".join(f"{name} {medium}\n" for name, medium in media.items()))
    write_tables(
        tmp_path,
        trials="".join(f"{model} {test} {'target' if same else 'nontarget'}\n" for model, test, same in pairs),
        scores="".join(f"{model} {test} {rng.normal(3 * same)}\n" for model, test, same in pairs),
    )
    return tmp_path


def test_a_term_is_named_as_its_column_is_titled_and_the_advice_works(run, folder):
    data, scores, trials, calibration = (folder / name for name in ("data", "scores", "trials", "calibration.h5"))
    trained = run("train-calibration", "--data", data, "--terms", "Tape Type, Lapse", scores, trials, calibration)
    assert "lapse " in trained.stderr and "difference in tape_type" in trained.stderr
    refused = run("apply-calibration", "--years", "2", calibration, scores, folder / "out.h5", status=1)
    assert "tape_type; give --data or --blind" in refused.stderr
    applied = run("apply-calibration", "--years", "2", "--data", data, calibration, scores, folder / "out.h5")
    assert '"test\'s tape_type wax" never varied' not in applied.stderr  # no test is on wax
    table = data / "utt2tape_type"
    table.write_text("".join(f"{line.split()[0]} wax\n" for line in table.read_text().splitlines()))
    applied = run("apply-calibration", "--data", data, calibration, scores, folder / "out.h5")
    assert '"test\'s tape_type wax" never varied among the targets in training, but differs in 144' in applied.stderr


def test_a_merge_counts_the_folds_of_all_its_parts(run, folder):
    inputs, chosen, fixed = [folder / name for name in ("scores", "trials", "data")], folder / "a.h5", folder / "b.h5"
    run("cross-calibrate", "--draws", "1", "--terms", "lapse", "--select-terms", *inputs, chosen)
    run("merge-scores", "--distinct", chosen, chosen, folder / "merged.h5")
    part, merged = (read_scores(path)[0] for path in (chosen, folder / "merged.h5"))
    assert f"in {2 * part.rule.folds_with_terms} of its {2 * part.rule.choosing_folds} trainings" in str(merged.rule)
    np.testing.assert_array_equal(merged.ranking, np.tile(part.ranking, 2))
    run("cross-calibrate", "--draws", "1", "--terms", "lapse", *inputs, fixed)
    refused = run("merge-scores", "--distinct", chosen, fixed, folder / "other.h5", status=1)
    assert "decided differently" in refused.stderr
