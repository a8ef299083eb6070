"""--quality: the account of the equipment, and the errors by what both sides of a trial are like."""

import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from ageing_scores import make_study, save

from speaker_age.io.archive.header import Header
from speaker_age.io.archive.writing import write_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.quality_differences import differences
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.recordings import Recordings
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import Trials
from speaker_age.report.quality_text import account


@pytest.fixture(scope="module")
def spoilt(tmp_path_factory):
    """Two people in three were recorded by telephone for their first ten years. The SNR hardly varies."""
    folder, random = tmp_path_factory.mktemp("quality"), np.random.default_rng(0)
    study = make_study(folder, speakers=18, impostors=0, genders="f")
    table = read_data_dir(study.data).recordings
    first = np.array([table.age[table.speaker == speaker].min() for speaker in table.speaker])
    is_narrow = (table.age < first + 10) & (table.speaker % 3 > 0)
    with write_archive(folder / "quality.h5", Header("quality", "made-up", {})) as writer:
        writer.put_strings("ids", table.names)
        writer.put("bandwidth", np.where(is_narrow, 3400, 7600) + random.normal(0, 100, len(table)))
        writer.put("snr", random.normal(30, 1, len(table)))
    studios = np.array(["Annabel", "Bartholomew"])[np.arange(len(table)) % 2]
    (study.data / "utt2studio").write_text("".join(map("{} {}\n".format, table.names, studios)))
    trials, scores = study.trials, study.scores()
    models = table.rows(f"{name}-0" for name in trials.models)
    narrow_sides = (
        is_narrow[models][trials.model_index].astype(int) + is_narrow[table.rows(trials.tests)][trials.test_index]
    )
    scores = replace(scores, values=scores.values - 2 * (trials.labels & (narrow_sides == 1)))
    words = "--resamples=0", "--quality", folder / "quality.h5", "--data", study.data
    return study, words, save(folder / "scores", scores), scores, narrow_sides, is_narrow


def test_errors_are_split_by_both_sides_and_only_by_what_varies(run, spoilt):
    study, words, path, scores, narrow_sides, _ = spoilt
    found = json.loads(run("eval-hter", "--json", "--threshold=2", *words, path, study.key).stdout)
    assert [own["name"] for own in found["equipment"]] == ["bandwidth", "studio"]
    edge = found["equipment"][0]["group"]["edge"]
    for count, where in enumerate(("neither side", "one side", "both sides")):
        genuine = scores.values[scores.trials.labels & (narrow_sides == count)]
        assert found["by_quality"][f"bandwidth under {edge:g} on {where}"]["frr"] == pytest.approx(
            100 * np.mean(genuine < 2)
        )
    assert list(found["by_quality"])[3:] == ["studio the same on both sides", "studio different on each side"]
    assert "--quality needs --data" in run("eval-hter", *words[:3], path, study.key, status=2).stderr


def test_a_report_names_the_equipment_and_adjusts_its_drift(run, spoilt, tmp_path, monkeypatch):
    monkeypatch.setattr("speaker_age.report.files.draw_plots", lambda report: {})
    study, words, path, _, _, is_narrow = spoilt
    printed = run("report", *words, "--adjust-for=bandwidth", f"--system=a={path}", study.key, tmp_path).stdout
    results = json.loads((tmp_path / "results.json").read_text())
    (named,) = (line for line in results["findings"] if "narrowband" in line)
    assert named.startswith(f"{is_narrow.sum()} of {len(is_narrow)} recordings") and "changes with the years" in named
    assert named in (tmp_path / "report.html").read_text().replace("&#39;", "'") and "Hz in one recording" in printed
    drift = results["drift"]["a"]
    assert drift["equipment"]["adjusted_for"] == ["bandwidth"] and drift["per_decade"] > drift["per_decade_unadjusted"]


def test_an_anonymised_report_prints_no_value_of_a_column(run, spoilt, tmp_path, monkeypatch):
    monkeypatch.setattr("speaker_age.report.files.draw_plots", lambda report: {})
    study, words, path, *_ = spoilt
    for folder, options in {"named": [], "coded": ["--anonymise"]}.items():
        printed = run(
            "report", *words, *options, "--by=studio", f"--system=a={path}", study.key, tmp_path / folder
        ).stdout
        written = "".join(file.read_text() for file in (tmp_path / folder).rglob("*") if file.is_file())
        assert ("Annabel" in printed + written) == (folder == "named") and ("group 2" in printed) == (folder == "coded")


