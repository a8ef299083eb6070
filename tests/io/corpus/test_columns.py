"""What a user wrote in a manifest, a case or a log is used or refused."""

import json
import re
import shlex
import tracemalloc

import numpy as np
import pytest
from input_files import contents, noise, write_audio, write_manifest

from speaker_age.errors import DataError
from speaker_age.io.corpus.cases import read_case_table, read_exhibits
from speaker_age.io.corpus.datadir import read_data_dir, read_genders, read_utterances
from speaker_age.io.corpus.manifest import read_manifest, row_cells
from speaker_age.io.formats.titles import Choices


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns")
    write_audio(folder / "a.wav", noise(8))
    write_audio(folder / "b.wav", noise(8, seed=1))
    write_audio(folder / "call.wav", np.c_[noise(8, seed=2), noise(8, seed=3)])
    return folder


@pytest.fixture
def prepare(folder, tmp_path, run):
    def prepare(text, *options, status=0, name="m.csv"):
        """The data directory, or the message."""
        (folder / name).write_text(text)
        result = run("prepare-data", *options, folder / name, tmp_path / "data", status=status)
        return result.stderr if status else read_data_dir(tmp_path / "data")

    return prepare


def one_row(titles, cells):
    return f"path,speaker,{titles}\na.wav,s,{cells}\n"


def spans(data):
    return {each.id: [(s.start, s.end, s.channel) for s in each.spans] for each in read_utterances(data)}


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("start,stop", "1.5,3"),
        ("start_time,end_time", "00:00:01.5,0:03"),
        ("BEGIN,DURATION", "1.5,1.5"),
        ("offset,duration", "1.5,1.5 s"),
        ("onset,offset", "1.5,3"),
        ("startms,endms", "1500,3000"),
        ("From,To", "1.5,3"),
        ("t_min,t_max", "1.5,3"),
        ("start,end,dur", "1.504,2.996,1.5"),
        ("Start (min),End (min)", "0.025,0.05"),
        ("startMs,End [ms]", "1500,3000"),
        ("Start in minutes,Length (s)", "0:01.5,1.5"),
        ("Start (mm:ss),End (mm:ss)", "0:01.5,00:03"),
        ("start (samples at 8 kHz),end (8000 Hz)", "12000,24000"),
    ],
)
def test_the_ways_to_write_a_span(prepare, titles, cells):
    data = prepare(one_row(titles, cells))
    assert spans(data)["a"][0][:2] == pytest.approx((1.5, 3), abs=0.005) and not data.covariates


@pytest.mark.parametrize(
    ("titles", "cells", "options"),
    [
        ("age(mos)", "30", ["--column", "age=age(mos)"]),
        ("AgeInMonths", "30", []),
        ("AGEMOS", "30", []),
        ("Age (days)", "913.125", []),
        ("Alter", "30", ["--column", "age (months)=Alter"]),
        ("RecDate,born", "2002.5,2000", ["--column", "date=RecDate"]),
        ("year,month,day,born", "2000,7,2,1998", []),
        ("year,date,born", "2000,2000-07-02,1998", []),
        ("date,recording_date,born", "2000,2 July 2000,1998", []),
    ],
)
def test_the_ways_to_write_an_age(prepare, titles, cells, options):
    data = prepare(one_row(titles, cells), *options)
    assert data.utt2age == {"a": 2.5} and not data.covariates


@pytest.mark.parametrize("month", ["6", "06", "June"])
def test_a_year_and_a_month_are_no_session(prepare, month):
    joined = prepare("path,speaker,date\na.wav,s,2004-06\nb.wav,s,2004-06\n").utt2date
    data = prepare(f"path,speaker,year,month\na.wav,s,2004,{month}\nb.wav,s,2004,{month}\n")
    assert data.utt2date == joined and not data.utt2session


