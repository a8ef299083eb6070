"""Calibrating on trials: which of them train, what their impostors' terms are, and who is held out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.bounding import bounded, elub
from speaker_age.decision.calibration import LAPSE_CURVES, Calibration, fit_calibration
from speaker_age.decision.cross_validation import (
    Split,
    TrialSplits,
    across_sessions,
    cross_validate,
    fold_counts,
    margins_as_scores,
)
from speaker_age.decision.gains import log_losses, worthwhile_gain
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
    select_terms: bool = False  # use the terms only where they show a gain over the score alone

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
        self, scores: Scores, facts: TrialFacts | None, draws: Sequence[Terms], train: Bools
    ) -> tuple[Calibration, Calibration]:
        """On the `train` trials: the calibration with the terms, and the blind one. They are one if no term is used."""
        values, is_target = scores.values[train], scores.trials.labels[train]
        blind = fit_calibration(values, is_target, [{}], self.prior)
        if not self.terms or not facts:
            return blind, blind
        draws, curves = [_of(terms, train) for terms in draws], [name for name in LAPSE_CURVES if name in self.terms]
        informed = fit_calibration(values, is_target, draws, self.prior, curves, balance=bool(self.covariates))
        if self.select_terms:
            losses = np.mean([log_losses(informed.unbounded(values, terms), is_target) for terms in draws], axis=0)
            plain = log_losses(blind.unbounded(values, {}), is_target)
            if not worthwhile_gain(plain, losses, _owners(facts, scores.trials.labels)[:, train]):
                return blind, blind
        return informed, blind


def _owners(facts: TrialFacts, is_target: Bools) -> Ints:
    """[2, N]: each trial's speakers. The labels decide which are one, and all unknown impostors count as one more."""
    is_named = (facts.test_speaker >= 0) & (facts.test_speaker != facts.model_speaker)
    impostors = np.where(is_named, facts.test_speaker, len(facts.speakers))
    return np.array([facts.model_speaker, np.where(is_target, facts.model_speaker, impostors)])


def train_calibrations(
    scores: Scores, facts: TrialFacts | None, origin: str, settings: CalibrationSettings
) -> Calibrations:
    """For use on new trials, and so each within the ELUB of its own."""
    is_target = scores.trials.labels
    train = across_sessions(facts, is_target) if facts else np.ones(len(is_target), bool)
    draws = settings.draw(scores.trials, facts) if facts else [{}]
    informed, blind = (
        replace(fitted, bounds=elub(fitted.unbounded(scores.values, draws[0])[train], is_target[train]))
        for fitted in settings.fit(scores, facts, draws, train)
    )
    trained_on = {
        "origin": origin,
        "targets": int((train & is_target).sum()),
        "nontargets": int((train & ~is_target).sum()),
        "target speakers": len(np.unique(facts.model_speaker[train & is_target])) if facts else None,
    }
    flaws = scores.flawed(length_leak(scores.trials, facts) if facts else []).flaws
    covariates = settings.covariate_terms(scores.trials, facts) if facts and informed.ranges else []
    return Calibrations(informed, blind, trained_on, flaws, covariates)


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


@dataclass(frozen=True)
class _Fold:
    """Some trials of one variant, with the calibrations that were trained without their speakers."""

    test: Ints
    variant: int
    informed: Calibration
    blind: Calibration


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

    folds: list[_Fold] = []

    def rule(split: Split, of_everyone: bool) -> Floats:
        train, ratios = split.train(), np.empty((len(draws), len(split.test)))
        for rows in group_rows(variants[split.test]):
            test = split.test[rows]
            informed, blind = settings.fit(replace(scores, values=training_scores(test[0], train)), facts, draws, train)
            ratios[:, rows] = [informed.unbounded(scores.values[test], _of(terms, test)) for terms in draws]
            if of_everyone:
                folds.append(_Fold(test, int(variants[test[0]]), informed, blind))
        return ratios

    decided = cross_validate(
        scores,
        facts,
        lambda pool: partial(rule, of_everyone=pool.all()),
        lambda pool: progress(splits(pool), int(pool.sum())),
    )
    with_terms = sum(fold.informed is not fold.blind for fold in folds)
    description = _describe(settings, bool(nesting), with_terms, len(folds))
    decided = margins_as_scores(decided, description, draws[0] if with_terms else {}, calibrated=True)
    values = np.empty(len(is_target))  # the margins have no bounds, so that plots show them
    for fold in folds:
        values[fold.test] = bounded(decided.values[fold.test], fold.informed.bounds)
    return replace(decided, values=values, pooled=_on_one_scale(scores.values, decided.values, folds))


def _on_one_scale(scores: Floats, ratios: Floats, folds: Sequence[_Fold]) -> Floats:
    """The ratios, with each fold's blind calibration replaced by the mean of all the folds of the same variant.

    Each fold maps the same score to a slightly different ratio, so one threshold on the pooled ratios makes errors that
    no single calibration would. What the terms add is kept, and without terms the trials rank exactly as their scores.
    """
    pooled = np.empty(len(scores))
    for variant in {fold.variant for fold in folds}:
        own = [fold for fold in folds if fold.variant == variant]
        lines = [(fold.blind.weights["score"], fold.blind.bias) for fold in own]
        slope, bias = np.average(lines, axis=0, weights=[len(fold.test) for fold in own])
        for fold in own:
            from_terms = ratios[fold.test] - fold.blind.unbounded(scores[fold.test], {})
            pooled[fold.test] = slope * scores[fold.test] + bias + from_terms
    return pooled


def _describe(settings: CalibrationSettings, nested: bool, with_terms: int, folds: int) -> DecisionRule:
    used = ("score", *settings.terms)
    words = f"likelihood ratio of 1, calibrated on {' and '.join(used)} with the trial's target and impostor held out"
    words += ", from the back end too" if nested else ""
    if settings.select_terms and settings.terms:
        words += f"; {with_terms} of {folds} folds showed a gain from the terms, and the others use the score alone"
    return DecisionRule("nested-calibration" if nested else "calibration", words, used)


def _of(terms: Terms, trials: Bools | Ints) -> Terms:
    return {name: values[trials] for name, values in terms.items()}
