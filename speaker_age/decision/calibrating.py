"""Calibrating on trials: which of them train, what their impostors' terms are, and who is held out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.calibration import LAPSE_CURVES, Calibration, fit_calibration, train_calibration
from speaker_age.decision.cross_validation import (
    Split,
    TrialSplits,
    across_sessions,
    cross_validate,
    fold_counts,
    margins_as_scores,
)
from speaker_age.protocol.flaws import length_leak
from speaker_age.protocol.folds import group_rows
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.side_information import TERMS, Terms, draw_terms
from speaker_age.protocol.trials import TrialFacts, Trials


@dataclass(frozen=True)
class Calibrations:
    informed: Calibration  # with its terms
    blind: Calibration  # on the score alone, across all their values
    trained_on: Mapping[str, Any]  # the data's origin, and counts of trials and speakers
    flaws: Sequence[str] = ()


@dataclass(frozen=True)
class CalibrationSettings:
    terms: Sequence[str] = ()
    prior: float = 0.5
    draws: int = 10
    seed: int = 0

    def draw(self, trials: Trials, facts: TrialFacts) -> list[Terms]:
        """Impostors are made like the targets that train: those of another session than their enrolment's."""
        names = [
            name for name in TERMS if name in self.terms or (name == "lapse" and set(LAPSE_CURVES) & set(self.terms))
        ]
        return draw_terms(names, trials, facts, self.draws, self.seed, donors=trials.labels & ~facts.same_session)

    def fit(
        self, values: Floats, is_target: Bools, draws: Sequence[Terms], train: Bools, with_elub: bool = False
    ) -> Calibration:
        curves = [name for name in LAPSE_CURVES if name in self.terms and draws[0]]
        return (train_calibration if with_elub else fit_calibration)(
            values[train], is_target[train], [_of(terms, train) for terms in draws], self.prior, curves
        )


def train_calibrations(
    scores: Scores, facts: TrialFacts | None, origin: str, settings: CalibrationSettings
) -> Calibrations:
    is_target = scores.trials.labels
    train = across_sessions(facts, is_target) if facts else np.ones(len(is_target), bool)
    blind = informed = settings.fit(scores.values, is_target, [{}], train, with_elub=True)
    if facts and settings.terms:
        informed = settings.fit(scores.values, is_target, settings.draw(scores.trials, facts), train, with_elub=True)
    trained_on = {
        "origin": origin,
        "targets": int((train & is_target).sum()),
        "nontargets": int((train & ~is_target).sum()),
        "target speakers": len(np.unique(facts.model_speaker[train & is_target])) if facts else None,
    }
    return Calibrations(
        informed, blind, trained_on, scores.flawed(length_leak(scores.trials, facts) if facts else []).flaws
    )


@dataclass(frozen=True)
class Nesting:
    """A system that was trained on the trials' speakers, so that the others' scores depend on the tested ones."""

    speakers: frozenset[str]
    variants: Ints  # [N]: which variant of it, chosen without the trial's speakers, gave each score
    rescore: Callable[[int, frozenset[str], Ints], Floats]  # some trials' scores by a variant without some speakers


def cross_calibrate(
    scores: Scores,
    facts: TrialFacts,
    settings: CalibrationSettings,
    nesting: Nesting | None = None,
    progress: Callable[[Iterable[Split], int], Iterable[Split]] = lambda splits, trials: splits,
) -> Scores:
    """Likelihood ratios from calibrations that saw neither of a trial's speakers, trained on scores that didn't."""
    is_target, draws = scores.trials.labels, settings.draw(scores.trials, facts)
    splits = TrialSplits(facts, is_target, *fold_counts(facts, is_target, nested=bool(nesting)), settings.seed)
    variants, rescored = nesting.variants if nesting else np.zeros(len(is_target), np.int8), {}
    # A split of one gender lies within one of all the trials, and shares its rescoring.
    held_out = np.empty(len(is_target), object)
    for whole in splits(np.ones(len(is_target), bool)) if nesting else ():
        held_out[whole.test] = frozenset(facts.speakers[speaker] for speaker in whole.held_out)

    def training_scores(trial: int, train: Bools) -> Floats:
        """By the variant that scored `trial`, without its split's speakers. Only those of `train` need be known."""
        if not nesting:
            return scores.values
        key = int(variants[trial]), nesting.speakers & held_out[trial]
        if key not in rescored:
            rescored[key] = np.full(len(train), np.nan, np.float32)
        if len(missing := np.flatnonzero(train & np.isnan(rescored[key]))):
            rescored[key][missing] = nesting.rescore(*key, missing)
        return rescored[key].astype(float)

    bounded = np.full(len(is_target), np.nan)  # the scores; the margins have no bounds, so that plots show them

    def rule(split: Split) -> Floats:
        train, ratios = split.train(), np.empty((len(draws), len(split.test)))
        for rows in group_rows(variants[split.test]):
            test = split.test[rows]
            calibration = settings.fit(training_scores(test[0], train), is_target, draws, train)
            ratios[:, rows] = [calibration.unbounded(scores.values[test], _of(terms, test)) for terms in draws]
            if np.isnan(bounded[test[0]]):  # the rule of all speakers comes first
                bounded[test] = np.clip(ratios[0, rows], calibration.bounds[0], calibration.bounds[1])
        return ratios

    description = (
        f"likelihood ratio of 1, calibrated on {' and '.join(['score', *settings.terms])} with the trial's target and "
        f"impostor held out{', from the back end too' if nesting else ''}"
    )
    decided = cross_validate(scores, facts, lambda pool: rule, lambda pool: progress(splits(pool), int(pool.sum())))
    return replace(margins_as_scores(decided, description, draws[0], calibrated=True), values=bounded)


def _of(terms: Terms, trials: Bools | Ints) -> Terms:
    return {name: values[trials] for name, values in terms.items()}
