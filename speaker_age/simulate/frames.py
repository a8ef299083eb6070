"""Half-overlapping short-time spectra at the simulator's sample rate. T frames, F frequencies."""

import numpy as np
from scipy import fft

from speaker_age.arrays import Floats

RATE = 8000
HOP = 128
LENGTH = 2 * HOP
HERTZ = np.fft.rfftfreq(LENGTH, 1 / RATE)  # [F]
# The overlapping windows' squares sum to 1.
WINDOW = np.sin(np.pi * (np.arange(LENGTH) + 0.5) / LENGTH).astype(np.float32)


def frame_count(samples: int) -> int:
    return -(-samples // HOP) + 1


def spectra(samples: Floats, count: int, speed: float = 1.0) -> np.ndarray:
    """[T, F] complex. Frame t is centred on sample t * HOP * speed."""
    starts = np.rint(np.arange(count) * HOP * speed).astype(int)
    padded = np.pad(samples, (HOP, max(starts[-1] + HOP - len(samples), 0)))
    return fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, LENGTH)[starts] * WINDOW)


def overlap_add(frames: np.ndarray, length: int) -> Floats:
    """The inverse of `spectra`."""
    pieces = fft.irfft(frames) * WINDOW
    return (pieces[:-1, HOP:] + pieces[1:, :HOP]).ravel()[:length]


def complex_noise(random: np.random.Generator, *shape: int) -> np.ndarray:
    """Complex Gaussian noise of power 2. Independent frames lose half of that in overlap-add, which leaves power 1."""
    return random.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]
