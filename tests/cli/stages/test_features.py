"""What extract-feats makes of the audio that people really have."""

import h5py
import numpy as np
import pytest
from input_files import noise, write_audio, write_tables

from speaker_age.frontend.features import extract_features
from speaker_age.frontend.settings import FrontEnd
from speaker_age.io.formats.kaldi import ark_entry
from speaker_age.io.kinds.features import Features


def bursts():
    """Loud and faint stretches, so that the VAD has frames to drop."""
    return noise(4) * np.repeat(np.tile(np.float32([1, 2**-10]), 4), 4000)


def data_dir(folder, files):
    return write_tables(
        folder,
        wav_scp="".join(f"{name} {file}\n" for name, file in files.items()),
        utt2spk="".join(f"{name} s\n" for name in files),
    )


def features(path):
    with h5py.File(path) as archive:
        return dict(zip(archive["ids"].asstr(), np.split(archive["frames"], archive["offsets"][1:-1]), strict=True))


def test_format_and_level_leave_features_unchanged(tmp_path, run):
    signal = np.round(bursts() * 32768) / 32768
    files = {
        subtype: write_audio(tmp_path / f"{subtype}.wav", signal, subtype=subtype)
        for subtype in ("PCM_16", "PCM_24", "FLOAT")
    }
    files["flac"] = write_audio(tmp_path / "a.flac", signal)
    files["quiet"] = write_audio(tmp_path / "quiet.wav", signal / 10, subtype="FLOAT")
    run("extract-feats", "--vad-method", "energy", data_dir(tmp_path / "data", files), tmp_path / "feats.h5")
    first, *others = features(tmp_path / "feats.h5").values()
    assert 150 < len(first) < 350 and len(others) == 4
    for frames in others:
        np.testing.assert_allclose(frames, first, atol=2e-3)


def test_bad_files_among_good_ones(tmp_path, run):
    good = {
        "gap": write_audio(tmp_path / "gap.wav", np.r_[bursts(), np.zeros(8000), bursts()]),
        "wide": write_audio(tmp_path / "wide.wav", np.repeat(bursts(), 6), 44100),
    }
    bad = {
        "missing": tmp_path / "missing.wav",
        "nan": write_audio(tmp_path / "nan.wav", np.r_[bursts(), np.nan], subtype="FLOAT"),
        "short": write_audio(tmp_path / "short.wav", noise(0.005)),
        "zero": write_audio(tmp_path / "zero.wav", np.zeros(8000)),
    }
    data, feats = data_dir(tmp_path / "data", good | bad), tmp_path / "feats.h5"
    message = run("extract-feats", "--vad-method", "energy", data, feats, status=1).stderr
    assert all(str(file) in message for file in bad.values()) and not feats.exists()
    run("extract-feats", "--vad-method", "energy", "--skip-bad", data, feats)
    assert {name: np.isfinite(frames).all() for name, frames in features(feats).items()} == dict.fromkeys(good, True)
    with h5py.File(feats) as archive:
        assert list(archive["skipped"].asstr()) == list(bad)


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ("--sample-rate 4000", {"sample_rate": 4000}),
        ("--no-vad", {"vad": False}),
        ("--vad-range-db 1", {"vad_range_db": 1}),
        ("--pre-emphasis 0.5", {"pre_emphasis": 0.5}),
        ("--frame-ms 32", {"frame_ms": 32}),
        ("--step-ms 5", {"step_ms": 5}),
        ("--num-bands 20", {"num_bands": 20}),
        ("--low-hz 300", {"low_hz": 300}),
        ("--high-hz 3400", {"high_hz": 3400}),
        ("--num-ceps 8", {"num_ceps": 8}),
        ("--c0", {"c0": True}),
        ("--normalise cmvn", {"normalise": "cmvn"}),
        ("--warp-seconds 0.5", {"warp_seconds": 0.5}),
        ("--no-rasta", {"rasta": False}),
        ("--deltas 2", {"deltas": 2}),
    ],
)
def test_each_setting_reaches_the_front_end(tmp_path, run, options, changes):
    data = data_dir(tmp_path / "data", {"a": write_audio(tmp_path / "a.wav", bursts(), subtype="FLOAT")})
    warp = [] if "normalise" in changes else ["--normalise", "warp"]
    run("extract-feats", "--vad-method", "energy", *warp, *options.split(), data, tmp_path / "feats.h5")
    usual = {"vad_method": "energy", "normalise": "warp"}
    changed, unchanged = (extract_features(bursts(), 8000, FrontEnd(**usual | each)) for each in (changes, {}))
    np.testing.assert_allclose(features(tmp_path / "feats.h5")["a"], changed, atol=0.05)
    assert changed.shape != unchanged.shape or np.abs(changed - unchanged).max() > 0.2


