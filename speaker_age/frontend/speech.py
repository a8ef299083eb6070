"""The speech detector `voice`: an energy VAD that sets its levels from voiced frames, and drops other sounds.

It is the default of extract-feats, for its speed. Stored models depend on the frames that it picks, neural ones of
release 0.4.0 among them, so it must go on picking the same.

Long stretches of digital silence, such as the gaps in a video's sound, are cut out first. Then:

1. Whatever lasts for 1.5 s, such as hum and hiss, is subtracted from a spectrogram of 48 ms slices, up to 4 kHz.
2. voicing.py finds the slices that hold a voice.
3. The threshold of vad.py is applied. Its peak is the 96th percentile of the voiced frames' energies, but at most 9 dB
   above their 75th. Its noise floor comes from the frames within 0.9 s of a voiced frame.
4. Foreign sounds are dropped, as far as the pauses that separate them from the voice. An unvoiced sound is foreign if
   it is tonal; steady and 15 dB above the floor; over 0.9 s from the voice; 10 dB above the peak; or over 1.2 s long.
"""

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.compiled import kernel
from speaker_age.errors import DataError, NoSpeech
from speaker_age.frontend import vad
from speaker_age.frontend.levels import DITHER_SHARE, outside_gaps, runs_of, speech_level, without_dither
from speaker_age.frontend.network_vad import holds_speech, no_speech_in
from speaker_age.frontend.spectral_lines import hop_length
from speaker_age.frontend.voicing import OTHER, STEADY, TONAL, VOICED, classify_slices

LEAST_RATE = 2000
REACH_SECONDS = 0.9  # speech lies this near a voiced frame
UNVOICED_SECONDS = 1.2  # speech never goes on for longer than this without a voiced frame
PAUSE_SECONDS = 0.05  # half the window in which the pause between a voice and another sound is sought
# A lone bark may pass for brief speech, so speech shorter than this must also be found with the silence left in.
BRIEF_SECONDS = 2.0
LEVEL_MISMATCH = 10.0  # power ratio: detect again if the speech's level differs this much from the recording's
PEAK_QUANTILE = 0.96  # of the voiced frames: about the energy VAD's peak, in clean speech
PEAK_OVER_QUARTILE = 8.0  # the peak's highest power ratio to the upper quartile: a loud noise may pass for voiced
STEADY_ABOVE_NOISE = 30.0  # in power: a steady sound above this is not the voice's own background
ABOVE_PEAK_DB = 10.0  # an unvoiced sound this far above the peak is not speech
UNVOICED = (
    "no speech with a clear pitch, which the speech detector `voice` needs. The sound may be music, or speech that is "
    "whispered, hoarse, monotonous or noisy. If it is speech, extract all the recordings with --vad-method network"
)


def speech_mask(
    samples: Floats,
    rate: int,
    length: int | None = None,
    step: int | None = None,
    range_db: float = 30.0,
    energies: Floats | None = None,
) -> Bools:
    """[T]: which whole frames of mono samples hold speech. If none does, NoSpeech says what the audio holds.

    Frames have `length` samples and start `step` apart: 20 ms and 10 ms by default.
    `energies` are those of `frame_energies`, for a caller who has them already.
    """
    if rate < LEAST_RATE:
        raise DataError(f"speech cannot be detected at {rate} Hz: it takes {LEAST_RATE} Hz or more")
    length, step = length or round(rate / 50), step or round(rate / 100)
    samples = np.ascontiguousarray(samples, np.float32)
    if energies is None:
        energies = vad.frame_energies(samples, length, step)
    if not len(energies) or energies.min() > DITHER_SHARE * energies.max():  # the usual case: no gap and no dither
        return _detect(samples, energies, rate, length, step, range_db)
    # Dither is judged against the speech's level. That is nearly always the recording's, unless a tone is louder.
    level = speech_level(energies)
    mask = _detect_outside_gaps(samples, without_dither(energies, level), rate, length, step, range_db)
    found = speech_level(energies[mask]) if mask.any() else level
    if not level / LEVEL_MISMATCH <= found <= level * LEVEL_MISMATCH:
        return _detect_outside_gaps(samples, without_dither(energies, found), rate, length, step, range_db)
    return mask


def _detect_outside_gaps(
    samples: Floats, energies: Floats, rate: int, length: int, step: int, range_db: float
) -> Bools:
    is_sound = outside_gaps(energies, length, step, rate)
    if is_sound.all():
        return _detect(samples, energies, rate, length, step, range_db)
    pieces = [samples[start * step : stop * step] for start, stop in runs_of(is_sound).tolist()]
    joined = np.concatenate([*pieces, samples[len(energies) * step :]])
    mask = np.zeros(len(energies), bool)
    mask[is_sound] = _detect(joined, energies[is_sound], rate, length, step, range_db)
    if mask.sum() * step < BRIEF_SECONDS * rate:
        _detect(samples, energies, rate, length, step, range_db)  # raises NoSpeech
    return mask


