"""How much of a change in the scores the equipment explains. See docs/drift.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.metrics.slopes import Estimate, Lines, ratio_of_sums
from speaker_age.protocol.covariates import TrialCovariate


@dataclass(frozen=True)
class Adjustment:
    shift: Floats  # [N]: added to the scores, it makes every pair of recordings alike
    doubt: Estimate  # what the shift adds to the error of the slope. Its value is 0
    changed: Sequence[str]  # the covariates that go with the lapse, the most harmful first
    is_separable: bool


def adjust(lines: Lines, scores: Floats, covariates: Mapping[str, TrialCovariate], test_is_later: Bools) -> Adjustment:
    columns, alike = [], []
    for covariate in covariates.values():
        if covariate.is_numeric:
            first, second = (np.nan_to_num(side.numbers) for side in (covariate.enrolment, covariate.test))
            columns += [first + second, abs(first - second)]
            alike += [2 * np.where(test_is_later, second, first).mean(), 0]
        else:
            columns.append(1.0 * (covariate.enrolment.texts() != covariate.test.texts()))
            alike.append(0)
    terms = np.transpose([lines.within(column) for column in columns])
    weights = np.linalg.lstsq(np.c_[lines.centred, terms], scores)[0][1:]
    shift = (np.array(alike) - np.transpose(columns)) @ weights
    lapse = lines.centred - terms @ np.linalg.lstsq(terms, lines.centred)[0]
    net = ratio_of_sums(lines.sums(lapse * lines.within(scores + shift)), lines.sums(lapse * lines.centred))
    doubt = replace(net, value=0, influence=net.influence - lines.common_slope(scores + shift).influence)
    return Adjustment(shift, doubt, list(covariates), bool(lapse @ lapse > 0.1 * lines.spread.sum()))
