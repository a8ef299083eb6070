"""The power of a stretch of audio in bands of 200 Hz, every 10 ms, and the noise under it. T frames, B bands."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speaker_age.arrays import Bools, Floats
from speaker_age.frontend.levels import is_click, outside_gaps
from speaker_age.parallel import slices

RATE = 16000
LENGTH, STEP = 400, 160  # the neural extractors' frames
FRAMES_PER_SECOND = RATE // STEP
BINS_PER_BAND = 5
BAND_HERTZ = BINS_PER_BAND * RATE // LENGTH
CENTRES = np.arange(RATE // 2 // BAND_HERTZ) * BAND_HERTZ + 120.0  # [B], in Hz
TELEPHONE_BANDS = slice(2, 17)  # 400 to 3400 Hz, which nearly all equipment passes
WINDOW = np.hanning(LENGTH + 1)[:-1].astype(np.float32)
FRAMES_AT_ONCE = 256  # few enough to stay in the cache
NEAR_FRAMES = 100  # frames further from speech may be padding, and say little about the noise under the speech
TINY = 1e-15  # of the speech's power, so that every logarithm is finite
SMOOTHING_FRAMES = 6
FLOOR_QUANTILE = 0.05
MEAN_OVER_FLOOR = 1.65  # mean power / FLOOR_QUANTILE, for Gaussian noise in one band (bench/quality_measures.py)


class Bands(NamedTuple):
    power: Floats  # [T, B]; a frame's sum is its variance above 60 Hz
    is_speech: Bools  # [T]

    @classmethod
    def near_speech(cls, power: Floats, is_speech: Bools) -> "Bands":
        """The bands without clicks, digital silence and the frames that are far from the speech."""
        totals = power.sum(axis=1)
        kept = widened(is_speech, NEAR_FRAMES) & outside_gaps(totals, LENGTH, STEP, RATE)
        kept[is_speech] &= ~is_click(totals[is_speech])
        return cls(power[kept] + np.float32(TINY * totals[kept & is_speech].mean()), is_speech[kept])


def band_powers(samples: Floats) -> Floats:
    """[T, B] powers, from samples at RATE."""
    frames = sliding_window_view(samples, LENGTH)[::STEP]
    power = np.empty((len(frames), len(CENTRES)), np.float32)
    for part in slices(len(frames), FRAMES_AT_ONCE):
        spectra = np.fft.rfft(frames[part] * WINDOW, norm="forward")  # unscaled, numpy would work in float64
        power[part] = (spectra.real**2 + spectra.imag**2) @ _band_weights()
    return power


@cache
def _band_weights() -> Floats:
    """[bins, B], such that the bands add up to the variance."""
    weights = np.vstack([np.zeros(len(CENTRES)), np.repeat(np.eye(len(CENTRES)), BINS_PER_BAND, axis=0)])
    weights[1] = 0  # a constant offset reaches the second bin too
    return (weights * 2 / np.mean(WINDOW**2)).astype(np.float32)


def noise_power(power: Floats) -> Floats:
    """[B]: the steady background, from each band's quietest moments. So a clip needs no pause in all bands at once."""
    return MEAN_OVER_FLOOR * quantiles(running_mean(power, SMOOTHING_FRAMES), FLOOR_QUANTILE)[0]


def running_mean(values: Floats, count: int) -> Floats:
    """The mean of each `count` consecutive rows. The result has `count` - 1 fewer rows."""
    rows = len(values) - count + 1
    return sum((values[shift : shift + rows] for shift in range(1, count)), values[:rows]) / count


def quantiles(values: Floats, *shares: float) -> Floats:
    """[shares, columns], without interpolation. Sorting is several times faster than np.quantile."""
    return np.sort(values.T)[..., [int(share * len(values)) for share in shares]].T


def widened(mask: Bools, reach: int) -> Bools:
    return np.convolve(mask, np.ones(2 * reach + 1))[reach:-reach] > 0


def decibels(power: Floats) -> Floats:
    return 10 * np.log10(power)
