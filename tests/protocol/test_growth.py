"""Drawing trials and attempts takes work in proportion to the recordings, not to their square."""

import time

import numpy as np

from speaker_age.protocol import histories
from speaker_age.protocol.cross_age_trials import Target, Timeline, draw_impostors
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.trials import Trials


def test_a_few_hundred_histories_cost_little_in_a_large_collection():
    def seconds(tracked, takes):
        """`tracked` people with two recordings each, beside one impostor with `takes`."""
        utt2spk = {f"p{n}-{take}": f"p{n}" for n in range(tracked) for take in (0, 1)}
        utt2spk |= {f"x{take}": "x" for take in range(takes)}
        dates = dict(zip(utt2spk, np.random.default_rng(0).uniform(2000, 2020, len(utt2spk)).tolist(), strict=True))
        dates |= {f"p{n}-0": 1999.0 for n in range(tracked)}
        trials, start = Trials.of_pairs([(f"p{n}-0", f"p{n}-1") for n in range(tracked)]), time.process_time()
        assert histories.list_attempts(DataDir(utt2spk, utt2date=dates), trials, 0).labels.sum() == tracked
        return time.process_time() - start

    assert seconds(500, 30_000) < 3 * (seconds(500, 1) + seconds(1, 30_000))


def test_an_impostor_is_one_of_the_next_recordings_of_other_people(monkeypatch):
    monkeypatch.setattr(histories, "NEAREST", 1)
    rng = np.random.default_rng(0)
    utt2spk = {f"u{n}": f"p{rng.integers(3)}" for n in range(60)}
    dates = {name: 2000.0 + n for n, name in enumerate(utt2spk)}
    data = DataDir(utt2spk, utt2date=dates)
    for speaker in ("p0", "p1", "p2"):
        own, others = ([name for name in utt2spk if (utt2spk[name] == speaker) == same] for same in (True, False))
        listed = histories.list_attempts(data, Trials.of_pairs([(own[0], own[-1])]), 0)
        expected = {next((name for name in others if dates[name] > dates[visit]), others[-1]) for visit in own[1:]}
        assert {listed.tests[test] for test in listed.test_index[~listed.labels]} == expected


def test_an_unusual_length_does_not_search_the_whole_collection(monkeypatch):
    size, compared, mismatch = 100_000, [], Timeline.mismatch
    monkeypatch.setattr(Timeline, "mismatch", lambda *given: compared.append(len(given[2])) or mismatch(*given))
    rows, unknown = np.arange(size), np.full(size, np.nan)
    recordings = Timeline(rows // 2, unknown, unknown, np.where(rows % 200 < 2, 100.0, 3.0), unknown)
    targets = [Target(row, row + 1, (0, 1)) for row in range(0, 4000, 200)]
    drawn = list(draw_impostors(recordings, targets, 1, 5, np.random.default_rng(0)))
    assert all(recordings.seconds[tests].tolist() == [100] for tests in drawn) and sum(compared) < size
