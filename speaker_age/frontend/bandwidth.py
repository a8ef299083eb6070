"""The band that audio fills. A sample rate doesn't tell: a telephone call stays narrow in a 48 kHz file."""

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.frontend.levels import is_click
from speaker_age.parallel import slices

FRAME = 256
FRAMES_AT_ONCE = 1024
RANGE_DB = 60  # below the strongest frequency: under speech's highest, and over the noise of 16 bits
WINDOW = np.blackman(FRAME).astype(np.float32)


class BandMeter:
    def __init__(self, rate: int) -> None:
        self.rate, self._power = rate, np.zeros(FRAME // 2 + 1)

    def add(self, samples: Floats) -> Floats:
        """Returns them, so that it can stand in a stream of blocks."""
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
