"""What makes error rates optimistic. A flaw travels with the scores, to every table."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.protocol.auc import auc
from speaker_age.protocol.trials import TrialFacts, Trials

HARMLESS_AUC = 0.55
MOST_NAMED = 5  # speakers, in a flaw


@dataclass(frozen=True)
class Flaw:
    finding: str  # it names nobody
    speakers: tuple[str, ...] = ()  # the first of those whom it concerns
    unnamed: int = 0  # the number of the others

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
    """Do these values [N], which are not of the voice, tell targets from impostors? Unknown ones are NaN."""
    classes = [chosen & ~np.isnan(values) for chosen in (trials.labels, ~trials.labels)]
    tests = min(np.count_nonzero(np.bincount(trials.test_index[chosen])) for chosen in classes)
    if tests < 2:
        return []
    area = auc(values[classes[0]], values[classes[1]])
    area = max(area, 1 - area)
    if area - 2 * np.sqrt(area * (1 - area) / tests) <= HARMLESS_AUC:  # less twice the largest standard error
        return []
    return [Flaw(f"targets and impostors differ in {what} (AUC {area:.2f}), which gives the label away")]


def length_leak(trials: Trials, facts: TrialFacts) -> list[Flaw]:
    """Longer tests score higher, so this flatters a system even if it is never told the lengths."""
    return label_leak("the length of their tests", facts.duration, trials)
