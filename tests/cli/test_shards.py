"""Any number of jobs or threads gives the result of one, and a set of shards is whole or refused."""

import resource
import shutil

import numpy as np
import pytest
from input_files import write_audio, write_tables
from jobs import JITTER, STAGES, Job, assert_same, words
from sounds import speech

from speaker_age import parallel
from speaker_age.io.archive.header import Header
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.archive.shards import Shard
from speaker_age.io.archive.writing import write_archive
from speaker_age.io.kinds import features

ROUNDING = 2e-4
SHARDING = [
    "extract-feats",
    "acc-stats",
    "compensate-feats",
    "enroll",
    "adapt-score",
    "compute-wnorm",
    "extract-supervectors",
    "extract-embeddings",
    "cut-feats",
    "measure-quality",
]


def run_shards(run, line, out, count):
    for index in range(1, count + 1):
        run(*line, "--shard", f"{index}/{count}", out)
    return out


@pytest.fixture(scope="module")
def sharded(made, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded")
    return {stage.replace("-", "_"): run_shards(run, words(stage, made), folder / stage, 5) for stage in SHARDING}


@pytest.mark.parametrize("stage", SHARDING)
def test_any_job_count_gives_the_result_of_one(stage, made, sharded, tmp_path, run):
    assert_same(sharded[stage.replace("-", "_")], made / stage, ROUNDING)
    for count in (19, 1):  # 19 leaves the first job without work
        assert_same(run_shards(run, words(stage, made), tmp_path / "out", count), made / stage, ROUNDING)


@pytest.mark.parametrize("stage", ["train-ubm", "train-eigenchannel", "enroll", "adapt-score", "snorm", "cut-feats"])
def test_stages_read_shards_as_one_archive(stage, made, sharded, tmp_path, run):
    unlabelled = run_shards(run, words("extract-feats", made, data=made / "nameless"), tmp_path / "feats", 3)
    run(*words(stage, made, **sharded, unlabelled=unlabelled), tmp_path / "out")
    assert_same(tmp_path / "out", made / stage, ROUNDING)


def test_two_utterances_in_eight_jobs_from_audio_to_scores(made, tmp_path, run):
    scp = f"a {made}/s0-0.wav\nb {made}/s1-0.wav\nc missing.wav\n".replace("missing", f"{made}/missing")
    write_tables(tmp_path / "data", wav_scp=scp, utt2spk="a a\nb b\nc c\n")
    write_tables(tmp_path, spk2utt="a a\nb b\n", trials="a a\na b\nb a\n")
    for count in (1, 8):
        given = {"data": tmp_path / "data", "spk2utt": tmp_path / "spk2utt", "trials": tmp_path / "trials"}
        for stage in ("extract-feats", "acc-stats", "enroll", "adapt-score"):
            line = words(stage, made, *["--skip-bad"] * (stage == "extract-feats"), **given)
            given[stage.replace("-", "_")] = run_shards(run, line, tmp_path / f"{stage}{count}", count)
            given["cut_feats"] = given["extract_feats"]
            assert_same(tmp_path / f"{stage}{count}", tmp_path / f"{stage}1", ROUNDING)
    assert open_archive(tmp_path / "acc-stats8").strings("skipped") == ["c"]
    assert len(run("export-archive", tmp_path / "adapt-score8", "-").stdout.splitlines()) == 3


def test_missing_repeated_and_mixed_shards_are_named(made, sharded, tmp_path, run):
    folder = shutil.copytree(sharded["compute_wnorm"], tmp_path / "shards")
    second = folder / "shard-2-of-5.h5"

    def complaint(path=folder):
        return run("archive-info", path, status=1).stderr

    assert "only shard 2/5" in complaint(second)
    copy = shutil.copy(second, folder / "copy.h5")
    assert "shard 2/5 is repeated: copy.h5 and shard-2-of-5.h5" in complaint()
    copy.unlink()
    second.unlink()
    assert "missing shard 2/5 (shard-2-of-5.h5)" in complaint()
    run(*words("compute-wnorm", made, "--relevance", 3, "--shard", "2/5"), folder)
    assert "shard-2-of-5.h5 (2/5) come from runs with different inputs or options" in complaint()
    run(*words("compute-wnorm", made, "--shard", "2/2"), tmp_path / "other")
    shutil.copy(tmp_path / "other/shard-2-of-2.h5", second)
    assert "different job counts" in complaint()
    assert "holds no archive" in complaint(tmp_path)


def test_another_job_count_just_works_with_jobs_at_once(made, tmp_path):
    for count in (6, 3, 4):
        killed = tmp_path / ".shard-1-of-9.h5.other-host.0.1.tmp"
        killed.touch()
        shards = [Shard(index + 1, count) for index in range(count)]
        for job in [Job(*words("acc-stats", made, "--shard", shard), tmp_path) for shard in shards]:
            status, printed = job.wait()
            assert status == 0, printed
        assert {file.name for file in tmp_path.iterdir()} == {shard.file_name for shard in shards}
        assert_same(tmp_path, made / "acc-stats", ROUNDING)


@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage.startswith("train-") or stage in SHARDING])
def test_threads_change_nothing(stage, made, tmp_path, run, monkeypatch):
    monkeypatch.setattr(parallel.os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setattr(features, "BATCH_FRAMES", 100)  # so that there are pieces to share out
    monkeypatch.setattr("speaker_age.models.long_training.BLOCK_FRAMES", 100)
    for threads in (1, 3):
        run(*words(stage, made, "--num-threads", threads), tmp_path / str(threads))
    assert_same(tmp_path / "3", tmp_path / "1", JITTER.get(stage, 0))


def test_segments_of_one_recording_shard_like_one_job(tmp_path, run):
    files = [write_audio(tmp_path / f"{index}.wav", speech(3, speaker=index)) for index in range(2)]
    data = write_tables(
        tmp_path / "data",
        wav_scp=f"x {files[0]}\ny {files[1]}\n",
        segments="a x 0 1\nb y 0 1\nc x 1 3\nd y 2 3\n",
        utt2spk="a s\nb s\nc s\nd s\n",
    )
    run("extract-feats", data, tmp_path / "one")
    assert_same(run_shards(run, ["extract-feats", data], tmp_path / "three", 3), tmp_path / "one")


def test_a_thousand_shards_under_a_low_limit_on_open_files(made, tmp_path, run):
    frames = np.random.default_rng(0).normal(size=(1000, 2, 3)).astype(np.float32)
    lineage = {"front end": {"step_ms": 10}, "compensation": "none"}
    for index in range(1000):
        shard = Shard(index + 1, 1000)
        with write_archive(
            tmp_path / "feats" / shard.file_name, Header("features", "test", lineage=lineage, shard=str(shard))
        ) as writer:
            writer.put("frames", frames[index])
            writer.put("offsets", np.array([0, 2]))
            writer.put_strings("ids", [f"u{index}"])

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    status, printed = Job("export-archive", tmp_path / "feats", tmp_path / "ark", before=few_files).wait()
    assert status == 0, printed
    run("import-feats", tmp_path / "ark", tmp_path / "joined")
    np.testing.assert_array_equal(open_archive(tmp_path / "joined").read("frames"), frames.reshape(-1, 3))
