"""A comparison in plain words."""

import math
from collections.abc import Sequence

from speaker_age.protocol.trials import GENDERS

UPPER, LOWER = "upper", "lower"
LIMITS = (
    "The ratio is not the probability that the speakers are the same. That also depends on all the other evidence.",
    "It holds only if the calibration's people are the right alternative to the known speaker. The system cannot tell "
    "a language, an accent, an age or a gender from a voice: the examiner must.",
    "A recording can be unlike the calibration's in ways that the checks miss.",
    "Relatives, imitation, disguise, illness, and synthetic or edited speech are not allowed for.",
    "A second talker who says little, or who talks at the same time, can go unnoticed.",
    "The interval covers only the choice of the calibration's people, and none of the above.",
)


def clock(seconds: float) -> str:
    """As a player shows it."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def times(stretches: Sequence[Sequence[float]]) -> str:
    """In seconds, as a case's spans are given, and rounded outwards."""
    return ", ".join(f"{math.floor(10 * start) / 10:g} to {math.ceil(10 * end) / 10:g} s" for start, end in stretches)


def propositions(gender: str | None) -> dict[str, str]:
    other = f"another {GENDERS[gender]} speaker" if gender else "another speaker of the same gender"
    return {
        "same_speaker": "The questioned speech is by the known speaker.",
        "different_speakers": f"The questioned speech is by {other}, from the population of the calibration.",
    }


def ratio_text(log10_ratio: float) -> str:
    """To two figures, and never rounded away from 1."""
    size = 10 ** abs(log10_ratio) * (1 + 1e-9)
    unit = 10.0 ** (math.floor(math.log10(size)) - 1)
    rounded = math.floor(size / unit) * unit
    figures = f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:.2g}"
    return figures if log10_ratio > 0 or figures == "1" else f"1/{figures}"


def bound_prefix(at_bound: str | None) -> str:
    return {UPPER: "at least ", LOWER: "at most ", None: ""}[at_bound]


def statement(log10_ratio: float, at_bound: str | None, interval: Sequence[float] | None) -> str:
    ratio, strength = ratio_text(log10_ratio), ratio_text(abs(log10_ratio))
    if strength == "1":
        return f"The likelihood ratio is {bound_prefix(at_bound)}1: the findings support neither proposition."
    same, different = "the questioned speech is by the known speaker", "it is by another"
    if log10_ratio < 0:
        same, different = "the questioned speech is by another speaker", "it is by the known one"
    text = (
        f"The likelihood ratio is {bound_prefix(at_bound) or 'about '}{ratio}: the findings are {strength} "
        f"{'or more ' if at_bound else ''}times as probable if {same} as if {different}."
    )
    if interval and interval[0] <= 0 <= interval[1]:
        text += " Its interval includes 1, so the calibration does not establish which proposition they support."
    return text
