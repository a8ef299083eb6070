"""All the measures of a recording, in bounded memory: each stretch is measured alone, and the results are averaged."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.errors import NoSpeech
from speaker_age.frontend.bandwidth import speech_bandwidth
from speaker_age.frontend.quality.bands import (
    FRAMES_PER_SECOND,
    LENGTH,
    RATE,
    STEP,
    Bands,
    band_powers,
    decibels,
    noise_power,
)
from speaker_age.frontend.quality.distortion import clipped_percent, hole_percent, unclipped_frames
from speaker_age.frontend.quality.reverberation import reverberation_seconds
from speaker_age.frontend.settings import FrontEnd

STRETCH = 30 * RATE  # the last stretch is up to twice as long, so that no short remainder is measured alone
FEWEST_FRAMES = 25  # with less speech than this, only speech_seconds is measured
SNR_RANGE_DB = (-10, 60)
NOISY_DB, TELEPHONE_HERTZ = 20, 3400


class Quality(NamedTuple):
    """A measure is NaN if it is unknown."""

    speech_seconds: float = 0.0
    level: float = np.nan  # dB, where a square wave at full scale has 0
    snr: float = np.nan  # dB
    bandwidth: float = np.nan  # Hz
    reverberation: float = np.nan  # seconds
    clipping: float = np.nan  # percent
    spectral_holes: float = np.nan  # percent

    def channel_bandwidth(self, highest_hertz: float) -> float:
        """The bandwidth, corrected for two errors that short clips cause.

        Noise can hide a band edge, so the result is capped at `highest_hertz`, above which the recording has no sound.
        And a voice that sinks into noise can seem to end early, so noisy speech gets at least the telephone band.
        """
        least = TELEPHONE_HERTZ if self.snr < NOISY_DB else 0
        return float(np.minimum(np.maximum(self.bandwidth, least), highest_hertz))

    @classmethod
    def pooled(cls, parts: Sequence["Quality"]) -> "Quality":
        """The seconds add up. Each other measure is the mean of its known values, weighted by the seconds."""
        table = np.array(parts, float).reshape(-1, len(cls._fields))
        seconds, values = table[:, :1], table[:, 1:]
        with np.errstate(invalid="ignore"):
            means = np.nansum(seconds * values, axis=0) / (seconds * ~np.isnan(values)).sum(axis=0)
        return cls(float(seconds.sum()), *means.tolist())


class QualityMeter:
    """Takes mono float32 samples in blocks of any size."""

    def __init__(self, rate: int) -> None:
        import soxr

        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1)
        self._held = np.empty(0, np.float32)
        self._stretches: list[Quality] = []

    def add(self, samples: Floats) -> None:
        if self._resampler:
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples))
        self._hold(samples)

    def finish(self) -> Quality:
        if self._resampler:
            self._hold(self._resampler.resample_chunk(np.empty(0, np.float32), last=True))
        return Quality.pooled([*self._stretches, _measure_stretch(self._held)])

    def _hold(self, samples: Floats) -> None:
        self._held = np.concatenate([self._held, samples])
        while len(self._held) > 2 * STRETCH:
            self._stretches.append(_measure_stretch(self._held[:STRETCH]))
            self._held = self._held[STRETCH:]


def measure_quality(samples: Floats, rate: int) -> Quality:
    meter = QualityMeter(rate)
    meter.add(np.asarray(samples, np.float32))
    return meter.finish()


def find_voice(samples: Floats) -> Bools:
    """[T]: the speech frames of samples at RATE. If the VAD `voice` finds too few, as in loud noise, `network` is used.

    Raises NoSpeech if that finds none either.
    """
    from speaker_age.frontend.features import find_speech  # numba is slow to import
    from speaker_age.frontend.speech import speech_mask

    with suppress(NoSpeech):
        if (is_speech := speech_mask(samples, RATE, LENGTH, STEP)).sum() >= FEWEST_FRAMES:
            return is_speech
    is_speech = np.zeros((len(samples) - LENGTH) // STEP + 1, bool)
    if len(is_speech) >= FEWEST_FRAMES:
        is_speech[find_speech(samples, FrontEnd(RATE, frame_ms=1000 * LENGTH / RATE, vad_method="network"))[0]] = True
    return is_speech


def _measure_stretch(samples: Floats) -> Quality:
    if len(samples) < LENGTH or not (peak := float(np.abs(samples).max())):
        return Quality()
    samples = samples / np.float32(peak)  # so that the gain changes nothing but the level
    try:
        is_speech = find_voice(samples)
    except NoSpeech:
        return Quality()
    seconds = int(is_speech.sum()) / FRAMES_PER_SECOND
    if is_speech.sum() < FEWEST_FRAMES:
        return Quality(seconds)

    power = band_powers(samples)
    bands = unclipped = Bands.near_speech(power, is_speech)
    total, noise = bands.power[bands.is_speech].sum(axis=1).mean(), noise_power(bands.power).sum()
    speech = max(total - noise, noise * 10 ** (SNR_RANGE_DB[0] / 10))
    steps = samples[STEP : STEP * (len(is_speech) + 1)].reshape(-1, STEP)  # the second step is the middle of a frame
    if clipping := clipped_percent(steps[is_speech].ravel()):  # clipping fills the band above a filter's edge
        kept = unclipped_frames(samples)
        if is_speech[kept].sum() >= FEWEST_FRAMES:
            unclipped = Bands.near_speech(power[kept], is_speech[kept])
    return Quality(
        speech_seconds=seconds,
        level=float(decibels(speech) + 20 * np.log10(peak)),
        snr=min(float(decibels(speech / noise)), SNR_RANGE_DB[1]),
        bandwidth=speech_bandwidth(unclipped),
        reverberation=reverberation_seconds(bands),
        clipping=clipping,
        spectral_holes=hole_percent(bands),
    )
