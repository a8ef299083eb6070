"""How a collection's recordings differ in quality, and its trials by what both of their sides are like."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.metrics.conditions import QUALITY, Condition, Pairing, Sides, roundest
from speaker_age.metrics.figures import rounded
from speaker_age.metrics.slopes import SAME_TIME, Lines
from speaker_age.protocol.covariates import Covariate, TrialCovariate
from speaker_age.protocol.equipment import SLIGHT, on_scale
from speaker_age.protocol.like_conditions import best_split
from speaker_age.protocol.recordings import Recordings

WORSE_WHEN_HIGHER = ("reverberation", "clipping", "spectral_holes")  # for any other number, low values are the poorer
FEWEST_HALVED = 20  # recordings; among fewer, one wild value would count as a spread
MOST_CATEGORIES = 10  # the category that is singled out is one of this many commonest


@dataclass(frozen=True)
class Cut:
    """The value of a measure that divides the poorer recordings from the others."""

    edge: float
    poorer_are_higher: bool
    poorer_median: float
    other_median: float

    def is_poorer(self, numbers: Floats) -> Bools:
        return numbers >= self.edge if self.poorer_are_higher else numbers < self.edge

    def __str__(self) -> str:
        return f"at least {self.edge:.12g}" if self.poorer_are_higher else f"under {self.edge:.12g}"


@dataclass(frozen=True)
class Difference:
    """A group of recordings that one covariate sets apart: the poorer ones by a measure, or those of one category."""

    name: str
    group: Cut | str
    members: int
    recordings: int  # whose value is known
    earlier: float | None  # the group's percentage of each person's earlier recordings; None if no time differs
    later: float | None
    changes_with_years: bool = False  # by the same rule as in the drift


@dataclass(frozen=True)
class Account:
    """What a report says about the equipment."""

    names: Sequence[str]
    differences: Sequence[Difference]
    changed: Sequence[str]  # the covariates that change with the years, even if too slightly for a Difference

    @classmethod
    def of(cls, names: Sequence[str], differences: Sequence[Difference], changed: Sequence[str]) -> "Account":
        return cls(names, [replace(own, changes_with_years=own.name in changed) for own in differences], changed)


def differences(recordings: Recordings, equipment: Sequence[str]) -> list[Difference]:
    """The differences in those covariates that vary by enough to matter."""
    found = []
    for name in equipment:
        covariate = recordings.covariate(name)
        groups = _categories(covariate) if covariate.numbers is None else _poorer(name, covariate, recordings.speaker)
        options = [
            _difference(name, group, members, covariate.is_known, recordings) for group, members in groups.items()
        ]
        if options:
            found.append(max(options, key=lambda own: (own.earlier or 0) - (own.later or 0)))
    return found


def _categories(covariate: Covariate) -> dict[Cut | str, Bools]:
    counts = np.bincount(covariate.index[covariate.is_known])
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    return {
        covariate.labels[place]: covariate.index == place for place in commonest if 0 < counts[place] < counts.sum()
    }


def _poorer(name: str, covariate: Covariate, speaker: Ints) -> dict[Cut | str, Bools]:
    """The poorer recordings by a measure, or nothing if all are alike.

    The cut is moved to a round number, which may shift up to a twentieth of the smaller side.
    """
    rows, scaled, numbers = np.flatnonzero(covariate.is_known), on_scale(name, covariate), covariate.numbers
    assert scaled is not None and numbers is not None
    if not (sides := best_split(rows, scaled, speaker)[1] or _halves(rows, scaled)):
        return {}
    ordered, below = np.sort(numbers[rows]), len(sides[0])
    slack = min(map(len, sides)) // 20
    least, most = np.nextafter(ordered[below - 1 - slack], np.inf), ordered[below + slack]
    edge = float(roundest(least, (ordered[below - 1] + ordered[below]) / 2, most))
    low, high = (rounded(float(np.median(numbers[side]))) for side in sides)
    cut = Cut(edge, True, high, low) if name in WORSE_WHEN_HIGHER else Cut(edge, False, low, high)
    return {cut: cut.is_poorer(numbers)}


def _halves(rows: Ints, scaled: Floats) -> list[Ints]:
    """Cut at the median a measure that varies widely but evenly, as when the equipment improved year by year."""
    if len(rows) < FEWEST_HALVED:
        return []
    low, middle, high = np.quantile(scaled[rows], [0.1, 0.5, 0.9])
    if high - low < SLIGHT:
        return []
    is_low = scaled[rows] < middle if middle > low else scaled[rows] <= middle
    return [rows[is_low], rows[~is_low]]


def _difference(name: str, group: Cut | str, members: Bools, is_known: Bools, recordings: Recordings) -> Difference:
    """Describe a group, comparing each speaker's earlier recordings with their own later ones, as the drift does.

    It does no harm if some people were recorded on tape throughout.
    """
    years = recordings.times.years
    dated = is_known & ~np.isnan(years)
    speaker, count, is_member = recordings.speaker[dated], len(recordings.speakers), members[dated]
    # Earlier or later is all that counts, so that one wrong date weighs no more than any other.
    since_middle = Lines(speaker, years[dated], count).centred
    half = np.sign(since_middle) * (abs(since_middle) > SAME_TIME)
    earlier, later = (rounded(100 * is_member[half == side].mean()) if side in half else None for side in (-1, 1))
    return Difference(name, group, int(members.sum()), int(is_known.sum()), earlier, later)


def quality_conditions(found: Difference, sides: TrialCovariate) -> Iterator[tuple[Condition, Bools]]:
    """Split the trials by how many of their sides are poorer, or by whether both sides have the same category.

    A trial is left out unless both of its values are known.
    """
    both = sides.joined()
    is_known = sides.enrolment.is_known & sides.test.is_known
    if isinstance(found.group, Cut) and both.numbers is not None:
        poorer = found.group.is_poorer(both.numbers).reshape(2, -1).sum(axis=0)
        counts = enumerate((Sides.NEITHER, Sides.ONE, Sides.BOTH))
        groups = {Pairing(found.name, where, str(found.group)): poorer == count for count, where in counts}
    else:
        is_same = np.equal(*np.split(both.index, 2))
        groups = {Pairing(found.name, Sides.SAME): is_same, Pairing(found.name, Sides.DIFFERENT): ~is_same}
    for pairing, chosen in groups.items():
        if (chosen := chosen & is_known).any():
            yield Condition(QUALITY, pairing), chosen
