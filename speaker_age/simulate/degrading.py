"""Adding reverberation, a band limit, noise and clipping to real speech, by stated amounts or to match a recording.

The functions for single effects take mono samples at any rate, and return as many float32 samples.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from speaker_age.arrays import Floats
from speaker_age.errors import DataError
from speaker_age.frontend.bandwidth import BandMeter
from speaker_age.frontend.quality.bands import FLOOR_QUANTILE, LENGTH, RATE, STEP, widened
from speaker_age.frontend.quality.meter import TELEPHONE_HERTZ, find_voice, measure_quality
from speaker_age.frontend.quality.reverberation import DRIEST_SECONDS
from speaker_age.protocol.folds import spread_evenly
from speaker_age.simulate.ageing import tilt_gain
from speaker_age.simulate.channel import room_response

ACTIVE_RANGE_DB = 30  # frames within this many dB of the 95th percentile of power are active speech
EDGE_HERTZ = 200  # the width of a band's edge
STOP_DB = 90
FULL_BAND = 0.93  # of half the sample rate. A resampler's own edge lies above this
TELEPHONE_LOW_HERTZ, NARROWBAND_HERTZ = 300, 4000
HIGH_PASSED_DB = 17  # only after a high-pass filter is speech below 230 Hz this much weaker than at 300 to 1000 Hz
GRAIN_FRAMES = 12  # pauses are shuffled in grains of this length, about that of the shortest pause
FEWEST_GRAINS, MOST_GRAINS = 30, 3000
LOUDEST_PAUSE = 2  # times the median pause's power; a louder one may be speech that the detector missed
PAUSE_OVER_FLOOR = 10  # the most power of a pause over the noise floor, in case missed speech is the median
AROUND_SPEECH_FRAMES = 5  # frames this near to speech may still hold the voice
NOTICEABLE_ROOM = 1.2  # a room is added only if it is this many times the recording's own reverberation time
CORRECTIONS = 2  # rounds of measuring the SNR and adjusting the noise
MEASURED_SECONDS = 30


@dataclass(frozen=True)
class Degradation:
    """The effects to apply to samples at RATE. None leaves that property alone."""

    rt60: float | None = None  # seconds
    band: tuple[float, float] = (0, RATE / 2)  # Hz
    snr: float | None = None  # dB
    noise: Floats | None = None  # without it, hiss
    clipping: float = 0  # percent
    # If true, the value is what measure-quality should read afterwards, including what the recording already has.
    rt60_is_measured: bool = False
    snr_is_measured: bool = False
    # The noise is another recording's pauses, so it has already been through that channel.
    noise_is_pauses: bool = False

    @classmethod
    def like(cls, samples: Floats, source_rate: int) -> "Degradation":
        """The conditions of these samples, which were resampled to RATE."""
        quality, meter = measure_quality(samples, RATE), BandMeter(RATE)
        if np.isnan(quality.snr):
            raise DataError("holds too little speech for its conditions to be measured")
        meter.add(samples)
        pauses = _pauses(samples)
        high, is_high_passed = quality.channel_bandwidth(meter.hertz), _is_high_passed(samples, pauses)
        if is_high_passed and high <= NARROWBAND_HERTZ:  # a codec such as GSM fills the rest with its own noise
            high = min(high, TELEPHONE_HERTZ)
        return cls(
            rt60=quality.reverberation if quality.reverberation > DRIEST_SECONDS else None,
            band=(
                TELEPHONE_LOW_HERTZ if is_high_passed else 0,
                high if high < FULL_BAND * min(source_rate, RATE) / 2 else RATE / 2,
            ),
            snr=quality.snr,
            noise=pauses,
            clipping=quality.clipping,
            rt60_is_measured=True,
            snr_is_measured=True,
            noise_is_pauses=True,
        )

    def __call__(self, samples: Floats, stored_rate: int, random: np.random.Generator) -> Floats:
        """Degrade the samples. The SNR is set within the band that remains, also after storing at `stored_rate`."""
        if len(samples) < LENGTH or not samples.std():
            return samples
        low, high = self.band[0], min(self.band[1], stored_rate / 2)
        room_seed = random.integers(2**63)
        noise = None if self.snr is None else self._noise(len(samples), random)
        if noise is not None:
            noise = _within(noise, 0, stored_rate / 2) if self.noise_is_pauses else _within(noise, low, high)
        dry = _within(samples, low, high)

        def in_conditions(rt60: float | None, part: slice = slice(None)) -> Floats:
            speech = in_room(dry[part], RATE, rt60, np.random.default_rng(room_seed)) if rt60 else dry[part]
            return speech if noise is None else self._with_noise(speech, noise[part])

        rt60 = self.rt60
        if rt60 and self.rt60_is_measured:
            rt60 = _room_that_reads(rt60, lambda tried: in_conditions(tried, middle(len(dry))))
        degraded = in_conditions(rt60)
        return clipped(degraded, self.clipping / 100) if self.clipping else degraded

    def _noise(self, length: int, random: np.random.Generator) -> Floats:
        if self.noise is not None and self.noise_is_pauses:
            return _shuffled(self.noise, length, random)
        return _noise_of(length, RATE, random, self.noise)

    def _with_noise(self, speech: Floats, noise: Floats) -> Floats:
        assert self.snr is not None
        if not noise.std():
            return speech
        unit = noise * np.float32(np.sqrt(active_power(speech, RATE) / noise.var()))  # as strong as the speech
        power = wanted = 10 ** (-self.snr / 10)
        if self.snr_is_measured:
            part = middle(len(speech))

            def reading(added: float) -> float:
                return float(10 ** (-measure_quality(speech[part] + added**0.5 * unit[part], RATE).snr / 10))

            if (own := reading(0)) >= wanted:
                return speech
            for _ in range(CORRECTIONS):
                if (found := reading(power)) > own:  # false for NaN too
                    power *= min((wanted - own) / (found - own), 4)
        return speech + np.float32(power**0.5) * unit


def middle(length: int, seconds: int = MEASURED_SECONDS) -> slice:
    start = max(length - seconds * RATE, 0) // 2
    return slice(start, length - start)


def _within(samples: Floats, low: float, high: float) -> Floats:
    return band_limited(samples, RATE, high, low) if low or high < RATE / 2 else samples


def _room_that_reads(wanted: float, render: Callable[[float | None], Floats]) -> float | None:
    """The RT60 to apply so that `wanted` is measured, since noise shortens the measured value.

    None if the recording already has about that much.
    """
    own = np.nan_to_num(measure_quality(render(None), RATE).reverberation, nan=DRIEST_SECONDS)
    if wanted < NOTICEABLE_ROOM * own:
        return None
    found = measure_quality(render(wanted), RATE).reverberation
    return wanted * float(np.clip(np.nan_to_num(wanted / found, nan=1), 1 / 1.5, 1.5))


def _pauses(samples: Floats) -> Floats:
    """The stretches without speech, as [grains, samples]. If there are hardly any, the quietest stretches."""
    is_near_speech = widened(find_voice(samples), AROUND_SPEECH_FRAMES)
    steps = samples[STEP : STEP * (len(is_near_speech) + 1)].reshape(-1, STEP)  # a frame's second step is its middle
    powers = sliding_window_view(steps.var(axis=1), GRAIN_FRAMES)
    has_sound, loudness = powers.min(axis=1) > 0, powers.mean(axis=1)  # digital silence is padding, not noise
    is_pause = has_sound & ~sliding_window_view(is_near_speech, GRAIN_FRAMES).any(axis=1)
    is_pause &= widened(is_near_speech, RATE // STEP)[: len(is_pause)]  # far from the speech, it may be music on hold
    is_pause &= loudness <= PAUSE_OVER_FLOOR * np.quantile(loudness[has_sound | ~has_sound.any()], FLOOR_QUANTILE)
    starts = np.flatnonzero(is_pause)
    if len(starts) < FEWEST_GRAINS:
        starts = np.argsort(np.where(has_sound, loudness, np.inf), kind="stable")[:FEWEST_GRAINS]
    starts = starts[loudness[starts] <= LOUDEST_PAUSE * np.median(loudness[starts])]
    starts = starts[spread_evenly(len(starts), MOST_GRAINS)]
    return steps[starts[:, None] + np.arange(GRAIN_FRAMES)].reshape(len(starts), -1)


def _shuffled(grains: Floats, length: int, random: np.random.Generator) -> Floats:
    """Noise of any length from grains in random order, each fading into the next at a constant power."""
    half = grains.shape[1] // 2
    count = length // half + 2
    fade = np.sin(np.pi * (np.arange(2 * half) + 0.5) / (2 * half))
    chosen = grains[random.integers(len(grains), size=count)] * fade * random.choice([-1, 1], (count, 1))
    return (chosen[:-1, half:] + chosen[1:, :half]).ravel()[:length].astype(np.float32)


def _is_high_passed(samples: Floats, pauses: Floats) -> bool:
    """Whether the voice lacks its lowest harmonics, as on the telephone."""
    hertz, whole = signal.welch(samples, RATE, nperseg=pauses.shape[1])
    voice = whole - signal.welch(pauses, RATE, nperseg=pauses.shape[1])[1].mean(axis=0)
    low, above = (voice[(hertz > least) & (hertz < most)].sum() for least, most in ((70, 230), (300, 1000)))
    return bool(above > 0 and low < above * 10 ** (-HIGH_PASSED_DB / 10))


def active_power(samples: Floats, rate: int) -> float:
    """The mean power of clean speech, without its pauses."""
    size = rate // 50
    powers = samples[: len(samples) // size * size].reshape(-1, size).var(axis=1)
    return float(powers[powers > np.quantile(powers, 0.95) * 10 ** (-ACTIVE_RANGE_DB / 10)].mean())


def band_limited(samples: Floats, rate: int, high: float, low: float = 0, order: int | None = None) -> Floats:
    """Keep the band from `low` to `high` Hz.

    The edges are steep, as a resampler's, or Butterworth's of this `order`.
    """
    edges, kind = ([low, high], "bandpass") if low else (high, "lowpass")
    if high >= rate / 2:
        edges, kind = low, "highpass"
    if order:
        return signal.sosfilt(signal.butter(order, edges, kind, fs=rate, output="sos"), samples).astype(np.float32)
    length, beta = signal.kaiserord(STOP_DB, EDGE_HERTZ / (rate / 2))
    taps = signal.firwin(length | 1, edges, window=("kaiser", beta), pass_zero=kind, fs=rate)
    return signal.oaconvolve(samples, taps.astype(np.float32), "same")


def with_noise(
    samples: Floats, rate: int, snr: float, random: np.random.Generator, noise: Floats | None = None, tilt: float = 0
) -> Floats:
    """Add noise `snr` dB below the active speech.

    The noise is a recording at the same rate, looped from a random start. Without one it is Gaussian, and changes by
    `tilt` dB per octave: 0 is hiss, and -6 is a rumble.
    """
    noise = _noise_of(len(samples), rate, random, noise, tilt)
    gain = np.sqrt(active_power(samples, rate) / noise.var()) * 10 ** (-snr / 20)
    return (samples + gain * noise).astype(np.float32)


def _noise_of(length: int, rate: int, random: np.random.Generator, recording: Floats | None, tilt: float = 0) -> Floats:
    if recording is None:
        size = fft.next_fast_len(length, real=True)
        recording = random.standard_normal(size, np.float32)
        if tilt:  # only if needed: a long recording's FFT takes far more memory than its samples
            recording = fft.irfft(fft.rfft(recording) * tilt_gain(fft.rfftfreq(size, 1 / rate), tilt), size)
    return np.resize(np.roll(recording, random.integers(len(recording))), length).astype(np.float32)


def in_room(samples: Floats, rate: int, rt60: float, random: np.random.Generator, direct_db: float = 0) -> Floats:
    """Add reverberation that falls 60 dB in `rt60` seconds and is `direct_db` below the voice. The power is kept."""
    response = room_response(random.standard_normal(round(rt60 * rate)), rate, rt60, direct_db)
    heard = signal.oaconvolve(samples, response.astype(np.float32))[: len(samples)]
    return heard * (samples.std() / heard.std())


def clipped(samples: Floats, share: float) -> Floats:
    """Clip this share of all the samples, at the same height on both sides."""
    height = np.float32(np.quantile(np.abs(samples), 1 - share))
    return np.clip(samples, -height, height)