@pytest.mark.parametrize(
    ("titles", "cells", "cause"),
    [
        ("Anfang,Ende", "1,3", "the column Anfang could be the start"),
        ("start,speech_end", "1,3", "the column speech_end could be the end"),
        ("Zeitmarke", "00:00:02.5", "could be the start"),
        ("startpos,endpos", "1,3", "the column endpos could be the end"),
        ("stop", "1m30s", "stop: '1m30s' is not a time"),
        ("time", "00:00:02.5", "could be the start"),
        ("time", "1103968800", "could be the date"),
        ("segment", "1.5-3", "could be the start"),
        ("duration", "3", "duration is 3 s, but the file lasts 8 s"),
        ("start,end,duration", "1,3,8", "2 s apart, but duration is 8 s"),
        ("Start (samples),end", "8000,3", "'samples' is not one of the units"),
        ("start_ms,end", "1,3", "its title has no unit, although start_ms is not in seconds"),
        ("Age (decades)", "3", "'decades' is not one of the units"),
        ("od,do", "1.5,4", "the column do could be the end"),
        ("alku,loppu", "1500,4000", "the column alku could be the start"),
        ("tape_in,tape_out", "1,3", "the column tape_in could be the start"),
        ("start,loppu", "1,3", "the column loppu could be the end"),
        ("start,kesto", "4,2", "the column kesto could be the duration"),
        ("Dauer", "3", "could be the duration"),
        ("vuosi", "1990", "could be the date"),
        ("age,age_unit", "30,months", "the column age_unit gives"),
        ("age,real_age", "5,30.5", "more than one column could be the age"),
        ("Aufnahme", "25.12.2004", "could be the date"),
        ("age_at_interview", "40", "could be the age"),
        ("from,to", "5551234,5559876", "from: the time 5551234 is not between"),
    ],
)
def test_a_column_that_could_matter_is_refused_and_the_cure_works(prepare, titles, cells, cause):
    message = prepare(one_row(titles, cells), status=1)
    assert "m.csv" in message and cause in message
    message = message.replace("(UNIT)", "(years)" if "Age" in titles else "(8 kHz)" if "samples" in titles else "(s)")
    offers = [shlex.split(offer) for offer in re.findall(r"--column (?:'[^']*'|\w+[=:]\w+)", message)]
    harmless = [word for offer in offers if offer[1].startswith("covariate:") for word in offer]
    if titles.startswith("Start (samples)"):
        offers[0] += ["--column", "end(s)=end"]
    if titles == "from,to":
        harmless += ["--column", "covariate:to"]
    if titles == "age,real_age":
        harmless = ["--column", "age=real_age"]
    cure = offers[0] if "unit" in cause else harmless or offers[0]
    assert prepare(one_row(titles, cells), *cure).utt2spk == {"a": "s"}


def test_the_columns_that_a_refusal_names_cut_the_file(prepare):
    text = one_row("od,do", "1.5,4")
    offers = re.findall(r"--column (\w+=\w+)", prepare(text, status=1))
    assert spans(prepare(text, *(f"--column={offer}" for offer in offers))) == {"a": [(1.5, 4, None)]}


def test_rows_of_one_file_differ_in_their_start(prepare):
    assert "alku could be the start" in prepare("id,path,speaker,alku\nx,a.wav,s,1\ny,a.wav,t,5\n", status=1)


@pytest.mark.parametrize(("title", "cell"), [("track", "2"), ("Tape side", "B"), ("kanava", "right")])
def test_only_a_file_with_several_channels_needs_one_chosen(prepare, title, cell):
    assert "could be the channel" in prepare(f"path,speaker,{title}\ncall.wav,s,{cell}\n", status=1)
    assert len(prepare(one_row(title, cell)).covariates) == 1


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("interviewer,format", "Al,wav"),
        ("low,high", "80,200"),
        ("box,shelf", "1,5"),
        ("runtime,Uhrzeit", "0:08,10:30"),
        ("Dauer,birth_order", "8,2"),
        ("age_group,interviewer_age", "20-29,50"),
        ("date_digitised,unit", "2020-01-30,7"),
    ],
)
def test_columns_that_only_look_as_if_they_could_matter(prepare, titles, cells):
    data = prepare(one_row(f"date,{titles}", f"1990,{cells}"))
    assert spans(data) == {"a": [(0, None, None)]} and len(data.covariates) == 2


def test_the_length_of_a_tape_names_no_part_of_the_file(prepare):
    assert spans(prepare(one_row("Length", "1200 ft"))) == {"a": [(0, None, None)]}


@pytest.mark.parametrize(
    ("titles", "first", "second", "cause"),
    [
        ("speaker_id", "1", "2", "could be the speaker: speaker, speaker_id. They disagree on line 3"),
        ("Real speaker", "x", "y", "could be the speaker"),
        ("file", "a.wav", "a.wav", "could be the path: path, file. They disagree on line 3"),
        ("cleaned", "a2.wav", "b2.wav", "could be the path"),
        ("date,year", "2001-02-03,2001", "2005-02-03,2006", "could be the date"),
        ("date,recording_date", "2001,2001", ",2006", "could be the date"),
        ("age_years,age_months", "3,4", "5,0", "could be the age"),
        ("start,begin", "1,1", "1,1.5", "could be the start"),
        ("exclude", "no", "yes", "which rows to use"),
    ],
)
def test_two_columns_that_disagree(prepare, titles, first, second, cause):
    assert cause in prepare(f"path,speaker,{titles}\na.wav,s,{first}\nb.wav,s,{second}\n", status=1)


def test_a_count_of_days_is_no_date(prepare):
    assert "counts time from" in prepare(one_row("Days since", "2000"), "--column", "date=Days since", status=1)


