import csv
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr
import spoiling
from audio_files import encode
from input_files import write_audio, write_tables
from sounds import speech
from tiny_models import write_model

from speaker_age.io.archive.reading import open_archive
from speaker_age.io.audio import sound_files
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.quality import with_measures

EXTRACTORS = ["extract-feats", "extract-embeddings --model model.onnx"]


@pytest.fixture(scope="module")
def voice():
    return speech(3).astype(np.float32)


@pytest.fixture
def table(run, tmp_path, monkeypatch, voice):
    """table(archive): its rows by id. The data has a file at each of three rates."""
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model.onnx")
    spoiling.write(Path("a.wav"), voice, 8000, "mulaw")
    spoiling.write(Path("b.wav"), voice, 8000, stored_rate=16000)
    spoiling.write(Path("c.mp3"), voice, 8000, "mp3", 64, 44100)
    list_files("a.wav", "b.wav", "c.mp3")

    def table(archive):
        return {row["id"]: row for row in csv.DictReader(io.StringIO(run("export-archive", archive, "-").stdout))}

    return table


@pytest.fixture
def opened(monkeypatch):
    sources, open_sound = [], sound_files.open_sound
    monkeypatch.setattr(sound_files, "open_sound", lambda *given: sources.append(given[0]) or open_sound(*given))
    return sources


def list_files(*names):
    scp, utt2spk = (f"{name[0]} {Path(name).absolute()}\n" for name in names), (f"{name[0]} s\n" for name in names)
    write_tables(Path("data"), wav_scp="".join(scp), utt2spk="".join(utt2spk))


def test_the_measures_are_a_table_and_covariates(run, table, voice):
    write_audio(Path("d.wav"), np.zeros(8000))
    list_files("a.wav", "b.wav", "c.mp3", "d.wav")
    assert "1 recording(s) hold too little speech to be measured: d" in run("measure-quality", "data", "q").stderr
    rows = table("q")
    assert ",".join(rows["a"]) == (
        "id,speech_seconds,level,snr,bandwidth,reverberation,clipping,spectral_holes,bit_rate,codec"
    )
    assert [float(rows[name]["bandwidth"]) for name in "abc"] == pytest.approx([3800] * 3, abs=200)
    assert (rows["d"]["speech_seconds"], rows["d"]["snr"]) == ("0.0", "")
    data, _ = with_measures(read_data_dir(Path("data")), [open_archive(Path("q"))])
    assert list(data.recordings.covariate("codec").texts()) == ["mulaw", "pcm", "mp3", "pcm"]
    assert np.isnan(data.recordings.covariate("snr").numbers).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("codec", "rate", "bit_rate"),
    [("pcm", 16000, 256), ("alaw", 8000, 64), ("gsm", 8000, 13), ("mp3", 16000, 24), ("opus", 16000, 24),
     ("aac", 16000, 24), ("flac", 16000, 256), ("alac", 16000, 512)],
)  # fmt: skip
def test_the_files_own_coding(run, table, voice, codec, rate, bit_rate):
    if codec == "flac":
        write_audio(Path("x"), soxr.resample(voice, 8000, rate), rate, format="FLAC")
    elif codec == "alac":
        encode(Path("x"), "alac", soxr.resample(voice, 8000, rate), rate, "mp4")
    else:
        spoiling.write(Path("x"), voice, 8000, codec, 24, rate)
    list_files("x")
    run("measure-quality", "data", "q")
    row = table("q")["x"]
    assert (row["codec"], float(row["bit_rate"])) == (codec, pytest.approx(bit_rate, rel=0.2))


def test_an_utterance_of_several_spans(run, table):
    write_tables(
        Path("joined"),
        wav_scp="a a.wav\nb b.wav\n",
        segments="first a 0 2\nsecond b 1 3\nfirst-again a 0 2\nsecond-again b 1 3\n",
        utt2parts="both first-again second-again\n",
        utt2spk="both s\nfirst s\nsecond s\n",
    )
    run("measure-quality", "joined", "q")
    seconds = {name: float(row["speech_seconds"]) for name, row in table("q").items()}
    assert seconds["both"] == pytest.approx(seconds["first"] + seconds["second"])
    assert table("q")["both"]["codec"] == "mixed"


def test_channels_and_pipes(run, table, voice):
    write_audio(Path("two.wav"), np.column_stack([voice, voice[::-1] / 10]))
    write_tables(Path("data"), wav_scp="t cat two.wav |\n", utt2spk="t s\n")
    assert "--allow-pipes" in run("measure-quality", "data", "q", status=1).stderr
    for channel in "12":
        run("measure-quality", "--allow-pipes", "--channel", channel, "data", channel)
    assert float(table("1")["t"]["level"]) - float(table("2")["t"]["level"]) == pytest.approx(20, abs=1)


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_an_extractor_writes_the_same_archive_from_one_decoding(run, table, opened, extractor):
    for shard in "1/2", "2/2":
        run(*extractor.split(), "--shard", shard, "--quality", "beside", "data", "out")
    assert len(opened) == 3
    run("measure-quality", "data", "alone")
    assert table("beside") == table("alone")


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_each_of_the_two_outputs_is_made_only_when_it_is_due(run, table, opened, extractor):
    def rerun():
        said = run(*extractor.split(), "--quality", "q", "data", "out").stderr
        return [name for name in ("q", "out") if f": {name} is up to date" in said]

    run(*extractor.split(), "data", "out")
    assert rerun() == ["out"]
    assert list(table("q")) == ["a", "b", "c"]
    opened.clear()
    assert rerun() == ["q", "out"]
    assert not opened
    Path("out").unlink()
    assert rerun() == ["q"]
    assert "another name" in run(*extractor.split(), "--quality", "new", "data", "new", status=1).stderr


@pytest.mark.parametrize("stage", ["measure-quality data q", *(f"{each} --quality q data out" for each in EXTRACTORS)])
def test_bad_recordings(run, table, stage):
    Path("b.wav").write_bytes(b"no audio")
    assert "--skip-bad" in run(*stage.split(), status=1).stderr
    assert not Path("q").exists()
    run(*stage.split(), "--skip-bad")
    assert list(table("q")) == ["a", "c"]
    assert open_archive(Path("q")).strings("skipped") == ["b"]


def test_a_users_column_that_is_called_like_a_measure_is_kept_under_another_name(made):
    data = read_data_dir(made / "data")
    own = dict.fromkeys(data.utt2spk, "good")
    found, _ = with_measures(replace(data, covariates={"codec": own}), [open_archive(made / "measure-quality")])
    assert found.covariates["column_codec"] == own and "good" not in found.covariates["codec"].values()
