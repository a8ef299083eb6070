"""How the lines of a narrow-band spectrogram behave: what tells a voice from tones, music and noise.

A slice is one 48 ms window of that spectrogram, up to 4 kHz, whatever the front end's frames and rate. That resolves a
low voice's harmonics. The steady background, such as hum or hiss, is subtracted before the measures are taken.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.compiled import kernel, smaller
from speaker_age.parallel import slices

HOP_SECONDS = 0.024  # a slice lasts two hops, so its bins are 21 Hz apart
LOW_BIN, HIGH_BIN = 4, 188
GROUP = 4  # slices that are averaged before the background is taken as their minimum
BACKGROUND_GROUPS = 16  # 1.5 s: no harmonic of a voice stays as long
ABOVE_BACKGROUND = np.float32(3)  # noise's mean magnitude is about twice that minimum
CLEAR = 3.0  # a slice's brightness counts only if the slice is this many times its background
STANDING_OUT = 5.0  # extra weight in `level` for what exceeds the background, so that noisy speech isn't steady
BLOCK = 2048  # slices at a time
FFT_SLICES = 128  # few enough to stay in the cache
MARGIN = GROUP * BACKGROUND_GROUPS
TINY = np.float32(1e-18)


class Lines(NamedTuple):
    """Each field has one value per slice."""

    persistence: Floats  # correlation of the spectral fine structure with the previous slice's: about 0 in noise
    coherence: Floats  # share of the magnitude whose phase advances evenly over three slices: 1 for fixed pitches
    width: Floats  # how many bins hold the magnitude: under 3 for a sine, about 5 for two
    glide: Floats  # how far the fine structure has moved up since the slice before, as a correlation
    power: Floats  # the sum of the squared magnitudes
    brightness: Floats  # the spectral centroid, in bins; 0 if the slice is not clear of the background
    level: Floats  # the sum of the magnitudes, background included


def hop_length(rate: int) -> int:
    return round(HOP_SECONDS * rate)


def measure_lines(samples: Floats, rate: int, subtract_background: bool = True) -> Lines:
    hop = hop_length(rate)
    count = max(len(samples) // hop - 1, 0)
    measures = np.zeros((7, count), np.float32)
    spectra: np.ndarray = np.empty((min(count, BLOCK + 2 * MARGIN), hop + 1), np.complex64)
    for start in range(0, count, BLOCK):
        low, high = max(start - MARGIN, 0), min(start + BLOCK + MARGIN, count)
        for part in slices(high - low, FFT_SLICES):
            windowed = _windowed(samples[(low + part.start) * hop : (low + part.stop + 1) * hop], _hann(2 * hop))
            np.fft.rfft(windowed, norm="forward", out=spectra[part])  # unscaled, numpy would work in float64
        found = _measure(spectra[: high - low].view(np.float32), min(HIGH_BIN, hop), subtract_background)
        measures[:, start : start + BLOCK] = found[:, start - low : start - low + BLOCK]
    return Lines(*measures)


@lru_cache(8)
def _hann(length: int) -> Floats:
    return np.hanning(length + 1)[:-1].astype(np.float32)


@kernel
def _windowed(samples: Floats, window: Floats) -> Floats:
    hop = len(window) // 2
    windowed = np.empty((len(samples) // hop - 1, len(window)), np.float32)
    for t in range(len(windowed)):
        own, out = samples[t * hop : t * hop + len(window)], windowed[t]
        for n in range(len(window)):
            out[n] = own[n] * window[n]
    return windowed


@kernel
def _measure(spectra: Floats, high_bin: int, subtract_background: bool) -> Floats:
    """[7, T], the fields of Lines, from spectra [T, 2 bins] whose real and imaginary parts alternate."""
    count, bins = len(spectra), high_bin - LOW_BIN
    magnitudes = np.empty((count, bins), np.float32)
    for t in range(count):
        spectrum, magnitude = spectra[t, 2 * LOW_BIN :], magnitudes[t]
        for k in range(bins):
            magnitude[k] = np.sqrt(spectrum[2 * k] ** 2 + spectrum[2 * k + 1] ** 2) + TINY
    backgrounds = _backgrounds(magnitudes) if subtract_background else np.zeros((1, bins), np.float32)

    measures = np.zeros((7, count), np.float32)
    # Ring buffers of the last two or three slices
    excesses, ripples = np.zeros((3, bins), np.float32), np.zeros((2, bins + 2), np.float32)
    cosines, sines = np.zeros((3, bins), np.float32), np.zeros((3, bins), np.float32)
    roots = np.zeros(bins + 4, np.float32)
    zero = last_norm = last_doubt = np.float32(0)
    for t in range(count):
        spectrum, magnitude = spectra[t, 2 * LOW_BIN :], magnitudes[t]
        background = backgrounds[min(t // GROUP, len(backgrounds) - 1)]
        now, last, first = t % 3, (t + 2) % 3, (t + 1) % 3
        excess, cosine, sine = excesses[now], cosines[now], sines[now]
        for k in range(bins):
            cosine[k], sine[k] = spectrum[2 * k] / magnitude[k], spectrum[2 * k + 1] / magnitude[k]
        total = squares = doubt = moment = level = zero
        for k in range(bins):
            value = max(magnitude[k] - ABOVE_BACKGROUND * background[k], zero)
            excess[k], roots[k + 2] = value, np.sqrt(value)
            total += value
            squares += value * value
            moment += value * np.float32(np.int32(k + LOW_BIN))
            level += magnitude[k]
            doubt += min(value, background[k])  # keeps the chance peaks of the background from counting
        measures[4, t], measures[6, t] = squares, level + STANDING_OUT * (total - doubt)
        measures[5, t] = moment / total if total > CLEAR * doubt else 0
        measures[2, t] = total * total / (squares + TINY * TINY)

        ripple, last_ripple = ripples[t % 2], ripples[1 - t % 2]
        norm = product = shifted = zero
        for k in range(bins):
            value = ripple[k + 1] = roots[k + 2] + roots[k + 2] - roots[k] - roots[k + 4]
            norm += value * value
            product += value * last_ripple[k + 1]
            shifted += value * (last_ripple[k] - last_ripple[k + 2])
        norm += np.float32(4) * doubt
        scale = np.sqrt(norm) * np.sqrt(last_norm) + TINY
        measures[0, t], measures[3, t] = product / scale, shifted / scale

        shared = coherent = zero
        for k in range(bins):
            # The cosine of the phase's second difference, sharpened by its eighth power
            outer_real = cosines[first, k] * cosine[k] - sines[first, k] * sine[k]
            outer_imaginary = cosines[first, k] * sine[k] + sines[first, k] * cosine[k]
            real, imaginary = cosines[last, k], sines[last, k]
            even = outer_real * (real * real - imaginary * imaginary) + outer_imaginary * (real + real) * imaginary
            even = max(even, np.float32(0.01))
            even *= even
            even *= even
            weight = min(excess[k], excesses[last, k], excesses[first, k])
            shared += weight
            coherent += weight * even * even
        if t:
            measures[1, t - 1] = coherent / (shared + np.float32(0.25) * last_doubt + TINY)
        last_norm, last_doubt = norm, doubt
    return measures


@kernel
def _backgrounds(magnitudes: Floats) -> Floats:
    """[groups, bins]: the higher of the minima before and after each group, so that a hum may start or stop."""
    groups, bins = max(len(magnitudes) // GROUP, 1), magnitudes.shape[1]
    minima = np.zeros((groups, bins), np.float32)
    for t in range(min(groups * GROUP, len(magnitudes))):
        mean, magnitude = minima[t // GROUP], magnitudes[t]
        for k in range(bins):
            mean[k] += magnitude[k] * np.float32(1 / GROUP)
    span = 1  # row g becomes the minimum of rows g to g + span - 1
    while span < min(BACKGROUND_GROUPS, groups):
        shift = min(span, groups - span)
        span += shift
        for group in range(groups - span + 1):
            own, later = minima[group], minima[group + shift]
            for k in range(bins):
                own[k] = smaller(own[k], later[k])
    backgrounds = np.empty_like(minima)
    for group in range(groups):
        before, after = minima[max(group - span + 1, 0)], minima[min(group, groups - span)]
        for k in range(bins):
            backgrounds[group, k] = max(before[k], after[k])
    return backgrounds
