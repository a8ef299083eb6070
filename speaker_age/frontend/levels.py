"""A recording's own level. Every floor and threshold is relative to it, so that a gain changes no result.

Each function takes the energies of frames: the variances of their samples.
"""

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints

SILENCE_DB = 120  # below the recording's level: the residue that a resampler or a codec leaves in digital silence
DITHER_SHARE = 1e-7  # 70 dB below the speech: what an editor adds to digital silence when it turns a recording up
GAP_SECONDS = 0.1  # a file's gaps are filled with silence from this length on (io/audio/timeline.py)
LEVEL_QUANTILE = 0.9  # lies in the vowels, and no click or short bang can set it
# Speech is scaled to this level, -20 dBFS, for neural models. It is about the median of real corpora, so the embeddings
# differ least from those of the publishers' scripts: see bench/levels.py.
ORDINARY_LEVEL = 0.01
CLICK_SHARE, CLICK_FRAMES = 0.05, 25  # clicks fill at most this share, and this number, of the frames
CLICK_DB = 20  # a click is this much louder than all the other frames


def speech_level(energies: Floats) -> float:
    rank = int(LEVEL_QUANTILE * (len(energies) - 1))
    return float(np.partition(energies, rank)[rank])


def is_click(energies: Floats) -> Bools:
    """[T]: the few frames that are so much louder than the rest that they would dominate any sum."""
    sounding = np.sort(energies[energies > 0])
    others = sounding[: len(sounding) - min(int(CLICK_SHARE * len(sounding)), CLICK_FRAMES)]
    return energies > 10 ** (CLICK_DB / 10) * others.max(initial=0)


def without_dither(energies: Floats, level: float) -> Floats:
    """[T], with 0 for the frames that lie so far below the speech's `level` that they stand for digital silence."""
    return energies * (energies >= DITHER_SHARE * level)


def runs_of(marked: Bools) -> Ints:
    """[runs, 2]: the start and the stop of each stretch of marked frames."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


def outside_gaps(energies: Floats, length: int, step: int, rate: int) -> Bools:
    """[T]: False in each long stretch of digital silence, which is the absence of a recording and not a pause in one.

    Frames have `length` samples and start `step` apart.
    """
    is_outside, share = np.ones(len(energies), bool), 10 ** (-SILENCE_DB / 10)
    if not len(energies) or energies.min() >= share * energies.max():
        return is_outside
    is_silent = energies <= share * speech_level(energies[energies > 0])
    runs = runs_of(is_silent)
    for start, stop in runs[(runs[:, 1] - runs[:, 0] + 1) * step + length > GAP_SECONDS * rate]:
        is_outside[start:stop] = False
    return is_outside
