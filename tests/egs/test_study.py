"""egs/study on synthetic voices and a tiny model, and its VoxPopuli helper on a miniature."""

import csv
import gzip
import json
import os
import re
import shutil

import numpy as np
import pytest
from input_files import noise, write_audio, write_manifest
from processes import run_recipe
from tiny_models import write_model

from speaker_age import api
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.corpus.datadir import read_data_dir, read_utterances
from speaker_age.io.kinds.scores import read_scores

pytestmark = pytest.mark.xdist_group("study")


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("my study")
    sizes = ["--num-ageing", 5, "--num-impostors", 1, "--num-cohort", 1, "--num-background", 1]
    run("synthesise-corpus", *sizes, "--first-seconds", 5, "--later-seconds", 4, folder / "corpus")
    write_model(folder / "model.onnx")
    return folder


def people(folder, women, men):
    """Rows with a date, and no age or role."""
    with (folder / "corpus/manifest.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if (row["role"], row["control"]) == ("ageing", "0")]
    kept = [
        speaker
        for gender, count in (("f", women), ("m", men))
        for speaker in sorted({row["speaker"] for row in rows if row["gender"] == gender})[:count]
    ]
    return [
        {"File": f"corpus/{row['path']}", "Name": row["speaker"], "Sex": row["gender"], "Date": 1950 + int(row["age"])}
        for row in rows
        if row["speaker"] in kept
    ]


@pytest.fixture
def study(checkout, folder, request):
    def study(rows, *options, status=0):
        work = folder / request.node.name[:40]
        write_manifest(folder / "people.csv", rows)
        model = [] if "--model" in options else ["--model", "model.onnx"]
        words = ["--manifest", "people.csv", *model, "--work", work, "--voice", "false", *options]
        return run_recipe(checkout / "egs/study/run.sh", *words, status=status, cwd=folder), work

    return study


def test_dates_alone_and_a_thin_gender_give_a_report_and_a_system(study, folder):
    (folder / "terms.toml").write_text('[cross-validate]\nterms = "snr"\nselect-terms = false\n')
    rows = [row | {"Site": "north"} for row in people(folder, 5, 2)]
    done, work = study(rows, "--adjust-for", "site", "--config", "terms.toml")
    results = json.loads((work / "results.json").read_text())
    assert {"cosine", "ea", "ea-channel", "best", "bridged", "tracked", "metadata-only"} <= set(results["systems"])
    assert not results["warnings"] and results["compensations"]["ea"]["control"] == "ea-channel"
    assert {"signal-to-noise", "site"} <= set(re.findall(r"[\w-]+", (work / "study/notes").read_text()))
    assert "quality 1" in open_archive(work / "backends/ea-channel.h5").header.inputs
    ratios, cosines = (read_scores(work / f"scores/{name}.h5")[0] for name in ("best", "cosine"))
    assert not ratios.includes_lapse and np.corrcoef(ratios.ranking, cosines.ranking)[0, 1] < 0.999
    assert results["systems"]["cosine"]["all"]["targets"] == 7 * 15
    assert results["drift"]["cosine"]["longest_lapse"] == 40
    screen = done.stdout.splitlines()
    assert results["answer"]["headline"] in screen and len(screen) <= 40 and screen[-1].endswith("report.html")
    assert "plain scoring" in done.stdout and not re.search(r"ea-channel|metadata-only|\[", done.stdout)
    assert "The 2 male speakers are too few" in (work / "report.html").read_text()
    assert api.System(work / "system.h5")


def test_too_few_people_get_what_they_can_support_without_their_bad_recordings(study, folder):
    write_audio(folder / "hiss.wav", noise(3))
    rows = people(folder, 3, 1)
    (folder / "broken.wav").write_text("not audio")
    rows += [rows[0] | {"File": "hiss.wav"}, rows[0] | {"File": "broken.wav"}]
    dropped = next(row for row in rows if row["Sex"] == "f")
    rows = [row | {"Audit": "drop" * (row is dropped)} for row in rows]
    models = ["--model", "one=model.onnx", "--model", f"other={write_model(folder / 'other.onnx', seed=1)}"]
    done, work = study(rows, "--skip-bad", "--find-speaker", "false", *models)
    results = json.loads((work / "results.json").read_text())
    one, other = (results["rivals"]["systems"][name]["eer"] for name in ("one", "other"))
    assert one == results["systems"]["cosine"]["all"]["eer"] != other and "too little data to tell which" in done.stdout
    assert list(results["systems"]) == ["cosine"] and not (work / "system.h5").exists()
    assert results["systems"]["cosine"]["all"]["flaws"] == [] and not (work / "own-speech").exists()
    assert [results["audit"]["effect"][name]["targets"] for name in ("audited", "unaudited")] == [40, 45]
    text = (work / "report/report.txt").read_text()
    for said in ("too few people to set thresholds", "impostors must be of the same gender", "In ten years"):
        assert said in text
    assert done.stderr.endswith("log/warnings.txt\n") and "broken" in (work / "log/warnings.txt").read_text()
    assert "without speech: 1 (left out)" in text and "hiss.wav" in (work / "audit.csv").read_text()


def test_jobs_with_only_a_path_find_the_hubs_model_and_a_rerun_keeps_the_key(checkout, folder, tmp_path):
    cached, commit = tmp_path / "hub/models--lab--one", "a" * 40
    for part in ("refs", f"snapshots/{commit}"):
        (cached / part).mkdir(parents=True)
    (cached / "refs/main").write_text(commit)
    shutil.copy(folder / "model.onnx", cached / f"snapshots/{commit}/a.onnx")
    launcher = tmp_path / "queue.pl"  # like Kaldi's, on a node without a network
    launcher.write_text(f'#!/bin/sh\nexec env -i PATH="$PATH" HOME={tmp_path} HF_HUB_OFFLINE=1 run-local "$@"\n')
    launcher.chmod(0o755)
    write_manifest(folder / "few.csv", people(folder, 3, 0))
    words = ["--manifest", "few.csv", "--model", "lab/one:a.onnx", "--cmd", launcher, "--work", tmp_path / "work"]
    place = {"cwd": folder, "env": os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}}
    run_recipe(checkout / "egs/study/run.sh", *words, "--nj", 1, "--anonymise", **place)
    assert "model=a.onnx" in (tmp_path / "work/report.html").read_text()
    assert "Each person&#39;s voice over the years" in (tmp_path / "work/report.html").read_text()
    assert len((tmp_path / "work/report/voice-people.csv").read_text().splitlines()) == 1 + 3 * 6
    key = (tmp_path / "work/codes.csv").read_bytes()
    run_recipe(checkout / "egs/study/run.sh", *words, "--stage", 4, **place)
    assert (tmp_path / "work/codes.csv").read_bytes() == key


