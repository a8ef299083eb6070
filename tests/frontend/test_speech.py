"""The default speech detector, on synthetic sounds and voices, and on real speech."""

import itertools
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from sounds import SOUNDS, by_telephone, sound, speech, times

from speaker_age.errors import DataError
from speaker_age.frontend import spectral_lines
from speaker_age.frontend.features import extract_features, extract_together
from speaker_age.frontend.settings import FrontEnd
from speaker_age.frontend.speech import speech_mask
from speaker_age.frontend.vad import frame_energies, is_speech
from speaker_age.frontend.voicing import best_stretches


def by_energy(samples, rate=8000):
    return is_speech(frame_energies(samples, rate // 50, rate // 100))


def around(intruder, samples, frame, rate=8000):
    """The mask of `samples` with the intruder put in before that frame, and how many of the intruder's frames pass."""
    step = rate // 100
    mask = speech_mask(np.insert(samples, frame * step, intruder), rate)
    stop = frame + len(intruder) // step
    return np.r_[mask[:frame], mask[stop:]][: len(samples) // step - 1], mask[max(frame - 1, 0) : stop].sum()


@pytest.mark.parametrize("name", SOUNDS)
def test_a_sound_alone_is_refused(name):
    hissing = sound(name, 8, 8000) + sound("pink", 8, 8000, level=0.002, seed=1)
    for samples, rate in (sound(name, 8, 8000), 8000), (sound(name, 3, 16000), 16000), (by_telephone(hissing), 8000):
        with pytest.raises(DataError, match="no speech"):
            speech_mask(samples, rate)


@pytest.mark.parametrize(
    ("name", "words"),
    [("dither", "steady noise"), ("brown", "steady noise"), ("hum", "hum"), ("busy", "tones"), ("chords", "music")],
)
def test_a_refusal_names_the_sound(name, words):
    with pytest.raises(DataError, match=words):
        extract_features(sound(name, 5, 16000), 16000, FrontEnd())


@pytest.mark.parametrize("name", ["white", "brown", "narrow"])
def test_chance_does_not_add_up_to_a_voice_in_long_noise(name):
    with pytest.raises(DataError, match="steady noise"):
        speech_mask(sound(name, 300, 8000), 8000)


def test_noise_in_bursts_as_short_as_syllables_is_no_voice():
    is_on = times(120, 8000) * 3 % 1 < 0.5
    with pytest.raises(DataError, match="no speech"):
        speech_mask(sound("white", 120, 8000) * is_on, 8000)


@pytest.mark.parametrize("name", SOUNDS)
def test_speech_is_found_as_without_the_sound_before_amid_or_after_it(name):
    first, second = speech(2, speaker=2), speech(2, speaker=3)
    samples = np.r_[first, second]
    alone = speech_mask(samples, 8000)
    for frame, seconds, level in (0, 2, 0.05), (len(first) // 80, 1, 1.0), (len(samples) // 80, 20, 0.3):
        mask, leaked = around(sound(name, seconds, 8000, level), samples, frame)
        # In few bins, noise can mimic a glide
        assert leaked <= (35 if name in ("brown", "rumble", "narrow") and seconds == 1 else 3), (frame, seconds)
        assert (mask != alone).sum() <= 0.03 * alone.sum(), (frame, seconds)


@pytest.mark.parametrize("name", ["beep", "white", "bangs"])
def test_a_short_loud_sound_does_not_hide_the_speech(name):
    samples, loud = speech(3), sound(name, 0.2, 8000, level=5)
    alone, (mask, leaked) = speech_mask(samples, 8000), around(loud, samples, 0)
    assert by_energy(np.r_[loud, samples]).sum() < 0.3 * alone.sum()
    assert not leaked and (mask != alone).mean() < 0.02


@pytest.mark.parametrize(("rate", "frame_ms", "step_ms"), [(6000, 20, 10), (11025, 21, 7), (48000, 40, 20)])
def test_any_rate_and_frames(rate, frame_ms, step_ms):
    settings = FrontEnd(sample_rate=rate, frame_ms=frame_ms, step_ms=step_ms)
    voice = speech(3, rate)
    (found,) = extract_together([np.r_[sound("American ring", 2, rate, level=0.5), voice]], settings)
    assert found.numbers[0] * settings.step > 2 * rate
    assert len(found.numbers) * step_ms / 10 == pytest.approx(by_energy(speech(3)).sum(), rel=0.08)


def test_level_offset_and_company_change_nothing():
    recordings = [np.r_[sound("busy", 1, 8000), speech(2)], sound("white", 1, 8000), speech(1, speaker=1)[:-33]]
    together = extract_together(recordings, FrontEnd())
    assert isinstance(together[1], DataError)
    for index in 0, 2:
        np.testing.assert_array_equal(together[index].frames, extract_features(recordings[index], 8000, FrontEnd()))
        for changed in recordings[index] * 1e-4, recordings[index] * 32768, recordings[index] + 0.3:
            np.testing.assert_array_equal(speech_mask(changed, 8000).nonzero()[0], together[index].numbers)


@pytest.mark.parametrize("length", [1, 170, 400, 700])
def test_a_scrap_of_audio_is_refused(length):
    with pytest.raises(DataError, match="no speech"):
        speech_mask(sound("white", 1, 8000)[:length], 8000)


def test_blocks_leave_no_seams_and_keep_memory_flat(monkeypatch):
    samples = np.tile(speech(10), 60)
    in_blocks = spectral_lines.measure_lines(samples, 8000)
    speech_mask(samples[:80_000], 8000)  # compiles
    tracemalloc.start()
    speech_mask(samples, 8000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < samples.nbytes / 3
    monkeypatch.setattr(spectral_lines, "BLOCK", len(samples))
    np.testing.assert_allclose(in_blocks, spectral_lines.measure_lines(samples, 8000), rtol=1e-3, atol=1e-3)


def test_best_stretches_agree_with_trying_all():
    random = np.random.default_rng(0)
    choices = np.array(list(itertools.product([0, 1], repeat=9)))
    starts = np.diff(choices, prepend=0) > 0
    for _ in range(50):
        evidence, costs = random.normal(size=9), random.uniform(0, 2, 9)
        np.testing.assert_array_equal(
            best_stretches(evidence, costs), choices[np.argmax(choices @ evidence - starts @ costs)]
        )


@pytest.fixture(scope="module", params=["speechocean762/WAVE/*", "LibriSpeech/train-clean-5/*/*", "asterisk"])
def real_speech(request, test_data):
    """Up to 8 s from each of up to 25 speakers or years, at 8 kHz."""
    folders = sorted((test_data / "corpora").glob(request.param))
    files = [min(folder.glob("*[!tv]")) for folder in folders] if folders[1:] else sorted(folders[0].glob("*.flac"))
    recordings = []
    for file in files[:: len(files) // 25 + 1]:
        rate = soundfile.info(file).samplerate
        samples = soxr.resample(soundfile.read(file, 8 * rate, dtype="float32")[0], rate, 8000)
        recordings.append(samples[: len(samples) // 80 * 80])
    return recordings


def test_real_speech_keeps_its_frames_with_or_without_a_ring(real_speech):
    alone = [speech_mask(samples, 8000) for samples in real_speech]
    loud = np.concatenate([by_energy(samples) for samples in real_speech])
    assert np.concatenate(alone)[loud].mean() > 0.95
    masks, leaked = zip(*(around(sound("American ring", 2, 8000, 0.3), x, 0) for x in real_speech), strict=True)
    assert not any(leaked) and (np.concatenate(masks) != np.concatenate(alone)).mean() < 0.03


@pytest.mark.parametrize("snr", [0, 10, 20])
@pytest.mark.parametrize("name", ["white", "pink", "buzz"])
def test_real_speech_is_found_in_noise_and_over_hum(real_speech, name, snr):
    kept = []
    for samples in real_speech:
        background = sound(name, len(samples) / 8000, 8000, samples.std() * 10 ** (-snr / 20))
        kept.append(speech_mask(samples + background, 8000)[frame_energies(samples, 160, 80) > samples.var()])
    assert np.concatenate(kept).mean() > (0.9 if snr else 0.65)
