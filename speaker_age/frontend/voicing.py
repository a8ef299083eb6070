"""Which slices of a recording hold a voice, and which hold tones or music.

A voice's harmonics glide together while its loudness and timbre change. Tones and notes hold their pitch, a siren
glides but keeps its loudness or timbre, and noise has no harmonics. No one slice decides: evidence adds up over time.
"""

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.compiled import kernel, larger, smaller
from speaker_age.frontend.spectral_lines import Lines, measure_lines

OTHER, STEADY, TONAL, VOICED = range(4)  # the kinds of slice

# GLIDE and HELD are ramps: a measure gives evidence 0 at the first value, rising to 1 at the second.
GLIDE = 0.17, 0.42  # of Lines.glide: evidence for a voice
HELD = 0.3, 1.6  # of Lines.coherence: evidence against a voice

LEAST_PERSISTENCE = 0.04  # a glide with less persistence than this is taken for chance
LEAST_PERSISTENCE_IF_STEADY = 0.22
LINES_PERSISTENCE = 0.37  # above this, a slice has harmonics or tones
NOISE_PERSISTENCE = 0.55  # noise of one colour stays below this
PURE_COHERENCE = 0.92  # above this a slice is a pure tone; a vowel seldom reaches it
LOW_TONE_WIDTH = 4.85  # in bins; only weak evidence for a tone, since a nasal may be as narrow
RING_WIDTH = 7.0
HIGH_TONE_WIDTH, HIGH_TONE_BRIGHTNESS = 11.0, 50.0  # in bins; no vowel is so narrow at so high a frequency
# A hoarse or reverberant voice hardly glides, but its brightness changes from phone to phone. A slice is "shading" if
# its neighbours' brightnesses differ by SHADING of their sum, and its coherence is below SHADING_COHERENCE.
SHADING, SHADING_COHERENCE = 0.24, 0.6
VIBRATO = 0.42  # in vibrato, over this share of the glides is reversed four slices later

# (slices, ratio): a measure is steady if, over that many slices, its maximum is within that ratio of its minimum.
STEADY_WIDTH = 14, 1.35
STEADY_POWER = 14, 1.6
STEADY_LEVEL = 29, 1.7
STEADY_BRIGHTNESS = 9, 1.12
STEADY_RUMBLE = 20, 1.35  # of brightness, which wavers more in narrowband noise
STEADY_RING = 12, 1.12  # of brightness, in tones that beat
STEADY_BURSTS = 30, 1.25  # of brightness, across the gaps of a noise that comes and goes
EDGE_POWER = 0.3  # a slice with less than this share of a neighbour's power is a burst's edge, and is skipped

# The evidence of one slice, where a clear glide counts as 1
SHADING_FOR_VOICE = 0.27
MACHINE_AGAINST_VOICE = 0.6
PURE_FOR_TONE, HIGH_FOR_TONE, RING_FOR_TONE, MACHINE_FOR_TONE, LOW_FOR_TONE = 1.4, 1.2, 0.6, 0.3, 0.12
VOICE_FADES, TONE_FADES = 0.003, 0.11  # subtracted for every slice, so that chance evidence doesn't add up

# The evidence that a stretch needs
TONE_NEEDS = 6.0
# A voice needs VOICE_NEEDS * ln(1 + slices / CHANCE_SLICES), since the best stretch of a noise grows with its length,
VOICE_NEEDS, CHANCE_SLICES = 0.52, 40
# plus MUSIC_NEEDS * the mean evidence against a voice within MUSIC_SLICES, since instruments also glide at times.
MUSIC_NEEDS, MUSIC_SLICES = 10.0, 50

VOWEL_SLICES = 40  # how long a vowel may be held


def classify_slices(samples: Floats, rate: int) -> np.ndarray:
    """[slices]: OTHER, STEADY, TONAL or VOICED."""
    return _classify(measure_lines(samples, rate))


