"""The marks that overload and lossy coding leave in the audio, whatever file it is stored in afterwards."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speaker_age.arrays import Bools, Floats
from speaker_age.frontend.quality.bands import LENGTH, STEP, TELEPHONE_BANDS, Bands, decibels, quantiles

TOP_SHARE = 0.001  # the top is the amplitude that this share of the samples exceed, so that a click cannot set it
# Samples are counted in ranges of amplitude, with these ratios of lower to upper end. Plain clipping fits the narrowest
# range; clipping that a later codec has rippled needs the widest.
RANGE_RATIOS = (0.8, 0.9, 0.98)
STEPS = 4  # the ranges overlap: this many start within each
HEIGHTS = np.power.outer(RANGE_RATIOS, np.arange(-2 * STEPS, 3 * STEPS + 1) / STEPS)  # multiples of the top, falling
HOLE_DB = 15
HOLE_FRAMES = 3  # to each side: about one frame of a codec


def clipped_percent(speech: Floats) -> float:
    """The percentage of the samples that pile up at one positive and one negative amplitude.

    Unclipped speech has ever fewer samples at greater amplitudes. So the clipped samples are the excess of a range of
    amplitudes near the top over the range below it.
    """
    ascending = np.sort(speech)
    ascending -= ascending[len(ascending) // 2]
    piled = 0
    for side in ascending, -ascending[::-1]:
        heights = (side[int((1 - TOP_SHARE) * len(side))] * HEIGHTS).astype(side.dtype)
        above = len(side) - np.searchsorted(side, heights)
        in_range = above[:, STEPS:] - above[:, :-STEPS]
        piled += max((in_range[:, :-STEPS] - in_range[:, STEPS:]).max(), 0)
    share = float(piled / len(speech))
    return 100 * share if share > TOP_SHARE else 0.0  # chance makes smaller piles


def unclipped_frames(samples: Floats) -> Bools:
    """[T]: the frames of clipped audio in which no sample comes near the positive or negative clipping level."""
    low, high = quantiles(samples, TOP_SHARE, 1 - TOP_SHARE) * min(RANGE_RATIOS)
    return ~np.any(sliding_window_view((samples < low) | (samples > high), LENGTH)[::STEP], axis=1)


def hole_percent(bands: Bands) -> float:
    """The share of the speech's spectrogram in which one band drops out for a moment, as MP3 does when short of bits.

    A hole lies far below the same band just before and after it, and far below the other bands of its frame.
    """
    levels = decibels(bands.power[:, TELEPHONE_BANDS])
    levels -= quantiles(levels[bands.is_speech], 0.5)
    own = levels[HOLE_FRAMES:-HOLE_FRAMES]
    in_time = np.minimum(levels[: -2 * HOLE_FRAMES], levels[2 * HOLE_FRAMES :])
    is_hole = own < np.minimum(in_time, quantiles(own.T, 0.5).T) - HOLE_DB
    return float(100 * is_hole[bands.is_speech[HOLE_FRAMES:-HOLE_FRAMES]].mean())
