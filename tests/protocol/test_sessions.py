"""One person's one day is one session. A year, a month or an age is not."""

import csv
import datetime
import json

import numpy as np
import pytest
from input_files import write_manifest

from speaker_age.io.corpus.datadir import read_data_dir, write_data_dir
from speaker_age.io.corpus.dates import parse_date
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import Trials
from speaker_age.systems.casework.case import KNOWN, QUESTIONED, Case, CaseRecording


def kind_of_pair(folder):
    facts = trial_facts(read_data_dir(folder), Trials.of_pairs([("a", "b")]))
    return "one" if facts.same_session[0] else "doubtful" if facts.maybe_same_session[0] else "two"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"date": "2004-06-30"}, {"date": "30 June 2004 14:05"}, "one"),
        ({"date": "2004-01-01"}, {"date": "2004-01-01"}, "one"),
        ({"date": "2004-06-01"}, {"date": "2004-06-01"}, "one"),
        ({"date": "2004-06-30"}, {"date": "2004-07-01"}, "two"),
        ({"date": "2004"}, {"date": "2004"}, "doubtful"),
        ({"date": "2004"}, {"date": "2004-01-01"}, "doubtful"),
        ({"date": "2004.5"}, {"date": "2004.5"}, "doubtful"),
        ({"date": "2004-06"}, {"date": "June 2004"}, "doubtful"),
        ({"age": "41.09"}, {"age": "41.09"}, "doubtful"),
        ({"date": "2004-06-30", "session": "am"}, {"date": "2004-06-30", "session": "pm"}, "two"),
        ({"date": "2004-06-30", "session": "am"}, {"date": "2004-06-30", "session": ""}, "one"),
        ({"date": "2004", "session": "x"}, {"date": "2004", "session": "y"}, "two"),
        ({"date": "2004-06-30"}, {"date": "2004-06-30", "speaker": "bob"}, "two"),
    ],
)
def test_sessions_from_a_manifest_outlast_a_copy(run, tmp_path, first, second, expected):
    rows = [{"id": "a", "speaker": "ann"} | first, {"id": "b", "speaker": "ann"} | second]
    write_manifest(tmp_path / "manifest.csv", rows)
    run("prepare-data", "--no-audio", tmp_path / "manifest.csv", tmp_path / "data")
    assert kind_of_pair(tmp_path / "data") == expected


@pytest.mark.parametrize(
    ("date", "expected"),
    [("2004.494536", "one"), ("2004-01-01", "one"), ("2004.415301", "doubtful"), ("2004.4951", "doubtful")],
)
def test_a_data_directory_without_sessions_shows_its_days(tmp_path, date, expected):
    """Version 0.3.0 wrote 30 June as 2004.494536, and both 1 June and the whole of June as 2004.415301."""
    write_data_dir(tmp_path, {"utt2spk": {"a": "ann", "b": "ann"}, "utt2date": {"a": date, "b": date}})
    assert kind_of_pair(tmp_path) == expected


def test_a_log_s_attempts_on_the_day_of_enrolment_are_of_its_session(run, tmp_path):
    dates = ["2020-01-01T09:00", "2020-01-02", "2021-01-01"]
    write_manifest(
        tmp_path / "log.csv", [{"user": "u", "enrolled": "2020-01-01", "date": d, "score": 1} for d in dates]
    )
    run("import-log", tmp_path / "log.csv", tmp_path / "log")
    facts = trial_facts(read_data_dir(tmp_path / "log"), read_trials(tmp_path / "log/trials"))
    assert facts.same_session.tolist() == [True, False, False]


@pytest.mark.parametrize(("date", "sessions", "shared"), [("2004-01-01", 1, True), ("2004", 2, False)])
def test_a_case_s_recordings_of_one_day_are_one_session(date, sessions, shared):
    sides = enumerate([KNOWN, KNOWN, QUESTIONED])
    case = Case([CaseRecording(side, str(n), [], 8000, 8000, [], 1, date=parse_date(date)) for n, side in sides])
    assert (case.sessions(KNOWN), case.sides_share_a_session()) == (sessions, shared)


@pytest.mark.parametrize("precision", ["%Y-%m-%d", "%Y"])
def test_videos_with_random_dates_show_no_drift(run, test_data, tmp_path, precision):
    rng, dates = np.random.default_rng(0), {}
    with (test_data / "voxceleb1/test-manifest.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        date = dates.setdefault(
            row.pop("session"), datetime.date(2000, 1, 1) + datetime.timedelta(rng.uniform(0, 5500))
        )
        row["date"] = date.strftime(precision)
        del row["age"]
    write_manifest(tmp_path / "manifest.csv", rows)
    data, study, vectors, backend, scores = (tmp_path / name for name in ("data", "study", "e.h5", "b.h5", "s.h5"))
    run("prepare-data", "--no-audio", tmp_path / "manifest.csv", data)
    run("import-embeddings", "--data", data, test_data / "voxceleb1/test-ecapa.npz", vectors)
    run("make-study", "--max-trials", 30_000, data, study)
    run("train-backend", "--method", "cosine", "--no-centre", vectors, study, backend)
    run("score-embeddings", backend, vectors, vectors, study / "trials", scores)
    drift = json.loads(run("measure-drift", "--json", scores, study / "trials", study).stdout)
    assert abs(drift["per_decade"]) < 0.25
