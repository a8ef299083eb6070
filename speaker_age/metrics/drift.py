"""How fast voices drift, for whom, and when people must enrol again, as plain values. See docs/drift.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from speaker_age.arrays import Bools, Floats
from speaker_age.decision.operating_point import far_threshold
from speaker_age.errors import DataError
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, error_rate_interval
from speaker_age.metrics.rejections import RejectionCurve, predict_rejections
from speaker_age.metrics.slopes import Estimate, Lines, OwnSlopes, Visits, ratio_of_sums, without_outliers
from speaker_age.metrics.summary import Summary, plain
from speaker_age.protocol.bands import AGE_EDGES, bands
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import GENDERS, TrialFacts

DECADE = 10
SHORTEST_SPAN = 0.25  # years between one speaker's lapses; less gives no slope
FEWEST_NONTARGETS = 10  # for their deviation
FEWEST_FALSE_ACCEPTS = 3  # for a threshold
MOST_TIED = 0.05  # of a class, at its extreme score; more means that the scores are clipped


@dataclass(frozen=True)
class DriftSettings:
    far: float = 0.01
    max_frr: float = 0.1
    threshold: float | None = None  # in the place of the one for `far`
    lapse_bands: Sequence[float] = (1.0, 2.0, 5.0, 10.0, 15.0, 20.0, 30.0, 40.0)
    age_bands: Sequence[float] = AGE_EDGES


def measure_drift(scores: Scores, facts: TrialFacts, settings: DriftSettings) -> Summary:
    """What the trials cannot support is None, and `notes` says why."""
    return _Study(scores, facts, settings).summary() | {"flaws": list(scores.flaws)}


def has_lapses(facts: TrialFacts, is_target: Bools) -> bool:
    return bool((is_target & ~facts.same_session & (abs(facts.lapse) > 0)).any())


class _Study:
    def __init__(self, scores: Scores, facts: TrialFacts, settings: DriftSettings) -> None:
        self.facts, self.settings, self.notes = facts, settings, list[str]()
        self.values, self.speakers = scores.values.astype(float, copy=False), len(facts.speakers)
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

    def summary(self) -> Summary:
        facts, lines, rows = self.facts, self.lines, self.rows
        # A few speakers' long lapses say little about everyone's.
        reach = float(min(np.sort(lines.longest[lines.spread > 0])[-FEWEST_SPEAKERS:], default=0))
        common, own = self._slopes(reach)
        threshold, curve = self._threshold(), None
        if common and threshold is not None:
            curve = predict_rejections(self.scores - threshold, self.lapse, lines, common, own, reach)

        earlier_age = facts.enrolment_age[rows] + np.minimum(facts.lapse[rows], 0)
        groups = {
            "by_gender": ((name, facts.gender[rows] == letter) for letter, name in GENDERS.items()),
            "by_age": bands(earlier_age, self.settings.age_bands),
        }
        result = self._figures(per_decade=common and common.times(DECADE), new_session=self._new_session(common))
        result |= {
            "trials": len(rows),
            "speakers": common.speakers if common else 0,
            "longest_lapse": plain(self.lapse.max()),
            "supported_lapse": plain(reach),
            "extrapolated": bool(common and reach < DECADE),
            "nontargets": int(self.impostor.sum()),
            "nontarget_deviation": plain(self.unit.value) if self.unit else None,
            "same_session_trials": int(self.same_session.sum()),
            "without_lapse": int(self.undated.sum()),
            "robust": self.unverified,
            **{key: {str(name): self._group(c) for name, c in parts if c.any()} for key, parts in groups.items()},
            "operating_point": self._operating_point(threshold),
            "by_lapse": self._by_lapse(threshold, curve),
            "re_enrol": self._re_enrol(curve),
            "curve": curve and _curve_points(curve),
            "speaker_rates": self._speaker_rates(common, own) if common and own else None,
        }
        return result | {"notes": self.notes}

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
        start = (facts.enrolment_age if facts.enrolment_date is None else facts.enrolment_date)[self.rows]
        visits = Visits(lines.speaker, np.nan_to_num(start.astype(float)), facts.lapse[self.rows], self.speakers)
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

    def _figures(self, **estimates: Estimate | None) -> Summary:
        """Each in non-target deviations, and as score_NAME in the score's own units."""
        both = {name: e.over(self.unit) if e and self.unit else None for name, e in estimates.items()}
        both |= {f"score_{name}": estimate for name, estimate in estimates.items()}
        return {name: e and plain(e.value) for name, e in both.items()} | {
            "intervals": {name: e and _bounds(e.interval()) for name, e in both.items()}
        }

    def _group(self, chosen: Bools) -> Summary:
        lines = Lines(self.lines.speaker[chosen], self.lapse[chosen], self.speakers)
        slope = lines.common_slope(self.steady[chosen]) if lines.span.max() >= SHORTEST_SPAN else None
        return self._figures(per_decade=slope and slope.times(DECADE)) | {
            "trials": int(chosen.sum()),
            "speakers": slope.speakers if slope else 0,
            "longest_lapse": plain(lines.longest.max()),
        }

    def _threshold(self) -> float | None:
        far, count = self.settings.far, int(self.impostor.sum())
        if self.settings.threshold is not None:
            return self.settings.threshold
        if far * count >= FEWEST_FALSE_ACCEPTS:
            return far_threshold(self.values[self.impostor], far)
        self.notes.append(
            f"No rejection rates: a FAR of {100 * far:g}% takes {np.ceil(FEWEST_FALSE_ACCEPTS / far):.0f} non-target "
            f"trials, and there are {count}. Give a threshold{', or a higher FAR' * (count > 0)}."
        )
        return None

    def _operating_point(self, threshold: float | None) -> Summary | None:
        if threshold is None:
            return None
        scores, far, bounds = self.values[self.impostor], None, None
        if len(scores):
            models, tests = self.facts.model_speaker[self.impostor], self.facts.test_speaker[self.impostor]
            far = plain(100 * np.mean(scores >= threshold))
            bounds = error_rate_interval(scores >= threshold, models, np.where(tests < 0, models, tests), scores)
        asked = plain(100 * self.settings.far) if self.settings.threshold is None else None
        return {"threshold": threshold, "asked_far": asked, "far": far, "intervals": {"far": _bounds(bounds, 100)}}

    def _by_lapse(self, threshold: float | None, curve: RejectionCurve | None) -> Summary:
        every = np.full(len(self.values), np.nan)
        every[self.rows] = self.lapse
        parts = {"same session": self.same_session, **{str(b): c for b, c in bands(every, self.settings.lapse_bands)}}
        found, misfits = {}, []
        for name, chosen in ((name, chosen) for name, chosen in parts.items() if chosen.any()):
            scores, speaker, lapses = self.values[chosen], self.facts.model_speaker[chosen], every[chosen]
            observed = predicted = bounds = band = None
            if threshold is not None:
                observed = plain(100 * np.mean(scores < threshold))
                bounds = error_rate_interval(scores < threshold, speaker, badness=-scores)
            if curve and lapses.mean() <= curve.lapse[-1]:
                rate, *band = (np.interp(lapses, curve.lapse, x).mean() for x in (curve.rate, curve.low, curve.high))
                predicted = plain(100 * rate)
                if bounds and (bounds[0] > band[1] or bounds[1] < band[0]):
                    misfits.append(name)
            found[name] = {
                "trials": len(scores),
                "speakers": len(np.unique(speaker)),
                "lapse": plain(lapses.mean()),
                "mean_score": plain(scores.mean()),
                "frr": observed,
                "predicted_frr": predicted,
                "intervals": {"frr": _bounds(bounds, 100), "predicted_frr": _bounds(band, 100)},
            }
        if misfits:
            self.notes.append(
                f"The prediction misses the observed rejections at {', '.join(misfits)} years: the drift is no "
                "straight line, or the speakers with those lapses are unlike the rest."
            )
        return found

    def _re_enrol(self, curve: RejectionCurve | None) -> Summary | None:
        """A lapse or bound of None lies beyond the supported lapses, if anywhere."""
        if not curve:
            return None
        limit = self.settings.max_frr
        years, *bounds = (curve.passes(rates, limit) for rates in (curve.rate, curve.high, curve.low))
        return {
            "max_frr": plain(100 * limit),
            "passed": "not reached" if years is None else "from the start" if curve.rate[0] > limit else "reached",
            "years": years and plain(years),
            "intervals": {"years": None if np.isnan(curve.low[0]) else [x and plain(x) for x in bounds]},
        }

    def _speaker_rates(self, common: Estimate, own: OwnSlopes) -> Summary:
        """A decade, in non-target deviations if there are any. The fastest fall comes first."""
        scale, lines = DECADE / (self.unit.value if self.unit else 1), self.lines
        shrunk, shown = own.shrunk(common.value), np.flatnonzero(np.isfinite(own.margin))
        order = shown[np.lexsort(((own.unshrunk + own.margin)[shown], shrunk[shown]))]
        rows = [
            {
                "speaker": self.facts.speakers[speaker],
                "trials": int(lines.counts[speaker]),
                "longest_lapse": plain(lines.longest[speaker]),
                "shrunk": plain(scale * shrunk[speaker]),
                "unshrunk": plain(scale * own.unshrunk[speaker]),
                "intervals": {
                    "unshrunk": _bounds([own.unshrunk[speaker] + side * own.margin[speaker] for side in (-1, 1)], scale)
                },
            }
            for speaker in order.tolist()
        ]
        return {"deviation": plain(scale * own.deviation), "differ": own.differ, "speakers": rows}


def _bounds(bounds: Sequence[float] | None, scale: float = 1) -> list[float | None] | None:
    return None if bounds is None or np.isnan(bounds).any() else [plain(scale * bound) for bound in bounds]


def _curve_points(curve: RejectionCurve) -> dict[str, list[float | None]]:
    columns: dict[str, Floats] = {"frr": curve.rate, "frr_low": curve.low, "frr_high": curve.high}
    return {"lapse": list(map(plain, curve.lapse))} | {
        name: list(map(plain, 100 * rates)) for name, rates in columns.items()
    }
