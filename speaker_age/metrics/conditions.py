"""Subsets of trials: by gender, by session, by lapse, by age and by any covariate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.errors import DataError
from speaker_age.protocol.bands import MOST_BANDS, Band, bands
from speaker_age.protocol.covariates import Covariate
from speaker_age.protocol.trials import GENDERS, TrialFacts

ALWAYS_SPLIT_BY = ("gender", "session", "lapse", "age")
MOST_SEPARATE_NUMBERS = 12  # a covariate with more values is cut into bands
QUALITY = "quality"
UNKNOWN = "(unknown)"


class Sides(StrEnum):
    """How many of a trial's sides are poor in a measure, or whether both sides have the same category."""

    NEITHER = "on neither side"
    ONE = "on one side"
    BOTH = "on both sides"
    SAME = "the same on both sides"
    DIFFERENT = "different on each side"


@dataclass(frozen=True, order=True)
class Pairing:
    """What both sides of a trial are like in one covariate, as in `snr under 15 on one side`."""

    covariate: str
    sides: Sides
    poor: str = ""  # the values of a measure that count as poor, such as `under 15`

    def __str__(self) -> str:
        return " ".join(filter(None, [self.covariate, self.poor, self.sides]))


Group = str | Band | Pairing


@dataclass(frozen=True)
class Condition:
    by: str = ""  # one of ALWAYS_SPLIT_BY, QUALITY, or a covariate's name; empty for all trials
    group: Group = "all"

    def __str__(self) -> str:
        if self.by == "session":
            return f"{self.group} session"
        is_plain = self.by in ("", "gender") or isinstance(self.group, Pairing)
        return str(self.group) if is_plain else f"{self.by} {self.group}"


ALL = Condition()
SAME_SESSION = Condition("session", "same")


def conditions(
    facts: TrialFacts, is_target: Bools, lapse_edges: Sequence[float], age_edges: Sequence[float]
) -> Iterator[tuple[Condition, Bools]]:
    """Each condition that has trials, with a mask of those trials.

    A band of lapse needs at least one target. Impostors without a lapse count in every band. Trials within one session
    are in no band of lapse, because there they would make the cost of a new session look like ageing.
    """
    for letter, name in GENDERS.items():
        if (chosen := facts.gender == letter).any():
            yield Condition("gender", name), chosen
    yield ALL, np.ones(len(is_target), bool)
    if (facts.same_session & is_target).any():
        yield SAME_SESSION, facts.same_session | ~is_target
        if (is_target & ~facts.same_session).any():
            yield Condition("session", "another"), ~facts.same_session
    for band, chosen in lapse_conditions(facts, is_target, lapse_edges):
        yield Condition("lapse", band), chosen
    for band, chosen in bands(facts.enrolment_age, age_edges):
        if chosen.any():
            yield Condition("age", band), chosen


def lapse_conditions(facts: TrialFacts, is_target: Bools, edges: Sequence[float]) -> Iterator[tuple[Band, Bools]]:
    undated_impostors = np.isnan(facts.lapse) & ~is_target
    for band, chosen in bands(abs(facts.lapse), edges):
        chosen &= ~facts.same_session
        if (chosen & is_target).any():
            yield band, chosen | undated_impostors


def covariate_conditions(name: str, values: Covariate) -> Iterator[tuple[Condition, Bools]]:
    """Split the trials by a covariate's category, number or band of numbers. Unknown values form a group too."""
    groups = _categories(name, values) if values.numbers is None else _number_groups(values.numbers)
    for group, chosen in (*groups, (UNKNOWN, ~values.is_known)):
        if chosen.any():
            yield Condition(name, group), chosen


def _categories(name: str, values: Covariate) -> list[tuple[str | Band, Bools]]:
    present = np.unique(values.index[values.is_known]).tolist()
    if len(present) > MOST_BANDS:
        raise DataError(
            f"{name} has {len(present)} different values, and errors can be split into at most {MOST_BANDS} groups. "
            "Make a column with fewer categories or, to get bands, with nothing but numbers"
        )
    return [(values.labels[place], values.index == place) for place in present]


def _number_groups(numbers: Floats) -> list[tuple[str | Band, Bools]]:
    """A group for each number, or bands if there are many numbers.

    The bands begin near the quartiles, at the roundest number within a twentieth of the trials of each quartile.
    """
    known = numbers[~np.isnan(numbers)]
    if len(distinct := np.unique(known)) <= MOST_SEPARATE_NUMBERS:
        return [(f"{number:.15g}", numbers == number) for number in distinct]
    spans = np.quantile(known, [[0.2, 0.25, 0.3], [0.45, 0.5, 0.55], [0.7, 0.75, 0.8]]).tolist()
    edges = {roundest(*span) for span in spans} - {distinct[0]} or {float(distinct[1])}
    return list(bands(numbers, sorted(edges), start=-np.inf))


def roundest(least: float, number: float, most: float) -> float:
    roundings = (float(f"{number:.{digits}g}") for digits in range(1, 13))
    return next((rounding for rounding in roundings if least <= rounding <= most), number)