def test_the_account_and_the_drift_name_the_same_change(run, spoilt, tmp_path):
    study, words, path, *_ = spoilt
    run("report", *words, f"--system=a={path}", study.key, tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    named = [found["name"] for found in results["equipment"] if found["changes_with_years"]]
    assert "bandwidth" in named and "snr" not in named
    assert set(named) == set(results["drift"]["a"]["equipment"]["changed"])
    assert "this plot includes that change" in (tmp_path / "report.html").read_text()


def account_of(speakers, years, columns):
    """On every pair of a person's recordings, and one impostor's trial."""
    data = DataDir(utt2spk=speakers, path=Path("data"), utt2date=years, covariates=columns)
    pairs = [(a, b) for a, b in combinations(speakers, 2) if speakers[a] == speakers[b]]
    names, ends = list(speakers), [*pairs, (min(speakers), max(speakers))]
    model, test = np.array([[names.index(name) for name in pair] for pair in ends], np.int32).T
    trials = Trials(names, names, model, test, np.arange(len(ends)) < len(pairs))
    settings = Settings(resamples=0, equipment=list(columns), differences=differences(data.recordings, list(columns)))
    return Evaluator(trials, trial_facts(data, trials, settings.covariates), settings).equipment


def test_a_change_too_slight_for_a_group_is_still_named():
    years = {f"{speaker}-{year}": year for speaker in range(8) for year in range(1990, 2000)}
    snr = {name: str(20 + 0.5 * (year - 1990)) for name, year in years.items()}
    assert account(account_of({name: name[0] for name in years}, years, {"snr": snr})) == [
        "There is a slight change with the years in signal-to-noise ratio, which can be mistaken for ageing."
    ]


def test_a_gradual_change_is_named_too():
    years = {f"{speaker}-{year}": year for speaker in range(8) for year in range(1990, 2000)}
    snr = {name: str(15 + 1.2 * (year - 1990)) for name, year in years.items()}
    (found,) = account_of({name: name[0] for name in years}, years, {"snr": snr}).differences
    assert (str(found.group), found.earlier, found.later, found.changes_with_years) == ("under 20", 100, 0, True)


@pytest.mark.parametrize("values", [{}, {"a": "5"}, {"a": "5", "b": "40"}, {"a": "tape", "b": "tape"}])
def test_a_measure_that_is_hardly_known_sets_nothing_apart(values):
    table = Recordings.of({"a": "x", "b": "y"}, dates={}, ages={}, covariates={"snr": values})
    assert differences(table, ["snr"]) == []


def test_one_wrong_date_does_not_hide_a_change_of_equipment():
    years = {f"{speaker}-{year}": year for speaker in range(10) for year in range(1990, 2000, 2)}
    medium = {name: "tape" if year < 1995 else "disc" for name, year in years.items()}
    speakers = {name: name.split("-")[0] for name in years}
    (found,) = account_of(speakers, years | {"0-1990": 2990}, {"medium": medium}).differences
    assert (found.group, found.members, found.changes_with_years) == ("tape", 30, True)


def test_equipment_that_varies_at_random_is_seldom_said_to_change_with_the_years():
    names, claims, varying = [f"{speaker}-{visit}" for speaker in range(20) for visit in range(6)], 0, 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        columns = {
            "bandwidth": random.choice([3400, 7600], len(names)),
            "snr": random.uniform(0, 40, len(names)),
            "medium": random.choice(["tape", "disc", "file"], len(names)),
            "reverberation": np.r_[9999, random.normal(0.4, 0.03, len(names) - 1)],
        }
        found = account_of(
            {name: name.split("-")[0] for name in names},
            dict(zip(names, random.uniform(1970, 2020, len(names)), strict=True)),
            {name: dict(zip(names, map(str, column), strict=True)) for name, column in columns.items()},
        ).differences
        claims += any(own.changes_with_years for own in found)
        varying += [own.name for own in found] == ["bandwidth", "snr", "medium"]
    assert claims <= 30 / 10 and varying == 30
