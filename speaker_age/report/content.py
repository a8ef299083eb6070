"""What a report shows, besides its figures: the data behind the plots."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.rules import Decision
from speaker_age.errors import examples
from speaker_age.metrics.drift_summary import Drift
from speaker_age.metrics.slopes import Lines
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import GENDERS, TrialFacts
from speaker_age.report.results import Results

CURVE_POINTS = 1000  # for each class
PANEL_POINTS = 60  # for each class
DEFAULT_SPEAKERS = 6  # drawn large
MOST_SPEAKERS = 60  # drawn side by side
MOST_LEFT_OUT = 50  # named among the settings


@dataclass(frozen=True)
class Curve:
    """Error rates, as fractions, at rising thresholds."""

    thresholds: Floats
    frr: Floats
    far: Floats
    calibrated: bool


@dataclass(frozen=True)
class Decided:
    """A system's decisions, in arrays [N]. A trial is accepted where its value reaches its threshold."""

    quantity: str  # "score", or "margin" where the rule is no threshold on the score
    values: Floats
    thresholds: Floats
    errors: Floats  # the share of draws that decide wrongly


@dataclass(frozen=True)
class Panel:
    """One speaker's trials in one system: a sample of them, if they are many."""

    quantity: str
    lapse: Floats
    values: Floats
    is_target: Bools
    thresholds: Floats
    hter: float


@dataclass(frozen=True)
class AgePool:
    origin: str
    years: Ints  # from the youngest age to the oldest
    speakers: Mapping[str, Ints]  # by gender: how many were recorded at each of those ages


class SpeakerErrors(NamedTuple):
    """One speaker's errors. Rates are in percent, and are NaN if there are no trials."""

    speaker: str
    gender: str
    targets: int
    nontargets: int
    frr: float
    far: float
    hter: float


@dataclass(frozen=True)
class ArchiveSettings:
    name: str
    stage: str
    options: Mapping[str, Any]  # as they were used
    left_out: Sequence[str]  # speakers or recordings

    def __str__(self) -> str:
        shown = {**self.options, "left-out": examples(self.left_out, MOST_LEFT_OUT) or None}
        return ", ".join(f"{name}={value}" for name, value in shown.items() if value is not None)


@dataclass(frozen=True)
class Report:
    results: Results
    curves: Mapping[str, Curve]  # of the plotted systems, for the DET plot
    tippett_curves: Mapping[str, Curve]  # the same, of the values as they are and not of their ranking
    panels: Mapping[str, Mapping[str, Panel]]  # by plotted system, then speaker
    enlarged: Sequence[str]  # the speakers who are also drawn large
    speakers: Mapping[str, Sequence[SpeakerErrors]]  # by system
    age_pools: Mapping[str, AgePool]
    settings: Sequence[ArchiveSettings]


def _drawable(values: Floats) -> Floats:
    """Infinite scores are drawn a little beyond all others."""
    if (finite := np.isfinite(values)).all():
        return values
    low, high = values.min(where=finite, initial=0), values.max(where=finite, initial=0)
    gap = (high - low) / 10 or 1
    return values.clip(low - gap, high + gap)


def error_curve(scores: Floats, is_target: Bools, calibrated: bool) -> Curve:
    values = _drawable(scores)
    targets, nontargets = np.sort(values[is_target]), np.sort(values[~is_target])
    thresholds = np.unique(np.r_[_thin(targets), _thin(nontargets)].astype(float))
    thresholds = np.r_[thresholds, np.nextafter(thresholds[-1], np.inf)]
    frr, rejected = (np.asarray(side.searchsorted(thresholds)) / len(side) for side in (targets, nontargets))
    return Curve(thresholds, frr, 1 - rejected, calibrated)


def _thin(ordered: Floats) -> Floats:
    """A sample of the sorted scores. It is densest in the tails, which a DET plot magnifies."""
    if len(ordered) <= CURVE_POINTS:
        return ordered
    reach = np.log(len(ordered)) + 1
    return ordered[((len(ordered) - 1) / (1 + np.exp(-np.linspace(-reach, reach, CURVE_POINTS)))).round().astype(int)]


