"""What a decision may know besides the score: the lapse, the age at enrolment, the duration and any covariate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.protocol.covariate_terms import CovariateTerms, refuse_unknown
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.trials import TrialFacts, Trials

SOURCES = {"lapse": "utt2date or utt2age", "age": "utt2age", "duration": "utt2dur"}
TERMS = tuple(SOURCES)  # those that impostors take from the targets; any other name is a covariate
MOST_DRAWN_TRIALS = 200_000  # so many trials average over the lapses by themselves

Terms = Mapping[str, Floats]  # name -> [N]


def covariate_values(covariates: Sequence[CovariateTerms], trials: Trials, facts: TrialFacts) -> dict[str, Floats]:
    return {name: values for each in covariates for name, values in each.values(trials, facts).items()}


def known_terms(names: Sequence[str], trials: Trials, facts: TrialFacts, needed: Bools) -> dict[str, Floats]:
    """The terms as the data gives them. The `needed` trials must have them all."""
    known = {"lapse": np.abs(facts.lapse), "age": facts.enrolment_age, "duration": facts.duration}
    for name in names:
        refuse_unknown(f"the {name} (from {SOURCES[name]})", np.isnan(known[name]) & needed, trials)
    return {name: known[name].astype(np.float64) for name in names}


def draw_terms(
    names: Sequence[str],
    trials: Trials,
    facts: TrialFacts,
    draws: int = 1,
    seed: int = 0,
    donors: Bools | None = None,
    uniform: bool = False,
) -> list[Terms]:
    """The terms under each draw. An impostor takes those of a target trial, among the `donors` if given.

    So both classes have one distribution of the terms, whatever dates they carry, and no rule can learn the label from
    them. With `uniform`, as in Kelly et al., an impostor's lapse is any within the targets' range.
    """
    is_impostor = ~trials.labels
    terms, genuine = known_terms(names, trials, facts, trials.labels), trials.labels if donors is None else donors
    if not terms or not is_impostor.any() or not genuine.any():
        return [terms]
    # All goes by name, so that the order of the lines doesn't matter.
    models, tests = (
        np.argsort(np.argsort(np.array(list(side), object)))[index]
        for side, index in ((trials.models, trials.model_index), (trials.tests, trials.test_index))
    )
    order, rng = np.lexsort((tests, models)), np.random.default_rng(seed)
    targets, impostors = order[genuine[order]], order[is_impostor[order]]

    def draw() -> Terms:
        drawn = lend_terms(terms, models, targets, impostors, rng)
        if uniform and "lapse" in terms:
            drawn["lapse"][impostors] = rng.uniform(
                terms["lapse"][targets].min(), terms["lapse"][targets].max(), len(impostors)
            )
        return drawn

    return [draw() for _ in range(max(1, min(draws, MOST_DRAWN_TRIALS // len(trials))))]


def lend_terms(
    terms: Terms, models: Ints, targets: Ints, impostors: Ints, rng: np.random.Generator
) -> dict[str, Floats]:
    """One draw: the terms [N], with each of the trials `impostors` taking those of one of the trials `targets`.

    `models` [N] numbers each trial's enrolment. An impostor takes a target of its own model where it can.
    """
    targets, impostors = (rows[models[rows].argsort(kind="stable")] for rows in (targets, impostors))
    source = np.arange(len(models))
    source[impostors] = targets[_draw_donors(models[targets], models[impostors], rng)]
    return {name: values[source] for name, values in terms.items()}


def terms_to_apply(names: Sequence[str], trials: Trials, facts: TrialFacts, data: DataDir, seed: int) -> Terms:
    """For unlabelled lists. If any test is genuine, those that `data` gives to others are treated as in training."""
    is_named = np.array([data.utt2spk.get(test, test) != test for test in trials.tests])[trials.test_index]
    is_own = facts.test_speaker == facts.model_speaker
    return draw_terms(
        names, replace(trials, is_target=is_own | ~is_named | (not is_own.any())), facts, 1, seed, is_own
    )[0]


def _draw_donors(target_models: Ints, impostor_models: Ints, rng: np.random.Generator) -> Ints:
    """A target for each impostor: every target equally often, and as many as that allows of the impostor's own model.

    Both lists are sorted by model. A model's surplus impostors take the targets that other models have to spare.
    """
    count = len(impostor_models)
    donors = ((np.arange(count) + rng.random()) * len(target_models) / count).astype(int)  # evenly spread
    sides = []
    for own, other in ((target_models[donors], impostor_models), (impostor_models, target_models[donors])):
        shuffled = np.lexsort((rng.random(count), own))
        place = np.arange(count) - own.searchsorted(own)  # within its model
        is_surplus = place >= other.searchsorted(own, "right") - other.searchsorted(own)
        sides.append(np.r_[shuffled[~is_surplus], rng.permutation(shuffled[is_surplus])])
    chosen = np.empty(count, int)
    chosen[sides[1]] = donors[sides[0]]
    return chosen
