"""Reverberation time, from the fastest decays in speech: no sound dies away faster than its room lets it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speaker_age.arrays import Floats
from speaker_age.frontend.quality.bands import (
    FRAMES_PER_SECOND,
    TELEPHONE_BANDS,
    Bands,
    decibels,
    noise_power,
    quantiles,
    running_mean,
)

JOINED_BANDS = 3  # 600 Hz holds a harmonic at any pitch
FALLS_DB = (15, 10)  # decays are timed over 15 dB, or over 10 dB if the noise is too loud for that
ABOVE_NOISE_DB = 3  # a decay must end at least this far above the noise
BELOW_PEAK_DB = 20  # a decay starts this near its band's loud frames
LONGEST_FRAMES = 50
FEWEST_DECAYS = 20
FASTEST_SHARE = 0.1
RT60_OVER_FASTEST = 1.04  # bench/quality_measures.py derives it
DRIEST_SECONDS = 0.2  # faster decays are the talker's own, and would follow the speaking rate


def reverberation_seconds(bands: Bands) -> float:
    """The time for sound to fall by 60 dB, or NaN if too little speech stands clear of the noise."""
    power = bands.power[:, TELEPHONE_BANDS]
    power = power.reshape(len(power), -1, JOINED_BANDS).sum(axis=2)
    noise = noise_power(power)
    levels = decibels(np.maximum(running_mean(power, 2) - noise, noise / 10))
    loud = quantiles(levels, 0.95)[0]
    for fall in FALLS_DB:
        lowest_start = np.maximum(decibels(noise) + ABOVE_NOISE_DB + fall, loud - BELOW_PEAK_DB)
        frame, band = np.nonzero(levels[:-LONGEST_FRAMES] > lowest_start)
        if len(frame) >= FEWEST_DECAYS:
            frames = _frames_to_fall(sliding_window_view(levels, LONGEST_FRAMES, axis=0)[frame, band], fall)
            fastest = float(quantiles(frames, FASTEST_SHARE)[0]) / FRAMES_PER_SECOND * 60 / fall
            return max(RT60_OVER_FASTEST * fastest, DRIEST_SECONDS)
    return np.nan


def _frames_to_fall(levels: Floats, fall: float) -> Floats:
    """How many frames each decay takes to fall by `fall` dB, interpolated. `levels` is [decays, LONGEST_FRAMES]."""
    fallen = levels[:, :1] - levels
    fallen[:, -1] = np.maximum(fallen[:, -1], fall + 1)  # a slower decay counts as the slowest
    decay, past = np.arange(len(fallen)), (fallen > fall).argmax(axis=1)
    return past - (fallen[decay, past] - fall) / (fallen[decay, past] - fallen[decay, past - 1])
