"""Mel cepstra of chosen frames, as matrix products.

A short frame's DFT is faster through BLAS than through an FFT, given two symmetries that each halve the product. A
frame folds about its centre into sums, which need only cosines, and differences, which need only sines. And bin k
has the same terms as bin fft_size / 2 - k, except that the terms at odd distances from the centre change sign.
"""

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.compiled import kernel
from speaker_age.frontend.settings import FrontEnd

BLOCK_FRAMES = 256
FOLD_FRAMES = 8  # frames windowed before any is folded: a load straight after an overlapping store would stall
ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))
BAND_FLOOR = 1e-10  # of the mean frame energy: keeps digital silence finite at any level


class Cepstra:
    def __init__(self, settings: FrontEnd) -> None:
        from python_speech_features import get_filterbanks  # it imports SciPy, which most stages can do without

        self.settings = settings
        length, fft_size = settings.frame_length, settings.fft_size
        filters = get_filterbanks(
            settings.num_bands, fft_size, settings.sample_rate, settings.low_hz, settings.top_hz
        ).T
        self.window = np.hamming(length).astype(np.float32)
        # No band takes in 0 Hz or half the rate. Bin k comes with its mirror image, fft_size / 2 - k.
        bins = np.arange(1, fft_size // 4 + 1)
        distances = np.arange(length // 4 + 1) * 2 + np.arange(2)[:, None]  # from the frame's centre: even, odd
        phase = 2 * np.pi * distances[..., None] * bins / fft_size
        self.dft = np.concatenate([np.cos(phase), np.sin(phase)]).astype(np.float32)  # [4, quarter, bins]
        self.dft[0, 0] /= 2  # folding adds the centre sample to itself
        self.filters = (filters[np.r_[bins, fft_size // 2 - bins]] / fft_size).astype(np.float32, order="C")
        self.filters[-1] = 0  # the middle bin is its own image
        orders = np.arange(settings.num_ceps) + (not settings.c0)
        dct = np.cos(np.pi * np.outer(np.arange(settings.num_bands) + 0.5, orders) / settings.num_bands)
        self.dct = (dct * np.sqrt(np.where(orders, 2, 1) / settings.num_bands)).astype(np.float32)  # orthonormal

    def __call__(self, samples: Floats, frames: Ints, bounds: Ints, levels: Floats) -> Floats:
        """[T, num_ceps] for the frame indices `frames`. Recording i has rows bounds[i]:bounds[i + 1], and levels[i]."""
        settings, floors = self.settings, np.maximum(BAND_FLOOR * levels, 1e-37).astype(np.float32)
        framing = frames * settings.step, bounds, self.window, np.float32(settings.pre_emphasis)
        return _cepstra(samples, *framing, self.dft, self.filters, floors, self.dct)


@kernel
def _cepstra(
    samples: Floats,
    starts: Ints,
    bounds: Ints,
    window: Floats,
    pre_emphasis: float,
    dft: Floats,
    filters: Floats,
    floors: Floats,
    dct: Floats,
) -> Floats:
    """No block spans two recordings: BLAS's rounding depends on a row's place, and shards must agree to the bit."""
    cepstra = np.empty((len(starts), dct.shape[1]), np.float32)
    for recording in range(len(floors)):
        for start in range(bounds[recording], bounds[recording + 1], BLOCK_FRAMES):
            stop = min(start + BLOCK_FRAMES, bounds[recording + 1])
            bands = np.dot(_power(_fold(samples, starts[start:stop], window, pre_emphasis), dft), filters)
            _take_logarithms(bands.reshape(-1), floors[recording])
            np.dot(bands, dct, cepstra[start:stop])
    return cepstra


@kernel
def _fold(samples: Floats, starts: Ints, window: Floats, pre_emphasis: float) -> Floats:
    """[4, T, quarter]: sums of the samples at even and at odd distances from the centre, then their differences."""
    length, quarter = len(window), len(window) // 4 + 1
    centre = 2 * quarter - 1  # of a frame with zeros on both sides
    frames = np.zeros((FOLD_FRAMES, 2 * centre + 1), np.float32)
    folded = np.empty((4, len(starts), quarter), np.float32)
    for first in range(0, len(starts), FOLD_FRAMES):
        some = starts[first : first + FOLD_FRAMES]
        for t, start in enumerate(some):
            raw, frame = samples[start : start + length], frames[t, centre - length // 2 :]
            frame[0] = window[0] * (raw[0] - (pre_emphasis * samples[start - 1] if start else np.float32(0)))
            for n in range(length - 1):
                frame[n + 1] = window[n + 1] * (raw[n + 1] - pre_emphasis * raw[n])
        for t in range(len(some)):
            row = first + t
            for n in range(quarter):
                # Unsigned: a check for negative indices would stop SIMD
                after, before = frames[t, np.uint64(centre + 2 * n)], frames[t, np.uint64(centre - 2 * n)]
                folded[0, row, n], folded[2, row, n] = after + before, after - before
                after, before = frames[t, np.uint64(centre + 2 * n + 1)], frames[t, np.uint64(centre - 2 * n - 1)]
                folded[1, row, n], folded[3, row, n] = after + before, after - before
    return folded


@kernel
def _power(folded: Floats, dft: Floats) -> Floats:
    """[T, 2 bins]: the power in the bins of `dft`, then in their mirror images, where the odd terms change sign."""
    count, bins = folded.shape[1], dft.shape[2]
    even_real, odd_real = np.dot(folded[0], dft[0]), np.dot(folded[1], dft[1])
    even_imaginary, odd_imaginary = np.dot(folded[2], dft[2]), np.dot(folded[3], dft[3])
    power = np.empty((count, 2 * bins), np.float32)
    for t in range(count):
        for k in range(bins):
            power[t, k] = (even_real[t, k] + odd_real[t, k]) ** 2 + (even_imaginary[t, k] + odd_imaginary[t, k]) ** 2
        for k in range(bins):  # two loops are faster than one here
            power[t, np.uint64(bins + k)] = (even_real[t, k] - odd_real[t, k]) ** 2 + (
                even_imaginary[t, k] - odd_imaginary[t, k]
            ) ** 2
    return power


@kernel
def _take_logarithms(values: Floats, floor: float) -> None:
    """ln(2^e m) = e ln 2 + 2 artanh((m - 1) / (m + 1)), for m near 1. The C library's log doesn't vectorise."""
    one = np.float32(1)
    for n in range(len(values)):
        bits = np.float32(values[n] + floor).view(np.int32)
        exponent = np.int32(bits - ROOT_HALF_BITS) >> 23
        mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
        ratio = (mantissa - one) / (mantissa + one)
        square = ratio * ratio
        series = one + square * (np.float32(1 / 3) + square * (np.float32(1 / 5) + square * np.float32(1 / 7)))
        values[n] = np.float32(np.int32(exponent)) * np.float32(np.log(2.0)) + np.float32(2) * ratio * series