def name_sound(samples: Floats, rate: int) -> str:
    """What a recording without a voice holds, for a message."""
    lines = measure_lines(samples, rate, subtract_background=False)
    has_lines = np.hypot(lines.persistence, lines.glide) > 0.8
    if lines.power[has_lines].sum() > 0.3 * lines.power.sum():
        return "tones, hum or music"
    is_steady = len(lines.power) and np.median(lines.power) > 0.5 * lines.power.mean()
    return "steady noise" if is_steady else "clicks, beeps or bursts of noise"


@kernel
def _classify(lines: Lines) -> np.ndarray:
    count = len(lines.glide)
    same_brightness, is_steady = _steady(lines.brightness, STEADY_BRIGHTNESS), _steady(lines.level, STEADY_LEVEL)
    rumbles, bursts = _steady(lines.brightness, STEADY_RUMBLE), _steady_bursts(lines.brightness, lines.power)
    for t in range(count):
        is_steady[t] |= (same_brightness[t] or rumbles[t] or bursts[t]) and lines.persistence[t] < NOISE_PERSISTENCE
    for_voice, against_voice, for_tone = _weigh(lines, is_steady)

    beyond_chance = VOICE_NEEDS * np.log1p(count / CHANCE_SLICES)
    music_nearby = _local_means(against_voice, MUSIC_SLICES)
    voice_evidence, voice_needs, tone_needs = np.empty(count), np.empty(count), np.empty(count)
    for t in range(count):
        voice_needs[t] = beyond_chance + MUSIC_NEEDS * music_nearby[t]
        voice_evidence[t] = for_voice[t] - against_voice[t] - VOICE_FADES
        tone_needs[t] = TONE_NEEDS
        for_tone[t] -= for_voice[t] + TONE_FADES
    is_voice, is_tone = best_stretches(voice_evidence, voice_needs), best_stretches(for_tone, tone_needs)

    kinds = np.empty(count, np.int8)
    for t in range(count):
        if is_tone[t]:
            kinds[t] = TONAL
        elif is_voice[t] and for_voice[t]:
            kinds[t] = VOICED
        else:
            kinds[t] = STEADY if is_steady[t] else OTHER
    _follow_vowels(kinds, lines.persistence)
    return kinds


@kernel
def _weigh(lines: Lines, is_steady: Bools) -> tuple[Floats, Floats, Floats]:
    """Each slice's evidence for a voice, against a voice, and for a tone."""
    count, width, brightness = len(lines.glide), lines.width, lines.brightness
    for_voice, against_voice, for_tone = np.zeros(count), np.zeros(count), np.zeros(count)
    same_width, same_power = _steady(width, STEADY_WIDTH), _steady(lines.power, STEADY_POWER)
    rings = _steady(brightness, STEADY_RING)
    for t in range(1, count - 1):
        # A glide must lead both into the slice and out of it
        glide = _ramp(np.sqrt(max(lines.glide[t] * lines.glide[t + 1], 0)), GLIDE)
        persistence = min(lines.persistence[t], lines.persistence[t + 1])
        has_lines = glide > 0 or persistence > LINES_PERSISTENCE
        against_voice[t] = _ramp(lines.coherence[t], HELD)
        for_tone[t] = PURE_FOR_TONE * (lines.coherence[t] > PURE_COHERENCE)
        if width[t] < HIGH_TONE_WIDTH and brightness[t] > HIGH_TONE_BRIGHTNESS:
            against_voice[t] += MACHINE_AGAINST_VOICE
            for_tone[t] += HIGH_FOR_TONE
        elif rings[t] and width[t] < RING_WIDTH:
            against_voice[t] += MACHINE_AGAINST_VOICE
            for_tone[t] += RING_FOR_TONE
        elif has_lines and (same_width[t] or same_power[t] or _is_vibrato(lines.glide, t)):
            against_voice[t] += MACHINE_AGAINST_VOICE
            for_tone[t] += MACHINE_FOR_TONE
        elif min(width[t - 1], width[t], width[t + 1]) < LOW_TONE_WIDTH:
            for_tone[t] += LOW_FOR_TONE * has_lines
        elif persistence > (LEAST_PERSISTENCE_IF_STEADY if is_steady[t] else LEAST_PERSISTENCE):
            before, after = brightness[t - 1], brightness[t + 1]
            is_shading = min(before, after) > 0 and abs(after - before) > SHADING * (after + before)
            for_voice[t] = glide + SHADING_FOR_VOICE * (is_shading and lines.coherence[t] < SHADING_COHERENCE)
    return for_voice, against_voice, for_tone


