"""The stacked classifier of Kelly et al., section 5.2: a linear SVM on the score and side information."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.decision.cross_validation import Split, TrialSplits, cross_validate, margins_as_scores
from speaker_age.decision.linear import fit_rule, squared_hinge
from speaker_age.protocol.covariate_terms import CovariateTerms
from speaker_age.protocol.flaws import label_leak
from speaker_age.protocol.scores import DecisionRule, Scores
from speaker_age.protocol.side_information import TERMS, covariate_values, draw_terms, known_terms, terms_in_words
from speaker_age.protocol.trials import TrialFacts


def stack(
    scores: Scores,
    facts: TrialFacts,
    features: Sequence[str],
    measures: Sequence[str],
    impostor_lapses: str,
    cost: float,
    draws: int,
    seed: int,
) -> Scores:
    """Decide each trial with an SVM that is trained on other speakers, with equal weight for both classes.

    `features` names the score, terms and covariates to use. `measures` are covariates of which only the test's value is
    used, as with the paper's Wnorm.
    """
    terms = [name for name in features if name in TERMS]
    covariates = [CovariateTerms.plan(name, scores.trials, facts) for name in features if name in facts.covariates]
    covariates += [CovariateTerms.plan(name, scores.trials, facts, of_enrolment=False) for name in measures]
    own = covariate_values(covariates, scores.trials, facts)
    drawn = draw_terms(terms, scores.trials, facts, draws, seed, uniform=impostor_lapses == "uniform")
    if "duration" in terms and "score" not in features:  # the control gets the true lengths, which affect the scores
        drawn = [
            {**draw, **known_terms(["duration"], scores.trials, facts, np.ones(len(scores.trials), bool))}
            for draw in drawn
        ]
    for name, values in {"lapse": drawn[0].get("lapse"), **own}.items():
        scores = scores.flawed([] if values is None else label_leak(f"the {name}", values, scores.trials))
    score, is_target = [scores.values] * ("score" in features), scores.trials.labels
    matrices = [np.column_stack([*score, *draw.values(), *own.values()]) for draw in drawn]

    def rule(split: Split) -> Floats:
        train = split.train()
        fit = partial(fit_rule, is_target=is_target[train], loss=squared_hinge, penalty=1 / (cost * train.sum()))
        return np.array([fit(matrix[train])(matrix[split.test]) for matrix in matrices])

    decided = cross_validate(scores, facts, lambda pool: rule, TrialSplits(facts, is_target, seed=seed, as_paper=True))
    used = (*features, *measures)
    described = DecisionRule(
        "svm", f"a linear classifier (SVM) that is trained on other people, and is given {terms_in_words(used)}", used
    )
    return margins_as_scores(decided, described, drawn[0], calibrated=False)
