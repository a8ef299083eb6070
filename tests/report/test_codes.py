"""report --anonymise: a code stays its speaker's for as long as the key exists."""

import csv
import json

import pytest
from ageing_scores import make_study, save

from speaker_age.errors import DataError
from speaker_age.io.code_key import CodeKey
from speaker_age.io.ownership import Ledger
from speaker_age.report.codes import new_codes

NAMES = ("=Anna", "Müller,B", "'007")


@pytest.fixture
def report(run, tmp_path, monkeypatch):
    """report(speakers, *options) writes into one folder, and gives the codes that its results use."""
    monkeypatch.setattr("speaker_age.report.files.draw_plots", lambda report: {})

    def write(speakers, *options, status=0):
        folder = tmp_path / f"study{len(list(tmp_path.iterdir()))}"
        study = make_study(folder, speakers, 3, names=NAMES)
        system = f"--system=a={save(folder / 'scores', study.scores())}"
        words = system, "--resamples=0", "--data", study.data, study.key, tmp_path / "work"
        run("report", *options, *words, status=status)
        with (tmp_path / "work/report/speakers.csv").open(newline="", encoding="utf-8") as file:
            return {row["speaker"]: row["frr"] for row in csv.DictReader(file)}

    return write


def test_no_later_run_loses_or_reassigns_a_code(report, tmp_path):
    path = tmp_path / "work/codes.csv"
    first = report(6, "--anonymise")
    key, written = CodeKey(path).codes, path.read_bytes()
    assert set(first) == set(key.values()) and set(NAMES) < set(key)
    assert report(6, "--anonymise", "--title", "Another") == first
    assert "s5" in report(6)
    assert set(report(4, "--anonymise")) == {key[name] for name in (*NAMES, "s3")}
    report(6, "--anonymise", "--plot-speaker", "nobody", status=1)
    assert path.read_bytes() == written
    path.chmod(0o600)
    more, longer = report(11, "--anonymise"), CodeKey(path).codes
    assert key.items() < longer.items() and set(more) == set(longer.values()) and len(more) == 11
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_key_is_written_before_any_file_that_uses_its_codes(report, tmp_path):
    report(4, "--anonymise")
    (tmp_path / "work/report.html").write_text("edited")
    report(6, "--anonymise", status=1)
    key = CodeKey(tmp_path / "work/codes.csv").codes
    (tmp_path / "work/report.html").unlink()
    assert set(report(6, "--anonymise")) == set(key.values())


def test_a_key_that_an_earlier_release_recorded_is_kept(report, tmp_path):
    Ledger(tmp_path / "work", ".report-files.json").write({"codes.csv": b"speaker,code\r\ns3,P1\r\n"})
    report(6)
    assert "P1" in report(6, "--anonymise")
    rates = json.loads((tmp_path / "work/results.json").read_text())["drift"]["a"]["speaker_rates"]
    assert "P1" in {row["speaker"] for row in rates["speakers"]}


def test_a_key_saved_from_a_spreadsheet_keeps_its_codes_and_notes(tmp_path):
    path = tmp_path / "codes.csv"
    path.write_text("Code;Speaker;consent\r\nP1;Müller,B;by letter\r\n;;\r\n", encoding="utf-8-sig")
    CodeKey(path).add({"Anna": "P2"})
    assert CodeKey(path).codes == {"Müller,B": "P1", "Anna": "P2"} and "by letter" in path.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs one column called speaker"),
        ("country,code\nIreland,IE\n", "needs one column called speaker"),
        ("speaker,code\na,P1\nb,P1\n", "line 3: P1 is already another speaker's code"),
        ("speaker,code\na,P1\na,P2\n", "line 3: a already has a code"),
        ("speaker,code\na,\n", "line 2: needs both"),
    ],
)
def test_a_damaged_key_is_named(tmp_path, text, cause):
    (tmp_path / "codes.csv").write_text(text)
    with pytest.raises(DataError, match=f"codes.csv: {cause}"):
        CodeKey(tmp_path / "codes.csv")


def test_codes_cannot_be_derived_from_the_names():
    names = [f"s{number}" for number in range(30)]
    first, second = new_codes(names, {}), new_codes(names, {})
    assert len(set(first.values())) == 30 and first != second and list(first.values()) != sorted(first.values())
