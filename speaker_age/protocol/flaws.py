"""Flaws, which make error rates optimistic. A flaw is stored with the scores, and shown in every table of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.protocol.auc import auc
from speaker_age.protocol.covariate_terms import MOST_WEIGHTED_CATEGORIES
from speaker_age.protocol.covariates import Covariate
from speaker_age.protocol.equipment import LENGTH, MARKED, SCALES, on_scale
from speaker_age.protocol.trials import TrialFacts, Trials

HARMLESS_AUC = 0.55
LENGTH_STEPS = 4  # to a doubling. Lengths are rounded to these, so that 30.00 s against 30.02 s is no flaw
MOST_NAMED = 5  # the most speakers that one flaw names


@dataclass(frozen=True)
class Flaw:
    finding: str  # a sentence without any speaker's name
    speakers: tuple[str, ...] = ()  # the first few speakers that the flaw concerns
    unnamed: int = 0  # how many more speakers it concerns

    def __str__(self) -> str:
        others = f" and {self.unnamed} more" if self.unnamed else ""
        return f"{self.finding} ({', '.join(self.speakers)}{others})" if self.speakers else self.finding

    def without_names(self) -> "Flaw":
        return Flaw(self.finding)


def training_flaw(what: str, trained: Iterable[str], tested: Iterable[str]) -> list[Flaw]:
    seen = sorted(set(trained).intersection(tested))
    named = tuple(seen[:MOST_NAMED])
    return [Flaw(f"{what} was trained on {len(seen)} of these speakers", named, len(seen) - len(named))] if seen else []


def label_leak(what: str, values: Floats, trials: Trials) -> list[Flaw]:
    """A flaw if these values [N], which have nothing to do with the voice, tell targets from impostors.

    An unknown value is NaN.
    """
    classes = [chosen & ~np.isnan(values) for chosen in (trials.labels, ~trials.labels)]
    tests = min(np.count_nonzero(np.bincount(trials.test_index[chosen])) for chosen in classes)
    if tests < 2:
        return []
    area = auc(values[classes[0]], values[classes[1]])
    area = max(area, 1 - area)
    if area - 2 * np.sqrt(area * (1 - area) / tests) <= HARMLESS_AUC:  # allows for twice the largest standard error
        return []
    return [Flaw(f"targets and impostors differ in {what} (AUC {area:.2f}), which gives the label away")]


def length_leak(trials: Trials, facts: TrialFacts) -> list[Flaw]:
    """A flaw if the tests' lengths tell targets from impostors.

    Longer tests score higher, so this flatters a system even if it is never told the lengths.
    """
    if np.isnan(facts.duration).all():
        return []
    octaves = SCALES[LENGTH](facts.duration)
    steps = np.round(LENGTH_STEPS * (octaves - np.nanmedian(octaves)))
    return label_leak("the length of their tests", steps, trials)


def condition_leaks(trials: Trials, facts: TrialFacts, equipment: Iterable[str]) -> list[Flaw]:
    """A flaw for each kind of equipment that tells targets from impostors.

    On such trials a system can gain just by evening out the equipment, without telling people apart any better. Target
    trials within one session are left out, since their equipment is always the same on both sides.
    """
    flaws = []
    for name in equipment:
        if name != LENGTH or np.isnan(facts.duration).all():  # otherwise length_leak checks the lengths
            aspects = _aspects(name, facts.covariates[name].joined())
            leaks = (label_leak(what, np.where(facts.same_session, np.nan, values), trials) for what, values in aspects)
            flaws += next(filter(None, leaks), [])
    return flaws


def _aspects(name: str, both_sides: Covariate) -> Iterator[tuple[str, Floats]]:
    """Each way in which a covariate could give a trial's label away, as a description and a value for each trial.

    Numbers are rounded to steps that matter, so that a slight but consistent difference is not a flaw.
    """
    if not both_sides.is_known.any():
        return
    if (values := on_scale(name, both_sides)) is None:
        enrolment, test = np.split(np.where(both_sides.is_known, both_sides.index, np.nan), 2)
        for label in np.argsort(-np.bincount(both_sides.index[both_sides.is_known]))[:MOST_WEIGHTED_CATEGORIES]:
            yield f"the {name} of their tests", np.sign(abs(test - label))
        change = abs(test - enrolment)
    else:
        enrolment, test = np.split(values - np.nanmedian(values), 2)
        yield f"the {name} of their tests", np.round(test)
        change = abs(test - enrolment) // MARKED
    yield f"how often the {name} changes between enrolment and test", np.sign(change)