@kernel
def _local_means(values: Floats, reach: int) -> Floats:
    """The moving average over `reach` values to each side, with zeros beyond the ends."""
    means, total = np.empty(len(values)), 0.0
    for t in range(-reach, len(values)):
        total += values[t + reach] if t + reach < len(values) else 0
        total -= values[t - reach] if t >= reach else 0
        if t >= 0:
            means[t] = total / (2 * reach)
    return means


@kernel
def _ramp(value: float, ends: tuple[float, float]) -> float:
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)


@kernel
def _steady(values: Floats, rule: tuple[int, float]) -> Bools:
    """Whether each value lies in a run of `slices` values whose maximum is within `ratio` of their minimum."""
    slices, ratio = rule
    starts = max(len(values) - slices + 1, 0)
    least, most = values[:starts].copy(), values[:starts].copy()
    for shift in range(1, slices):
        later = values[shift:]
        for t in range(starts):
            least[t], most[t] = smaller(least[t], later[t]), larger(most[t], later[t])
    is_steady, end = np.empty(len(values), np.bool_), 0
    for t in range(len(values)):
        if t < starts and most[t] < ratio * least[t]:
            end = t + slices
        is_steady[t] = t < end
    return is_steady


@kernel
def _steady_bursts(brightness: Floats, power: Floats) -> Bools:
    """Whether the brightness is steady once the gaps are left out. Each burst alone may be too short to tell."""
    sounding, count = np.empty(len(power), np.int64), 0
    for t in range(1, len(power) - 1):
        sounding[count] = t
        count += brightness[t] > 0 and power[t] > EDGE_POWER * max(power[t - 1], power[t + 1])
    is_steady = np.zeros(len(power), np.bool_)
    for n, steady in enumerate(_steady(brightness[sounding[:count]], STEADY_BURSTS)):
        is_steady[sounding[n]] = steady
    return is_steady


@kernel
def _is_vibrato(glide: Floats, centre: int) -> bool:
    """Whether the glides around here are undone four slices later, time after time: a wobble of 4 to 7 Hz."""
    undone = total = 0.0
    for t in range(max(centre - 14, 0), min(centre + 10, len(glide) - 4)):
        undone -= 2 * glide[t] * glide[t + 4]
        total += glide[t] ** 2 + glide[t + 4] ** 2
    return undone > VIBRATO * total


@kernel
def best_stretches(evidence: Floats, costs: Floats) -> Bools:
    """The stretches with the most evidence, when each pays the cost of its first slice: Viterbi on two states."""
    leads = np.empty(len(evidence))  # of the best path that is inside a stretch here, over the best that is outside
    lead = -1e9
    for t in range(len(evidence)):
        lead = leads[t] = max(min(lead, 0.0), -costs[t]) + evidence[t]
    inside = np.zeros(len(evidence), np.bool_)
    for t in range(len(evidence) - 1, -1, -1):
        inside[t] = leads[t] > 0 or (t + 1 < len(evidence) and inside[t + 1] and leads[t] > -costs[t + 1])
    return inside


@kernel
def _follow_vowels(kinds: np.ndarray, persistence: Floats) -> None:
    """Mark as voiced the slices that carry on a voice's harmonics, forwards and backwards."""
    seeds = kinds.copy()
    for backwards in range(2):
        left = 0
        for n in range(1, len(kinds) - 1):
            t = len(kinds) - 1 - n if backwards else n
            if seeds[t] == VOICED:
                left = VOWEL_SLICES
            elif left and kinds[t] != TONAL and persistence[t + backwards] > LINES_PERSISTENCE:
                kinds[t], left = VOICED, left - 1
            else:
                left = 0
