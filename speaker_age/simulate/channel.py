"""A recording's own microphone, room, noise and level. Each is drawn uniformly from a range."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from speaker_age.arrays import Floats
from speaker_age.simulate.ageing import tilt_gain
from speaker_age.simulate.frames import RATE, complex_noise

RESPONSE_LENGTH = 2048
RIPPLES = 6
RIPPLE_DB = 3.0  # standard deviation of the slowest ripple of the microphone's response; ripple k has 1/k of it
LOW_EDGE_HERTZ = (50, 250)
HIGH_EDGE_HERTZ = (3300, 3900)
REVERBERATION_SECONDS = (0.1, 0.4)  # to fall by 60 dB
DIRECT_TO_REVERBERANT_DB = (10, 25)
SNR_DB = (22, 40)
NOISE_TILT = (-6, 0)  # dB per octave
PEAK_DB = (-15, -3)


@dataclass(frozen=True)
class Channel:
    response: Floats  # [RESPONSE_LENGTH], of microphone and room
    snr: float  # dB, over the whole recording
    noise_tilt: float
    peak: float  # of full scale


def room_response(noise: Floats, rate: int, rt60: float, direct_db: float) -> Floats:
    """The direct sound, then a tail of white `noise` that is `direct_db` weaker and falls 60 dB in `rt60` seconds."""
    seconds = np.arange(len(noise)) / rate
    room = noise * 10 ** (-3 * seconds / rt60)
    room[seconds < 0.003] = 0  # no wall is nearer than half a metre
    room *= 10 ** (-direct_db / 20) / np.linalg.norm(room)
    room[0] = 1
    return room


def draw_channel(random: np.random.Generator) -> Channel:
    noise = random.standard_normal(RESPONSE_LENGTH)
    room = room_response(noise, RATE, random.uniform(*REVERBERATION_SECONDS), random.uniform(*DIRECT_TO_REVERBERANT_DB))
    response = fft.irfft(_draw_microphone(random) * fft.rfft(room)).astype(np.float32)
    return Channel(
        response, random.uniform(*SNR_DB), random.uniform(*NOISE_TILT), 10 ** (random.uniform(*PEAK_DB) / 20)
    )


def _draw_microphone(random: np.random.Generator) -> np.ndarray:
    """A minimum-phase frequency response: smooth ripples along the mel scale, between two band edges."""
    hertz = np.maximum(np.fft.rfftfreq(RESPONSE_LENGTH, 1 / RATE), 10)
    mel = np.log1p(hertz / 700) / np.log1p(hertz[-1] / 700)
    ripples = np.arange(1, RIPPLES + 1)
    decibels = random.normal(0, RIPPLE_DB / ripples) @ np.cos(np.pi * np.outer(ripples, mel))
    decibels -= 10 * np.log10(1 + (random.uniform(*LOW_EDGE_HERTZ) / hertz) ** 4)
    decibels -= 10 * np.log10(1 + (hertz / random.uniform(*HIGH_EDGE_HERTZ)) ** 24)
    cepstrum = fft.irfft(decibels * np.log(10) / 20)
    cepstrum[1 : RESPONSE_LENGTH // 2] *= 2
    cepstrum[RESPONSE_LENGTH // 2 + 1 :] = 0
    return np.exp(fft.rfft(cepstrum))


def transmit(samples: Floats, channel: Channel, random: np.random.Generator) -> Floats:
    # Overlap-add in blocks, whose FFTs fit in the processor's cache.
    size, step = 4 * RESPONSE_LENGTH, 3 * RESPONSE_LENGTH
    blocks = np.pad(samples, (0, -len(samples) % step)).reshape(-1, step)
    filtered = fft.irfft(fft.rfft(blocks, size) * fft.rfft(channel.response, size))
    filtered[1:, :RESPONSE_LENGTH] += filtered[:-1, step:]
    speech = filtered[:, :step].ravel()[: len(samples)]

    colour = tilt_gain(np.fft.rfftfreq(step, 1 / RATE), channel.noise_tilt).astype(np.float32)
    noise = fft.irfft(complex_noise(random, len(blocks), len(colour)) * colour).ravel()[: len(samples)]
    noisy = speech + noise * float(speech.std() / noise.std() * 10 ** (-channel.snr / 20))
    return noisy * (channel.peak / float(np.abs(noisy).max()))
