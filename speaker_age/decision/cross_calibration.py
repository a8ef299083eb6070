"""Likelihood ratios for every trial of a list, each from a calibration that saw neither of its speakers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.bounding import bounded
from speaker_age.decision.calibration import Calibration, terms_of
from speaker_age.decision.cross_validation import Split, TrialSplits, cross_validate, fold_counts, margins_as_scores
from speaker_age.decision.trial_calibration import CalibrationSettings
from speaker_age.protocol.folds import group_rows
from speaker_age.protocol.scores import DecisionRule, Scores
from speaker_age.protocol.side_information import terms_in_words
from speaker_age.protocol.trials import TrialFacts


@dataclass(frozen=True)
class Nesting:
    """Describes a system that was trained on the trials' speakers.

    The scores that train a calibration then depend on the tested speakers too, so they must be made again without them.
    """

    speakers: frozenset[str]
    variants: Ints  # [N]: the variant of the system, chosen without the trial's speakers, that gave each score
    rescore: Callable[[int, frozenset[str], Ints], Floats]  # (variant, speakers to omit, trials) -> scores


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
    """Give each trial a likelihood ratio from a calibration that was trained without both of its speakers.

    With `nesting`, the calibration's training scores are also made without those speakers.
    """
    is_target, draws = scores.trials.labels, settings.draw(scores.trials, facts)
    splits = TrialSplits(facts, is_target, *fold_counts(facts, is_target, nested=bool(nesting)), settings.seed)
    variants, rescored = nesting.variants if nesting else np.zeros(len(is_target), np.int8), {}
    # Each split within a gender is part of a split of all the trials, so it can reuse that split's new scores.
    held_out = np.empty(len(is_target), object)
    for whole in splits(np.ones(len(is_target), bool)) if nesting else ():
        held_out[whole.test] = frozenset(facts.speakers[speaker] for speaker in whole.held_out)

    def training_scores(trial: int, train: Bools) -> Floats:
        """The scores of the variant that scored `trial`, without the speakers of that trial's split.

        Only the entries that `train` marks are sure to be filled.
        """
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
            ratios[:, rows] = [informed.unbounded(scores.values[test], terms_of(terms, test)) for terms in draws]
            if of_everyone:
                folds.append(_Fold(test, int(variants[test[0]]), informed, blind))
        return ratios

    decided = cross_validate(
        scores,
        facts,
        lambda pool: partial(rule, of_everyone=bool(pool.all())),
        lambda pool: progress(splits(pool), int(pool.sum())),
    )
    with_terms = sum(fold.informed is not fold.blind for fold in folds)
    description = _describe(settings, bool(nesting), with_terms, len(folds))
    decided = margins_as_scores(decided, description, draws[0] if with_terms else {}, calibrated=True)
    values = np.empty(len(is_target))  # the scores get bounds. The margins don't, so that plots can show them
    for fold in folds:
        values[fold.test] = bounded(decided.values[fold.test], fold.informed.bounds)
    return replace(decided, values=values, pooled=_on_one_scale(scores.values, decided.values, folds))


def _on_one_scale(scores: Floats, ratios: Floats, folds: Sequence[_Fold]) -> Floats:
    """The ratios, with each fold's blind calibration replaced by the mean of all the folds of the same variant.

    Each fold maps the same score to a slightly different ratio, so one threshold on the pooled ratios would make errors
    that no single calibration makes. What the terms add to a ratio is kept. Without terms, the result ranks the trials
    exactly as their scores do.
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
    trained = "the scoring rule and the calibration are" if nested else "the calibration is"
    words = f"whether the likelihood ratio reaches 1. For each trial, {trained} trained without its two people"
    chooses = settings.select_terms and settings.terms
    words += f". The calibration {'may use' if chooses else 'uses'} {terms_in_words(used)}"
    rule = DecisionRule("nested-calibration" if nested else "calibration", words, used)
    return replace(rule, folds_with_terms=with_terms, choosing_folds=folds) if chooses else rule
