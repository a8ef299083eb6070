"""Every figure of a system in every condition, with the draws that its intervals are read from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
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
from speaker_age.metrics.equipment_terms import changed_with_years
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, Resamples, Tally, worst_edge
from speaker_age.metrics.losses import RocPoint, roc_losses
from speaker_age.metrics.quality_differences import Account, Difference, quality_conditions
from speaker_age.metrics.screening import Outliers, impossible_times
from speaker_age.parallel import slices, thread_map
from speaker_age.protocol.bands import AGE_EDGES
from speaker_age.protocol.flaws import Flaw, condition_leaks, length_leak
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.span import AutoBands, LapseBands
from speaker_age.protocol.trials import TrialFacts, Trials

FIGURES = ("eer", "hter", "far", "frr", "min_dcf", "act_dcf", "cllr", "min_cllr", "auc")
PERCENT = ("eer", "hter", "far", "frr")
DECIDED = ("hter", "far", "frr")
OF_THE_ROC = ("eer", "min_dcf", "min_cllr", "auc")
IN_BITS = ("cllr", "min_cllr")
# Those costs have no upper bound, so an error that was not seen is taken to cost this much more than the worst one that
# was.
UNSEEN_BITS = 3
USUAL_FARS = (0.01, 0.02, 0.05, 0.1)
FEWEST_FALSE_ACCEPTS = 5  # a FAR that the user did not choose must allow this many
ROUNDING = 5e-5  # of the interquartile range, for scores that were computed in float32
SKETCH_SIZE = 4096
BLOCK_TRIALS = 1 << 17
CONDITIONS_AT_ONCE = 2  # each may take 200 MB


@dataclass(frozen=True)
class Settings:
    costs: Costs = NAMED_COSTS["sre08"]
    resamples: int = 1000
    seed: int = 0
    lapse_bands: LapseBands = AutoBands.AUTO
    age_bands: Sequence[float] = AGE_EDGES
    by: Sequence[str] = ()  # the splits that were asked for: by covariates of the tests, or among ALWAYS_SPLIT_BY
    equipment: Sequence[str] = ()  # the covariates that tell how each recording was made
    differences: Sequence[Difference] = ()  # the covariates that vary, by which the errors are split too

    @property
    def by_covariates(self) -> list[str]:
        return [name for name in self.by if name not in ALWAYS_SPLIT_BY]

    @property
    def covariates(self) -> list[str]:
        """Every covariate that the trials' facts must hold."""
        return [*self.by_covariates, *self.equipment]


@dataclass(frozen=True)
class Result:
    figures: dict[str, Floats]  # [1 + B]: the figure, and then its draws. With too few speakers there are no draws
    as_rival: dict[str, Floats]  # the same with independent unseen errors, for the second system of a comparison
    targets: int
    nontargets: int
    speakers: int  # of the models


@dataclass(frozen=True)
class AtFar:
    """The false rejection rate of all the trials, at the threshold where they have this FAR."""

    far: float
    frr: Floats  # [2, 1 + B] in percent: as in `Result.figures`, and as in `Result.as_rival`


