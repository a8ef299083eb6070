"""The speech detector `network`, which answers two separate questions.

Is anybody speaking? speech_network.py gives each frame's log odds, and these are summed over stretches, so that no
single frame decides. A recording holds speech if its best stretch has more evidence than other sounds reach by chance.

Which frames does a neural speaker model get? Those of the speech, and of the pauses in and around it. Such models are
trained on whole utterances, and lose accuracy when the pauses are cut out.
"""

from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.errors import NoSpeech
from speaker_age.frontend import vad
from speaker_age.frontend.levels import outside_gaps, runs_of, speech_level, without_dither
from speaker_age.frontend.samples import at_rate
from speaker_age.frontend.settings import RANGES, FrontEnd
from speaker_age.frontend.speech_network import FRAMING, speech_log_odds
from speaker_age.frontend.voicing import best_stretches, name_sound

CLIP_FRAMES = 250  # 5 s, the length of the sounds on which the thresholds are chosen


class Thresholds(NamedTuple):
    """The defaults come from bench/speech_thresholds.py."""

    doubt: float = 1.0  # a frame's evidence is its log odds less this
    needed: float = 5.0  # the evidence that a stretch needs
    growth: float = 0.75  # in a long recording, the best stretch needs `needed` * (length / CLIP_FRAMES) ** growth


class Pauses(NamedTuple):
    """The defaults come from bench/pauses_kept.py."""

    reach: float = 1.5  # seconds: a pause is kept up to this far from speech
    loud_db: float = 25.0  # a frame is noise if it is within this many dB of the speech's level,
    noise_log_odds: float = -3.0  # and its log odds of speech are below this
    noise_share: float = 0.3  # noise is cut if it fills more of the second around it than this; a breath is kept


THRESHOLDS, PAUSES = Thresholds(), Pauses()


def speech_stretches(log_odds: Floats, thresholds: Thresholds = THRESHOLDS) -> Bools:
    """[T]: which frames lie in a stretch of speech. None does if even the best stretch could be chance."""
    evidence = log_odds.astype(float) - thresholds.doubt
    inside = best_stretches(evidence, np.full(len(evidence), thresholds.needed))
    best = max((evidence[start:stop].sum() for start, stop in runs_of(inside)), default=0)
    return inside & (best > thresholds.needed * max(len(evidence) / CLIP_FRAMES, 1) ** thresholds.growth)


def log_odds_of(samples: Floats, rate: int) -> Floats:
    return speech_log_odds(at_rate(samples, rate, FRAMING.sample_rate, RANGES["sample_rate"][0]))


def holds_speech(samples: Floats, rate: int) -> bool:
    return bool(speech_stretches(log_odds_of(samples, rate)).any())


def _is_surely_noise(samples: Floats, rate: int) -> bool:
    return not speech_stretches(log_odds_of(samples, rate), THRESHOLDS._replace(doubt=PAUSES.noise_log_odds)).any()


def no_speech_in(samples: Floats, rate: int) -> NoSpeech:
    doubt = "" if _is_surely_noise(samples, rate) else ", or like a voice too brief, faint or whispered to be sure of"
    return NoSpeech(f"no speech: the audio sounds like {name_sound(samples, rate)}{doubt}")


def require_speech(samples: Floats, rate: int) -> None:
    """A second opinion on a recording that another detector has accepted. It changes no frame.

    It refuses only what is surely noise throughout, so a stored system still accepts the voices it accepted before.
    """
    if _is_surely_noise(samples, rate):
        raise no_speech_in(samples, rate)


def network_mask(
    samples: Floats, energies: Floats, settings: FrontEnd, pauses: bool = False, log_odds: Floats | None = None
) -> Bools:
    """[T]: which of the frames with these `energies` hold speech, or with `pauses`, speech or a pause near it."""
    rate, length, step = settings.sample_rate, settings.frame_length, settings.step
    log_odds = log_odds_of(samples, rate) if log_odds is None else log_odds
    inside = speech_stretches(log_odds)
    centres_ms = (np.arange(len(energies)) * step + length / 2) * (1000 / rate)
    nearest = np.rint((centres_ms - FRAMING.frame_ms / 2) / FRAMING.step_ms).astype(int).clip(0, len(inside) - 1)
    if not inside.any() or not (is_speech := inside[nearest] & (energies > 0)).any():
        raise no_speech_in(samples, rate)

    def share_within(seconds: float, marked: Bools) -> Floats:
        """[T]: the share of marked frames within `seconds` of each frame."""
        reach = round(seconds * rate / step)
        counts = np.cumsum(np.pad(marked, (reach + 1, reach)))
        return np.divide(counts[2 * reach + 1 :] - counts[: len(marked)], 2 * reach + 1)

    level = speech_level(energies[is_speech])
    is_sound = outside_gaps(without_dither(energies, level), length, step, rate)
    is_near = is_sound & (share_within(PAUSES.reach, is_speech) > 0)
    floor = float(np.quantile(energies[is_near], vad.NOISE_QUANTILE))
    if not pauses:
        return is_speech & (energies > vad.threshold(level, floor, settings.vad_range_db))
    is_loud = energies > vad.threshold(level, floor, PAUSES.loud_db)
    is_noise = is_loud & (log_odds[nearest] < PAUSES.noise_log_odds)
    is_lasting = is_noise & (share_within(0.5, is_noise) > PAUSES.noise_share)
    return is_near & (is_speech | (share_within(0.25, is_lasting) == 0))
