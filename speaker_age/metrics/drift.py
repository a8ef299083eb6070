"""Measuring how fast voices drift, for whom, and when people must enrol again. See docs/drift.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.decision.operating_point import can_set_far, far_threshold, too_few_for_far
from speaker_age.errors import DataError
from speaker_age.metrics.conditions import SAME_SESSION, Condition
from speaker_age.metrics.drift_summary import (
    BandRejections,
    Drift,
    GroupDrift,
    Passed,
    PredictedRejections,
    ReEnrolment,
    SpeakerRate,
    SpeakerRates,
    Threshold,
)
from speaker_age.metrics.figures import Figure, plain, rounded
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, error_rate_interval
from speaker_age.metrics.rejections import RejectionCurve, predict_rejections
from speaker_age.metrics.slopes import Estimate, Lines, OwnSlopes, Visits, ratio_of_sums, without_outliers
from speaker_age.metrics.summary import Summary
from speaker_age.protocol.bands import AGE_EDGES, LAPSE_EDGES, Band, bands
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import GENDERS, TrialFacts

DECADE = 10
SHORTEST_SPAN = 0.25  # years between one speaker's lapses; less gives no slope
FEWEST_NONTARGETS = 10  # for their deviation
MOST_TIED = 0.05  # of a class, at its extreme score; more means that the scores are clipped


@dataclass(frozen=True)
class DriftSettings:
    far: float = 0.01
    max_frr: float = 0.1
    threshold: float | None = None  # in the place of the one for `far`
    lapse_bands: Sequence[float] = LAPSE_EDGES
    age_bands: Sequence[float] = AGE_EDGES


def measure_drift(
    scores: Scores, facts: TrialFacts, settings: DriftSettings, evaluated: Summary | None = None
) -> Drift:
    """Where these scores have been `evaluated` with the same bands, those decisions and error rates stand."""
    return _Study(scores, facts, settings, evaluated).summary()


def has_lapses(facts: TrialFacts, is_target: Bools) -> bool:
    return bool((is_target & ~facts.same_session & (abs(facts.lapse) > 0)).any())


class _Study:
    def __init__(self, scores: Scores, facts: TrialFacts, settings: DriftSettings, evaluated: Summary | None) -> None:
        self.given, self.facts, self.settings, self.evaluated = scores, facts, settings, evaluated
        self.notes: list[str] = []
        values = scores.ranking if settings.threshold is None else scores.values
        self.values, self.speakers = values.astype(float, copy=False), len(facts.speakers)
        labels = scores.trials.is_target
        self.impostor = (facts.test_speaker >= 0) & (facts.test_speaker != facts.model_speaker)
        self.impostor = self.impostor if labels is None else ~labels
        self.unverified = labels is None or not self.impostor.any()
        self.undated = ~self.impostor & np.isnan(facts.lapse)
        self.same_session = ~self.impostor & ~self.undated & facts.same_session
        self.rows = np.flatnonzero(~self.impostor & ~self.undated & ~facts.same_session)
        if not len(self.rows):
            raise DataError(
                f"no genuine trial spans two sessions with a known lapse: {self.undated.sum()} lack a date or age "
                f"(utt2date, utt2age), and {self.same_session.sum()} lie within one session"
            )
        # From here on, the arrays are of the genuine trials across sessions.
        self.lapse, self.scores = abs(facts.lapse[self.rows]).astype(float), self.values[self.rows]
        self.lines = Lines(facts.model_speaker[self.rows], self.lapse, self.speakers)
        self.unit = self._nontarget_deviation()
        self.steady = self.scores  # with outliers tamed, where some attempts may be impostors'
        self._note_doubtful_scores(scores)

    def summary(self) -> Drift:
        facts, lines, rows = self.facts, self.lines, self.rows
        # A few speakers' long lapses say little about everyone's.
        reach = float(min(np.sort(lines.longest[lines.spread > 0])[-FEWEST_SPEAKERS:], default=0))
        common, own = self._slopes(reach)
        point, margins = self._evaluated_decisions(self.evaluated) if self.evaluated else self._own_decisions()
        curve = None
        if common and margins is not None:
            by_speaker = bool(self.evaluated and self.evaluated.decision.by_speaker)
            curve = predict_rejections(margins[rows], self.lapse, lines, common, own, reach, by_speaker)

        new_session, score_new_session = self._in_both_units(self._new_session(common))
        genders = ((name, facts.gender[rows] == letter) for letter, name in GENDERS.items())
        ages = bands(facts.enrolment_age[rows] + np.minimum(facts.lapse[rows], 0), self.settings.age_bands)
        return Drift(
            **vars(self._group(np.ones(len(rows), bool))),
            new_session=new_session,
            score_new_session=score_new_session,
            supported_lapse=rounded(reach),
            extrapolated=bool(common and reach < DECADE),
            nontargets=int(self.impostor.sum()),
            nontarget_deviation=plain(self.unit.value) if self.unit else None,
            same_session_trials=int(self.same_session.sum()),
            without_lapse=int(self.undated.sum()),
            robust=self.unverified,
            by_gender={name: self._group(chosen) for name, chosen in genders if chosen.any()},
            by_age={band: self._group(chosen) for band, chosen in ages if chosen.any()},
            operating_point=point,
            by_lapse=self._by_lapse(margins, curve),
            re_enrol=self._re_enrol(curve) if curve else None,
            curve=_curve_points(curve) if curve else None,
            speaker_rates=self._speaker_rates(common, own) if common and own else None,
            notes=self.notes,
            flaws=self.given.flaws,
        )

    def _nontarget_deviation(self) -> Estimate | None:
        scores = self.values[self.impostor]
        if len(scores) < FEWEST_NONTARGETS or not np.ptp(scores):
            self.notes.append(
                f"Changes are in the score's own units, and per_decade is null: its unit is the non-target scores' "
                f"deviation, which takes {FEWEST_NONTARGETS} that differ, and there are {len(np.unique(scores))}."
            )
            return None
        deviation = float(scores.std(ddof=1))
        errors = (np.square(scores - scores.mean()) - scores.var()) / (2 * deviation * len(scores))
        roles = self.facts.model_speaker[self.impostor], self.facts.test_speaker[self.impostor]
        influence = sum(np.bincount(role + 1, errors, self.speakers + 1)[1:] for role in roles)
        return Estimate(deviation, np.asarray(influence), np.ones(self.speakers))

    def _note_doubtful_scores(self, scores: Scores) -> None:
        if scores.includes_lapse:
            self.notes.append("These scores already allow for the lapse, which hides the drift. Use those from before.")
        for name, values in (("genuine", self.scores), ("non-target", -self.values[self.impostor])):
            if (tied := np.count_nonzero(values == values.max(initial=-np.inf))) > max(MOST_TIED * len(values), 2):
                self.notes.append(
                    f"{tied / len(values):.0%} of the {name} scores sit at one bound, which distorts the changes and "
                    "the predictions, though not the observed rejections. Use the scores from before any clipping."
                )
        if self.unverified:
            self.notes.append(
                "Some attempts may be impostors', so scores far from their speaker's line don't move it. Rejection "
                "rates count every attempt."
            )
        if not self.same_session.any() and (simultaneous := np.count_nonzero(self.lapse == 0)):
            self.notes.append(
                f"{simultaneous} genuine trials have no lapse, yet count as two sessions. If they are one, say so in "
                "utt2session: else a new session's cost is taken for drift."
            )

    def _slopes(self, reach: float) -> tuple[Estimate | None, OwnSlopes | None]:
        facts, lines = self.facts, self.lines
        if lines.span.max() < SHORTEST_SPAN:
            self.notes.append(
                f"No drift or prediction: it takes a speaker with two lapses {SHORTEST_SPAN:g} years apart, besides "
                "the enrolment's session. Comparing different speakers would confuse who they are with how they age."
            )
            return None, None
        start = np.nan_to_num(facts.enrolment_time[self.rows].astype(float))
        visits = Visits(lines.speaker, start, facts.lapse[self.rows], self.speakers)
        if self.unverified:
            self.steady = without_outliers(self.scores, lines, visits)
        common, own = lines.common_slope(self.steady), visits.own_slopes(self.steady)
        if reach < DECADE:
            self.notes.append(f"The change a decade is extrapolated: it is the rate seen over {reach:.3g} years.")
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
        return common, own

    def _new_session(self, common: Estimate | None) -> Estimate | None:
        """Each speaker's line at no lapse, less their mean within a session."""
        lines, speaker = self.lines, self.facts.model_speaker[self.same_session]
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
        cost = ratio_of_sums(
            (lines.means(self.steady) - within) * both - lapses * (common.value if common else 0), both
        )
        if common:
            cost = replace(cost, influence=cost.influence - lapses.sum() / both.sum() * common.influence)
        return cost

    def _in_both_units(self, change: Estimate | None) -> tuple[Figure, Figure]:
        """In non-target deviations, and in the score's own units."""
        if not change:
            return Figure(), Figure()
        return change.over(self.unit).figure() if self.unit else Figure(), change.figure()

    def _group(self, chosen: Bools) -> GroupDrift:
        lines = Lines(self.lines.speaker[chosen], self.lapse[chosen], self.speakers)
        slope = lines.common_slope(self.steady[chosen]) if lines.span.max() >= SHORTEST_SPAN else None
        return GroupDrift(
            *self._in_both_units(slope and slope.times(DECADE)),
            trials=int(chosen.sum()),
            speakers=slope.speakers if slope else 0,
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
            found = Figure.of(np.mean(scores >= threshold), bounds, 100)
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
        if margins is None:
            return Figure()
        rejected, speaker = margins[chosen] < 0, self.facts.model_speaker[chosen]
        return Figure.of(rejected.mean(), error_rate_interval(rejected, speaker, badness=-self.values[chosen]), 100)

    def _by_lapse(self, margins: Floats | None, curve: RejectionCurve | None) -> dict[Band | Condition, BandRejections]:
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
            speakers, mean_score = len(np.unique(self.facts.model_speaker[chosen])), rounded(self.values[chosen].mean())
            found[group] = BandRejections(len(lapses), speakers, plain(lapses.mean()), mean_score, observed, predicted)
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

    def _speaker_rates(self, common: Estimate, own: OwnSlopes) -> SpeakerRates:
        scale, lines = DECADE / (self.unit.value if self.unit else 1), self.lines
        shrunk, shown = own.shrunk(common.value), np.flatnonzero(np.isfinite(own.margin))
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


def _curve_points(curve: RejectionCurve) -> PredictedRejections:
    columns = curve.lapse, 100 * curve.rate, 100 * curve.low, 100 * curve.high
    return PredictedRejections(*(list(map(plain, column)) for column in columns))
