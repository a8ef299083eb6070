"""Measuring how fast voices drift, for whom, and when people must enrol again. See docs/drift.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.operating_point import can_set_far, far_threshold, too_few_for_far
from speaker_age.errors import DataError
from speaker_age.metrics.adjustment import HARM_SPREAD, adjust, adjust_impostors
from speaker_age.metrics.conditions import SAME_SESSION, Condition
from speaker_age.metrics.drift_summary import (
    BandRejections,
    Drift,
    Equipment,
    GroupDrift,
    Passed,
    PredictedRejections,
    ReEnrolment,
    SpeakerRate,
    SpeakerRates,
    Threshold,
    Verdict,
)
from speaker_age.metrics.figures import Figure, plain, rounded
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, error_rate_interval
from speaker_age.metrics.rejections import RejectionCurve, predict_rejections
from speaker_age.metrics.screening import impossible_scores, impossible_times, overbearing_visit, share_at_bound
from speaker_age.metrics.slopes import Estimate, Lines, OwnSlopes, Visits, ratio_of_sums, trial_times, without_outliers
from speaker_age.metrics.summary import Summary
from speaker_age.protocol.bands import AGE_EDGES, LAPSE_EDGES, Band, bands
from speaker_age.protocol.covariates import TrialCovariate
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import GENDERS, TrialFacts

DECADE = 10
SHORTEST_SPAN = 0.25  # years between one speaker's lapses; less gives no slope
FEWEST_NONTARGETS = 10  # for their deviation
MOST_AT_BOUND = 0.05  # of a class of scores; more would distort the drift


@dataclass(frozen=True)
class DriftSettings:
    far: float = 0.01
    max_frr: float = 0.1
    threshold: float | None = None  # in the place of the one for `far`
    lapse_bands: Sequence[float] = LAPSE_EDGES
    age_bands: Sequence[float] = AGE_EDGES
    equipment: Sequence[str] = ()  # the covariates of the facts to adjust for


def measure_drift(
    scores: Scores, facts: TrialFacts, settings: DriftSettings, evaluated: Summary | None = None
) -> Drift:
    """Where these scores have been `evaluated` with the same bands, those decisions and error rates stand."""
    return _Study(scores, facts, settings, evaluated).summary()


def has_lapses(facts: TrialFacts, is_target: Bools) -> bool:
    return bool((is_target & ~facts.same_session & (abs(facts.lapse) > 0)).any())


@dataclass(frozen=True)
class _Fit:
    """The lines through the genuine scores across sessions: as they were recorded, or for like recordings."""

    shift: Floats | float  # what is added to each score to make the recordings alike
    steady: Floats  # the shifted scores, with outliers tamed where some attempts may be impostors'
    doubt: Estimate | None  # what the shift adds to the error of any slope
    unit: Estimate | None  # the non-targets' deviation
    common: Estimate
    own: OwnSlopes | None


class _Study:
    def __init__(self, scores: Scores, facts: TrialFacts, settings: DriftSettings, evaluated: Summary | None) -> None:
        self.given, self.facts, self.settings, self.evaluated = scores, facts, settings, evaluated
        self.notes: list[str] = []
        values = scores.ranking if settings.threshold is None else scores.values
        self.values, self.speakers = values.astype(float, copy=False), len(facts.speakers)
        labels = scores.trials.is_target
        impostor = (facts.test_speaker >= 0) & (facts.test_speaker != facts.model_speaker)
        impostor = impostor if labels is None else ~labels
        self.unverified = labels is None or not impostor.any()

        unscored, self.outliers = impossible_scores(scores)
        self.impostor, genuine = impostor & ~unscored, ~impostor & ~unscored
        self.undated = genuine & np.isnan(facts.lapse)
        self.same_session = genuine & ~self.undated & facts.same_session
        self.maybe_same_session = genuine & facts.maybe_same_session & ~facts.same_session
        across = genuine & ~self.undated & ~facts.same_session & ~self.maybe_same_session
        for screen in (impossible_times, partial(overbearing_visit, self.values)):
            left_out, outliers = screen(facts, across)
            across &= ~left_out
            self.outliers += outliers
        if not across.any():
            raise DataError(
                f"no genuine trial spans two sessions with a known lapse: {self.undated.sum()} lack a date or age "
                f"(utt2date, utt2age), and {(self.same_session | self.maybe_same_session).sum()} have no lapse"
                + "".join(f". {outliers}" for outliers in self.outliers)
            )
        # From here on, the arrays are of the genuine trials across sessions.
        self.rows = np.flatnonzero(across)
        self.lapse, self.scores = abs(facts.lapse[self.rows]).astype(float), self.values[self.rows]
        self.lines = lines = Lines(facts.model_speaker[self.rows], self.lapse, self.speakers)
        # A few speakers' long lapses say little about everyone's.
        self.reach = float(min(np.sort(lines.longest[lines.spread > 0])[-FEWEST_SPEAKERS:], default=0))
        self.unit = self._nontarget_deviation()
        self.is_clipped = self._is_clipped(self.scores, "genuine", "No drift or prediction")
        self._note_doubtful_scores()

    def summary(self) -> Drift:
        facts, rows = self.facts, self.rows
        recorded = self._fit(0, None, self.unit) if self._has_slope() else None
        like, equipment = self._for_like_recordings(recorded) if self.settings.equipment else (recorded, None)
        self._note_limits(like or recorded)
        point, margins = self._evaluated_decisions(self.evaluated) if self.evaluated else self._own_decisions()
        recorded_curve = self._curve(recorded, margins)
        curve = recorded_curve if like is recorded else self._curve(like, margins)

        new_session, score_new_session = _in_both_units(self._new_session(recorded), self.unit)
        genders = ((name, facts.gender[rows] == letter) for letter, name in GENDERS.items())
        ages = bands(facts.enrolment_age[rows] + np.minimum(facts.lapse[rows], 0), self.settings.age_bands)
        overall = self._group(np.ones(len(rows), bool), like, recorded)
        return Drift(
            **vars(overall),
            verdict=self._verdict(overall),
            equipment=equipment,
            new_session=new_session,
            score_new_session=score_new_session,
            supported_lapse=rounded(self.reach),
            extrapolated=bool(recorded and self.reach < DECADE),
            nontargets=int(self.impostor.sum()),
            nontarget_deviation=plain(self.unit.value) if self.unit else None,
            same_session_trials=int(self.same_session.sum()),
            without_lapse=int(self.undated.sum()),
            robust=self.unverified,
            by_gender={name: self._group(chosen, like, recorded) for name, chosen in genders if chosen.any()},
            by_age={band: self._group(chosen, like, recorded) for band, chosen in ages if chosen.any()},
            operating_point=point,
            by_lapse=self._by_lapse(margins, recorded_curve, like if equipment else None),
            re_enrol=self._re_enrol(curve) if curve else None,
            re_enrol_unadjusted=self._re_enrol(recorded_curve) if recorded_curve else None,
            curve=_curve_points(curve) if curve else None,
            curve_unadjusted=_curve_points(recorded_curve) if recorded_curve else None,
            speaker_rates=self._speaker_rates(like, like.own) if like and like.own else None,
            outliers=self.outliers,
            notes=self.notes,
            flaws=self.given.flaws,
        )

    def _verdict(self, overall: GroupDrift) -> Verdict:
        change = overall.score_per_decade
        if self.is_clipped:
            return Verdict.CLIPPED
        if not overall.score_per_decade_unadjusted.interval:
            return Verdict.TOO_FEW
        if change.value is None:
            return Verdict.INSEPARABLE
        return Verdict.FALLS if change.high < 0 else Verdict.RISES if change.low > 0 else Verdict.NOT_ESTABLISHED

    def _nontarget_deviation(self) -> Estimate | None:
        scores = self.values[self.impostor]
        if len(scores) < FEWEST_NONTARGETS or not np.ptp(scores):
            self.notes.append(
                f"Changes are in the score's own units, and per_decade is null: its unit is the non-target scores' "
                f"deviation, which takes {FEWEST_NONTARGETS} that differ, and there are {len(np.unique(scores))}."
            )
            return None
        if self._is_clipped(scores, "non-target", "No change is given in non-target deviations"):
            return None
        deviation = float(scores.std(ddof=1))
        errors = (np.square(scores - scores.mean()) - scores.var()) / (2 * deviation * len(scores))
        roles = self.facts.model_speaker[self.impostor], self.facts.test_speaker[self.impostor]
        influence = sum(np.bincount(role + 1, errors, self.speakers + 1)[1:] for role in roles)
        return Estimate(deviation, np.asarray(influence), np.ones(self.speakers))

    def _is_clipped(self, scores: Floats, name: str, consequence: str) -> bool:
        share = share_at_bound(scores)
        if is_clipped := share > MOST_AT_BOUND:
            self.notes.append(
                f"{consequence}: {share:.0%} of the {name} scores sit at one bound, which would distort "
                "the result. Use the scores from before any clipping or calibration."
            )
        return is_clipped

    def _note_doubtful_scores(self) -> None:
        if self.given.includes_lapse:
            self.notes.append("These scores already allow for the lapse, which hides the drift. Use those from before.")
        if self.unverified:
            self.notes.append(
                "Some attempts may be impostors', so scores far from their speaker's line don't move it. Rejection "
                "rates count every attempt."
            )
        if simultaneous := self.maybe_same_session.sum():
            self.notes.append(
                f"Left out {simultaneous} genuine trials that have no lapse and may lie within one session, which "
                "would pass a new session's cost off as drift. To use them, give a session column (utt2session)."
            )

    def _has_slope(self) -> bool:
        if self.lines.span.max() < SHORTEST_SPAN:
            self.notes.append(
                f"No drift or prediction: it takes a speaker with two lapses {SHORTEST_SPAN:g} years apart, besides "
                "the enrolment's session. Comparing different speakers would confuse who they are with how they age."
            )
            return False
        return not self.is_clipped

    @cached_property
    def _visits(self) -> Visits:
        return Visits(self.lines.speaker, trial_times(self.facts, self.rows), self.speakers)

    def _fit(self, shift: Floats | float, doubt: Estimate | None, unit: Estimate | None) -> _Fit:
        steady = self.scores + shift
        if self.unverified:
            steady = without_outliers(steady, self.lines, self._visits)
        # The shift is everyone's. Someone whom the equipment harms more than that would seem to drift faster.
        own = self._visits.own_slopes(steady, HARM_SPREAD * self.lines.own_slopes(shift + np.zeros(len(steady))))
        return _Fit(shift, steady, doubt, unit, _slope(self.lines, steady, doubt), own)

    def _for_like_recordings(self, recorded: _Fit | None) -> tuple[_Fit | None, Equipment]:
        names = self.settings.equipment
        if not recorded:
            return None, Equipment(names, ())

        def covariates(chosen: Ints | Bools) -> dict[str, TrialCovariate]:
            return {name: self.facts.covariates[name][chosen] for name in names}

        impostors = adjust_impostors(self.values[self.impostor], covariates(self.impostor)) if self.unit else None
        found = adjust(self.lines, self.scores, covariates(self.rows), trial_times(self.facts, self.rows), impostors)
        if not found.doubt:
            return None, Equipment(names, found.changed)
        unit = self.unit.times(impostors.spread_left) if self.unit and impostors else None
        like = self._fit(found.shift, found.doubt, unit)
        whole, rest = recorded.common.times(DECADE), like.common.times(-DECADE)
        part = whole.over(self.unit).plus(rest.over(unit)).figure() if self.unit and unit else Figure()
        deviation = plain(unit.value) if unit else None
        return like, Equipment(names, found.changed, part, whole.plus(rest).figure(), deviation)

    def _curve(self, fit: _Fit | None, margins: Floats | None) -> RejectionCurve | None:
        if not fit or margins is None:
            return None
        by_speaker = bool(self.evaluated and self.evaluated.decision.by_speaker)
        shifted = margins[self.rows] + fit.shift
        return predict_rejections(shifted, self.lapse, self.lines, fit.common, fit.own, self.reach, by_speaker)

    def _note_limits(self, fit: _Fit | None) -> None:
        if not fit:
            return
        common, own = fit.common, fit.own
        if self.reach < DECADE:
            self.notes.append(f"The change a decade is extrapolated: it is the rate seen over {self.reach:.3g} years.")
        if common.speakers < FEWEST_SPEAKERS:
            self.notes.append(
                f"No intervals: they take {FEWEST_SPEAKERS} speakers with two lapses, and there are {common.speakers}. "
                "The figures describe these speakers only."
            )
        if not own:
            self.notes.append(
                f"No speaker's own rate: it takes {FEWEST_SPEAKERS} speakers, and some with three lapses."
            )
        elif not own.differ:
            self.notes.append("The speakers' own rates differ no more than chance would make them.")

    def _new_session(self, fit: _Fit | None) -> Estimate | None:
        """Each speaker's line at no lapse, less their mean within a session."""
        lines, speaker = self.lines, self.facts.model_speaker[self.same_session]
        common, across = (fit.common, fit.steady) if fit else (None, self.scores)
        counts = np.bincount(speaker, minlength=self.speakers)
        both = ((counts > 0) & (lines.counts > 0)).astype(float)
        if not both.any():
            self.notes.append("No cost of a new session: no speaker has trials both within and across sessions.")
            return None
        if not common and self.lapse.max() >= 1:
            self.notes.append("No cost of a new session: without a drift, it cannot be told from that of the years.")
            return None
        if (shortest := self.lapse.min()) >= 1:
            self.notes.append(f"A new session's cost is extrapolated from lapses of {shortest:.3g} years and more.")
        within = np.bincount(speaker, self.values[self.same_session], self.speakers) / np.maximum(counts, 1)
        lapses = lines.means(self.lapse) * both
        cost = ratio_of_sums((lines.means(across) - within) * both - lapses * (common.value if common else 0), both)
        if common:
            cost = replace(cost, influence=cost.influence - lapses.sum() / both.sum() * common.influence)
        return cost

    def _group(self, chosen: Bools, like: _Fit | None, recorded: _Fit | None) -> GroupDrift:
        lines = Lines(self.lines.speaker[chosen], self.lapse[chosen], self.speakers)
        has_slope = lines.span.max() >= SHORTEST_SPAN

        def change(fit: _Fit | None) -> tuple[Figure, Figure]:
            if not (fit and has_slope):
                return Figure(), Figure()
            return _in_both_units(_slope(lines, fit.steady[chosen], fit.doubt).times(DECADE), fit.unit)

        return GroupDrift(
            *change(like),
            *change(recorded),
            trials=int(chosen.sum()),
            speakers=int(np.count_nonzero(lines.spread)) if has_slope else 0,
            longest_lapse=rounded(lines.longest.max()),
        )

    def _own_decisions(self) -> tuple[Threshold | None, Floats | None]:
        """The threshold of the settings, and every trial's margin over it."""
        threshold, far, asked, scores = self.settings.threshold, self.settings.far, None, self.values[self.impostor]
        if threshold is None:
            if not can_set_far(len(scores), far):
                cure = "Give a threshold, or a higher FAR" if len(scores) else "Give a threshold"
                self.notes.append(f"No rejection rates: {too_few_for_far(len(scores), far)}. {cure}.")
                return None, None
            threshold, asked = far_threshold(scores, far), rounded(100 * far)
        found = Figure()
        if len(scores):
            models, tests = self.facts.model_speaker[self.impostor], self.facts.test_speaker[self.impostor]
            bounds = error_rate_interval(scores >= threshold, models, np.where(tests < 0, models, tests), scores)
            found = Figure.of(float(np.mean(scores >= threshold)), bounds, 100)
        return Threshold(threshold, asked, found), self.values - threshold

    def _evaluated_decisions(self, evaluated: Summary) -> tuple[Threshold, Floats]:
        """Where held-out thresholds only test the one that is to be used, predictions are for that one."""
        decision, point = evaluated.decision, evaluated.decision.operating_point
        threshold = point.threshold if point and point.common_bands is None else decision.threshold
        if threshold is None:
            margins = decision.margins(self.given).mean(axis=0)
            threshold = rounded(np.median(self.values - margins)) if self.given.is_threshold else 0
        else:
            margins = self.values - threshold
        asked = rounded(100 * point.far) if point else None
        return Threshold(threshold, asked, evaluated.overall.far, decision.description), margins

    def _observed_frr(self, group: Band | Condition, chosen: Bools, margins: Floats | None) -> Figure:
        if self.evaluated:
            return self.evaluated.conditions[Condition("lapse", group) if isinstance(group, Band) else group].frr
        return self._frr(chosen, margins)

    def _frr(self, chosen: Bools, margins: Floats | None) -> Figure:
        if margins is None:
            return Figure()
        rejected, speaker = margins[chosen] < 0, self.facts.model_speaker[chosen]
        return Figure.of(float(rejected.mean()), error_rate_interval(rejected, speaker, badness=-margins[chosen]), 100)

    def _by_lapse(
        self, margins: Floats | None, curve: RejectionCurve | None, like: _Fit | None
    ) -> dict[Band | Condition, BandRejections]:
        shifts = np.zeros(len(self.values))
        shifts[self.rows] = like.shift if like else 0
        like_margins = margins + shifts if like and margins is not None else None
        every = np.full(len(self.values), np.nan)
        every[self.rows] = self.lapse
        groups: list[tuple[Band | Condition, Bools]] = [(SAME_SESSION, self.same_session)]
        groups += bands(every, self.settings.lapse_bands)
        found, misfits = {}, []
        for group, chosen in ((group, chosen) for group, chosen in groups if chosen.any()):
            lapses, observed, predicted = every[chosen], self._observed_frr(group, chosen, margins), Figure()
            if curve and lapses.mean() <= curve.lapse[-1]:
                rate, *bounds = (np.interp(lapses, curve.lapse, x).mean() for x in (curve.rate, curve.low, curve.high))
                predicted = Figure.of(rate, bounds, 100)
            if observed.low > predicted.high or observed.high < predicted.low:
                misfits.append(str(group))
            found[group] = BandRejections(
                trials=len(lapses),
                speakers=len(np.unique(self.facts.model_speaker[chosen])),
                lapse=plain(lapses.mean()),
                mean_score=rounded(self.values[chosen].mean()),
                frr=observed,
                predicted_frr=predicted,
                like_mean_score=rounded(np.mean(self.values[chosen] + shifts[chosen])) if like else None,
                like_frr=self._frr(chosen, like_margins),
            )
        if misfits:
            self.notes.append(
                f"The prediction misses the observed rejections at {', '.join(misfits)} years: the drift is no "
                "straight line, or the speakers with those lapses are unlike the rest."
            )
        return found

    def _re_enrol(self, curve: RejectionCurve) -> ReEnrolment:
        limit = self.settings.max_frr
        years, *bounds = (curve.passes(rates, limit) for rates in (curve.rate, curve.high, curve.low))
        passed = Passed.FROM_THE_START if curve.rate[0] > limit else Passed.REACHED
        return ReEnrolment(
            rounded(100 * limit),
            passed if np.isfinite(years) else Passed.NOT_REACHED,
            Figure.of(years, None if np.isnan(curve.low[0]) else bounds),
        )

    def _speaker_rates(self, fit: _Fit, own: OwnSlopes) -> SpeakerRates:
        scale, lines = DECADE / (fit.unit.value if fit.unit else 1), self.lines
        shrunk, shown = own.shrunk(fit.common.value), np.flatnonzero(np.isfinite(own.margin))
        low, high = own.unshrunk - own.margin, own.unshrunk + own.margin
        rates = [
            SpeakerRate(
                self.facts.speakers[speaker],
                trials=int(lines.counts[speaker]),
                longest_lapse=rounded(lines.longest[speaker]),
                shrunk=rounded(scale * shrunk[speaker]),
                unshrunk=Figure.of(own.unshrunk[speaker], (low[speaker], high[speaker]), scale),
            )
            for speaker in shown[np.lexsort((high[shown], shrunk[shown]))].tolist()
        ]
        return SpeakerRates(rounded(scale * own.deviation), own.differ, rates)


def _in_both_units(change: Estimate | None, unit: Estimate | None) -> tuple[Figure, Figure]:
    """In non-target deviations, and in the score's own units."""
    if not change:
        return Figure(), Figure()
    return change.over(unit).figure() if unit else Figure(), change.figure()


def _slope(lines: Lines, scores: Floats, doubt: Estimate | None) -> Estimate:
    slope = lines.common_slope(scores)
    return slope.plus(doubt) if doubt else slope


def _curve_points(curve: RejectionCurve) -> PredictedRejections:
    columns = curve.lapse, 100 * curve.rate, 100 * curve.low, 100 * curve.high
    return PredictedRejections(*(list(map(plain, column)) for column in columns))
