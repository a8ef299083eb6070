"""synthesise-corpus, simulate-ageing and the preparation of LibriSpeech."""

import csv
import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile
from threadpoolctl import threadpool_limits

from speaker_age.errors import DataError
from speaker_age.frontend.vad import speech_seconds
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.simulate.ageing import VoiceChange, voice_change
from speaker_age.simulate.casting import Speech, cast_testers
from speaker_age.simulate.frames import RATE
from speaker_age.simulate.seeds import stream
from speaker_age.simulate.sessions import record_speaker
from speaker_age.simulate.voices import draw_voice, speak

COUNTS = ["--num-ageing", 1, "--num-impostors", 1, "--num-cohort", 1]
TINY = [*COUNTS, "--num-background", 1, "--first-seconds", 4, "--later-seconds", 2, "--background-seconds", 2]
SMALL = [*COUNTS, "--first-seconds", 5, "--later-seconds", 2, "--other-seconds", 3, "--test-seconds", 2]


def small_but(option, value):
    options = dict(zip(SMALL[::2], SMALL[1::2], strict=True)) | {option: value}
    return [word for pair in options.items() for word in pair]


@pytest.fixture(autouse=True)
def one_blas_thread():
    """As the speaker-age command sets it; more threads round differently."""
    with threadpool_limits(1):
        yield


def rows_of(corpus):
    with (corpus / "manifest.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def files_of(folder, read=lambda path: path.read_bytes()):
    return {path.relative_to(folder): read(path) for path in folder.rglob("*") if path.is_file()}


def seconds_of(corpus, row):
    return speech_seconds(soundfile.read(corpus / row["path"])[0])


@pytest.fixture(scope="module")
def librispeech(tmp_path_factory):
    """Upstream's layout with synthetic voices. Readers 1 and 2 are in both subsets; 9 and 10 say little."""
    root = tmp_path_factory.mktemp("corpus") / "LibriSpeech"
    lines = [";ID |SEX| SUBSET |MINUTES| NAME"]
    for reader in range(1, 11):
        gender = "fm"[reader % 2]
        lines.append(f"{reader:<4} | {gender.upper()} | train-clean-100 | 20.18 | |A|B")
        voice = draw_voice(gender, stream(reader))
        for subset in ["train-clean-100", "train-clean-5"][: 2 if reader <= 2 else 1]:
            for number in range(1 if reader >= 9 else 6):
                file = root / subset / f"{reader}/{number % 2}/{reader}-{number % 2}-{number:04}.flac"
                file.parent.mkdir(parents=True, exist_ok=True)
                samples = speak(voice, VoiceChange(), 1 if reader >= 9 else 3, stream(reader, number))
                soundfile.write(file, samples / np.abs(samples).max() / 2, RATE)
                (file.parent / f"{reader}-{number % 2}.trans.txt").touch()
    (root / "SPEAKERS.TXT").write_text("\n".join(lines))
    return root


@pytest.fixture(scope="module")
def prepare(run, checkout):
    return lambda *words, **options: run(checkout / "egs/librispeech/local/prepare_librispeech.py", *words, **options)


@pytest.fixture
def data(prepare, librispeech, tmp_path):
    prepare(shutil.copytree(librispeech, tmp_path / "LibriSpeech").parent, tmp_path / "data")
    return tmp_path / "data"


def test_a_reader_of_both_subsets_has_one_role_and_one_copy_of_the_audio(prepare, data):
    tables = read_data_dir(data)
    assert tables.spk2role == {str(n): "ageing" if n <= 2 else "background" for n in range(1, 11)}
    assert tables.spk2gender == {str(n): "fm"[n % 2] for n in range(1, 11)}
    assert (data / "wav.scp").read_text().count("/train-clean-5/") == 12
    assert len(tables.utt2spk) == 8 * 6 + 2
    assert "up to date" in prepare(data.parent / "LibriSpeech", data).output


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda root: (root / "SPEAKERS.TXT").unlink(), "neither SPEAKERS.TXT"),
        (lambda root: (root / "SPEAKERS.TXT").write_text("1 | M | x\n"), "no line for reader 10, 2"),
        (lambda root: (root / "SPEAKERS.TXT").write_text(";\n1 M\n"), "SPEAKERS.TXT:2: expected"),
        (lambda root: shutil.rmtree(root / "train-clean-100"), "train-clean-100: no READER"),
    ],
)
def test_an_incomplete_librispeech_is_named(prepare, librispeech, tmp_path, damage, cause):
    damage(shutil.copytree(librispeech, tmp_path / "copy"))
    assert cause in prepare(tmp_path / "copy", tmp_path / "data", status=1).output
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("ageing", [True, False])
def test_controls_keep_the_words_and_the_first_age(ageing):
    asked = []

    def perform(session, change, _):
        asked.append((session, change))
        return stream(session).standard_normal(1000 + session, np.float32)

    recordings = list(record_speaker(perform, "a", "f", seed=3, longitudinal=True, ageing=ageing))
    first = recordings[0].age
    assert [(each.age - first, len(each.samples)) for each in recordings if not each.is_control] == [
        (8 * session, 1000 + session) for session in range(6)
    ]
    assert [(each.age, len(each.samples)) for each in recordings if each.is_control] == [
        (first, 1000 + session) for session in range(6)
    ]
    lapses = [(session, lapse) for session in range(6) for lapse in (0, 8 * session * ageing)]
    assert set(asked) == {(session, voice_change(3, "a", "f", first + lapse)) for session, lapse in lapses}
    assert len({each.samples.tobytes() for each in recordings}) == 12


