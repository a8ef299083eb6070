"""The silence that fills a file's gaps disturbs neither speech detection nor normalisation."""

import numpy as np
import pytest
import soxr
from sounds import speech

from speaker_age.errors import NoSpeech
from speaker_age.frontend.features import timed_features
from speaker_age.frontend.neural import NeuralFrontEnd
from speaker_age.frontend.settings import FrontEnd
from speaker_age.io.audio.spans import Span
from speaker_age.io.audio.utterances import read_span

RATE = 16000


def with_gaps(samples):
    """As a reader gives it, resampled, with 60 s before the sound and 3 s after its first second."""
    high, second = soxr.resample(samples, RATE, 3 * RATE), np.zeros(3 * RATE, np.float32)
    return soxr.resample(np.concatenate([*[second] * 60, high[: 3 * RATE], *[second] * 3, high[3 * RATE :]]), 3, 1)


@pytest.fixture(scope="module")
def recordings():
    plain = speech(2, RATE, speaker=1)
    plain += np.random.default_rng(0).normal(0, 0.004, len(plain)).astype(np.float32)
    return plain, with_gaps(plain)


def assert_same_speech(plain, gapped):
    """But for the few frames that straddle an edge."""
    numbers = gapped.numbers - 6000 - 300 * (gapped.numbers > 6250)
    assert len(np.setxor1d(plain.numbers, numbers)) <= 6 and abs(len(numbers) - len(plain.numbers)) <= 6
    deviation = plain.frames.std(axis=0)
    assert np.median(np.abs(gapped.frames.mean(axis=0) - plain.frames.mean(axis=0)) / deviation) < 0.1
    assert np.median(gapped.frames.std(axis=0) / deviation) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("settings", [{}, {"vad_method": "energy"}, {"vad": False}])
def test_cepstra(recordings, settings):
    front_end = FrontEnd(normalise="none", rasta=False, **settings)
    assert_same_speech(*(timed_features(samples, RATE, front_end) for samples in recordings))


@pytest.mark.parametrize("preset", ["3d-speaker", "waveform"])
@pytest.mark.parametrize("vad", [True, False])
def test_a_networks_input(recordings, preset, vad):
    assert_same_speech(*map(NeuralFrontEnd(preset, vad=vad).frames, recordings))


@pytest.mark.parametrize("name", ["dog-bark-1-100032-A", "helicopter-3-154926-A"])
def test_a_brief_noise_in_silence_is_no_voice(test_data, name):
    samples = read_span(Span(str(test_data / f"non-speech/esc10/{name}.opus")), RATE)
    with pytest.raises(NoSpeech):
        timed_features(samples, RATE, FrontEnd())


def test_the_dither_of_an_editor_that_turns_a_recording_up_changes_no_frame():
    """At a peak of -53 dBFS, the pauses of a 16-bit recording are digital silence."""
    rng, clean = np.random.default_rng(0), speech(4, RATE, speaker=1)
    clean = np.concatenate([clean[: 2 * RATE], np.zeros(RATE), clean[2 * RATE :]])
    clean += rng.normal(0, 0.004, len(clean)) * (clean != 0)
    quiet = np.round(73 * clean / np.abs(clean).max())
    turned_up = np.round(316 * quiet + rng.triangular(-1, 0, 1, len(quiet)))
    found, expected = (timed_features(each / 32768, RATE, FrontEnd(RATE)) for each in (turned_up, quiet))
    assert np.array_equal(found.numbers, expected.numbers)
