import datetime
import json
from dataclasses import replace

import numpy as np
import pytest
from input_files import contents, write_tables

from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.corpus.log_dir import LogDir
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.protocol.trial_facts import trial_facts

LOG = """User ID,Timestamp,Enrolled On,Score,Label,Sex,DOB,Decision
Ann Lee,2010-07-02 09:00,2000-07-02,1.5,genuine,F,1960-07-02,accept
Ann Lee,2012-07-02 09:00,2000-07-02,-2,impostor,,,reject
Ann Lee,2016-07-02 09:00,2012-07-02,0.25,genuine,,,accept
"""


def test_a_log_becomes_scores_trials_and_data(tmp_path, run):
    (tmp_path / "log.csv").write_text(LOG.replace("2010-07-02", "2008-07-02"))
    assert "keeping as covariates: decision" in run("import-log", tmp_path / "log.csv", tmp_path / "data").stderr
    tables, first, second = contents(tmp_path / "data"), "Ann_Lee@2000.5", "Ann_Lee@2012.5"
    assert tables["scores"] == f"{first} attempt-1 1.5\n{first} attempt-2 -2.0\n{second} attempt-3 0.25\n"
    assert tables["trials"] == f"{first} attempt-1 target\n{first} attempt-2 nontarget\n{second} attempt-3 target\n"
    assert tables["utt2age"] == f"{first} 40\n{second} 52\nattempt-1 48\nattempt-3 56\n"
    assert "attempt-2 2012.5\n" in tables["utt2date"] and tables["spk2gender"] == "Ann_Lee f\n"
    run("validate-data", "--no-audio", tmp_path / "data")


@pytest.mark.parametrize(
    ("old", "new", "cause", "cure"),
    [
        ("Enrolled On", "Since", "--column enrolment_date=TITLE", ["--column", "enrolment_date=Since"]),
        ("impostor", "reject", "line 3: 'reject' is not a label", ["--column", "label="]),
        ("impostor", "", "line 3: the label is blank", ["--column", "label="]),
        ("2010-07-02", "07/02/2010", "line 2: date: 07/02/2010 could have", ["--date-order", "month-first"]),
        ("2010-07-02", "1999-07-02", "line 2: the attempt is dated before its enrolment", None),
        ("2012-07-02,0.25", ",0.25", "line 4: enrolment_date: it is blank", None),
        ("-2", "", "line 3: the score is blank", None),
        ("genuine,,", "genuine,M,", "line 4: the user Ann_Lee has two genders", None),
        ("1960", "1860", "give an age of 140", None),
    ],
)
def test_bad_logs_and_their_cures(tmp_path, run, old, new, cause, cure):
    (tmp_path / "log.csv").write_text(LOG.replace(old, new))
    message = run("import-log", tmp_path / "log.csv", tmp_path / "data", status=1).stderr
    assert "log.csv" in message and cause in message and not (tmp_path / "data").exists()
    if cure:
        assert "3 attempts" in run("import-log", *cure, tmp_path / "log.csv", tmp_path / "data").stderr


def test_a_log_without_labels_gives_rejection_rates_and_drift(tmp_path, run):
    random, enrolled = np.random.default_rng(0), datetime.date(2005, 1, 15)
    days = random.integers(1, 3600, (30, 10))
    scores = (3 + random.normal(0, 0.3, (30, 1)) - days / 3652.5 + random.normal(0, 0.2, days.shape)).round(3)
    rows = [
        f"u{user};{enrolled + datetime.timedelta(int(day)):%d/%m/%Y};{enrolled:%d/%m/%Y};{scores[user, n]}\n"
        for (user, n), day in np.ndenumerate(days)
    ]
    (tmp_path / "log.csv").write_text("user;date;enrolment date;score\n" + "".join(rows).replace(".", ","))
    data = tmp_path / "data"
    run("import-log", tmp_path / "log.csv", data)
    files = data / "scores", data / "trials"

    assert "give eval-hter --threshold and --data" in run("eval-hter", *files, status=1).stderr
    words = ("eval-hter", "--threshold", 2.2, "--data", data, *files)
    assert "The trials have no labels" in run(*words).stdout
    result = json.loads(run(*words, "--json").stdout)
    assert (result["labels"], result["far"], result["eer"]) == ("utt2spk", None, None)
    assert result["frr"] == pytest.approx(100 * np.mean(scores < 2.2))
    assert result["by_lapse"]["8+"]["frr"] == pytest.approx(100 * np.mean(scores[days >= 2922] < 2.2))

    drift = json.loads(run("measure-drift", "--json", "--threshold", 2.2, *files, data).stdout)
    assert drift["score_per_decade"] == pytest.approx(-1, abs=0.1)
    assert drift["by_lapse"]["8+"]["frr"] == result["by_lapse"]["8+"]["frr"]

    (data / "utt2spk").write_text((data / "utt2spk").read_text().replace("attempt-001 u0\n", ""))
    assert "utt2spk lacks the test of 1" in run(*words, status=1).stderr


def test_the_only_copy_of_a_rotated_log_is_not_replaced(tmp_path, run):
    (tmp_path / "a.csv").write_text(LOG)
    (tmp_path / "b.csv").write_text(LOG.replace("Ann", "Bea"))
    run("import-log", tmp_path / "a.csv", tmp_path / "data")
    before = contents(tmp_path / "data")
    (tmp_path / "a.csv").unlink()
    assert "is gone" in run("import-log", tmp_path / "b.csv", tmp_path / "data", status=1).stderr
    assert contents(tmp_path / "data") == before


