"""Nothing but the voice decides; and where something else could, the mark reaches every table."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from embedded_speakers import ageing_corpus, save_corpus
from input_files import noise, write_audio, write_tables
from jobs import words

from speaker_age.io.corpus.datadir import read_data_dir


@pytest.fixture
def stages(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line, **options: run(*line.split(), **options)


def prepare(stages, rows, vectors):
    save_corpus(Path(), rows, vectors)
    for line in (
        "prepare-data --no-audio manifest.csv data",
        "make-protocol data p",
        "import-embeddings --data data vectors.npz v",
    ):
        stages(line)


def figures(stages, scores):
    return json.loads(stages(f"eval-hter --json --data p {scores} p/trials").stdout)


@pytest.fixture
def noise_with_telling_dates(stages):
    """Random vectors. The ageing speakers are dated 1950 to 1995, and the impostors 2000."""
    rows, vectors = ageing_corpus({"ageing": 30, "impostor": 40, "background": 10}, ages=(20, 30, 40, 50, 65))
    rng = np.random.default_rng(1)
    dated = [row | {"year": 1930 + row["age"] if row["role"] == "ageing" else 2000} for row in rows]
    prepare(stages, dated, {name: rng.normal(size=16) for name in vectors})
    stages("train-backend --method cosine v p cosine")
    stages("score-embeddings --enrolments p/model2utt cosine v v p/trials scores")


@pytest.mark.parametrize(
    "line",
    [
        "cross-calibrate --terms lapse,age,lapse-squared,score-lapse scores p/trials p",
        "stack-classify --features lapse,age scores p/trials p",
        "apply-calibration --data p calibration scores",
    ],
)
def test_dates_cannot_give_the_label_away(stages, noise_with_telling_dates, line):
    stages("train-calibration --data p --terms lapse scores p/trials calibration")
    stages(f"{line} decided")
    assert 42 < figures(stages, "decided")["hter"] < 58


def test_a_calibration_takes_its_own_list_and_no_lapse_at_all(stages, noise_with_telling_dates):
    stages("train-calibration --data p --terms lapse scores p/trials calibration")
    assert "warning" not in stages("apply-calibration --years 0 calibration scores ratios").stderr
    assert "calibration was trained on" in stages("apply-calibration --data p calibration scores ratios").stderr


def test_training_on_the_tested_is_marked_on_a_rerun_and_in_every_table(stages):
    prepare(stages, *ageing_corpus({"ageing": 8}))
    stages("train-backend --method lda v p backend")
    mark = "the back end was trained on 8 of these speakers"
    for _ in range(2):
        assert mark in stages("score-embeddings --enrolments p/model2utt backend v v p/trials scores").stderr
    stages("merge-scores scores merged")
    stages("cross-calibrate merged p/trials p ratios")
    assert mark in figures(stages, "ratios")["flaws"][0]
    assert mark in stages("eval-hter ratios p/trials").stdout
    assert mark in stages("report --resamples 0 --data p --system a=ratios p/trials out").stdout
    for name in ("results.json", "report.html", "report/systems.csv", "report/speakers.csv"):
        assert mark in Path("out", name).read_text(), name


def test_the_mark_of_an_earlier_model_travels_and_such_a_system_is_not_packed(made, run, tmp_path):
    run("train-ubm", "--num-gauss", 4, "--utts", made / "four/utt2spk", made / "extract-feats", tmp_path / "ubm")
    given = {"train_ubm": tmp_path / "ubm"}
    for stage in ("extract-supervectors", "train-backend", "score-embeddings", "train-calibration"):
        run(*words(stage, made, **given), given.setdefault(stage.replace("-", "_"), tmp_path / stage))
    refusal = run(*words("pack-system", made, **given), tmp_path / "system", status=1).stderr
    assert "not packed: the extractor was trained on 4 of these speakers" in refusal


def test_tests_of_different_lengths_are_marked(stages):
    prepare(stages, *ageing_corpus({"ageing": 8, "impostor": 8}))
    stages("train-backend --method cosine --leave-one-out v p backend")
    stages("score-embeddings --enrolments p/model2utt backend v v p/trials scores")
    data = read_data_dir(Path("p"))
    for seconds, marks in (({"ageing": 30, "impostor": 30.02}, 0), ({"ageing": 90, "impostor": 30}, 1)):
        write_tables(
            Path("p"), utt2dur="".join(f"{name} {seconds[data.role(who)]}\n" for name, who in data.utt2spk.items())
        )
        stages("set-thresholds --train-on all-lapses scores p/trials p decided")
        assert len(figures(stages, "decided")["flaws"]) == len(figures(stages, "scores")["flaws"]) == marks


@pytest.mark.parametrize(
    ("second", "is_repeat"),
    [
        ("a.wav,ann,,", True),
        ("a.wav,bea,,", True),
        ("copy.wav,ann,,", True),
        ("a.wav,ann,0.2,0.6", True),
        ("a.wav,bea,0.2,0.6", False),  # she talks over the other
        ("other.wav,ann,,", False),
    ],
)
def test_a_recording_that_is_listed_twice_is_named(stages, second, is_repeat):
    for name, seed in {"a": 0, "copy": 0, "other": 1}.items():
        write_audio(Path(f"{name}.wav"), noise(seed=seed))
    Path("list.csv").write_text(f"id,age,path,speaker,start,end\nx,20,a.wav,ann,,\ny,60,{second}\n")
    for line, status in (
        ("prepare-data --distinct list.csv data", int(is_repeat)),
        ("prepare-data list.csv data", 0),
        ("make-protocol data p", 1),
    ):
        assert ("x and y hold the same audio" in stages(line, status=status).stderr) == is_repeat


@pytest.mark.parametrize(("host_end", "is_repeat"), [(0.9, False), (0.55, True)])
def test_two_peoples_joined_turns_may_coincide_briefly(stages, host_end, is_repeat):
    write_audio(Path("a.wav"))
    turns = ["x,ann,0,0.3", "x,ann,0.35,0.45", "y,host,0.36,0.46", f"y,host,0.5,{host_end}"]
    Path("list.csv").write_text("path,recording,speaker,start,end\n" + "".join(f"a.wav,{turn}\n" for turn in turns))
    stages("prepare-data --distinct list.csv data", status=int(is_repeat))
    assert Path("data").exists() != is_repeat


def test_overlapping_audio_is_refused_although_its_embeddings_differ(stages):
    write_audio(Path("a.wav"))
    Path("list.csv").write_text("id,age,path,speaker,start,end\nx,20,a.wav,ann,0,0.9\ny,60,a.wav,ann,0,0.8\n")
    np.savez("vectors.npz", x=np.array([1.0, 0.1]), y=np.array([1.0, 0.2]))
    stages("prepare-data list.csv data")
    stages("import-embeddings --data data vectors.npz v")
    assert "x and y hold the same audio" in stages("make-study --embeddings v data study", status=1).stderr


def test_a_copy_in_another_format_is_named(stages):
    write_audio(Path("a.wav"))
    soundfile.write("b.flac", noise() / 2, 8000, "PCM_24")
    Path("list.csv").write_text("path,speaker,gender,role,age\na.wav,ann,f,ageing,20\nb.flac,ann,f,ageing,60\n")
    stages("prepare-data list.csv data")
    stages("extract-feats --no-vad data feats")
    assert "a and b hold the same audio" in stages("make-protocol --feats feats data p", status=1).stderr


def test_one_speakers_repeated_vectors_are_left_out_and_two_speakers_are_refused(stages):
    names = [f"{speaker}{take}" for speaker in "abcd" for take in range(4)]
    vectors = dict(zip(names, np.random.default_rng(0).normal(size=(16, 3)), strict=True))
    Path("list.csv").write_text("id,speaker,age\n" + "".join(f"{name},{name[0]},2{name[1]}\n" for name in names))
    stages("prepare-data --no-audio list.csv data")
    for copy, status, said in (("b3", 1, "a0 and b3 have the same vector"), ("a3", 0, "left out: a0 and a3")):
        np.savez("v.npz", **vectors | {copy: vectors["a0"]})
        stages("import-embeddings v.npz v")
        assert said in stages("make-protocol --embeddings v data protocol", status=status).stderr
    assert Path("protocol/model2utt").read_text().startswith("a a1") and "a3" not in Path("protocol/trials").read_text()


def test_the_rank_that_was_used_and_those_left_out_are_recorded(made, run, tmp_path):
    data = shutil.copytree(made / "four", tmp_path / "data")
    (data / "utt2age").write_text((data / "utt2age").read_text().replace("s3-1 42", "s3-1 23"))
    run("train-ageing-subspace", "--cap-rank", made / "train-ubm", made / "acc-stats", data, tmp_path / "subspace")
    run(
        "report",
        "--resamples",
        0,
        "--system",
        f"a={made / 'score-embeddings'}",
        "--settings",
        tmp_path / "subspace",
        made / "key",
        tmp_path,
    )
    page = (tmp_path / "report.html").read_text()
    assert "rank=3," in page and "rank=20" not in page and "left-out=s3" in page