@dataclass(frozen=True)
class Evaluation:
    results: dict[Condition, Result]
    calibrated: bool
    decision: Decision
    sketch: Floats  # of the scores: see `_sketch`
    ranking_sketch: Floats  # the same for the scores' ranking, whatever their offset and scale
    errors_digest: int
    flaws: Sequence[Flaw]
    infinite_errors: int  # trials with an infinite score of the wrong sign, which leave no finite Cllr
    at_far: AtFar | None

    def shares_source(self, other: "Evaluation", figure: str) -> bool:
        """Whether both systems computed the figure from the same scores (apart from rounding) and the same decisions.

        Scores that are only shifted or stretched count as the same where that cannot matter: for the ROC, and for the
        errors at a threshold that is set on those scores.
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
    """The mean losses of one class of trials in one condition. They are NaN if there are no such trials."""

    means: dict[str, float]
    draws: dict[str, Floats]  # [2, B]
    too_few: bool = False  # too few speakers for an interval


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
        self.misdated, self.odd_times, self._flaws = np.broadcast_to(False, len(trials)), list[Outliers](), list[Flaw]()
        changed: Sequence[str] = ()
        self.lapse_edges: Sequence[float] = ()
        if facts:
            for name in settings.by_covariates:
                self._by_covariate.update(covariate_conditions(name, facts.covariates[name].test))
            for found in settings.differences:
                self._by_covariate.update(quality_conditions(found, facts.covariates[found.name]))
            self.misdated, self.odd_times = impossible_times(facts, self._is_target & ~facts.same_session)
            self.lapse_edges = facts.lapse_edges(settings.lapse_bands, self._is_target & ~self.misdated)
            self._flaws = length_leak(trials, facts) + condition_leaks(trials, facts, settings.equipment)
            changed = changed_with_years(facts, self._is_target & ~self.misdated, settings.equipment)
        self.equipment = Account.of(settings.equipment, settings.differences, changed)

    def at_far(self, scores: Scores, far: float, by_age: bool = False) -> Scores:
        facts = self.facts or implied_facts(scores.trials, self.settings.seed)
        return with_far_threshold(scores, facts, far, self.settings.seed, self.settings.age_bands, by_age)

    @property
    def usual_far(self) -> float:
        """1%, or the lowest round FAR above it for which there are enough non-target trials."""
        enough = (far for far in USUAL_FARS if far * np.count_nonzero(~self._is_target) >= FEWEST_FALSE_ACCEPTS)
        return next(enough, USUAL_FARS[-1])

    def can_decide_at(self, far: float, trials: Trials) -> bool:
        """Whether there are enough speakers for `at_far`, which holds them out. That does not depend on the scores."""
        with suppress(DataError):
            self.at_far(Scores(trials, np.zeros(len(trials))), far)
            return True
        return False

    def evaluate(
        self,
        scores: Scores,
        threshold: float | None = None,
        compared_at: float | None = None,
        only: Mapping[Condition, Bools] | None = None,
    ) -> Evaluation:
        """Evaluate one system.

        `compared_at` is the FAR for comparisons with others, and `only` replaces the conditions.
        """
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
        if facts and self.odd_times:
            lapse, age = (np.where(self.misdated, np.nan, years) for years in (facts.lapse, facts.enrolment_age))
            facts = replace(facts, lapse=lapse, enrolment_age=age)
        if only:
            subsets = dict(only)
        elif facts:
            subsets = dict(conditions(facts, is_target, self.lapse_edges, settings.age_bands)) | self._by_covariate
        if lacking := sorted(set(settings.by) - {condition.by for condition in subsets}):
            raise DataError(
                f"--by {lacking[0]}: the data directory has no values by which to split these trials; leave the "
                "option out"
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
            scores.flawed(self._flaws).flaws,
            infinite_errors,
            self._rejections_at(pooled, compared_at) if compared_at else None,
        )

    def _rejections_at(self, system: _System, far: float) -> AtFar:
        classes = self._is_target, ~self._is_target
        counts = [_count(system.bins, trials, system.bin_count) for trials in classes]
        point = RocPoint(counts[0], counts[1], far)
        targets, nontargets = (
            self._losses(system, own, side == 0, _count(self._speaker, own, self._speaker_count), {"at_far": loss})
            for side, (own, loss) in enumerate(zip(classes, point.by_bin, strict=True))
        )
        draws: Floats = np.empty((2, 0))
        if not (targets.too_few or nontargets.too_few):
            draws = point.miss_draws(targets.draws["at_far"], nontargets.draws["at_far"])
        return AtFar(far, 100 * np.c_[[point.miss_rate] * 2, draws])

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
            if system.by_speaker:  # giving each speaker a total weight of 1 averages the speakers' rates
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
    """The figures that follow from each class's mean losses, or from draws of those losses."""
    return {
        "frr": targets["error"],
        "far": nontargets["error"],
        "hter": (targets["error"] + nontargets["error"]) / 2,
        "act_dcf": costs.dcf(targets["bayes_error"], nontargets["bayes_error"]),
        "cllr": (targets["cllr"] + nontargets["cllr"]) / 2,
    }


def _sketch(values: Floats, standardise: bool = False) -> Floats:
    """A small fingerprint of the scores: their sums over runs of trials. It shows any change beyond rounding."""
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
