"""Drawing trials and attempts takes work in proportion to the recordings, not to their square."""

import sys

import numpy as np

from speaker_age.protocol import cross_age_trials, histories
from speaker_age.protocol.bands import Band
from speaker_age.protocol.cross_age_trials import Target, draw_impostors
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.trials import Trials


def elements_handled(work):
    """The sizes of the arrays that the functions of histories.py hold when they return, summed over all calls."""
    total = 0

    def count(frame, event, _):
        nonlocal total
        if event == "return" and frame.f_code.co_filename == histories.__file__:
            total += sum(value.size for value in frame.f_locals.values() if isinstance(value, np.ndarray))

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return total


def test_a_few_hundred_histories_cost_little_in_a_large_collection():
    def work(tracked, takes):
        """`tracked` people with two recordings each, beside one impostor with `takes`."""
        utt2spk = {f"p{n}-{take}": f"p{n}" for n in range(tracked) for take in (0, 1)}
        utt2spk |= {f"x{take}": "x" for take in range(takes)}
        dates = dict(zip(utt2spk, np.random.default_rng(0).uniform(2000, 2020, len(utt2spk)).tolist(), strict=True))
        dates |= {f"p{n}-0": 1999.0 for n in range(tracked)}
        data, pairs = DataDir(utt2spk, utt2date=dates), [(f"p{n}-0", f"p{n}-1") for n in range(tracked)]
        assert histories.list_attempts(data, Trials.of_pairs(pairs), 0).labels.sum() == tracked
        return elements_handled(lambda: histories.list_attempts(data, Trials.of_pairs(pairs), 0))

    assert 5000 < work(200, 5000) < 1.5 * (work(200, 1) + work(1, 5000))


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
    size, compared, mismatch = 100_000, [], cross_age_trials.mismatch
    monkeypatch.setattr(cross_age_trials, "mismatch", lambda *given: compared.append(len(given[2])) or mismatch(*given))
    seconds = {str(row): 100.0 if row % 200 < 2 else 3.0 for row in range(size)}
    recordings = DataDir({name: str(int(name) // 2) for name in seconds}, utt2dur=seconds).recordings
    targets = [Target(row, row + 1, Band(0, 1)) for row in range(0, 4000, 200)]
    drawn = list(draw_impostors(recordings, targets, 1, 5, np.random.default_rng(0)))
    assert all(recordings.seconds[tests].tolist() == [100] for tests in drawn) and sum(compared) < size
