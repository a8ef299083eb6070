"""Calibrating on trials: which of them train, what their impostors' terms are, and who is held out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.bounding import bounded
from speaker_age.decision.calibration import LAPSE_CURVES, Calibration, fit_calibration, train_calibration
from speaker_age.decision.cross_validation import (
    Split,
    TrialSplits,
    across_sessions,
    cross_validate,
    fold_counts,
    margins_as_scores,
)
from speaker_age.errors import DataError, examples
from speaker_age.protocol.covariate_terms import CovariateTerms
from speaker_age.protocol.flaws import Flaw, length_leak
from speaker_age.protocol.folds import group_rows
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import DecisionRule, Scores
from speaker_age.protocol.side_information import TERMS, Terms, covariate_values, draw_terms, terms_to_apply
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import TrialFacts, Trials


@dataclass(frozen=True)
class Calibrations:
    informed: Calibration  # with its terms
    blind: Calibration  # on the score alone, across all their values
    trained_on: Mapping[str, Any]  # the data's origin, and counts of trials and speakers
    flaws: Sequence[Flaw] = ()
    covariates: Sequence[CovariateTerms] = ()  # those among the terms of `informed`


@dataclass(frozen=True)
class CalibrationSettings:
    terms: Sequence[str] = ()
    prior: float = 0.5
    draws: int = 10
    seed: int = 0

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.terms if name not in (*TERMS, *LAPSE_CURVES)]

    def covariate_terms(self, trials: Trials, facts: TrialFacts) -> list[CovariateTerms]:
        return [CovariateTerms.plan(name, trials, facts) for name in self.covariates]

    def draw(self, trials: Trials, facts: TrialFacts) -> list[Terms]:
        """Impostors are made like the targets that train: those of another session than their enrolment's."""
        names = [
            name for name in TERMS if name in self.terms or (name == "lapse" and set(LAPSE_CURVES) & set(self.terms))
        ]
        draws = draw_terms(names, trials, facts, self.draws, self.seed, donors=trials.labels & ~facts.same_session)
        own = covariate_values(self.covariate_terms(trials, facts), trials, facts)
        return [{**terms, **own} for terms in draws]

    def fit(
        self, values: Floats, is_target: Bools, draws: Sequence[Terms], train: Bools, with_elub: bool = False
    ) -> Calibration:
        return (train_calibration if with_elub else fit_calibration)(
            values[train],
            is_target[train],
            [_of(terms, train) for terms in draws],
            prior=self.prior,
            curves=[name for name in LAPSE_CURVES if name in self.terms],
            balance=bool(self.covariates),
        )


def train_calibrations(
    scores: Scores, facts: TrialFacts | None, origin: str, settings: CalibrationSettings
) -> Calibrations:
    is_target = scores.trials.labels
    train = across_sessions(facts, is_target) if facts else np.ones(len(is_target), bool)
    blind = informed = replace(settings, terms=()).fit(scores.values, is_target, [{}], train, with_elub=True)
    if facts and settings.terms:
        informed = settings.fit(scores.values, is_target, settings.draw(scores.trials, facts), train, with_elub=True)
    trained_on = {
        "origin": origin,
        "targets": int((train & is_target).sum()),
        "nontargets": int((train & ~is_target).sum()),
        "target speakers": len(np.unique(facts.model_speaker[train & is_target])) if facts else None,
    }
    flaws = scores.flawed(length_leak(scores.trials, facts) if facts else []).flaws
    return Calibrations(
        informed, blind, trained_on, flaws, settings.covariate_terms(scores.trials, facts) if facts else []
    )


def apply_calibrations(
    calibrations: Calibrations,
    scores: Scores,
    data: DataDir | None,
    *,
    years: float | None = None,
    blind: bool = False,
    clamp: bool = False,
    seed: int = 0,
) -> tuple[Scores, Sequence[str]]:
    """Likelihood ratios for new trials, and the trials' speakers. `years` is the lapse of every trial."""
    calibration, trials = calibrations.blind if blind else calibrations.informed, scores.trials
    if years is not None and "lapse" not in calibration.ranges:
        raise DataError("the calibration was trained without --terms lapse, so it cannot use --years")
    terms = {} if years is None else {"lapse": np.full(len(trials), years)}
    needed = [name for name in TERMS if name in calibration.ranges and name not in terms]
    covariates = () if blind else calibrations.covariates
    names = [covariate.name for covariate in covariates]
    if (needed or names) and not data:
        raise DataError(f"needs each trial's {' and '.join(needed + names)}; give --data, --years or --blind")
    speakers: Sequence[str] = ()
    if data:
        facts = trial_facts(data, trials, names)
        for covariate in covariates:
            if (unseen := covariate.unseen(facts)) and not clamp:
                raise DataError(
                    f"no training trial had the {covariate.name} {examples(unseen)}; train on such recordings, or "
                    "give apply-calibration --blind or --clamp"
                )
        terms |= terms_to_apply(needed, trials, facts, data, seed)
        terms |= covariate_values(covariates, trials, facts)
        speakers = facts.speakers
    ratios, lapses = calibration.apply(scores.values, terms, clamp), terms.get("lapse") if years is None else None
    calibrated = Scores(trials, ratios, calibrated=True, lapses=lapses, includes_lapse="lapse" in needed)
    return calibrated.flawed([*scores.flaws, *calibrations.flaws]), speakers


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

    ratios_within_bounds = np.full(
        len(is_target), np.nan
    )  # the scores; the margins have no bounds, so that plots show them

    def rule(split: Split) -> Floats:
        train, ratios = split.train(), np.empty((len(draws), len(split.test)))
        for rows in group_rows(variants[split.test]):
            test = split.test[rows]
            calibration = settings.fit(training_scores(test[0], train), is_target, draws, train)
            ratios[:, rows] = [calibration.unbounded(scores.values[test], _of(terms, test)) for terms in draws]
            if np.isnan(ratios_within_bounds[test[0]]):  # the rule of all speakers comes first
                ratios_within_bounds[test] = bounded(ratios[0, rows], calibration.bounds)
        return ratios

    used = ("score", *settings.terms)
    words = (
        f"likelihood ratio of 1, calibrated on {' and '.join(used)} with the trial's target and impostor held out"
        f"{', from the back end too' if nesting else ''}"
    )
    description = DecisionRule("nested-calibration" if nesting else "calibration", words, used)
    decided = cross_validate(scores, facts, lambda pool: rule, lambda pool: progress(splits(pool), int(pool.sum())))
    return replace(margins_as_scores(decided, description, draws[0], calibrated=True), values=ratios_within_bounds)


def _of(terms: Terms, trials: Bools | Ints) -> Terms:
    return {name: values[trials] for name, values in terms.items()}