@pytest.mark.parametrize(("asked", "given"), [([4, 1, 2], [4, 1, 2]), ([12, 4, 4], [6, 2, 2])])
def test_sessions_share_no_speech_and_shrink_together(asked, given):
    speech = Speech(np.arange(20 * RATE), np.arange(1, 1001) * 160)  # every other frame is speech
    pieces = speech.cut(np.array(asked))
    assert [len(piece) / RATE / 2 for piece in pieces] == given
    assert (np.diff(np.concatenate(pieces)) == 1).all()


def test_testers_have_the_most_speech_and_enough_after_rendering():
    seconds = {"a": (14, 9), "b": (13, 13), "c": (12, 12), "d": (11, 11), "e": (10.5, 14), "f": (3, 3)}
    roles = cast_testers(seconds, 10, 2, 1, stream(0))
    assert sorted(roles) == ["b", "c", "d"]
    assert Counter(roles.values()) == {"impostor": 2, "cohort": 1}
    with pytest.raises(DataError, match="4 of the 6"):
        cast_testers(seconds, 10, 3, 4, stream(0))


def test_the_simulated_corpus_has_its_roles_ages_and_amounts(run, data, tmp_path):
    run("simulate-ageing", *SMALL, data, tmp_path / "out")
    rows = rows_of(tmp_path / "out")
    assert Counter(row["role"] for row in rows) == {"ageing": 24, "impostor": 2, "cohort": 2, "background": 4}
    assert len({(row["speaker"], row["role"]) for row in rows}) == 10
    assert {row["speaker"] for row in rows if row["role"] == "ageing"} == {"1", "2"}
    assert all(20 <= int(row["age"]) <= 65 for row in rows)
    assert all(seconds_of(tmp_path / "out", row) > 2 for row in rows if row["role"] in ("impostor", "cohort"))
    sessions = [seconds_of(tmp_path / "out", row) for row in rows if row["speaker"] == "1" and row["control"] == "0"]
    assert sessions == pytest.approx([5, 2, 2, 2, 2, 2], rel=0.3)
    run("prepare-data", tmp_path / "out/manifest.csv", tmp_path / "longitudinal")
    prepared = read_data_dir(tmp_path / "longitudinal")
    assert len(prepared.controls) == 12
    assert prepared.origin == "LibriSpeech readers with simulated ageing and channels"


