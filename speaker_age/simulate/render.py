"""Apply a voice change to real speech, keeping its own waveform.

Repeating or dropping pitch periods sets the duration, and resampling sets the pitch. A filter for each frame then moves
the spectral envelope from where resampling left it to where the formants should be. Noise with that envelope supplies
the breath, and fills the top of the band that a lower pitch empties.
"""

import numpy as np
import soxr

from speaker_age.arrays import Floats
from speaker_age.simulate.ageing import NEUTRAL_FORMANTS, VoiceChange, noise_share, tilt_gain
from speaker_age.simulate.frames import HERTZ, RATE, complex_noise, frame_count, overlap_add, spectra

SHORTEST_JUMP, LONGEST_JUMP = 40, 136  # samples: a whole number of periods of any pitch above 59 Hz lies between
SPLICE = 96
FADE = np.linspace(0, 1, SPLICE, dtype=np.float32)
ORDER = 12
SMOOTHING_HERTZ = 40  # keeps the envelope's poles off single harmonics
PASSBAND_HERTZ = 3700  # of audio that was resampled to RATE


def render(samples: Floats, change: VoiceChange, gender: str, random: np.random.Generator) -> Floats:
    stretched = stretch(samples, change.pitch / change.rate)
    shifted = soxr.resample(stretched, RATE * change.pitch, RATE)
    count = frame_count(len(shifted))
    predictors, residuals = _all_pole_fit(spectra(stretched, count, change.pitch))

    neutral = np.array(NEUTRAL_FORMANTS[gender])
    origins = np.interp(HERTZ, [0, *neutral * change.formants, RATE / 2], [0, *neutral, RATE / 2])
    wanted = _envelope(predictors, origins) * tilt_gain(HERTZ, change.tilt).astype(np.float32)
    # Resampling moved the source's slope along with its formants, and spread its power over another bandwidth.
    moved = np.minimum(HERTZ / change.pitch, RATE / 2)
    present = _envelope(predictors, moved) * (_emphasis(HERTZ) / _emphasis(moved) / change.pitch**0.5).astype("f4")

    # A lower pitch empties the top of the band, which would give the age away; noise fills it.
    share = np.where(PASSBAND_HERTZ * min(change.pitch, 1) < HERTZ, 1, noise_share(HERTZ, change.breath))
    frames = spectra(shifted, count) * (np.sqrt(1 - share).astype(np.float32) / present)
    noise_level = np.sqrt(residuals)[:, None] * (np.sqrt(share) / _emphasis(HERTZ)).astype(np.float32)
    frames += complex_noise(random, *frames.shape) * noise_level
    return overlap_add(frames * wanted, len(shifted))


def stretch(samples: Floats, factor: float) -> Floats:
    """Scale the duration and keep the pitch: whenever the output is 5 ms off, jump to the most similar waveform."""
    pieces, position, gained = [], 0, 0
    while factor != 1:
        splice = max(int((gained + SHORTEST_JUMP) / abs(factor - 1)), position, LONGEST_JUMP)
        if splice + LONGEST_JUMP + SPLICE > len(samples):
            break
        first = splice - LONGEST_JUMP if factor > 1 else splice + SHORTEST_JUMP
        region = samples[first : first + LONGEST_JUMP - SHORTEST_JUMP + SPLICE]
        leaving = samples[splice : splice + SPLICE]
        energies = np.correlate(region * region, np.ones(SPLICE, np.float32))
        landing = first + int(np.argmax(np.correlate(region, leaving) / np.sqrt(energies + 1e-20)))
        pieces += [samples[position:splice], leaving + FADE * (samples[landing : landing + SPLICE] - leaving)]
        position, gained = landing + SPLICE, gained + abs(landing - splice)
    return np.concatenate([*pieces, samples[position:]])


def _emphasis(hertz: Floats) -> Floats:
    """Amplitude gain that undoes the voice source's slope, so that the poles go to the formants."""
    return np.abs(1 - 0.9 * np.exp(-2j * np.pi * hertz / RATE))


def _all_pole_fit(frames: np.ndarray) -> tuple[Floats, Floats]:
    """Levinson's recursion on every frame at once: [T, ORDER + 1] predictors and [T] residual powers."""
    angles = 2 * np.pi / RATE * np.arange(ORDER + 1)
    weights = _emphasis(HERTZ) ** 2 / (len(HERTZ) - 1)
    weights[[0, -1]] /= 2
    basis = np.cos(np.outer(angles, HERTZ)) * weights * np.exp(-0.5 * (angles * SMOOTHING_HERTZ) ** 2)[:, None]
    correlations = basis @ (frames.real**2 + frames.imag**2).T  # [ORDER + 1, T]
    residuals = correlations[0] * (1 + 1e-5) + 1e-30  # a floor for pure tones and digital silence
    predictors = np.zeros_like(correlations)
    predictors[0] = 1
    for order in range(1, ORDER + 1):
        reflection = -(predictors[:order] * correlations[order:0:-1]).sum(axis=0) / residuals
        predictors[: order + 1] += reflection * predictors[order::-1]
        residuals *= 1 - reflection**2
    return predictors.T.astype(np.float32), residuals.astype(np.float32)


def _envelope(predictors: Floats, hertz: Floats) -> Floats:
    """[T, F] amplitudes of the all-pole filters."""
    angles = (2 * np.pi / RATE * np.outer(np.arange(ORDER + 1), hertz)).astype(np.float32)
    return 1 / np.sqrt((predictors @ np.cos(angles)) ** 2 + (predictors @ np.sin(angles)) ** 2)
