"""Praat's analyses of a recording, a stretch at a time. Settings that are not named here are Praat's own defaults."""

import sys
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.errors import DataError, NoSpeech
from speaker_age.frontend.quality.bands import FRAMES_PER_SECOND, LENGTH, RATE, STEP, widened
from speaker_age.frontend.quality.meter import Quality, measure_quality
from speaker_age.frontend.voice.measures import FORMANTS, MEASURES
from speaker_age.frontend.voice.settings import Survey, VoiceSettings

STRETCH = 20 * RATE
TIME_STEP = 1 / FRAMES_PER_SECOND
EVERY_PITCH = (60, 700)  # Hz
FEWEST_VOICED_FRAMES = 50
RANGE_QUANTILES = (0.1, 0.9)
# For jitter and shimmer: shortest and longest period (s), and largest ratio of neighbours
PERIODS = (0.0001, 0.02, 1.3)
MOST_AMPLITUDE_RATIO = 1.6
# Syllables are counted after de Jong and Wempe (2009): voiced peaks of intensity, with a dip after each.
INTENSITY_PITCH, DIP_DB, BELOW_LOUDEST_DB, PAUSE_FRAMES = 50, 2, 25, 30


class Voice(NamedTuple):
    values: dict[str, float]  # by the names of MEASURES. Empty if too little of the recording is voiced
    voiced_seconds: float
    quality: Quality
    fundamental_db: float  # the power within the range of the pitch, relative to all the power


class _Stretch(NamedTuple):
    frames: Floats  # [voiced frames, 5]: pitch, F1 to F3, and the harmonics-to-noise ratio
    periods: int
    jitter: float
    shimmer: float
    syllables: int
    speaking_seconds: float
    fundamental_energy: float
    energy: float


def has_praat() -> bool:
    return find_spec("parselmouth") is not None


def require_praat() -> None:
    if not has_praat():
        raise DataError(
            "measuring voices needs Praat, which comes with the extra `voice`. In the toolkit's folder, run: "
            f"{sys.executable} -m pip install '.[voice]'"
        )


def survey(stretches: Iterable[Floats]) -> Survey | None:
    """The pitch quartiles and bandwidth of the first stretch with enough voiced speech, if there is one."""
    for samples in stretches:
        if (is_speaking := speaking_frames(samples)).any():
            pitch = speech_alone(samples, is_speaking).to_pitch_ac(
                2 * TIME_STEP, EVERY_PITCH[0], pitch_ceiling=EVERY_PITCH[1]
            )
            if 2 * pitch.count_voiced_frames() >= FEWEST_VOICED_FRAMES:
                hertz = pitch.selected_array["frequency"]
                lower, median, upper = _quantiles(hertz[hertz > 0], 0.25, 0.5, 0.75)
                return Survey(lower, median, upper, measure_quality(samples, RATE).channel_bandwidth(RATE / 2))
    return None


def measure_voice(stretches: Iterable[Floats], settings: VoiceSettings | None) -> Voice:
    """Measure mono samples at RATE. `unsupported` says which of the results the recording is too poor for."""
    qualities, parts = [], []
    for samples in stretches:
        qualities.append(measure_quality(samples, RATE))
        if settings and (is_speaking := speaking_frames(samples)).any():
            parts.append(_analyse(samples, is_speaking, settings))
    voiced = sum(len(part.frames) for part in parts)
    if voiced < FEWEST_VOICED_FRAMES:
        return Voice({}, voiced * TIME_STEP, Quality.pooled(qualities), np.nan)
    share = sum(part.fundamental_energy for part in parts) / sum(part.energy for part in parts)
    return Voice(_pooled(parts), voiced * TIME_STEP, Quality.pooled(qualities), 10 * np.log10(share))


def unsupported(voice: Voice, settings: VoiceSettings) -> tuple[list[str], list[str], list[str]]:
    """Three lists of measures: those for which the recording is too noisy, lacks high frequencies, lacks low ones."""
    bandwidth = voice.quality.channel_bandwidth(RATE / 2)
    noisy = [name for name, measure in MEASURES.items() if not voice.quality.snr >= measure.least_snr]
    narrow = [name for number, name in enumerate(FORMANTS, 1) if not settings.holds_formant(number, bandwidth)]
    narrow += [name for name, measure in MEASURES.items() if bandwidth < measure.least_bandwidth]
    return (
        noisy,
        narrow,
        [name for name, measure in MEASURES.items() if voice.fundamental_db < measure.least_fundamental],
    )