def test_a_score_file_of_distances_without_labels_needs_negate(tmp_path, run):
    (tmp_path / "scores").write_text("model test cosine_distance\nm a 0.1\nm b 0.2\nm c 0.3\nm d 0.9\n")
    data = write_tables(tmp_path / "data", utt2spk="".join(f"{name} s\n" for name in "mabcd"))
    words = ("eval-hter", "--json", "--data", data, tmp_path / "scores")
    assert "Give --negate" in run(*words, "--threshold", 0.4, status=1).stderr
    assert "give --threshold=-0.4" in run(*words, "--negate", "--threshold", 0.4, status=1).stderr
    assert json.loads(run(*words, "--negate", "--threshold", -0.4).stdout)["frr"] == 25


def test_a_blank_among_the_tries_is_named(tmp_path, run):
    rows = "".join(f"a,2010,1,2020,{number}\n" for number in ("1", "1", "", "2", "1"))
    (tmp_path / "log.csv").write_text(f"user,enrolled,score,date,try\n{rows}")
    assert "line 4: the try has no number" in run("import-log", tmp_path / "log.csv", tmp_path / "data").stderr


def tries_of(tmp_path, run, header, cells):
    (tmp_path / "log.csv").write_text(f"user,enrolled,score,{header}\n" + "".join(f"a,2010,1,{own}\n" for own in cells))
    run("import-log", tmp_path / "log.csv", tmp_path / "data")
    return [int(number) for number in read_data_dir(tmp_path / "data").covariates["try_in_visit"].values()]


@pytest.mark.parametrize(
    "written",
    [
        lambda time: time.isoformat(timespec="milliseconds") + "+01:00",
        lambda time: f"{time:%d/%m/%Y %H:%M}",
        lambda time: f"{time:%m/%d/%Y %I:%M:%S %p}",
        lambda time: f"{time:%d %b %Y,%H:%M:%S}",
        lambda time: f"{time:%Y%m%d%H%M%S}",
        lambda time: int(time.replace(tzinfo=datetime.UTC).timestamp()),
        lambda time: int(1000 * time.replace(tzinfo=datetime.UTC).timestamp()),
        lambda time: (time - datetime.datetime(1899, 12, 30)) / datetime.timedelta(1),
    ],
)
def test_times_of_day_order_a_visit_s_tries(tmp_path, run, written):
    times = ["2020-03-14 13:05", "2020-03-14 11:58", "2020-03-20 23:59", "2020-03-21 00:01", "2020-03-22 09:00"]
    cells = [str(written(datetime.datetime.fromisoformat(time))) for time in times]
    assert tries_of(tmp_path, run, "date,time" if "," in cells[0] else "date", cells) == [2, 1, 1, 2, 1]


@pytest.mark.parametrize(
    ("header", "cells", "tries"),
    [
        ("date", ["2020-03-14", "2020-03-14", "2020-03-15"], [1, 2, 1]),
        ("date", ["2020-03", "2020-03", "2020-04"], [1, 1, 1]),
        ("date,retry", ["2020,1", "2020,0", "2020,0"], [2, 1, 1]),
        ("date,attempt", ["2020-03-14,1", "2020-03-15,2", "2020-03-16,3"], [1, 1, 1]),
        ("date,label", ["2020-03-14,impostor", "2020-03-14,genuine"], [1, 1]),
    ],
)
def test_tries_without_times_of_day(tmp_path, run, header, cells, tries):
    assert tries_of(tmp_path, run, header, cells) == tries


def test_dates_too_rough_to_show_retries_are_named(tmp_path, run):
    tries_of(tmp_path, run, "date", ["2020", "2020", "2023"])
    data = tmp_path / "data"
    assert "1 attempts share their user and date" in run("measure-drift", data / "scores", data / "trials", data).stdout


def test_a_log_s_directory_gives_the_same_facts_as_arrays_and_as_tables(tmp_path, run):
    rows = [
        f"{row},{own}"
        for row, own in zip(LOG.splitlines(), ["Engine version,Device", "1,x", "1,", "1.10,y"], strict=True)
    ]
    rows += ["Zed,2001-02-01,2001-02-01,1,genuine,,,,1,x", "al,2003.25,2003.25,1,genuine,M,,,,x"] * 2
    (tmp_path / "log.csv").write_text("\n".join(rows))
    data = tmp_path / "data"
    run("import-log", tmp_path / "log.csv", data)
    assert all(sorted(text.splitlines()) == text.splitlines() for name, text in contents(data).items() if "2" in name)
    trials = read_trials(data / "trials")
    quick, usual = LogDir.open(data).facts(trials, ["device"]), trial_facts(read_data_dir(data), trials, ["device"])
    for facts in (quick, usual):
        assert facts.version.texts().tolist() == ["1", "1", "1.10", "1", "", "1", ""]
        assert facts.covariates["device"].test.texts().tolist() == ["x", "", "y", "x", "x", "x", "x"]
    np.testing.assert_equal(*(vars(replace(facts, version=None, covariates={})) for facts in (quick, usual)))
    (data / "utt2room").write_text("attempt-1 hall\n")
    assert LogDir.open(data) is None