def test_harmless_columns_become_covariates(prepare, run, tmp_path, folder):
    data = prepare(
        "path;speaker;speaker_id;date;duration;Medium;SNR in dB;from;native speaker;Digitised;time;Score;notes\n"
        "a.wav;s;7;1990;8;reel to reel;12,5;Cork;yes;2020-01-30;10:30;1;\n"
        "b.wav;s;7;1995;128000;NA;1,250;Cork;no;2020-01-31;11:30;2;hum at 0:05\n",
        "--column",
        "ignore:time",
    )
    assert spans(data) == {"a": [(0, None, None)], "b": [(0, None, None)]}
    assert list(data.covariates) == [
        "column_score",
        "digitised",
        "from",
        "medium",
        "native_speaker",
        "notes",
        "snr_in_db",
    ]
    assert (data.covariates["medium"], data.covariates["snr_in_db"]) == (
        {"a": "reel to reel"},
        {"a": "12.5", "b": "1.250"},
    )
    prepare("path,speaker\na.wav,s\n")
    assert "utt2medium" not in contents(tmp_path / "data")


def test_a_familiar_title_over_other_things_is_a_covariate(prepare):
    data = prepare(
        "path,speaker,audio,year,recorded,start_year,session,session_id\n"
        "a.wav,s,good,2001,at home,1990,1,s-1\nb.wav,t,poor,2002,in a studio,1991,1,t-1\n"
    )
    assert (data.utt2date, list(data.covariates)) == ({"a": 2001, "b": 2002}, ["audio", "recorded", "start_year"])


def test_covariates_survive_a_copy_of_the_manifest(folder):
    (folder / "m.csv").write_text(one_row("side,medium", "B,tape"))
    rows = read_manifest(folder / "m.csv", choices=Choices(covariates=["side"]))
    write_manifest(folder / "copy.csv", [row_cells(row) for row in rows])
    assert read_manifest(folder / "copy.csv") == rows and rows[0].covariates == {"side": "B", "medium": "tape"}


def test_joined_rows_keep_the_covariates_that_they_share(prepare):
    data = prepare("path,speaker,recording,medium,snr\na.wav,s,r,tape,3\nb.wav,s,r,,4\n")
    assert data.covariates == {"medium": {"r": "tape"}}


@pytest.mark.parametrize("pair", ["date=b", "year=b", "ignore:a"])
def test_a_column_is_chosen_once(prepare, pair):
    assert repr(pair) in prepare(one_row("a,b", "2001,2002"), "--column", "date=a", "--column", pair, status=2)


def test_a_manifest_past_the_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("speaker_age.limits.MAX_MANIFEST_ROWS", 1_000_000)
    (tmp_path / "m.csv").write_text("id,speaker\n" + "utterance,speaker\n" * 1_001_000)
    tracemalloc.start()
    with pytest.raises(DataError, match="more rows than the limit"):
        read_manifest(tmp_path / "m.csv", audio=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


def case_of(folder, titles, known, questioned, **choices):
    (folder / "case.csv").write_text(f"side,path,{titles}\nknown,a.wav,{known}\nquestioned,b.wav,{questioned}\n")
    exhibits, _ = read_case_table(folder / "case.csv", choices=Choices(**choices))
    return read_exhibits(exhibits, 8000)


def test_a_case_is_cut_and_notes_do_no_harm(folder):
    case = case_of(folder, "start_time,stop,notes,speaker", "0:01,3,tape 2 of the interview,X", ",,,unknown")
    np.testing.assert_array_equal(case[0].spans[0], noise(8)[8000:24000])


@pytest.mark.parametrize("cell", ["2", "2.5 s", "1 to 3", "from 0:01 to 0:03", "[1, 3]", "3 May 2004"])
def test_a_case_refuses_unknown_numbers_and_times(folder, cell):
    with pytest.raises(DataError, match="the column marker holds numbers or times"):
        case_of(folder, "date,marker", f'2001,"{cell}"', "2002,")
    assert len(case_of(folder, "date,marker", f'2001,"{cell}"', "2002,", ignored=["marker"])) == 2


def test_a_case_refuses_two_people_on_one_side(folder):
    with pytest.raises(DataError, match="line 3: the column talker names a second person"):
        case_of(folder, "talker", "suspect\nknown,call.wav,officer", "")


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def test_nemo(prepare):
    entry = {"audio_filepath": "a.wav", "duration": 2, "label": 7, "age": 30, "text": None}
    data = prepare(lines(entry, entry | {"offset": 3.5, "room": "hall"}))
    assert spans(data) == {"a-0": [(0, 2, None)], "a-3.5": [(3.5, 5.5, None)]}
    assert (data.spk2utt().keys(), data.utt2age["a-0"], data.covariates) == ({"7"}, 30, {"room": {"a-3.5": "hall"}})


def test_wespeaker(prepare, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    entry = {"key": "s/1.wav", "spk": "s", "wav": f"{folder.name}/a.wav", "vad": [["0.5", "1"], [2, 3]]}
    data = prepare(lines(entry, {"key": "s/2.wav", "spk": "s", "wav": f"{folder.name}/b.wav"}))
    assert spans(data) == {"s/1.wav": [(0.5, 1, None), (2, 3, None)], "s/2.wav": [(0, 8, None)]}


RECORDING = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "call.wav"}], "duration": 8}
SUPERVISION = {
    "id": "u",
    "recording_id": "r",
    "start": 1,
    "duration": 2,
    "channel": 1,
    "speaker": "s",
    "custom": {"age": 30},
}
CUT = {"id": "c", "start": 4, "duration": 2.5, "supervisions": [SUPERVISION], "recording": RECORDING, "type": "MonoCut"}


