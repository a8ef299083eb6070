"""Impostors have the targets' conditions, and a list in which they don't has a flaw."""

from dataclasses import replace

import numpy as np
import pytest

from speaker_age.cli.equipment import read_equipment
from speaker_age.io.corpus.datadir import label_tables, read_data_dir, write_data_dir
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.protocol import cross_age_trials
from speaker_age.protocol.flaws import condition_leaks
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.like_conditions import balanced, condition_groups
from speaker_age.protocol.study import plan_study
from speaker_age.protocol.trial_facts import trial_facts

MEDIUM = {"medium": lambda take, _: "phone" if take else "room"}
BANDWIDTH = {"bandwidth": lambda take, rng: rng.normal(3400 if take else 7600, 100)}
UNIFORM = {"snr": lambda _, rng: rng.normal(30, 2), "codec": lambda *_: "flac"}


def collection(columns, people=160, takes=2):
    """Everyone's first recording is in a room, and the later ones are by phone."""
    rng = np.random.default_rng(0)
    takes_of = {f"p{person}-{take}": (person, take) for person in range(people) for take in range(takes)}
    return DataDir(
        {name: f"p{person}" for name, (person, _) in takes_of.items()},
        {f"p{person}": "mf"[person % 2] for person in range(people)},
        {name: 30 + person % 11 + 3 * take for name, (person, take) in takes_of.items()},
        covariates={
            column: {name: str(value(take, rng)) for name, (_, take) in takes_of.items()}
            for column, value in columns.items()
        },
    )


def leaks(data, trials, names):
    return condition_leaks(trials, trial_facts(data, trials, names), names)


@pytest.mark.parametrize("columns", [MEDIUM, BANDWIDTH])
def test_impostors_keep_gender_and_age_and_take_the_test_s_conditions(columns):
    data, names = collection(columns), list(columns)
    assert names[0] in str(*leaks(data, plan_study(data, 10_000, 0).trials, names))
    trials = plan_study(data, 10_000, 0, names).trials
    assert not leaks(data, trials, names) and (~trials.labels).sum() > 10 * trials.labels.sum()
    for model, test in (trials.name(trial).split() for trial in range(len(trials))):
        assert test.endswith("-1") and abs(data.utt2age[test] - data.utt2age[model] - 3) <= 5
        assert data.spk2gender[data.utt2spk[model]] == data.spk2gender[data.utt2spk[test]]


def test_uniform_conditions_change_no_trial():
    data = collection(UNIFORM)
    plain, matched = (plan_study(data, 5000, 0, names).trials for names in ([], list(UNIFORM)))
    assert list(map(plain.name, range(len(plain)))) == list(map(matched.name, range(len(matched))))
    assert not leaks(data, plain, list(UNIFORM))


def test_a_device_of_each_person_s_own_cannot_be_matched_and_is_a_flaw():
    data = collection({})
    data = replace(data, covariates={"device": data.utt2spk})
    trials = plan_study(data, 5000, 0, ["device"]).trials
    assert "how often the device changes" in str(*leaks(data, trials, ["device"]))


def test_a_few_odd_recordings_join_a_group_that_has_impostors():
    data = collection({"snr": lambda *_: 30, "medium": lambda *_: "tape"}, people=20)
    data.covariates["snr"] |= {"p0-0": "0", "p0-1": "0"}
    data.covariates["medium"] |= {"p1-0": "disc"}
    del data.covariates["snr"]["p2-0"], data.covariates["medium"]["p3-0"]
    table = data.recordings
    groups = condition_groups(table, ["medium", "snr"])
    assert all(len(set(table.speaker[groups == group])) >= 3 for group in set(groups))


def test_a_common_condition_has_no_more_impostors_for_each_target():
    groups, is_target = np.repeat([0, 1, 0, 1, 2], [10, 10, 500, 50, 30]), np.arange(600) < 20
    kept = balanced(np.zeros(600, int), groups, is_target, np.random.default_rng(0))
    assert kept[is_target].all() and np.bincount(groups[kept & ~is_target]).tolist() == [50, 50]


def test_matching_compares_no_more_recordings_in_a_larger_collection(monkeypatch):
    compared, mismatch = [], cross_age_trials.mismatch
    monkeypatch.setattr(cross_age_trials, "mismatch", lambda *given: compared.append(len(given[2])) or mismatch(*given))
    for people in (300, 1200):
        compared.clear()
        plan_study(collection(MEDIUM | UNIFORM, people), 3 * people, 0, ["medium", "snr"])
        assert sum(compared) <= 40 * people


@pytest.mark.parametrize("stage", ["make-study", "make-trials", "make-protocol"])
def test_each_stage_matches_by_default_and_as_asked(run, tmp_path, stage):
    data = collection(MEDIUM | {"source": MEDIUM["medium"]}, people=30)
    data = replace(data, spk2role={f"p{person}": "ageing" if person < 16 else "impostor" for person in range(30)})
    write_data_dir(tmp_path / "data", label_tables(data))

    def has_room_tests(*options):
        run(stage, *options, tmp_path / "data", out := tmp_path / "-".join(["out", *options]))
        return any(test.endswith("-0") for test in read_trials(out / "trials" if out.is_dir() else out).tests)

    assert not has_room_tests() and not has_room_tests("--adjust-for", "source")
    assert has_room_tests("--adjust-for", "none")
    assert (
        "no covariate is called 'mic'"
        in run(stage, "--adjust-for", "mic", tmp_path / "data", tmp_path / "x", status=1).stderr
    )


def test_the_measured_length_is_no_condition_of_trials_that_are_cut(made, tmp_path):
    data, quality = read_data_dir(made / "data"), [made / "measure-quality"]
    (tmp_path / "test.spans").touch()
    whole, cut = (read_equipment(each, quality, None).names for each in (data, replace(data, path=tmp_path)))
    assert set(whole) - set(cut) == {"speech_seconds"}
