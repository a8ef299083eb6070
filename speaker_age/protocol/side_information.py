"""What a decision may know besides the score: the lapse, the age at enrolment, the duration and any covariate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.listing import in_a_row
from speaker_age.protocol.covariate_terms import CovariateTerms, refuse_unknown
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.trials import TrialFacts, Trials

SOURCES = {"lapse": "utt2date or utt2age", "age": "utt2age", "duration": "utt2dur"}
TERMS = tuple(SOURCES)  # those that impostors take from the targets; any other name is a covariate
MOST_DRAWN_TRIALS = 200_000  # a list this long averages over the lapses without repeated draws
TERM_WORDS = {
    "score": "the score",
    "lapse": "the years between the recordings",
    "lapse-squared": "the square of those years",
    "score-lapse": "the score multiplied by those years",
    "age": "the age at enrolment",
    "duration": "the length of speech in the test",
    "wnorm": "the quality measure Wnorm",
}

Terms = Mapping[str, Floats]  # name -> [N]


def terms_in_words(names: Sequence[str]) -> str:
    """What a calibration or a classifier is given, as a sentence lists it."""
    return "only " * (len(names) == 1) + in_a_row(TERM_WORDS.get(name, f"the recordings' {name}") for name in names)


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
    """The terms for each draw. Each impostor trial takes the terms of a target trial, from the `donors` if given.

    Both classes then have the same distribution of terms, whatever their real dates, so no rule can learn the label
    from the terms. With `uniform`, as in Kelly et al., an impostor's lapse is drawn evenly from the targets' range.
    """
    is_impostor = ~trials.labels
    terms, genuine = known_terms(names, trials, facts, trials.labels), trials.labels if donors is None else donors
    if not terms or not is_impostor.any() or not genuine.any():
        return [terms]
    # Trials are ordered by name, so that the order of the lines in the list doesn't matter.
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
    """One draw of the terms [N], in which each trial in `impostors` takes the terms of a trial in `targets`.

    `models` [N] numbers each trial's enrolment. Where possible, an impostor takes from a target of the same model.
    """
    targets, impostors = (rows[models[rows].argsort(kind="stable")] for rows in (targets, impostors))
    source = np.arange(len(models))
    source[impostors] = targets[_draw_donors(models[targets], models[impostors], rng)]
    return {name: values[source] for name, values in terms.items()}


def terms_to_apply(names: Sequence[str], trials: Trials, facts: TrialFacts, data: DataDir, seed: int) -> Terms:
    """The terms for applying a calibration to a list without labels.

    If `data` shows that some trials are genuine, the trials that it shows to be impostors' get drawn terms, as in
    training.
    """
    is_named = np.array([data.utt2spk.get(test, test) != test for test in trials.tests])[trials.test_index]
    is_own = facts.test_speaker == facts.model_speaker
    return draw_terms(
        names, replace(trials, is_target=is_own | ~is_named | (not is_own.any())), facts, 1, seed, is_own
    )[0]


def _draw_donors(target_models: Ints, impostor_models: Ints, rng: np.random.Generator) -> Ints:
    """Choose a target for each impostor. Every target is used equally often, and by its own model where possible.

    Both lists are sorted by model. If a model has more impostors than its targets can serve, the rest take other
    models' spare targets.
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
