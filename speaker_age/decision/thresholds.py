"""Thresholds of minimum HTER, and the leave-one-out schemes that set one for each speaker (Kelly et al., 5.1).

A score at or above the threshold is accepted. The threshold lies midway between two neighbouring training scores,
in the lowest gap if several are equally good.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.cross_validation import Rule, Split, TrialSplits, cross_validate, fold_counts
from speaker_age.errors import DataError
from speaker_age.protocol.scores import DecisionRule, Scores
from speaker_age.protocol.trials import TrialFacts

BRANCHES = 16
RULES = {
    "year-1": "a threshold that is set on other people's trials within a year of enrolment, including any from the "
    "enrolment's own session",
    "all-lapses": "a threshold that is set on trials from all the years, without the people in the trial being tested",
}


class ThresholdSearch:
    """Finds the threshold of minimum HTER with a few scores left out.

    After one sort, that takes far less than linear time.
    """

    def __init__(self, scores: Floats, is_target: Bools) -> None:
        self._targets = np.sort(scores[is_target].astype(float, copy=False))
        self._nontargets = np.sort(scores[~is_target].astype(float, copy=False))
        # The best cut always lies just below some target's score. These are the errors of the cut below each target.
        self._misses = self._targets.searchsorted(self._targets)
        self._false_alarms = len(self._nontargets) - self._nontargets.searchsorted(self._targets)

    def without(self, scores: Floats, is_target: Bools) -> float:
        gone_targets, gone_nontargets = np.sort(scores[is_target]), np.sort(scores[~is_target])
        targets, nontargets = len(self._targets) - len(gone_targets), len(self._nontargets) - len(gone_nontargets)
        if not targets or not nontargets:
            raise DataError(f"no {'nontarget' if targets else 'target'} trials to set a threshold on")

        def misses(cuts: Ints) -> Ints:
            return self._misses[cuts] - gone_targets.searchsorted(self._targets[cuts])

        def false_alarms(cuts: Ints) -> Ints:
            return self._false_alarms[cuts] - len(gone_nontargets) + gone_nontargets.searchsorted(self._targets[cuts])

        # Branch and bound on HTER * 2 * targets * nontargets, which is a whole number. Within a range of cuts, none has
        # fewer misses than the first cut, or fewer false alarms than the last.
        count, step = len(self._targets), 1
        while step * BRANCHES**2 < count:
            step *= BRANCHES
        cuts = np.arange(0, count, step)
        while True:
            miss_cost = misses(cuts) * nontargets
            cost = miss_cost + false_alarms(cuts) * targets
            if step == 1:
                break
            bound = miss_cost + false_alarms(np.minimum(cuts + step, count) - 1) * targets
            step //= BRANCHES
            cuts = (cuts[bound <= cost.min(), None] + step * np.arange(BRANCHES)).ravel()
            cuts = cuts[cuts < count]
        best = cuts[[cost.argmin()]]
        above = _remaining(self._targets, gone_targets, int(misses(best)[0]))
        rejected = nontargets - int(false_alarms(best)[0])
        if not rejected:  # the scores are no better than chance: accept them all
            return float(np.nan_to_num(min(above, _remaining(self._nontargets, gone_nontargets, 0))))
        return _between(_remaining(self._nontargets, gone_nontargets, rejected - 1), above)


def _between(below: float, above: float) -> float:
    """The point midway between two scores. If one is an infinite log ratio, the point next to the finite one."""
    if below == -np.inf:
        return above if above < np.inf else 0.0
    just_above = float(np.nextafter(below, above))
    return max((below + above) / 2, just_above) if above < np.inf else just_above


def _remaining(values: Floats, gone: Floats, rank: int) -> float:
    """The value of that rank, once `gone` is taken out of `values`. Both are sorted."""
    low = int(values.searchsorted(values[rank]))
    window = values[low : rank + len(gone) + 1]  # it holds the answer, and fits in the cache
    kept_before = low + window.searchsorted(gone) - gone.searchsorted(gone)
    return float(values[rank + np.count_nonzero(kept_before <= rank)])


def min_hter_threshold(scores: Floats, is_target: Bools) -> float:
    search = ThresholdSearch(scores, is_target)
    return search.without(scores[:0], is_target[:0])


def with_held_out_thresholds(scores: Scores, facts: TrialFacts, train_on: str, seed: int = 0) -> Scores:
    """The scores, with margins over thresholds that the rule `train_on` sets on other speakers."""
    values, is_target = scores.ranking, scores.trials.labels

    def all_lapses(split: Split) -> Floats:
        train = split.train()
        return values[None, split.test] - np.float64(min_hter_threshold(values[train], is_target[train]))

    if train_on == "year-1":
        splits = TrialSplits(facts, is_target, model_folds=len(facts.speakers) + 1, as_paper=True)  # a fold for each
        decided = cross_validate(scores, facts, partial(_year_one_rule, values, is_target, facts), splits)
    else:
        splits = TrialSplits(facts, is_target, *fold_counts(facts, is_target), seed)
        decided = cross_validate(scores, facts, lambda pool: all_lapses, splits)
    return replace(decided, rule=DecisionRule(train_on, RULES[train_on]), is_threshold=True)


def _year_one_rule(scores: Floats, is_target: Bools, facts: TrialFacts, pool: Bools) -> Rule:
    trains = pool & (~is_target | (abs(facts.lapse) < 1))
    advice = "give --train-on all-lapses to set the threshold on all the target trials"
    if pool.all() and not (trains & is_target).any():
        raise DataError(f"no target trial has a known lapse under one year (from utt2date or utt2age); {advice}")
    search = ThresholdSearch(scores[trains], is_target[trains])

    def rule(split: Split) -> Floats:
        own = split.test[trains[split.test]]
        try:
            return scores[None, split.test] - np.float64(search.without(scores[own], is_target[own]))
        except DataError as error:
            others = (
                f"speakers{'' if pool.all() else ' of the same gender'} other than {facts.speakers[split.held_out[0]]}"
            )
            raise DataError(f"within a year of enrolment, the {others} have {error}; {advice}") from None

    return rule