def test_skipping_does_not_drop_the_features_of_audio_that_is_gone(tmp_path, run):
    files = {name: write_audio(tmp_path / f"{name}.wav", bursts()) for name in "ab"}
    words = "extract-feats", "--no-vad", "--skip-bad", data_dir(tmp_path / "data", files), tmp_path / "feats.h5"
    run(*words)
    files["b"].unlink()
    assert "whose audio is gone" in run(*words, status=1).stderr
    assert list(features(tmp_path / "feats.h5")) == ["a", "b"]


@pytest.fixture
def counting(tmp_path, run, monkeypatch):
    """Features of 10 and 3 frames, each of which holds its own number and lasts half a second."""
    monkeypatch.chdir(tmp_path)
    numbers = np.arange(10, dtype=np.float32)[:, None]
    (tmp_path / "feats.ark").write_bytes(ark_entry("long", numbers) + ark_entry("short", numbers[:3]))
    run("import-feats", "--step-ms", "500", "--name", "counter", "feats.ark", "feats.h5")
    return tmp_path / "feats.h5"


def numbers_in(path):
    return {name: frames[:, 0].tolist() for name, frames in features(path).items()}


def test_imported_features_have_a_name_a_step_and_marks_of_speech(counting, run):
    assert Features(counting).archive.lineage["front end"] == {"dimensions": 1, "imported": "counter", "step_ms": 500}
    marks = {"long": np.arange(10) > 7, "short": np.arange(3) < 1}
    counting.with_name("marks.ark").write_bytes(b"".join(ark_entry(k, np.float32(v)) for k, v in marks.items()))
    run("import-feats", "--vad", "marks.ark", "feats.ark", "speech.h5")
    assert numbers_in("speech.h5") == {"long": [8, 9], "short": [0]}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--seconds 1", {"long": [0, 1, 2, 3, 4, 5], "short": [0, 1]}),
        ("--seconds 2 --max-pieces 1", {"long": [0, 1, 2, 3]}),
        ("--spans spans", {"long": [2, 3, 4, 5, 6]}),
        ("--spans spans --seconds 1", {"long": [2, 3, 4, 5]}),
    ],
)
def test_cuts_are_whole_pieces_of_the_spans(counting, run, options, expected):
    counting.with_name("spans").write_text("long 1 3.5\n")
    run("cut-feats", *options.split(), counting, "cut.h5")
    assert numbers_in("cut.h5") == expected


def test_like_refuses_an_option_that_it_would_drop_even_at_its_default_value(tmp_path, run):
    data = write_tables(tmp_path / "data", wav_scp=f"a {write_audio(tmp_path / 'a.wav', noise(1))}\n", utt2spk="a a\n")
    run("extract-feats", "--no-vad", "--deltas", 2, data, first := tmp_path / "first.h5")
    refused = run("extract-feats", "--like", first, "--deltas", FrontEnd().deltas, data, tmp_path / "out.h5", status=2)
    assert "has deltas 2" in refused.stderr
    run("extract-feats", "--like", first, "--deltas", 2, data, tmp_path / "out.h5")
