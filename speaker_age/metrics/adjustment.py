"""How much of a change in the scores the equipment explains. docs/drift.md describes the method.

Each covariate gives a few terms for a pair of recordings, such as how far apart its two values are. The scores are
regressed on the lapse and on those terms, within speakers. bench/null_collections.py tests the constants.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.metrics.slopes import Estimate, Lines, ratio_of_sums
from speaker_age.protocol.covariates import TrialCovariate
from speaker_age.protocol.equipment import SCALES, on_scale

MEASURE_ERROR = 0.1  # on the scales of protocol/equipment.py; that of the least exact measure, the reverberation
LEAST_RANGE = 2 * MEASURE_ERROR  # a measure that varies less is taken as constant
PIECES = 3  # of a measure's range
MOST_CATEGORIES = 8  # of a covariate, that get terms of their own
LEAST_GAIN = 4.0  # the F statistic for which a term is taken in
LEAST_FREE = 0.1  # of the lapses' variance; if the equipment leaves less unpredicted, the two are inseparable
MISFIT = 0.02  # the share of the equipment's effect that the terms' shapes may miss
CHANGE_ERRORS, LEAST_CHANGE = 2.5, 0.25  # a covariate is named if a term follows the lapse as surely and as far
JUMP_INTERVALS = 2.0  # times half of its 95% interval that a jump must reach, since its date was searched for
LAPSE, SCORE, FIRST_TERM = range(3)  # the rows of the regression's table
TERMS = slice(FIRST_TERM, None)


@dataclass(frozen=True)
class Adjustment:
    shift: Floats  # [N]: added to the scores, it makes each earlier recording like the later ones
    doubt: Estimate | None  # what the shift adds to a slope's error, with the value 0. None if they are inseparable
    changed: Sequence[str]  # the covariates that go with the lapse, the closest first


class _Term(NamedTuple):
    covariate: str
    values: Floats  # [N]
    alike: float  # its mean, had each pair been recorded as its later recording was
    error: float = 0  # its deviation between recordings that are made alike
    is_of_date: bool = False  # it tells the sides of a date at which the covariate jumps


def adjust(lines: Lines, scores: Floats, covariates: Mapping[str, TrialCovariate], times: Floats) -> Adjustment:
    """`times[2, N]` are those of the enrolments and of the tests, in years."""
    terms = [
        term
        for name, covariate in covariates.items()
        for term in _terms(name, covariate, lines, times)
        if lines.within(term.values).std() > 1e-6
    ]
    table = np.array([lines.centred, lines.within(scores), *(lines.within(term.values) for term in terms)])
    products, freedom = table @ table.T, len(scores) - int(np.count_nonzero(lines.counts)) - 1
    # One change makes many measures jump a little, so those that move far are the ones to name.
    changed = _changed(lines, [term for term in terms if not term.is_of_date]) or _changed(lines, terms)
    chosen = _select(products, freedom)
    terms, rows = [terms[row - FIRST_TERM] for row in chosen], [LAPSE, SCORE, *chosen]
    table, products = table[rows], products[np.ix_(rows, rows)]

    free, shift = _net_of_terms(products)[LAPSE, LAPSE] / products[LAPSE, LAPSE], np.zeros(len(scores))
    if free < LEAST_FREE:
        return Adjustment(shift, None, changed or list(dict.fromkeys(term.covariate for term in terms)))
    slope = _slope(products)
    weights = np.linalg.solve(products[TERMS, TERMS], products[TERMS, SCORE] - slope * products[TERMS, LAPSE])
    for term, weight in zip(terms, weights, strict=True):
        shift += weight * (term.alike - term.values)

    # Errors in the measures leave some of the equipment's effect to the lapse: about as much as the same errors would
    # leave once more, if they were added to the measures again.
    missed = slope - _slope(products + len(scores) * np.diag([0, 0, *(2 * term.error**2 for term in terms)]))
    misfit = MISFIT * (1 - free) / free * abs(lines.common_slope(shift).value)
    bias = misfit + max(-missed, 0), misfit + max(missed, 0)
    plain = lines.common_slope(scores + shift)
    influence = _jackknife(lines, table, products) - plain.influence if terms else np.zeros(lines.speakers)
    return Adjustment(shift, Estimate(0, influence, plain.weights, bias), changed)


def _net_of_terms(products: Floats) -> Floats:
    """[..., 2, 2]: the sums of products of the lapse and the scores, less what the terms predict of each."""
    cross = products[..., TERMS, :FIRST_TERM]
    return products[..., :FIRST_TERM, :FIRST_TERM] - cross.mT @ np.linalg.solve(products[..., TERMS, TERMS], cross)


def _slope(products: Floats) -> Floats:
    """By Frisch, Waugh and Lovell's theorem."""
    net = _net_of_terms(products)
    return net[..., LAPSE, SCORE] / net[..., LAPSE, LAPSE]


