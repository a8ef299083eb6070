"""The whole front end: VAD, pre-emphasis, MFCCs, mean and variance normalisation, RASTA, deltas, warping."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError, NoSpeech
from speaker_age.frontend import trajectories
from speaker_age.frontend.levels import outside_gaps, speech_level
from speaker_age.frontend.mfcc import Cepstra
from speaker_age.frontend.network_vad import network_mask, require_speech
from speaker_age.frontend.samples import TimedFrames, at_rate
from speaker_age.frontend.settings import FrontEnd
from speaker_age.frontend.speech import speech_mask
from speaker_age.frontend.vad import SILENCE, frame_energies, is_speech, mean_frequency

LEAST_ENERGY, LARGEST_ENERGY = 1e-24, 1e24  # beyond these, float32 cannot hold the spectra
MIN_FRAMES = 2  # one frame has no variance to normalise
# Speech whose mean frequency, over so many frames, is lower than this is checked again by the speech network
RUMBLE_HERTZ, RUMBLE_FRAMES = 300, 32

cepstra_of = lru_cache(8)(Cepstra)


def extract_features(samples: ArrayLike, rate: int, settings: FrontEnd) -> Floats:
    """[T, D] float32 features of the speech in mono samples, which are checked and resampled here."""
    return timed_features(samples, rate, settings).frames


def timed_features(samples: ArrayLike, rate: int, settings: FrontEnd) -> TimedFrames:
    (extracted,) = extract_together([at_rate(samples, rate, settings.sample_rate)], settings)
    if isinstance(extracted, DataError):
        raise extracted
    return extracted


def extract_together(recordings: Sequence[Floats], settings: FrontEnd) -> list[TimedFrames | DataError]:
    """Each recording's features, or the error that prevents them.

    The recordings are joined and processed at once: with one call for each short recording, threads queue for the GIL.
    """
    length, step = settings.frame_length, settings.step
    # Each recording starts on a whole step, after at least one zero, so that pre-emphasis doesn't see the one before.
    firsts = np.cumsum([0, *(len(recording) // step + 1 for recording in recordings)]).tolist()
    if len(recordings) == 1:
        samples = np.ascontiguousarray(recordings[0], np.float32)
    else:
        samples = np.empty(firsts[-1] * step, np.float32)
        for first, stop, recording in zip(firsts, firsts[1:], recordings, strict=False):
            end = first * step + len(recording)
            samples[first * step : end], samples[end : stop * step] = recording, 0
    energies = frame_energies(samples, length, step)

    results: dict[int, TimedFrames | DataError] = {}
    chosen, levels = {}, []
    for index, (first, recording) in enumerate(zip(firsts, recordings, strict=False)):
        own = energies[first : first + max((len(recording) - length) // step + 1, 0)]
        try:
            numbers, level = _find_speech(recording, own, settings)
            if settings.vad and settings.vad_method == "voice" and _may_be_rumble(recording, numbers, settings):
                require_speech(recording, settings.sample_rate)
            chosen[index] = first + numbers
            levels.append(min(own.mean(dtype=np.float64), level))  # a bang would raise the mean
        except DataError as error:
            results[index] = error.with_traceback(None)  # the traceback would keep the samples alive
    if chosen:
        bounds = np.cumsum([0, *map(len, chosen.values())])
        cepstra = cepstra_of(settings)(samples, np.concatenate(list(chosen.values())), bounds, np.array(levels))
        features = trajectories.cmvn_rasta_deltas(
            cepstra, bounds, settings.normalise == "cmvn", settings.rasta, settings.deltas
        )
        for index, start, stop in zip(chosen, bounds.tolist(), bounds[1:].tolist(), strict=False):
            results[index] = TimedFrames(features[start:stop], chosen[index] - firsts[index])
            if settings.normalise == "warp":
                trajectories.warp(features[start:stop], round(1000 * settings.warp_seconds / settings.step_ms) | 1)
    return [results[index] for index in range(len(recordings))]


def _may_be_rumble(samples: Floats, numbers: Ints, settings: FrontEnd) -> bool:
    """Rumble fills so few bins that it can mimic a gliding pitch. The network is too slow to check every recording."""
    starts = numbers[:: len(numbers) // RUMBLE_FRAMES + 1] * settings.step
    cycles = mean_frequency(np.ascontiguousarray(samples, np.float32), starts, settings.frame_length)
    return cycles * settings.sample_rate < RUMBLE_HERTZ


def find_speech(
    samples: Floats, settings: FrontEnd, pauses: bool = False, log_odds: Floats | None = None
) -> tuple[Ints, float]:
    """The indices of the speech frames, and the speech's level. With `pauses`, the VAD `network` keeps nearby pauses.

    A caller that runs that VAD twice can pass `log_odds` from log_odds_of, so that the network runs only once.
    """
    samples = np.ascontiguousarray(samples, np.float32)
    return _find_speech(
        samples, frame_energies(samples, settings.frame_length, settings.step), settings, pauses, log_odds
    )


def _find_speech(
    samples: Floats, energies: Floats, settings: FrontEnd, pauses: bool = False, log_odds: Floats | None = None
) -> tuple[Ints, float]:
    if len(energies) < MIN_FRAMES:
        raise DataError(
            f"too short: {1000 * len(samples) / settings.sample_rate:.0f} ms don't hold {MIN_FRAMES} frames"
        )
    if not (loudest := energies.max()) < LARGEST_ENERGY:
        raise DataError("the samples are too large to be audio: their power would overflow")
    if not loudest:
        raise NoSpeech(SILENCE)
    if loudest < LEAST_ENERGY:
        raise NoSpeech("no speech: the samples are too small to be audio, over 240 dB below full scale")
    rate, length, step = settings.sample_rate, settings.frame_length, settings.step
    if not settings.vad:
        mask = outside_gaps(energies, length, step, rate)
    elif settings.vad_method == "energy":
        mask = is_speech(energies * outside_gaps(energies, length, step, rate), settings.vad_range_db)
    elif settings.vad_method == "network":
        mask = network_mask(samples, energies, settings, pauses, log_odds)
    else:
        mask = speech_mask(samples, rate, length, step, settings.vad_range_db, energies)
    frames = mask.nonzero()[0]
    if len(frames) < MIN_FRAMES:
        raise NoSpeech(f"no speech: fewer than {MIN_FRAMES} frames pass the speech detector")
    return frames, speech_level(energies[frames]) or float(loudest)