def test_everything_is_checked_before_anything_is_extracted(study, folder):
    rows = people(folder, 5, 0)
    shutil.copy(folder / rows[0]["File"], folder / "copy.wav")
    (folder / "text.wav").write_text("not audio")
    for listed, options, cause in (
        ([*rows, rows[-1] | {"File": "copy.wav"}], [], "the same audio"),
        ([*rows, rows[-1] | {"File": "text.wav"}], [], "text.wav"),
        (rows[:1] + rows[-1:], [], "two recordings"),
        ([row | {"Audit": "fine"} for row in rows], [], "none of keep, drop, distinct"),
        (rows, ["--model", "people.csv"], "not an ONNX model"),
    ):
        done, work = study(listed, *options, status=1)
        assert cause in done.stderr and not (work / "embeddings").exists()


def test_a_manifest_from_voxpopuli(run, checkout, tmp_path):
    lines = ["id_|session_id|speaker_id|gender|original_text|vad|split"]
    for speaker, gender, day, number, vad in [
        ("7", "female", "20090203", 0, "[[0.5, 1.5], [2.0, 3.0]]"),
        ("7", "female", "20090203", 1, "[[3.0, 4.2]]"),
        ("7", "None", "20190311", 0, "[(0.0, 2.0)]"),
        ("None", "None", "20190311", 1, "[[2.0, 4.0]]"),
        ("8", "male", "20190311", 2, "[[4.0, 4.1]]"),
        ("8", "male", "20150101", 0, "[[0.0, 3.0]]"),
    ]:
        event = f"{day}-0900-PLENARY-3"
        lines.append(f'en_{day}-10:15:44_{number}|{event}|{speaker}|{gender}|"Yes | ""no"""|{vad}|train')
    folder = tmp_path / "transcribed_data/en"
    write_audio(tmp_path / "raw_audios/original/2009/20090203-0900-PLENARY-3_original.ogg", noise(5))
    write_audio(folder / "2019/20190311-0900-PLENARY-3-en_20190311-10:15:44_0.ogg", noise(2, seed=1))
    (folder / "asr_en.tsv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))

    helper = checkout / "egs/study/local/voxpopuli_manifest.py"
    said = run(helper, "--per-day", 1, "--min-seconds", 1, tmp_path, tmp_path / "manifest.csv").stderr
    run("prepare-data", tmp_path / "manifest.csv", tmp_path / "data")
    data = read_data_dir(tmp_path / "data")
    assert "left out 1 segment(s)" in said and data.spk2gender == {"7": "f"}
    assert sorted(data.utt2date.values()) == pytest.approx([2009.09, 2019.19], abs=0.01)
    spans = sorted([(span.start, span.end) for span in each.spans] for each in read_utterances(data))
    assert spans[1] == [(0.5, 1.5), (2, 3)] and len(spans[0]) == 1

    (folder / "asr_en.tsv.gz").write_bytes(gzip.compress(f"{lines[0]}\n{lines[1].replace('3.0', 'x')}".encode()))
    assert "asr_en.tsv.gz:2" in run(helper, tmp_path, tmp_path / "other.csv", status=1).stderr
