"""How much of a change in the scores the equipment explains. docs/drift.md describes the method.

Each covariate gives a few terms for a pair of recordings, such as how far apart its two values are. The scores are
regressed on the lapse and on those terms, within speakers. bench/null_collections.py tests the constants.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.metrics.slopes import Estimate, Lines, ratio_of_sums
from speaker_age.protocol.covariates import TrialCovariate
from speaker_age.protocol.equipment import on_scale

LEAST_RANGE = 0.2  # of a measure, on the scale where 1 matters; less is its own error
PIECES = 3
LEAST_GAIN = 4.0  # the F statistic for which a term is taken in
MOST_CATEGORIES = 8  # of a covariate, that get terms of their own
LEAST_FREE = 0.15  # of the lapses' variance; if the equipment predicts more than the rest, the two are inseparable
MISSED = 0.05  # of the equipment's effect, that the terms may not capture
CHANGE_ERRORS, LEAST_CHANGE = 3.0, 0.25  # a covariate is named if a term follows the lapse as surely and as far


@dataclass(frozen=True)
class Adjustment:
    shift: Floats  # [N]: added to the scores, it makes each earlier recording like the later ones
    doubt: Estimate | None  # what the shift adds to a slope's error, with the value 0. None if they are inseparable
    changed: Sequence[str]  # the covariates that go with the lapse, the closest first


class _Term(NamedTuple):
    covariate: str
    values: Floats  # [N]
    alike: float  # its mean, had each pair been recorded as its later recording was


def adjust(lines: Lines, scores: Floats, covariates: Mapping[str, TrialCovariate], test_is_later: Bools) -> Adjustment:
    terms = [term for name, covariate in covariates.items() for term in _terms(name, covariate, test_is_later)]
    terms = [term for term in terms if lines.within(term.values).std() > 1e-6]
    columns = np.array([lines.centred, lines.within(scores), *(lines.within(term.values) for term in terms)])
    products, freedom = columns @ columns.T, len(scores) - np.count_nonzero(lines.counts) - 1
    chosen = _select(products, freedom)

    # Frisch, Waugh and Lovell: the slope rests on the part of the lapse that the equipment does not predict.
    of_lapse, of_scores = np.linalg.solve(products[np.ix_(chosen, chosen)], products[chosen, :2]).T
    free_lapse = lines.centred - of_lapse @ columns[chosen]
    free = free_lapse @ free_lapse / products[0, 0]
    changed = _changed(lines, terms)
    if free < LEAST_FREE:
        return Adjustment(np.zeros(len(scores)), None, changed or list(covariates))
    slope = ratio_of_sums(lines.sums(free_lapse * (columns[1] - of_scores @ columns[chosen])), lines.sums(free_lapse**2))
    shift = np.zeros(len(scores))
    for index, weight in zip(chosen, of_scores - slope.value * of_lapse, strict=True):
        shift += weight * (terms[index - 2].alike - terms[index - 2].values)

    # Fitting the terms uses up freedom. And the more closely they follow the lapse, the more of what they miss is
    # taken for drift, as with any regressor that is measured with error.
    influence = slope.influence * np.sqrt(freedom / max(freedom - 2 * len(chosen), 1))
    missed = MISSED / free * abs(lines.common_slope(shift).value)
    doubt = Estimate(0, influence - lines.common_slope(scores + shift).influence, slope.weights, (missed, missed))
    return Adjustment(shift, doubt, changed)


def _terms(name: str, covariate: TrialCovariate, test_is_later: Bools) -> Iterator[_Term]:
    """How good the two recordings are, and how much they differ. An unknown value is a category of its own."""

    def level_and_difference(sides: Floats) -> Iterator[_Term]:
        yield _Term(name, sides.mean(axis=0), np.where(test_is_later, sides[1], sides[0]).mean())
        yield _Term(name, abs(sides[0] - sides[1]), 0)

    both = covariate.joined()
    if (numbers := on_scale(name, both)) is None:
        categories = both.index.reshape(2, -1)
        yield _Term(name, 1.0 * (categories[0] != categories[1]), 0)
        for category in np.bincount(both.index + 1).argsort(kind="stable")[-MOST_CATEGORIES:] - 1:
            yield from level_and_difference(1.0 * (categories == category))
    elif (known := ~np.isnan(numbers)).any():
        yield from level_and_difference(1.0 * known.reshape(2, -1))
        # A few wild values must not decide a term's weight.
        least, middle, most = np.quantile(numbers[known], (0.01, 0.5, 0.99))
        sides = np.where(known, numbers, middle).clip(least, most).reshape(2, -1)
        if most - least < LEAST_RANGE:
            return
        yield from level_and_difference(sides)
        # The damage is not in proportion to any measure, so each part of its range has terms of its own.
        for low, high in pairwise(np.linspace(least, most, PIECES + 1)):
            yield from level_and_difference(sides.clip(low, high))
        yield _Term(name, np.minimum(abs(sides[0] - sides[1]), (most - least) / PIECES), 0)


def _select(products: Floats, freedom: int) -> Ints:
    """From the sums of products of the lapse, the scores and the terms: the terms that predict either of the first two.

    This is double selection (Belloni, Chernozhukov and Hansen 2014), done stepwise.
    """
    left, chosen = products.copy(), list[int]()
    floor = 1e-9 * products.diagonal() + 1e-300
    while len(chosen) < freedom / 2 and left[0, 0] > floor[0]:
        gains = np.zeros(len(left))
        for given, target in ((left, 0), (_without(left, 0), 1)):
            is_new = given.diagonal() > floor
            explained = given[target] ** 2 / np.where(is_new, given.diagonal(), np.inf)
            gains = np.maximum(gains, explained / np.maximum(given[target, target] - explained, floor[target]))
        gains[:2] = 0
        if gains.max() * (freedom - len(chosen)) < LEAST_GAIN:
            break
        chosen.append(int(gains.argmax()))
        left = _without(left, chosen[-1])
    return np.array(chosen, int)


def _without(products: Floats, column: int) -> Floats:
    """The sums of products of the residuals, once every column is regressed on this one."""
    return products - np.outer(products[column], products[column]) / products[column, column]


def _changed(lines: Lines, terms: Sequence[_Term]) -> list[str]:
    reach, closeness = 4 * lines.centred.std(), dict[str, float]()
    for term in terms:
        slope = lines.common_slope(term.values)
        if abs(slope.value) > max(CHANGE_ERRORS * slope.error, LEAST_CHANGE / reach):
            correlation = abs(slope.value) / lines.within(term.values).std()
            closeness[term.covariate] = max(closeness.get(term.covariate, 0), correlation)
    return sorted(closeness, key=lambda name: -closeness[name])