def test_lhotse(prepare, folder):
    assert "need their recordings" in prepare(lines(SUPERVISION), name="x_supervisions.jsonl", status=1)
    (folder / "x_recordings.jsonl").write_text(lines(RECORDING))
    data = prepare(lines(SUPERVISION), name="x_supervisions.jsonl")
    assert (spans(data), data.utt2age) == ({"u": [(1, 3, "2")]}, {"u": 30})
    assert spans(prepare(lines(CUT))) == {"c": [(5, 6.5, "2")]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines(CUT | {"recording": RECORDING | {"transforms": [{"name": "Speed"}]}}), "altered by Speed"),
        (lines(CUT | {"supervisions": [{}]}), "line 1: 'start' is missing"),
        (lines(CUT | {"supervisions": 3}), "line 1: a value is not as"),
        (lines(RECORDING), "name no speakers"),
        (lines({"audio_filepath": "a.wav", "label": "infer"}), "the speaker is blank"),
        (lines({"path": "a.wav", "speaker": "s", "segments": [[1, 2]]}), "could be the start"),
        (lines(CUT) + lines(CUT)[:-9], "line 2"),
        (json.dumps([CUT]), "one whole object on each line"),
    ],
)
def test_bad_json_lines(prepare, text, cause):
    assert cause in prepare(text, status=1)


LOG = "user,date,enrolment_date,{}\nann,2020,2015,{}\n"


@pytest.mark.parametrize("title", ["L2", "euclidean", "cosdist", "Abstand"])
def test_other_titles_of_distances(tmp_path, run, title):
    (tmp_path / "log.csv").write_text(LOG.format(title, 0.25))
    result = run("import-log", f"--column=score={title}", tmp_path / "log.csv", tmp_path / "data", status=1)
    assert "holds distances" in result.stderr


def test_a_log_of_distances_is_refused_until_it_is_negated(tmp_path, run):
    (tmp_path / "log.csv").write_text(LOG.format("Distance,device,notes", f"0.25,phone,{'long ' * 300}"))
    assert "holds distances" in run("import-log", tmp_path / "log.csv", tmp_path / "data", status=1).stderr
    run("import-log", "--negate", tmp_path / "log.csv", tmp_path / "data")
    assert contents(tmp_path / "data")["scores"] == "ann@2015 attempt-1 -0.25\n"
    assert read_data_dir(tmp_path / "data").covariates == {
        "device": {"attempt-1": "phone"},
        "try_in_visit": {"attempt-1": "1"},
    }
    evaluation = ("eval-hter", "--threshold", "0.25", "--data", tmp_path / "data", tmp_path / "data" / "scores")
    assert "give --threshold=-0.25" in run(*evaluation, status=1).stderr


@pytest.mark.parametrize(
    ("titles", "cells", "cause"),
    [
        ("score,is_fraud", "1,yes", "could be the label"),
        ("score,timestamp", "1,2021-03-04", "could be the date"),
        ("score,template_updated", "1,2018-03-04", "could be the enrolment_date"),
        ("llr,sc", "1,2", "could be the score"),
    ],
)
def test_a_log_with_a_column_that_could_matter(tmp_path, run, titles, cells, cause):
    (tmp_path / "log.csv").write_text(LOG.format(titles, cells))
    assert cause in run("import-log", tmp_path / "log.csv", tmp_path / "data", status=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        "id1 m\nid2 F\nid3 NA\n",
        "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet\nid1\tA_B\tm\tNew Zealand\tdev\nid2\tC\tf\tUK\ttest\n",
        "VoxCeleb2 ID ,VGGFace2 ID ,Gender ,Set \r\nid1 ,n1 ,m ,dev \r\nid2 ,n2 ,f ,test \r\n",
    ],
)
def test_tables_of_genders(tmp_path, text):
    (tmp_path / "meta.csv").write_text(text)
    assert read_genders(tmp_path / "meta.csv") == {"id1": "m", "id2": "f"}