def test_without_named_roles_any_speaker_with_enough_speech_may_age(run, data, tmp_path):
    (data / "spk2role").unlink()
    run("simulate-ageing", *small_but("--num-ageing", 2), data, tmp_path / "out")
    ageing = {row["speaker"] for row in rows_of(tmp_path / "out") if row["role"] == "ageing"}
    assert len(ageing) == 4 and not ageing & {"9", "10"}


def test_no_ageing_changes_only_the_later_voices(run, data, tmp_path):
    run("simulate-ageing", *SMALL, data, tmp_path / "aged")
    run("simulate-ageing", *SMALL, "--no-ageing", data, tmp_path / "flat")
    aged, flat = ([row for row in rows_of(tmp_path / name) if row["speaker"] == "1"] for name in ("aged", "flat"))
    assert [row["age"] for row in aged] == [row["age"] for row in flat]
    for row in aged:
        same = (tmp_path / "aged" / row["path"]).read_bytes() == (tmp_path / "flat" / row["path"]).read_bytes()
        assert same == (row["age"] == aged[0]["age"])


@pytest.mark.parametrize("name", ["synthesise-corpus", "simulate-ageing"])
def test_reruns_threads_and_foreign_folders(run, data, tmp_path, name):
    words = [name, *TINY] if name == "synthesise-corpus" else [name, *SMALL, data]
    out = tmp_path / "out"
    run(*words, "--num-threads", 1, out)
    run(*words, "--num-threads", 2, tmp_path / "threads")
    content, times = files_of(out), files_of(out, lambda path: path.stat().st_mtime_ns)
    assert content == files_of(tmp_path / "threads")
    assert "up to date" in run(*words, out).output
    assert times == files_of(out, lambda path: path.stat().st_mtime_ns)
    (out / rows_of(out)[0]["path"]).unlink()
    run(*words, "--num-threads", 2, out)
    assert content == files_of(out)
    run(*words, "--seed", 1, out)
    assert content != files_of(out)
    assert {row["path"] for row in rows_of(out)} == {f"audio/{file.name}" for file in (out / "audio").iterdir()}
    before = files_of(tmp_path / "LibriSpeech")
    assert "no record of writing it" in run(*words, tmp_path / "LibriSpeech", status=1).output
    assert before == files_of(tmp_path / "LibriSpeech")


def test_bad_audio_is_named_and_the_earlier_corpus_stays(run, data, tmp_path):
    run("simulate-ageing", *SMALL, data, tmp_path / "out")
    before = files_of(tmp_path / "out")
    (missing,), (silent,) = (tmp_path.glob(f"LibriSpeech/*/{reader}/*/*.flac") for reader in (9, 10))
    missing.unlink()
    soundfile.write(silent, np.zeros(RATE), RATE)
    for out in ("out", "new"):
        output = run("simulate-ageing", *SMALL, data, tmp_path / out, status=1).output
        assert missing.name in output and silent.name in output
    assert before == files_of(tmp_path / "out")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--first-seconds", 500], "lower --first-seconds"), (["--num-impostors", 9], "female speakers: 3 of the 4")],
)
def test_too_little_speech_is_named(run, data, tmp_path, options, cause):
    assert cause in run("simulate-ageing", *small_but(*options), data, tmp_path / "out", status=1).output
    assert not (tmp_path / "out").exists()


def test_the_default_synthetic_corpus_suits_tests_of_five_seconds(run, tmp_path):
    run("synthesise-corpus", tmp_path)
    rows = rows_of(tmp_path)
    assert Counter(row["role"] for row in rows) == {"ageing": 192, "impostor": 20, "cohort": 16, "background": 20}
    assert min(seconds_of(tmp_path, row) for row in rows) > 5.1
