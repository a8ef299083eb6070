"""However compare-voices fails, an earlier case's ratio leaves the page, and no file of the user's is replaced."""

import shutil
from pathlib import Path

import click
import pytest

from speaker_age.io.kinds import systems
from speaker_age.io.ownership import Ledger

RELEASED = Path(__file__).parents[2] / "io/archive/released/version-2"
EARLIER, PAGE = "The likelihood ratio is about 20", Path("page.html")
CASE = "system.h5 known.flac questioned.flac"


@pytest.fixture(autouse=True)
def earlier_case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASED / "case", tmp_path, dirs_exist_ok=True)
    whole = (RELEASED / "supervector-system.h5").read_bytes()
    Path("system.h5").write_bytes(whole)
    Path("damaged.h5").write_bytes(whole[: len(whole) // 2])
    Path("bad.csv").write_text("side,path\nsuspect,known.flac\n")
    Path("page.toml").write_text('[compare-voices]\nreport = "page.html"\n')
    Path("wrong.toml").write_text('[compare-voices]\nreport = "page.html"\nyeras = 3\n')
    Ledger.of_file(PAGE).write({PAGE.name: EARLIER.encode()})


@pytest.mark.parametrize(
    ("line", "status", "notice"),
    [
        ("--report page.html system.h5 known.flac gone.flac", 1, "gone.flac"),
        ("--report page.html system.h5 --case bad.csv", 1, "is not a side"),
        ("--report page.html gone.h5 known.flac questioned.flac", 1, "gone.h5"),
        ("--report page.html damaged.h5 known.flac questioned.flac", 1, "damaged.h5"),
        (f"--report page.html {CASE} --years 90", 1, "is refused"),
        ("--report page.html", 2, "No result"),
        (f"-channel 1 {CASE} --report page.html", 2, "No result"),
        (f"--yeras 3 {CASE} --report=page.html", 2, "No result"),
        (f"--years soon {CASE} --report page.html", 2, "No result"),
        (f"{CASE} --years --report page.html", 2, "No result"),
        (f"{CASE} --report page.html --years", 2, "No result"),
        (f"{CASE} --report page.html --case", 2, "No result"),
        (f"{CASE} --report page.html --report other.html", 2, "No result"),
        (f"{CASE} --report page.html --config gone.toml", 2, "No result"),
        ("--config page.toml system.h5 known.flac gone.flac", 1, "gone.flac"),
        (f"--config wrong.toml {CASE}", 2, "No result"),
    ],
)
def test_any_failure_withdraws_the_earlier_ratio(run, line, status, notice):
    run("compare-voices", *line.split(), status=status)
    assert EARLIER not in PAGE.read_text() and notice in PAGE.read_text()


def test_a_later_case_replaces_the_notice_and_an_interrupt_after_that_withdraws_it(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    run("compare-voices", "--report", PAGE, status=2)
    run("compare-voices", "--report", PAGE, *CASE.split())
    assert "The likelihood ratio is" in PAGE.read_text()
    monkeypatch.setattr(click, "echo", interrupt)
    run("compare-voices", "--report", PAGE, *CASE.split(), status=1)
    assert "The likelihood ratio is" not in PAGE.read_text()


def test_the_page_is_withdrawn_before_any_work_so_that_a_killed_run_leaves_no_ratio(run, monkeypatch):
    def read_system(_):
        raise SystemExit(9 if EARLIER not in PAGE.read_text() else 0)

    monkeypatch.setattr(systems, "read_system", read_system)
    run("compare-voices", "--report", PAGE, *CASE.split(), status=9)


@pytest.mark.parametrize("rest", [CASE, "system.h5 known.flac gone.flac", "--yeras 3"])
@pytest.mark.parametrize("name", ["page.html", "mine.html"])
def test_an_edited_page_and_a_file_of_the_users_stay_and_are_named(run, name, rest):
    Path(name).write_text("my notes")
    result = run("compare-voices", "--report", name, *rest.split(), status=None)
    assert result.exit_code and f"{name} does not show the result of this run" in result.stderr
    assert Path(name).read_text() == "my notes"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--report page.html --help", 0),
        ("--report page.html system.h5 --case=./page.html", 1),
        ("--report page.html system.h5 page.html known.flac", 1),
        ("--config page.toml --report other.html system.h5 known.flac gone.flac", 1),
    ],
)
def test_a_file_that_is_not_this_runs_output_stays(run, line, status):
    run("compare-voices", *line.split(), status=status)
    assert PAGE.read_text() == EARLIER
