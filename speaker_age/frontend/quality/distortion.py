"""The marks that overload and lossy coding leave in the audio, whatever file it is stored in afterwards."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speaker_age.arrays import Bools, Floats
from speaker_age.frontend.quality.bands import LENGTH, STEP, TELEPHONE_BANDS, Bands, decibels, quantiles

TOP_SHARE = 0.001  # of the samples lie above the top, so that a click cannot set it
# Between the ends of a range of heights. A flat top fits the narrowest, and the ripple of a later codec the widest.
RANGE_RATIOS = (0.8, 0.9, 0.98)
STEPS = 4  # ranges overlap, and so many start within each
HEIGHTS = np.power.outer(RANGE_RATIOS, np.arange(-2 * STEPS, 3 * STEPS + 1) / STEPS)  # over the top, falling
HOLE_DB = 15
HOLE_FRAMES = 3  # to each side: about one frame of a codec


def clipped_percent(speech: Floats) -> float:
    """The share of the samples that pile up at one height, above and below zero.

    Unclipped speech has ever fewer samples at greater heights. So a pile is what a range of heights near the top
    holds beyond the range below it.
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
    """[T]: the frames of clipped audio that stay below the range of heights at each top."""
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
