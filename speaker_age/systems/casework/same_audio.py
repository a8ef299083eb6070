"""Audio that two recordings share, although it was cut, filtered, resampled or coded again.

A fingerprint says how the shape of the spectrum changes from moment to moment, which no fixed filter or gain alters.
The correlation of two whole fingerprints suggests alignments, and each is then checked a few seconds at a time.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.frontend.filterbank import Filterbank
from speaker_age.frontend.settings import FrontEnd
from speaker_age.systems.casework.case import Speech

STEPS_PER_SECOND = 100
CHANGE_STEPS = 3
BANDS = 16
ALIGNMENTS = 8
WINDOW_STEPS = 150  # of speech
SAME_AUDIO = 0.6  # the mean cosine in a window


def shared_audio(speeches: Sequence[Speech]) -> Iterator[tuple[Speech, float, Speech, float]]:
    """Each pair that shares audio, with a time in each file at which it does."""
    prints = [fingerprint(speech) for speech in speeches]
    for first, second in combinations(range(len(speeches)), 2):
        likeness, *steps = best_match(prints[first], prints[second])
        if likeness > SAME_AUDIO:
            one, other = (
                float(speeches[index].recording.file_times(np.array([step / STEPS_PER_SECOND]))[0])
                for index, step in zip((first, second), steps, strict=True)
            )
            yield speeches[first], one, speeches[second], other


def fingerprint(speech: Speech) -> Floats:
    """[steps, BANDS] within the telephone's band: a unit vector for each step of speech, and zeros for the rest."""
    rate = speech.rate
    framing = FrontEnd(rate, frame_ms=32, num_bands=BANDS, low_hz=300, high_hz=min(3400, rate / 2))
    count = (len(speech.samples) - framing.frame_length) // framing.step + 1
    bands = Filterbank(framing, "hamming")(speech.samples, np.arange(count), 1 / np.abs(speech.samples).max() * 2**15)
    change = bands[CHANGE_STEPS:] - bands[:-CHANGE_STEPS]
    change -= change.mean(axis=1, keepdims=True)
    is_speech = np.isin((np.arange(len(change)) * speech.frames_per_second / STEPS_PER_SECOND).round(), speech.numbers)
    return change * (is_speech / (np.linalg.norm(change, axis=1) + 1e-9))[:, None].astype(np.float32)


def best_match(first: Floats, second: Floats) -> tuple[float, int, int]:
    """The highest mean cosine in a window, and the step at which that window starts in each fingerprint."""
    size = 1 << (len(first) + len(second)).bit_length()
    spectrum = sum(
        np.fft.rfft(one, size) * np.fft.rfft(other, size).conj() for one, other in zip(first.T, second.T, strict=True)
    )
    shifts = np.arange(1 - len(second), len(first))
    correlation, best = np.fft.irfft(spectrum, size)[shifts], (0.0, 0, 0)
    is_peak = np.r_[True, np.diff(correlation) > 0] & np.r_[np.diff(correlation) <= 0, True]
    for shift in shifts[is_peak][np.argsort(-correlation[is_peak])[:ALIGNMENTS]].tolist():
        steps = np.arange(max(shift, 0), min(len(first), len(second) + shift))
        cosines = np.einsum("tb,tb->t", first[steps], second[steps - shift])
        steps, sums = steps[cosines != 0], np.r_[0, cosines[cosines != 0].cumsum(dtype=float)]
        if len(means := (sums[WINDOW_STEPS:] - sums[:-WINDOW_STEPS]) / WINDOW_STEPS):
            start = int(steps[means.argmax()])
            best = max(best, (float(means.max()), start, start - shift))
    return best
