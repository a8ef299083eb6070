import numpy as np
import pytest
import soxr
import spoiling
from audio_files import peak_bytes
from sounds import speech

from speaker_age.frontend.quality import meter
from speaker_age.frontend.quality.bands import band_powers, noise_power
from speaker_age.frontend.quality.meter import Quality, QualityMeter, measure_quality
from speaker_age.simulate.ageing import voice_change
from speaker_age.simulate.render import render

RATE = 16000


def measure(samples):
    return measure_quality(samples, RATE)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def synthetic():
    return soxr.resample(speech(8), 8000, RATE).astype(np.float32)


@pytest.fixture(scope="module")
def real(test_data):
    readers = sorted((test_data / "corpora/LibriSpeech/train-clean-5").glob("[0-9]*"))[:5]
    return [spoiling.read(max(each.glob("*/*0000.*")), RATE)[: 10 * RATE] for each in readers]


def test_the_bands_and_the_noise_floor_add_up_to_the_variance(random):
    power = band_powers(3 + 0.1 * random.standard_normal(10 * RATE, np.float32))
    assert power.sum(axis=1).mean() == pytest.approx(0.01, rel=0.03)
    assert noise_power(power).sum() == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("decibels", [-80, -7, 90])
def test_a_gain_changes_only_the_level(synthetic, random, decibels):
    spoilt = spoiling.clipped(spoiling.in_room(synthetic, RATE, 0.5, random), 0.03)
    before, after = measure(spoilt), measure(spoiling.amplified(spoilt, decibels))
    assert after._replace(level=after.level - decibels) == pytest.approx(before, rel=1e-3)


def test_the_level_is_that_of_the_speech_whatever_surrounds_it(synthetic):
    plain, padded = measure(synthetic), measure(np.pad(synthetic, 5 * RATE))
    assert plain.level == pytest.approx(10 * np.log10(spoiling.active_power(synthetic, RATE)), abs=1)
    assert padded[:4] == pytest.approx(plain[:4], rel=0.03)


@pytest.mark.parametrize("snr", [10, 20, 30])
def test_snr(synthetic, random, snr):
    assert measure(spoiling.with_noise(synthetic, RATE, snr, random)).snr == pytest.approx(snr, abs=2)


@pytest.mark.parametrize("stored_rate", [8000, 16000, 44100])
def test_the_bandwidth_is_the_speechs_under_hiss_and_at_any_rate(synthetic, random, stored_rate):
    narrow = soxr.resample(spoiling.band_limited(synthetic, RATE, 2800), RATE, stored_rate)
    for samples in narrow, spoiling.with_noise(narrow, stored_rate, 30, random):
        assert measure_quality(samples, stored_rate).bandwidth == pytest.approx(2800, abs=200)


@pytest.mark.parametrize("rt60", [0.4, 0.8])
def test_reverberation(synthetic, random, rt60):
    assert measure(spoiling.in_room(synthetic, RATE, rt60, random)).reverberation == pytest.approx(rt60, rel=0.25)


@pytest.mark.parametrize("share", [0, 0.01, 0.1])
def test_clipping_is_the_share_of_the_speechs_samples(synthetic, share):
    found = measure(spoiling.clipped(synthetic, share))
    assert found.clipping == pytest.approx(100 * share * len(synthetic) / RATE / found.speech_seconds, rel=0.25)


@pytest.mark.parametrize("samples", [np.zeros(0), np.ones(100), np.zeros(RATE), np.ones(RATE)])
def test_nothing_is_known_of_silence(samples):
    found = measure(samples)
    assert found.speech_seconds == 0
    assert np.isnan(found[1:]).all()


def test_pooling_weighs_the_known_values_by_their_speech():
    pooled = Quality.pooled([Quality(1, level=-10, snr=5), Quality(3, level=-30), Quality()])
    assert pooled[:3] == (4, -25, 5)
    assert np.isnan(pooled.bandwidth)


def test_blocks_change_nothing_and_memory_is_flat(synthetic, monkeypatch):
    monkeypatch.setattr(meter, "STRETCH", 4 * RATE)

    def in_blocks(repeats):
        own = QualityMeter(RATE)
        for block in np.array_split(synthetic, 7) * repeats:
            own.add(block)
        return own.finish()

    assert in_blocks(3) == measure(np.tile(synthetic, 3))
    assert peak_bytes(lambda: in_blocks(12))[1] < 1.3 * peak_bytes(lambda: in_blocks(3))[1]


def median(clips, name, spoil=np.copy):
    return np.median([getattr(measure(spoil(samples)), name) for samples in clips])


def test_each_measure_follows_its_degradation_in_real_speech(real, random):
    def telephone(samples):
        return spoiling.band_limited(samples, RATE, 3400, 300)

    def everything(samples):
        return spoiling.with_noise(telephone(spoiling.in_room(samples, RATE, 0.5, random)), RATE, 20, random)

    assert median(real, "bandwidth", lambda x: spoiling.with_noise(x, RATE, 15, random)) > 7500
    assert median(real, "bandwidth", lambda x: spoiling.clipped(telephone(x), 0.02)) == pytest.approx(3400, abs=100)
    assert median(real, "bandwidth", everything) == pytest.approx(3400, abs=100)
    assert median(real, "snr", everything) == pytest.approx(20, abs=2)
    assert median(real, "reverberation", everything) == pytest.approx(0.5, abs=0.1)
    holes = [median(real, "spectral_holes", lambda x, k=kbps: spoiling.coded(x, RATE, "mp3", k)) for kbps in (24, 16)]
    assert 3 * median(real, "spectral_holes") < holes[0] < holes[1] / 2


def test_no_measure_of_the_equipment_follows_simulated_ageing(real, random):
    def at(age):
        aged = [render(soxr.resample(x, RATE, 8000), voice_change(0, "s", "f", age), "f", random) for x in real]
        heard = [spoiling.with_noise(spoiling.band_limited(x, 8000, 3400), 8000, 25, random) for x in aged]
        return Quality(*np.mean([measure_quality(samples, 8000) for samples in heard], axis=0))

    young, old = at(25), at(65)
    for name, most in {"snr": 1, "bandwidth": 100, "reverberation": 0.02, "clipping": 0.1}.items():
        assert getattr(old, name) == pytest.approx(getattr(young, name), abs=most), name
