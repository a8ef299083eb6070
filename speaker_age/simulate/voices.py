"""Synthetic voices: pulses and noise through moving resonances, speaking random syllables. P phones."""

from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.simulate import frames
from speaker_age.simulate.ageing import NEUTRAL_FORMANTS, VoiceChange, noise_share, tilt_gain
from speaker_age.simulate.frames import HERTZ, HOP, RATE
from speaker_age.simulate.sessions import Performer

# Round figures for a man: F1, F2 and F3 (Hz), level (dB), voicing (0 to 1) and duration (s).
VOWELS = [
    (290, 2250, 2950, -3, 1, 0.11),  # heed
    (400, 1950, 2550, -1, 1, 0.08),  # hid
    (540, 1800, 2500, 0, 1, 0.10),  # head
    (680, 1700, 2400, 0, 1, 0.14),  # had
    (730, 1100, 2450, 0, 1, 0.14),  # hod
    (560, 870, 2450, 0, 1, 0.13),  # hawed
    (440, 1050, 2300, -1, 1, 0.08),  # hood
    (320, 950, 2250, -3, 1, 0.11),  # who'd
    (620, 1220, 2450, 0, 1, 0.09),  # hud
    (470, 1350, 1700, -2, 1, 0.12),  # heard
    (500, 1450, 2450, -4, 1, 0.06),  # the
]
CONSONANTS = [
    (260, 1000, 2200, -9, 1, 0.07),  # m
    (260, 1550, 2600, -9, 1, 0.06),  # n
    (360, 1100, 2750, -5, 1, 0.06),  # l
    (340, 1100, 1500, -5, 1, 0.06),  # r
    (300, 680, 2200, -6, 1, 0.06),  # w
    (250, 1500, 2600, -14, 0.6, 0.07),  # z
    (220, 1200, 2400, -18, 0.9, 0.05),  # b, d
    (400, 1700, 2900, -16, 0, 0.09),  # s
    (400, 1900, 2450, -12, 0, 0.10),  # sh
    (400, 1150, 2200, -22, 0, 0.08),  # f
    (350, 1750, 2600, -20, 0, 0.06),  # t, k
]
PHONES = np.array([*VOWELS, *CONSONANTS, (500, 1500, 2500, -70, 0, 0.3)])
PAUSE = len(PHONES) - 1
PITCH_HERTZ = {"m": 120.0, "f": 215.0}
FOURTH_FORMANT = 3450.0
BANDWIDTHS = np.array([90.0, 110.0, 160.0, 220.0])
TOKEN_SPREAD = (0.08, 0.07, 0.04, 0.03)  # of each formant's logarithm, between two tokens of a speaker's phone


@dataclass(frozen=True)
class Voice:
    pitch: float  # Hz
    formants: Floats  # [P, 4] Hz
    bandwidths: Floats  # [4] Hz
    higher_formants: Floats  # [F] the power gain, within the band, from the formants above the band
    levels: Floats  # [P] dB
    tilt: float
    breath: float
    rate: float


def draw_voice(gender: str, random: np.random.Generator) -> Voice:
    typical = np.column_stack([PHONES[:, :3], np.full(len(PHONES), FOURTH_FORMANT)])
    typical *= NEUTRAL_FORMANTS[gender][0] / NEUTRAL_FORMANTS["m"][0]
    higher = NEUTRAL_FORMANTS[gender][0] * np.arange(9, 99, 2)[:, None]
    tract_length, tract_shape, accent = (random.normal(0, 0.035, shape) for shape in (1, 4, typical.shape))
    return Voice(
        pitch=PITCH_HERTZ[gender] * random.lognormal(0, 0.12),
        formants=typical * np.exp(tract_length + tract_shape + accent),
        bandwidths=BANDWIDTHS * random.lognormal(0, 0.2, 4),
        higher_formants=np.prod(1 - (HERTZ / higher) ** 2, axis=0) ** -2,
        levels=PHONES[:, 3] + random.normal(0, 1.5, len(PHONES)),
        tilt=random.normal(-7, 1),
        breath=random.uniform(0.02, 0.15),
        rate=random.lognormal(0, 0.08),
    )


def synthetic_performer(voice: Voice, first_seconds: float, later_seconds: float) -> Performer:
    return lambda session, change, random: speak(voice, change, later_seconds if session else first_seconds, random)


