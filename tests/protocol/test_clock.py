"""Every protocol times a person's recordings by the same clock."""

import pytest

from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.selection import ANY_AGE, select_chains
from speaker_age.protocol.study import plan_study
from speaker_age.protocol.visits import Utterances


def two_people(dates, ages):
    """Each has the recordings a to d. None is unknown."""

    def table(values):
        return {f"{who}{take}": x for who in "pq" for take, x in zip("abcd", values, strict=True) if x is not None}

    utt2spk = {name: name[0] for name in table([0] * 4)}
    return DataDir(utt2spk, {"p": "f", "q": "f"}, table(ages), table(dates))


@pytest.mark.parametrize(
    ("dates", "ages", "by_age", "earlier", "later"),
    [
        ([2010, 2000, None, None], [None, None, 30, 40], False, "pb", "pa"),  # a tie
        ([2010, 2000, None, None], [30, 30, 30, 30], False, "pb", "pa"),  # the one age of spk2age
        ([2000, None, None, None], [None, None, 40, 30], True, "pd", "pc"),
        ([None, 2000, 2010, None], [30, None, None, None], False, "pb", "pc"),
    ],
)
def test_training_trials_and_tracking_agree(dates, ages, by_age, earlier, later):
    data = two_people(dates, ages)
    assert select_chains(data, ANY_AGE)["p"] == [earlier, later]
    study = plan_study(data, 1000, 0)
    targets = [study.trials.name(row) for row in study.trials.labels.nonzero()[0]]
    assert targets[0] == f"{earlier} {later}" and study.facts.lapse[study.trials.labels].tolist() == [10, 10]
    assert any(note.sentence.startswith("4 recordings give no target") for note in study.notes)
    assert set(Utterances.of(data, list(data.utt2spk), list(data.utt2spk.values())).by_age) == {by_age}


def test_one_age_is_a_clock_where_there_is_no_date():
    data = two_people([None] * 4, [30] * 4)
    assert data.clock(["pa", "pb"]) is data.utt2age
