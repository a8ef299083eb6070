"""What makes error rates optimistic. A flaw travels with the scores, to every table."""

from collections.abc import Iterable

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.protocol.auc import auc
from speaker_age.protocol.trials import TrialFacts, Trials

HARMLESS_AUC = 0.55
MOST_NAMED = 5  # speakers, in a flaw


class Flaw(str):
    """A str only until every user of flaws calls str() on them; then a dataclass."""

    finding: str
    speakers: tuple[str, ...]
    unnamed: int

    def __new__(cls, finding: str, speakers: tuple[str, ...] = (), unnamed: int = 0) -> "Flaw":
        others = f" and {unnamed} more" if unnamed else ""
        flaw = super().__new__(cls, f"{finding} ({', '.join(speakers)}{others})" if speakers else finding)
        flaw.finding, flaw.speakers, flaw.unnamed = finding, speakers, unnamed
        return flaw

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