def speak(voice: Voice, change: VoiceChange, seconds: float, random: np.random.Generator) -> Floats:
    """Speak random syllables with `seconds` of loud phones. Weak consonants and pauses add to that length."""
    phones, durations = _draw_phones(voice.rate * change.rate, seconds, random)
    length = int(durations.sum() * RATE)
    times = np.arange(frames.frame_count(length)) * HOP / RATE
    # Each phone holds its target through its middle, and glides to the next.
    knots = (np.cumsum(durations)[:, None] - durations[:, None] * [0.75, 0.25]).ravel()

    def track(targets: Floats) -> Floats:
        return np.interp(times, knots, np.repeat(targets, 2)).astype(np.float32)[:, None]

    targets = voice.formants[phones] * [*change.formants, change.formants[-1]]
    targets *= random.lognormal(0, TOKEN_SPREAD, targets.shape)
    power = np.tile(voice.higher_formants.astype(np.float32), (len(times), 1))
    squares = (HERTZ**2).astype(np.float32)
    for formant, bandwidth in zip(targets.T, voice.bandwidths.tolist(), strict=True):
        centre = track(formant) ** 2
        power *= centre**2 / ((centre - squares) ** 2 + bandwidth**2 * squares)

    voicing = track(PHONES[phones, 4])
    glottal = tilt_gain(HERTZ, voice.tilt + change.tilt) ** 2
    share = noise_share(HERTZ, voice.breath + change.breath)
    periodic = power * voicing * (glottal * (1 - share)).astype(np.float32)
    friction = (HERTZ / 2000) ** 4 / (1 + (HERTZ / 2000) ** 4)
    noisy = power * (voicing * (glottal * share).astype(np.float32) + (1 - voicing) * friction.astype(np.float32))
    level = 10 ** (track(voice.levels[phones] + random.normal(0, 2, len(phones))) / 20)
    level /= np.sqrt((periodic + noisy).sum(axis=1, keepdims=True))

    accents = np.arange(0, times[-1] + 0.25, 0.25)
    pitch = voice.pitch * change.pitch * np.exp(np.interp(times, accents, random.normal(0, 0.12, len(accents))))
    pulses = _pulses(pitch * random.lognormal(0, 0.01, len(pitch)))
    spectra = frames.spectra(pulses, len(times)) * np.sqrt(periodic)
    spectra += frames.complex_noise(random, *spectra.shape) * np.sqrt(noisy)
    return frames.overlap_add(spectra * level, length)


def _draw_phones(rate: float, seconds: float, random: np.random.Generator) -> tuple[Ints, Floats]:
    count = int(30 * rate * seconds) + 10  # more syllables than can be needed
    consonants = random.integers(len(VOWELS), PAUSE, (2, count))
    slots = np.column_stack(
        [np.full(count, PAUSE), consonants[0], random.integers(0, len(VOWELS), count), consonants[1]]
    )
    filled = random.random(slots.shape) < np.array([0.12, 0.85, 1, 0.4])
    filled[0, 0] = True
    phones = slots[filled]
    durations = PHONES[phones, 5] * random.lognormal(0, 0.25, len(phones)) / rate
    end = np.searchsorted(np.cumsum(durations * (PHONES[phones, 3] > -15)), seconds) + 1
    return np.append(phones[:end], PAUSE), np.append(durations[:end], PHONES[PAUSE, 5])


def _pulses(pitch: Floats) -> Floats:
    """A pulse train that follows a [T] pitch track, and whose short-time spectra have a power of about 1."""
    cycles = np.cumsum(pitch) * HOP / RATE
    instants = np.interp(np.arange(np.ceil(cycles[0]), cycles[-1]), cycles, np.arange(len(pitch)) * HOP)
    # A windowed sinc places each pulse between samples; rounding to one would add jitter.
    taps = instants.astype(int)[:, None] + np.arange(-3, 5)
    offsets = taps - instants[:, None]
    heights = np.sqrt(np.gradient(instants) / HOP)[:, None] * np.sinc(offsets) * np.sinc(offsets / 4)
    return np.bincount(np.maximum(taps, 0).ravel(), heights.ravel()).astype(np.float32)