def _detect(samples: Floats, energies: Floats, rate: int, length: int, step: int, range_db: float) -> Bools:
    durations = REACH_SECONDS, UNVOICED_SECONDS, PAUSE_SECONDS
    reach, unvoiced, pause = (max(round(seconds * (rate / step)), 1) for seconds in durations)  # in steps
    kinds, is_near = _frame_kinds(classify_slices(samples, rate), hop_length(rate), len(energies), length, step, reach)
    voiced, near = _voiced_and_near(energies, kinds, is_near)
    if not len(voiced) or not len(near):
        if not energies.any():
            raise NoSpeech(vad.SILENCE)
        raise NoSpeech(UNVOICED) if holds_speech(samples, rate) else no_speech_in(samples, rate)
    voiced.sort()
    near.sort()
    peak = min(vad.quantile(voiced, PEAK_QUANTILE), PEAK_OVER_QUARTILE * vad.quantile(voiced, 0.75))
    noise = vad.quantile(near, vad.NOISE_QUANTILE)
    threshold = vad.threshold(peak, noise, range_db)
    is_foreign = _foreign_frames(
        energies, kinds, is_near, noise, threshold, peak * 10 ** (ABOVE_PEAK_DB / 10), unvoiced
    )
    return _without_foreign_sounds(energies, kinds, is_foreign, threshold, pause)


@kernel
def _frame_kinds(
    slice_kinds: np.ndarray, hop: int, count: int, length: int, step: int, reach: int
) -> tuple[np.ndarray, Bools]:
    """[T] twice: the kind of the slice at each frame's centre, and whether a voice is within reach."""
    kinds, is_near = np.full(count, OTHER, np.int8), np.zeros(count, np.bool_)
    marked = 0
    for t in range(count if len(slice_kinds) else 0):
        nearest = int((t * step + length / 2) / hop - 0.5)
        kinds[t] = slice_kinds[min(nearest, len(slice_kinds) - 1)]
        if kinds[t] == VOICED:
            for other in range(max(t - reach, marked), min(t + reach + 1, count)):
                is_near[other] = True
            marked = t + reach + 1
    return kinds, is_near


@kernel
def _voiced_and_near(energies: Floats, kinds: np.ndarray, is_near: Bools) -> tuple[Floats, Floats]:
    """The energies of the voiced frames, and of those near a voice that are not digital silence."""
    voiced, near = np.empty_like(energies), np.empty_like(energies)
    voiced_count = near_count = 0
    for t in range(len(energies)):
        voiced[voiced_count] = near[near_count] = energies[t]
        voiced_count += kinds[t] == VOICED
        near_count += is_near[t] and energies[t] > 0
    return voiced[:voiced_count], near[:near_count]


@kernel
def _foreign_frames(
    energies: Floats,
    kinds: np.ndarray,
    is_near: Bools,
    noise: float,
    threshold: float,
    too_loud: float,
    longest_unvoiced: int,
) -> Bools:
    """[T]: the frames above the threshold that are tonal, far from a voice, or unlike any consonant."""
    is_foreign = np.zeros(len(energies), np.bool_)
    unvoiced = 0
    for t in range(len(energies)):
        unvoiced = unvoiced + 1 if energies[t] > threshold and kinds[t] != VOICED else 0
        if unvoiced:
            is_foreign[t] = kinds[t] == TONAL or not is_near[t] or energies[t] > too_loud or unvoiced > longest_unvoiced
            is_foreign[t] |= kinds[t] == STEADY and energies[t] > STEADY_ABOVE_NOISE * noise
        if unvoiced == longest_unvoiced + 1:
            for earlier in range(t - longest_unvoiced, t):
                is_foreign[earlier] = True
    return is_foreign


@kernel
def _without_foreign_sounds(
    energies: Floats, kinds: np.ndarray, is_foreign: Bools, threshold: float, pause: int
) -> Bools:
    """[T]: the frames above the threshold, without the foreign sounds.

    Everything from the pause before such a sound to the pause after it is dropped, so its onset and echo go too.
    """
    count = len(energies)
    keep = np.empty(count, np.bool_)
    voiced = first = last = -1  # the latest voiced frame, and the foreign frames since
    for t in range(count + 1):
        if t < count:
            keep[t] = energies[t] > threshold
            if is_foreign[t]:
                first, last = t if first < 0 else first, t
        if t == count or kinds[t] == VOICED:
            if first >= 0:
                start = _quietest(energies, threshold, pause, first, voiced) if voiced >= 0 else 0
                end = _quietest(energies, threshold, pause, last, t) if t < count else count - 1
                for dropped in range(start, end + 1):
                    keep[dropped] = False
            voiced, first = t, -1
    return keep


@kernel
def _quietest(energies: Floats, threshold: float, pause: int, foreign: int, voiced: int) -> int:
    """The frame between `foreign` and `voiced` with the least energy above the threshold within `pause` frames.

    A tie goes to the frame nearest to `foreign`.
    """
    best, least = foreign, 0.0
    for t in range(foreign, voiced, 1 if voiced > foreign else -1):
        around = 0.0
        for other in range(max(t - pause, 0), min(t + pause + 1, len(energies))):
            around += max(energies[other] - threshold, 0.0)
        if t == foreign or around < least:
            best, least = t, around
    return best