def _jackknife(lines: Lines, table: Floats, products: Floats) -> Floats:
    """[S]: how far the slope moves without each speaker, which also counts their pull on the terms' weights."""
    own = np.empty((lines.speakers, len(table), len(table)))
    for first, second in combinations_with_replacement(range(len(table)), 2):
        own[:, first, second] = own[:, second, first] = lines.sums(table[first] * table[second])
    ridge = 1e-9 * np.diag(products.diagonal())  # a term may rest on one speaker
    speakers = np.count_nonzero(lines.spread)
    return (_slope(products + ridge) - _slope(products + ridge - own)) * np.sqrt(1 - 1 / speakers)


def _terms(name: str, covariate: TrialCovariate, lines: Lines, times: Floats) -> Iterator[_Term]:
    """How good the two recordings are, and how much they differ. An unknown value is a category of its own."""

    def level_and_difference(values: Floats | Bools, error: float = 0) -> Iterator[_Term]:
        sides = values.astype(float).reshape(2, -1)
        yield _Term(name, sides.mean(axis=0), np.where(times[1] >= times[0], sides[1], sides[0]).mean(), error / 2)
        yield _Term(name, abs(sides[0] - sides[1]), 0, error)

    both = covariate.joined()
    if (numbers := on_scale(name, both)) is None or (name not in SCALES and len(both.labels) <= MOST_CATEGORIES):
        yield _Term(name, np.not_equal(*both.index.reshape(2, -1)).astype(float), 0)
        for category in np.bincount(both.index + 1).argsort(kind="stable")[-MOST_CATEGORIES:] - 1:
            yield from level_and_difference(both.index == category)
        return
    if not both.is_known.any():
        return
    yield from level_and_difference(both.is_known)
    least, middle, most = np.nanquantile(numbers, (0.01, 0.5, 0.99))  # a few wild values must not decide a weight
    numbers = np.nan_to_num(numbers, nan=middle).clip(least, most)
    # A faint jump in a measure can mark a change that does much harm. The date then tells the two sides apart better.
    if (date := _date_of_jump(numbers, lines, times)) is not None:
        yield from (term._replace(is_of_date=True) for term in level_and_difference(times >= date))
    if most - least < LEAST_RANGE:
        return
    yield from level_and_difference(numbers, MEASURE_ERROR)
    # The damage is not in proportion to any measure, so each piece of the range has terms of its own.
    for low, high in pairwise(np.linspace(least, most, PIECES + 1)):
        yield from level_and_difference(numbers.clip(low, high), MEASURE_ERROR / PIECES**0.5)
    differences = abs(np.subtract(*numbers.reshape(2, -1)))
    yield _Term(name, np.minimum(differences, (most - least) / PIECES), 0, MEASURE_ERROR / PIECES**0.5)


def _date_of_jump(numbers: Floats, lines: Lines, times: Floats) -> float | None:
    """The time from which a measure, [2 N], is surely different, beyond any steady trend."""
    lapse, change = times[1] - times[0], -np.subtract(*numbers.reshape(2, -1))
    change -= lapse * (lapse @ change) / (lapse @ lapse)
    dates, place = np.unique(times.ravel(), return_inverse=True)

    def across(values: Floats) -> Floats:
        """For each date, the sum over the trials that go forwards across it, less that over those that go back."""
        return np.bincount(place, np.r_[-values, values])[::-1].cumsum()[::-1]

    spread = across(np.sign(lapse)) - across(lapse) ** 2 / (lapse @ lapse)
    date = dates[(across(change) ** 2 / np.maximum(spread, 1)).argmax()]
    crossing = 1.0 * (times[1] >= date) - (times[0] >= date)
    crossing -= lapse * (lapse @ crossing) / (lapse @ lapse)
    if crossing @ crossing < 1 or change @ change < 1e-9:
        return None
    jump = ratio_of_sums(lines.sums(crossing * change), lines.sums(crossing**2))
    return float(date) if abs(jump.value) > JUMP_INTERVALS * jump.student * jump.error else None


def _select(products: Floats, freedom: int) -> list[int]:
    """The rows of the terms that predict the lapse or the scores, from the sums of products of the table's rows.

    This is double selection (Belloni, Chernozhukov and Hansen 2014), done stepwise.
    """
    left, chosen = products.copy(), list[int]()
    floor = 1e-9 * products.diagonal() + 1e-300
    while len(chosen) < freedom / 2 and left[LAPSE, LAPSE] > floor[LAPSE]:
        gains = np.zeros(len(left))
        for given, target in ((left, LAPSE), (_without(left, LAPSE), SCORE)):
            is_new = given.diagonal() > floor
            explained = given[target] ** 2 / np.where(is_new, given.diagonal(), np.inf)
            gains = np.maximum(gains, explained / np.maximum(given[target, target] - explained, floor[target]))
        gains[:FIRST_TERM] = 0
        if gains.max() * (freedom - len(chosen)) < LEAST_GAIN:
            break
        chosen.append(int(gains.argmax()))
        left = _without(left, chosen[-1])
    return chosen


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
