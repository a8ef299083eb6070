"""The bandwidth of audio. The sample rate doesn't give it: a telephone call stays narrowband in a 48 kHz file.

BandMeter measures the band that holds any sound, noise included, which casework compares with a system's limits.
speech_bandwidth measures the band of the speech alone, which is narrower if wideband hiss was added after a filter.
"""

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.frontend.levels import is_click
from speaker_age.frontend.quality.bands import (
    CENTRES,
    RATE,
    SMOOTHING_FRAMES,
    TELEPHONE_BANDS,
    Bands,
    decibels,
    quantiles,
    running_mean,
    widened,
)
from speaker_age.parallel import slices

FRAME = 256
FRAMES_AT_ONCE = 1024
RANGE_DB = 60  # below the spectrum's peak: takes in the top of speech, but not 16-bit quantisation noise
WINDOW = np.blackman(FRAME).astype(np.float32)

# A band edge is a fall in the spectrum that no voice makes: an abrupt one (a cliff) or a long one (a slope).
# `bench/quality_measures.py derive` counts the errors that other values of these constants give.
CLIFF_DB = 12.0  # the least fall from just below an edge to every band above it
CLIFF_INTO_NOISE_DB = 3.0  # the least fall if the bands above the edge hold no trace of the speech
TRACE_DEVIATIONS = 3.0  # standard deviations by which a rank correlation must exceed chance
LOUDER_DB = 4.0  # a band shows the speech if it is this much louder during speech than in the pauses
BURST_OVER_SPREAD = 2.4  # in noise, the loudest moments lie up to twice as far above the median as the quiet ones below
SLOPE_DB, VOICE_DB_PER_OCTAVE = 22.0, 12.0  # a slope is a fall of SLOPE_DB beyond the voice's own spectral tilt
LOWEST_SLOPE_BAND, LOWEST_CLIFF_BAND = 7, 12  # below these, a voice may fall as far after its first formants
BANDS_BELOW, BANDS_ABOVE = 3, 6  # how many bands are averaged on each side of an edge
EDGE_DB = 10.0  # the edge is placed this far down a cliff, or halfway down a lower one


class BandMeter:
    def __init__(self, rate: int) -> None:
        self.rate, self._power = rate, np.zeros(FRAME // 2 + 1)

    def add(self, samples: Floats) -> Floats:
        """Returns the samples unchanged, so that the meter can be a step in a stream of blocks."""
        frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
        for block in slices(len(frames), FRAMES_AT_ONCE):
            centred = frames[block] - frames[block].mean(axis=1, keepdims=True)
            centred = centred[~is_click(np.einsum("tn,tn->t", centred, centred))]
            spectra = np.fft.rfft(centred * WINDOW, norm="forward")  # unscaled, numpy would work in float64
            self._power += np.square(np.abs(spectra), dtype=float).sum(axis=0)
        return samples

    @property
    def hertz(self) -> float:
        """The highest frequency that holds sound."""
        return float(np.flatnonzero(self._power >= self._power.max() * 10 ** (-RANGE_DB / 10))[-1] * self.rate / FRAME)


def speech_bandwidth(bands: Bands) -> float:
    """The lowest band edge in the speech's spectrum, in Hz. RATE / 2 if the voice only fades away, even into noise."""
    totals = bands.power.sum(axis=1)
    is_pause = ~widened(bands.is_speech, 2) | (totals <= quantiles(totals, 0.05)[0])
    levels = _speech_levels(bands, is_pause)
    highest_from = np.maximum.accumulate(levels[::-1])[::-1]  # [B]: the highest level at or above each band
    return min(_cliff(levels, highest_from, _has_trace_from(bands, is_pause)), _end_of_slope(highest_from))


def _speech_levels(bands: Bands, is_pause: Bools) -> Floats:
    """[B] in dB: what the speech adds to the noise, or the least that could be seen in that noise."""
    power = bands.power
    quiet = quantiles(running_mean(power, SMOOTHING_FRAMES), 0.25)[0]
    over_pauses = power[bands.is_speech].mean(axis=0) - power[is_pause].mean(axis=0)
    over_quiet = power.mean(axis=0) - 2 * quiet  # in noise, the detector takes fricatives for pauses
    return decibels(np.maximum.reduce([over_pauses, over_quiet, quiet / 10]))


def _has_trace_from(bands: Bands, is_pause: Bools) -> Bools:
    """[B]: whether this band or a higher one shows the speech.

    A band does if it is quieter in the pauses, has bursts such as fricatives, or changes when the low bands change.
    """
    wide = running_mean(bands.power.T, BANDS_ABOVE).T
    is_louder = decibels(quantiles(wide[bands.is_speech], 0.25) / quantiles(wide[is_pause], 0.25))[0] > LOUDER_DB
    quiet, median, loud = decibels(quantiles(running_mean(wide, SMOOTHING_FRAMES), 0.1, 0.5, 0.99))
    has_bursts = loud - median > BURST_OVER_SPREAD * (median - quiet)

    with_low = np.column_stack([bands.power[:, : TELEPHONE_BANDS.stop].sum(axis=1), wide])
    levels = decibels(running_mean(with_low, 3)[::3]).T  # frames that hardly overlap
    order = np.abs(levels[:, 2:] - levels[:, :-2]).argsort()
    count = order.shape[1]
    ranks = np.empty(order.shape)
    np.put_along_axis(ranks, order, np.arange(count) - (count - 1) / 2, axis=1)
    moves_along = ranks[1:] @ ranks[0] / (ranks[0] @ ranks[0]) * np.sqrt(count) > TRACE_DEVIATIONS

    has_trace = np.logical_or.accumulate((is_louder | has_bursts | moves_along)[::-1])[::-1]
    return np.pad(has_trace, (0, BANDS_ABOVE - 1), constant_values=True)  # too few bands are left to tell


def _cliff(levels: Floats, highest_from: Floats, has_trace_from: Bools) -> float:
    bands = np.arange(LOWEST_CLIFF_BAND, len(levels))  # candidates for the first band above an edge
    below = running_mean(levels, BANDS_BELOW)[bands - BANDS_BELOW]
    above = levels.take(bands[:, None] + np.arange(BANDS_ABOVE), mode="clip")
    ends_in_noise = ~has_trace_from[bands] & (below - above.mean(axis=1) > CLIFF_INTO_NOISE_DB)
    is_cliff = below - highest_from[bands] > np.where(ends_in_noise, 0, CLIFF_DB)
    if not is_cliff.any():
        return RATE / 2
    first = is_cliff.argmax()
    edge_level = below[first] - min(EDGE_DB, (below[first] - above[first].min()) / 2)
    onwards = slice(bands[first] - 1, None)
    return float(np.interp(-edge_level, -np.minimum.accumulate(levels[onwards]), CENTRES[onwards]))


def _end_of_slope(highest_from: Floats) -> float:
    centres = CENTRES[LOWEST_SLOPE_BAND:]
    flattened = highest_from[LOWEST_SLOPE_BAND:] + VOICE_DB_PER_OCTAVE * np.log2(centres)
    fallen = np.maximum.accumulate(np.maximum.accumulate(flattened) - flattened)
    return float(np.interp(SLOPE_DB, fallen, centres, right=RATE / 2))