def speaking_frames(samples: Floats) -> Bools:
    """[T]: the speech, with gaps too short to be pauses filled in. Empty if the audio is too brief or has no speech."""
    from speaker_age.frontend.speech import speech_mask  # numba is slow to import

    if len(samples) < FEWEST_VOICED_FRAMES * STEP or not (peak := np.abs(samples).max()):
        return np.zeros(0, bool)
    try:
        is_speech = np.pad(speech_mask(samples / peak, RATE, LENGTH, STEP), PAUSE_FRAMES)
    except NoSpeech:
        return np.zeros(0, bool)
    return ~widened(~widened(is_speech, PAUSE_FRAMES // 2), PAUSE_FRAMES // 2)[PAUSE_FRAMES:-PAUSE_FRAMES]


def speech_alone(samples: Floats, is_speaking: Bools) -> Any:
    """A Praat Sound that is silent away from the speech, since music and hum have a pitch too."""
    from parselmouth import Sound

    is_near = widened(is_speaking, PAUSE_FRAMES // 2).repeat(STEP)
    return Sound(samples.astype(float) * np.pad(is_near, (0, len(samples) - len(is_near)), "edge"), RATE)


def _analyse(samples: Floats, is_speaking: Bools, settings: VoiceSettings) -> _Stretch:
    from parselmouth.praat import call

    sound = speech_alone(samples, is_speaking)
    pitch = sound.to_pitch_ac(TIME_STEP, settings.pitch_floor, pitch_ceiling=settings.pitch_ceiling)
    is_voiced = pitch.selected_array["frequency"] > 0
    voiced, times = pitch.selected_array[is_voiced], pitch.xs()[is_voiced]
    formant = sound.to_formant_burg(TIME_STEP, settings.formant_count, settings.formant_ceiling)
    formants = [[formant.get_value_at_time(number, time) for time in times] for number in (1, 2, 3)]
    harmonic = voiced["strength"].clip(1e-15, 1 - 1e-15)  # the share of the power, as in Praat's voice report
    pulses = call([sound, pitch], "To PointProcess (cc)")
    spectrum, pitch_range = sound.to_spectrum(), _quantiles(voiced["frequency"], *RANGE_QUANTILES)
    return _Stretch(
        np.array([voiced["frequency"], *formants, 10 * np.log10(harmonic / (1 - harmonic))], np.float32).T,
        call(pulses, "Get number of periods", 0, 0, *PERIODS),
        call(pulses, "Get jitter (local)", 0, 0, *PERIODS),
        call([sound, pulses], "Get shimmer (local)", 0, 0, *PERIODS, MOST_AMPLITUDE_RATIO),
        _count_syllables(sound, pitch),
        is_speaking.sum() * TIME_STEP,
        spectrum.get_band_energy(*pitch_range) if len(voiced) else 0,
        spectrum.get_band_energy(settings.pitch_floor, RATE / 2),
    )


def _count_syllables(sound: Any, pitch: Any) -> int:
    intensity = sound.to_intensity(INTENSITY_PITCH, TIME_STEP)
    level = intensity.values[0]
    is_peak = np.r_[False, (level[1:-1] > level[:-2]) & (level[1:-1] >= level[2:]), False]
    peaks = np.flatnonzero(is_peak & (level > np.quantile(level, 0.99) - BELOW_LOUDEST_DB))
    peaks = peaks[level[peaks] - np.minimum.reduceat(level, peaks) > DIP_DB]
    return sum(pitch.get_value_at_time(time) > 0 for time in intensity.xs()[peaks])


def _pooled(parts: list[_Stretch]) -> dict[str, float]:
    pitch, *formants, hnr = np.concatenate([part.frames for part in parts]).T
    periods, jitter, shimmer, syllables, seconds, *_ = np.array([part[1:] for part in parts]).T
    low, median, high = _quantiles(pitch, RANGE_QUANTILES[0], 0.5, RANGE_QUANTILES[1])

    def percent(shares: Floats) -> float:
        weight = periods[np.isfinite(shares)].sum()
        return 100 * np.nansum(periods * shares) / weight if weight else np.nan

    return {
        "f0_median": median,
        "f0_range": 12 * np.log2(high / low),
        **{name: _quantiles(hertz, 0.5)[0] for name, hertz in zip(FORMANTS, formants, strict=True)},
        "jitter": percent(jitter),
        "shimmer": percent(shimmer),
        "hnr": hnr.mean(dtype=float),
        "speech_rate": syllables.sum() / seconds.sum() or np.nan,
    }


def _quantiles(values: Floats, *shares: float) -> list[float]:
    """Quantiles of the finite values, interpolated as Praat does."""
    known = values[np.isfinite(values)]
    return np.quantile(known, shares, method="hazen").tolist() if len(known) else [np.nan] * len(shares)
