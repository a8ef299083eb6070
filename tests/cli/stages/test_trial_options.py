"""The options of the stages that list trials and decide them, each by its effect."""

import numpy as np
import pytest
from input_files import write_tables

from speaker_age.io.archive.reading import open_archive
from speaker_age.io.kinds.calibrations import calibrations_of
from speaker_age.io.kinds.scores import read_scores


@pytest.fixture
def people(tmp_path):
    """Eight ageing speakers with five recordings each, and two impostors."""
    ages = {f"p{person}-{take}": 30 + 3 * take for person in range(10) for take in range(5)}
    return write_tables(
        tmp_path / "data",
        utt2spk="".join(f"{name} {name[:2]}\n" for name in ages),
        utt2age="".join(f"{name} {age}\n" for name, age in ages.items()),
        spk2role="".join(f"p{person} {'ageing' if person < 8 else 'impostor'}\n" for person in range(10)),
    )


def trials_of(path):
    return [line.split() for line in path.read_text().splitlines()]


def test_a_study_is_sampled_down_to_its_limit_by_its_seed(run, people, tmp_path):
    def listed(*options):
        run("make-study", *options, people, tmp_path / "study")
        return trials_of(tmp_path / "study/trials")

    assert len(listed("--max-trials", 100)) <= 100 < len(listed())
    assert listed("--max-trials", 100, "--seed", 1) != listed("--max-trials", 100)


def test_ageing_speakers_are_each_others_impostors_only_if_asked(run, people, tmp_path):
    def impostors(*options):
        run("make-protocol", *options, people, tmp_path / "protocol")
        return {test[:2] for _, test, label in trials_of(tmp_path / "protocol/trials") if label == "nontarget"}

    assert impostors() == {"p8", "p9"} and len(impostors("--mutual")) == 10


def test_attempts_follow_their_seed_and_may_be_empty(run, people, tmp_path):
    def listed(trials, *options, status=0):
        (tmp_path / "trials").write_text(trials)
        run("list-attempts", *options, tmp_path / "trials", people, tmp_path / "attempts", status=status)
        return trials_of(tmp_path / "attempts")

    assert listed("p0-0 p0-4\n") != listed("p0-0 p0-4\n", "--seed", 1)
    assert listed("p0-4 p0-0\n", status=1) and not listed("p0-4 p0-0\n", "--allow-empty")


@pytest.fixture
def scored(run, people, tmp_path):
    """Synthetic scores in which nobody ages."""
    run("make-study", "--max-trials", 400, people, study := tmp_path / "study")
    rng, scores = np.random.default_rng(0), tmp_path / "scores"
    rows = trials_of(study / "trials")
    scores.write_text("".join(f"{model} {test} {rng.normal(2 * (label == 'target'))}\n" for model, test, label in rows))
    return scores, study / "trials", study


def test_a_low_cost_shrinks_the_classifiers_margins(run, scored, tmp_path):
    def spread(cost):
        run("stack-classify", "--draws", 1, "--cost", cost, *scored, tmp_path / "out.h5")
        return read_scores(tmp_path / "out.h5")[0].values.std()

    assert spread(1e-5) < 0.1 * spread(1)


def test_a_term_without_a_gain_is_dropped_only_if_asked(run, scored, tmp_path):
    def terms(*options):
        run("train-calibration", "--terms", "lapse", *options, "--data", scored[2], *scored[:2], tmp_path / "out.h5")
        return list(calibrations_of(open_archive(tmp_path / "out.h5")).informed.weights)

    assert terms() == ["score", "lapse"] and terms("--select-terms") == ["score"]
