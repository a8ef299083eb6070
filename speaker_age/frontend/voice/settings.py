"""Praat's settings for one person. All their recordings share them, so that no change of settings passes for ageing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

FLOOR_OVER_Q1, CEILING_OVER_Q3 = 0.75, 1.5  # Hirst's rule for a second pass, from the first pass's quartiles of pitch
# The formant ceilings for five formants, in Hz, from Praat's manual. The ages and pitches below, which choose or
# interpolate between the ceilings, are assumptions.
FIVE_FORMANTS = {"m": 5000, "f": 5500, "child": 8000}
CHILD_TO_ADULT_AGES = (3, 16)
WOMAN_TO_CHILD_PITCHES = (240, 400)  # Hz, where the age is unknown
HIGHEST_MAN_PITCH = 165  # Hz, where the gender is unknown
NARROWEST_BAND = 3000  # Hz. A narrower recording gets no formants, rather than narrowing the person's others too
BAND_TOLERANCE = 0.95  # of the formant ceiling, for the error of a measured bandwidth


class Survey(NamedTuple):
    """What a first pass, over every human pitch, finds in one recording. All are in Hz."""

    lower_quartile: float
    median: float
    upper_quartile: float
    bandwidth: float


class VoiceSettings(NamedTuple):
    pitch_floor: float
    pitch_ceiling: float
    formant_ceiling: float
    formant_count: float  # under the ceiling; Praat takes halves

    @classmethod
    def suited_to(cls, surveys: Sequence[Survey], gender: str, age: float) -> "VoiceSettings":
        """The pitch range covers every survey, as it must for a boy whose voice breaks. `age` is NaN if unknown.

        Formants are sought only in the band that the narrowest recording has: Praat would fill an empty band with
        false ones, and so move the true ones.
        """
        lower, median, upper, bandwidth = np.array(surveys).T
        five = _band_of_five_formants(float(np.median(median)), gender, age)
        usable = bandwidth[bandwidth >= NARROWEST_BAND]
        ceiling = min(five, usable.min() if len(usable) else five) // 100 * 100
        floor, top = FLOOR_OVER_Q1 * lower.min(), CEILING_OVER_Q3 * upper.max()
        return cls(round(floor), round(top), int(ceiling), round(10 * ceiling / five) / 2)

    def holds_formant(self, number: int, bandwidth: float) -> bool:
        """Whether a recording of this bandwidth can show F1, F2 or F3."""
        return number <= self.formant_count and bandwidth >= BAND_TOLERANCE * self.formant_ceiling


def _band_of_five_formants(pitch: float, gender: str, age: float) -> float:
    adult, child = FIVE_FORMANTS[gender or ("m" if pitch < HIGHEST_MAN_PITCH else "f")], FIVE_FORMANTS["child"]
    if np.isnan(age):
        return float(np.interp(pitch, WOMAN_TO_CHILD_PITCHES, (adult, child)))
    return float(np.interp(age, CHILD_TO_ADULT_AGES, (child, adult)))
