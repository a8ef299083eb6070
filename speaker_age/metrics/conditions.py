"""Subsets of trials: by gender, by session, by lapse and by age."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Bools
from speaker_age.protocol.bands import bands
from speaker_age.protocol.trials import GENDERS, TrialFacts


@dataclass(frozen=True)
class Condition:
    by: str = ""  # "gender", "session", "lapse" or "age"; empty for all trials
    name: str = "all"

    def __str__(self) -> str:
        if self.by == "session":
            return f"{self.name} session"
        return f"{self.by} {self.name}" if self.by in ("lapse", "age") else self.name


ALL = Condition()


def conditions(
    facts: TrialFacts, is_target: Bools, lapse_edges: Sequence[float], age_edges: Sequence[float]
) -> Iterator[tuple[Condition, Bools]]:
    """The conditions that have trials. A lapse band needs a target, and impostors without a lapse count in each.

    Trials within one session stand apart from the lapse bands, where they would make a new session look like ageing.
    """
    for letter, name in GENDERS.items():
        if (chosen := facts.gender == letter).any():
            yield Condition("gender", name), chosen
    if (facts.same_session & is_target).any():
        yield Condition("session", "same"), facts.same_session | ~is_target
        if (is_target & ~facts.same_session).any():
            yield Condition("session", "another"), ~facts.same_session
    undated_impostors = np.isnan(facts.lapse) & ~is_target
    for band, chosen in bands(abs(facts.lapse), lapse_edges):
        chosen &= ~facts.same_session
        if (chosen & is_target).any():
            yield Condition("lapse", str(band)), chosen | undated_impostors
    for band, chosen in bands(facts.enrolment_age, age_edges):
        if chosen.any():
            yield Condition("age", str(band)), chosen
