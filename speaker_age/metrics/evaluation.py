"""Every figure of a system in every condition, with the draws that its intervals are read from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Semaphore
from typing import Any

import numpy as np
import xxhash

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.operating_point import with_far_threshold
from speaker_age.decision.rules import Decision, decision_for
from speaker_age.errors import DataError
from speaker_age.metrics.clusters import cluster_trials, implied_facts
from speaker_age.metrics.conditions import ALL, ALWAYS_SPLIT_BY, Condition, conditions, covariate_conditions
from speaker_age.metrics.detection import NAMED_COSTS, Costs, cllr_costs, roc_figures, score_bins
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, Resamples, Tally, worst_edge
from speaker_age.metrics.losses import roc_losses
from speaker_age.parallel import slices, thread_map
from speaker_age.protocol.bands import AGE_EDGES, LAPSE_EDGES
from speaker_age.protocol.flaws import Flaw
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import TrialFacts, Trials

FIGURES = ("eer", "hter", "far", "frr", "min_dcf", "act_dcf", "cllr", "min_cllr", "auc")
PERCENT = ("eer", "hter", "far", "frr")
DECIDED = ("hter", "far", "frr")
OF_THE_ROC = ("eer", "min_dcf", "min_cllr", "auc")
IN_BITS = ("cllr", "min_cllr")
UNSEEN_BITS = 3  # these have no bound, so an unseen error is taken to cost this much more than the worst one seen
ROUNDING = 5e-5  # of the interquartile range, for scores that were computed in float32
SKETCH_SIZE = 4096
BLOCK_TRIALS = 1 << 17
CONDITIONS_AT_ONCE = 2  # each may take 200 MB


@dataclass(frozen=True)
class Settings:
    costs: Costs = NAMED_COSTS["sre08"]
    resamples: int = 1000
    seed: int = 0
    lapse_bands: Sequence[float] = LAPSE_EDGES
    age_bands: Sequence[float] = AGE_EDGES
    by: Sequence[str] = ()  # the splits that were asked for: by covariates of the tests, or among ALWAYS_SPLIT_BY

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.by if name not in ALWAYS_SPLIT_BY]


@dataclass(frozen=True)
class Result:
    figures: dict[str, Floats]  # [1 + B]: the figure, then its draws, of which there are none for too few speakers
    as_rival: dict[str, Floats]  # the same with other unseen errors, for the second system of a comparison
    targets: int
    nontargets: int
    speakers: int  # of the models


@dataclass(frozen=True)
class Evaluation:
    results: dict[Condition, Result]
    calibrated: bool
    decision: Decision
    sketch: Floats  # of the scores: see `_sketch`
    ranking_sketch: Floats  # the same of their ranking, whatever its offset and scale
    errors_digest: int
    flaws: Sequence[Flaw]
    infinite_errors: int  # trials with an infinite score of the wrong sign, which leave no finite Cllr

    def shares_source(self, other: "Evaluation", figure: str) -> bool:
        """Whether both computed the figure from the same scores, but for rounding, and from the same decisions.

        A shift or a stretch of the scores changes neither the ROC, nor the errors at a threshold that is set on them.
        """
        if figure in DECIDED and self.errors_digest != other.errors_digest:
            return False
        ours, theirs = self.sketch, other.sketch
        are_fitted = all(own.decision.is_minimum or own.decision.operating_point for own in (self, other))
        if figure in OF_THE_ROC or (figure in DECIDED and are_fitted):
            ours, theirs = self.ranking_sketch, other.ranking_sketch
        low, high = np.percentile(ours, [25, 75])
        return np.allclose(ours, theirs, rtol=0, atol=ROUNDING * (high - low))


@dataclass(frozen=True)
class _System:
    """The arrays are [N]."""

    ranking: Floats
    bins: Ints
    bin_count: int
    cllr: Floats
    bayes_error: Bools
    error: Floats | Bools  # with margins, the share of the draws that decide wrongly
    by_speaker: bool
    fitted: bool  # the threshold was chosen on these trials


@dataclass(frozen=True)
class _Losses:
    """Of one class in one condition. NaN if it has no trials."""

    means: dict[str, float]
    draws: dict[str, Floats]  # [2, B]
    too_few: bool = False  # speakers, for an interval


class Evaluator:
    """Evaluates any number of systems on one key, with the same resamples, so that they can be compared in pairs."""

    def __init__(self, trials: Trials, facts: TrialFacts | None, settings: Settings) -> None:
        assert trials.is_target is not None
        self.facts, self.settings, self._is_target = facts, settings, trials.is_target
        # Without facts, each model counts as a speaker in the figures themselves.
        self._speaker = facts.model_speaker if facts else trials.model_index
        self._speaker_count = len(facts.speakers if facts else trials.models)
        self._clusters = cluster_trials(trials, facts, settings.seed)
        self._resamples = Resamples(self._clusters.units, settings.resamples, settings.seed)
        self._by_covariate: dict[Condition, Bools] = {}
        for name in settings.covariates:
            assert facts
            self._by_covariate.update(covariate_conditions(name, facts.covariates[name].test))

    def at_far(self, scores: Scores, far: float, by_age: bool = False) -> Scores:
        facts = self.facts or implied_facts(scores.trials, self.settings.seed)
        return with_far_threshold(scores, facts, far, self.settings.seed, self.settings.age_bands, by_age)

    def evaluate(self, scores: Scores, threshold: float | None = None) -> Evaluation:
        is_target, values, settings = self._is_target, scores.values, self.settings
        decision = decision_for(scores, threshold, self.facts)
        bayes_error = (values >= np.float64(settings.costs.bayes_threshold)) != is_target
        bins = score_bins(scores.ranking, is_target)
        cllr, by_speaker = cllr_costs(values, is_target), decision.by_speaker
        errors = decision.errors(scores)
        pooled = _System(
            scores.ranking, bins, int(bins.max()) + 1, cllr, bayes_error, errors, by_speaker, decision.is_minimum
        )
        gendered = replace(pooled, error=decision.errors(scores, within_gender=True)) if by_speaker else pooled
        subsets = {ALL: np.ones(len(values), bool)}
        systems, facts = {"gender": gendered}, self.facts
        if facts and scores.lapses is not None:  # a band's impostors are those that were decided at such a lapse
            facts = replace(facts, lapse=scores.lapses)
            systems["lapse"] = replace(pooled, error=(decision.margins(scores)[0] >= 0) != is_target)
        if facts:
            subsets = dict(conditions(facts, is_target, settings.lapse_bands, settings.age_bands)) | self._by_covariate
        if lacking := sorted(set(settings.by) - {condition.by for condition in subsets}):
            raise DataError(
                f"--by {lacking[0]}: the data directory tells no trials apart by that; leave the option out"
            )

        turn = Semaphore(CONDITIONS_AT_ONCE)

        def result(condition: Condition) -> Result:
            with turn:
                return self._result(systems.get(condition.by, pooled), subsets[condition])

        results = (thread_map if len(values) > BLOCK_TRIALS and len(subsets) > 1 else map)(result, subsets)
        errors_digest = hash((_digest(pooled.error), _digest(gendered.error)))
        by_condition, infinite_errors = dict(zip(subsets, results, strict=True)), int(np.isinf(cllr).sum())
        return Evaluation(
            by_condition,
            scores.calibrated,
            decision,
            _sketch(values),
            _sketch(scores.ranking, standardise=True),
            errors_digest,
            scores.flaws,
            infinite_errors,
        )

    def _result(self, system: _System, chosen: Bools) -> Result:
        costs = self.settings.costs
        classes = [chosen & self._is_target, chosen & ~self._is_target]
        counts = [_count(system.bins, trials, system.bin_count) for trials in classes]
        by_speaker = [_count(self._speaker, trials, self._speaker_count) for trials in classes]
        count = self.settings.resamples
        roc = roc_losses(counts[0], counts[1], costs) if count and all(map(np.any, counts)) else None
        targets, nontargets = (
            self._losses(system, classes[side], side == 0, by_speaker[side], roc.by_bin[side] if roc else {})
            for side in range(2)
        )
        figures = _class_figures(targets.means, nontargets.means, costs)
        figures |= {name: value[0] for name, value in roc_figures(counts[0][None], counts[1][None], costs).items()}
        drawn = {}
        if count and not (targets.too_few or nontargets.too_few):
            drawn = _class_figures(targets.draws, nontargets.draws, costs)
            drawn |= roc.figures(targets.draws, nontargets.draws, figures["auc"], costs) if roc else {}
        ours, as_rival = (
            {
                name: np.append(figures[name], drawn[name][row] if name in drawn else [])
                * (100 if name in PERCENT else 1)
                for name in FIGURES
            }
            for row in range(2)
        )
        sizes = (int(np.count_nonzero(array)) for array in (*classes, by_speaker[0] + by_speaker[1]))
        return Result(ours, as_rival, *sizes)

    def _losses(
        self, system: _System, chosen: Bools, is_target: bool, speaker_trials: Floats, by_bin: dict[str, Floats]
    ) -> _Losses:
        by_trial = {"error": system.error, "bayes_error": system.bayes_error, "cllr": system.cllr}
        undefined = np.full((2, self.settings.resamples), np.nan)
        if not speaker_trials.any():
            return _Losses(dict.fromkeys(by_trial, np.nan), dict.fromkeys(by_trial, undefined))
        means, draws = {"cllr": np.nan}, {"cllr": undefined}
        if (chosen & np.isinf(system.cllr)).any():
            del by_trial["cllr"]
        sign = -1 if is_target else 1
        badness = system.ranking[chosen]
        badness *= sign
        edge = worst_edge(badness, speaker_trials)
        del badness

        plain = Tally(self._clusters.units)
        balanced = Tally(self._clusters.units) if system.by_speaker else plain
        for trials in _blocks(chosen):
            cell, bins = self._clusters.cell[trials].astype(np.intp), system.bins[trials].astype(np.intp)
            worst = sign * system.ranking[trials] >= edge
            losses = {name: loss[trials] for name, loss in by_trial.items()}
            losses |= {name: loss[bins] for name, loss in by_bin.items()}
            if system.by_speaker:  # if each speaker's trials weigh 1 in all, the speakers' rates are averaged
                balanced.add(cell, worst, {"error": losses.pop("error")}, 1 / speaker_trials[self._speaker[trials]])
            plain.add(cell, worst, losses)
        for tally in {plain, balanced}:
            scales = {name: most + UNSEEN_BITS if name in IN_BITS else 1 for name, most in tally.largest.items()}
            for name, rate in tally.rates(scales).items():
                fitted = system.fitted if name == "error" else name in ("min_dcf", "min_cllr")
                means[name] = scales[name] * rate.mean
                draws[name] = scales[name] * self._resamples.draw(rate, is_target, fitted)
        return _Losses(means, draws, plain.model_units < FEWEST_SPEAKERS)


def _class_figures(targets: Mapping[str, Any], nontargets: Mapping[str, Any], costs: Costs) -> dict[str, Any]:
    """From each class's mean losses, or from draws of them."""
    return {
        "frr": targets["error"],
        "far": nontargets["error"],
        "hter": (targets["error"] + nontargets["error"]) / 2,
        "act_dcf": costs.dcf(targets["bayes_error"], nontargets["bayes_error"]),
        "cllr": (targets["cllr"] + nontargets["cllr"]) / 2,
    }


def _sketch(values: Floats, standardise: bool = False) -> Floats:
    """Sums of runs of the scores, which show any change beyond rounding, and take little memory."""
    values, run = values.astype(float), len(values) // SKETCH_SIZE + 1
    if standardise and len(sample := values[::run][np.isfinite(values[::run])]):
        low, high = np.percentile(sample, [10, 90])  # one wild score would decide a mean and a deviation
        values -= low
        values /= high - low or np.ptp(sample) or 1
    np.nan_to_num(values, copy=False, posinf=1e100, neginf=-1e100)
    return np.add.reduceat(values, np.arange(0, len(values), run))


def _digest(values: Floats | Bools) -> int:
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(values).data)


def _blocks(chosen: Bools) -> Iterator[Ints]:
    """The chosen trials, a few at a time, so that temporary arrays stay in the cache."""
    return (np.flatnonzero(chosen[block]) + block.start for block in slices(len(chosen), BLOCK_TRIALS))


def _count(index: Ints, chosen: Bools, size: int) -> Floats:
    counts = np.zeros(size)
    for trials in _blocks(chosen):
        np.add.at(counts, index[trials], 1.0)
    return counts