def as_plotted(scores: Scores, decision: Decision) -> Decided:
    """The decisions to plot. Each speaker gets the rule of their own gender, as in Kelly et al.'s Figure 1."""
    margins = decision.margins(scores, within_gender=True).mean(axis=0)
    errors = decision.errors(scores, within_gender=True).astype(float)
    if decision.threshold is not None or scores.is_threshold:
        values = _drawable(scores.ranking if decision.threshold is None else scores.values)
        thresholds = values - margins
        if (infinite := np.isinf(margins)).any():  # such a margin does not tell its threshold
            thresholds[infinite] = 0 if infinite.all() else np.median(thresholds[~infinite])
            thresholds = thresholds.clip(values.min(), values.max())
        return Decided("score", values, thresholds, errors)
    return Decided("margin", margins, np.zeros(len(margins)), errors)


def speaker_errors(decided: Decided, facts: TrialFacts, is_target: Bools) -> Iterator[SpeakerErrors]:
    cell, size = 2 * facts.model_speaker + ~is_target, 2 * len(facts.speakers)
    counts = np.bincount(cell, minlength=size).reshape(-1, 2)
    with np.errstate(invalid="ignore"):
        rates = 100 * np.bincount(cell, decided.errors, size).reshape(-1, 2) / counts
    genders = np.full(len(facts.speakers), "", "U1")
    genders[facts.model_speaker] = facts.gender
    for speaker in np.flatnonzero(counts.any(axis=1)).tolist():
        (targets, nontargets), (frr, far) = counts[speaker].tolist(), rates[speaker].tolist()
        yield SpeakerErrors(
            facts.speakers[speaker], str(genders[speaker]), targets, nontargets, frr, far, (frr + far) / 2
        )


def drifting_speakers(values: Floats, facts: TrialFacts, is_target: Bools, drift: Drift | None) -> list[str]:
    """The speakers with a target trial at another time than their enrolment, the fastest fall first.

    They are ranked by their shrunk rates, or by their plain slopes if there are no such rates.
    """
    aged = np.flatnonzero(is_target & ~facts.same_session & (abs(facts.lapse) >= 0))
    lines = Lines(facts.model_speaker[aged], abs(facts.lapse[aged]), len(facts.speakers))
    order = lines.own_slopes(values[aged]).argsort(kind="stable")
    ranked = [own.speaker for own in drift.speaker_rates.speakers] if drift and drift.speaker_rates else []
    names = ranked + [facts.speakers[speaker] for speaker in order[lines.longest[order] > 0]]
    return list(dict.fromkeys(names))[:MOST_SPEAKERS]


def speaker_panels(
    decided: Decided, facts: TrialFacts, is_target: Bools, is_drawn: Bools, speakers: Iterable[str]
) -> dict[str, Panel]:
    """Each speaker's panel. Only targets set the axis of the years, since a wrong date shows in impostors' lapses."""
    longest = np.nanmax(abs(facts.lapse[is_target & is_drawn]), initial=0)

    def panel(speaker: str) -> Panel:
        own = np.flatnonzero(facts.model_speaker == facts.speakers.index(speaker))
        classes = [own[is_target[own]], own[~is_target[own]]]
        hter = 50 * sum(float(decided.errors[trials].mean()) if len(trials) else np.nan for trials in classes)
        drawn = [trials[is_drawn[trials]] for trials in classes] if is_drawn[own].any() else classes
        by_score = (trials[decided.values[trials].argsort()] for trials in drawn)
        shown = np.concatenate([trials[:: len(trials) // PANEL_POINTS + 1] for trials in by_score])
        lapse, thresholds = np.minimum(abs(facts.lapse[shown]), longest), decided.thresholds[np.concatenate(drawn)]
        return Panel(decided.quantity, lapse, decided.values[shown], is_target[shown], thresholds, hter)

    return {speaker: panel(speaker) for speaker in speakers}


def age_pool(data: DataDir, origin: str) -> AgePool:
    """A speaker counts once at each age at which they were recorded."""
    ages: dict[str, list[int]] = {"male": [], "female": [], "unknown": []}
    for speaker, age in {(data.utt2spk[name], int(age)) for name, age in data.utt2age.items()}:
        ages[GENDERS.get(data.spk2gender.get(speaker, ""), "unknown")].append(age)
    low, high = int(min(data.utt2age.values())), int(max(data.utt2age.values())) + 1
    counts = {gender: np.bincount(own, minlength=high)[low:] for gender, own in ages.items() if own}
    return AgePool(data.origin or origin, np.arange(low, high), counts)
