"""Where the gain of scoring through an archive comes from: more sessions, or the ages between a trial's recordings."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from speaker_age.metrics.equal_far import AtEqualFar, Effect, at_equal_far
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import TrialFacts
from speaker_age.report.words import people


class Source(StrEnum):
    AGES_BETWEEN = "ages between"
    MORE_SESSIONS = "more sessions"
    BOTH = "both"
    UNKNOWN = "cannot tell"


@dataclass(frozen=True)
class GainSource:
    """Where the gain comes from, on the targets whose speaker has sessions between and outside the trial's dates."""

    source: Source
    targets: int
    speakers: int
    outside_against_direct: AtEqualFar | None = None
    between_against_outside: AtEqualFar | None = None


VERDICTS = {
    Source.MORE_SESSIONS: "Here the gain comes from having more sessions. Sessions from the years between are not "
    "shown to help more than others.",
    Source.AGES_BETWEEN: "Here the gain comes from the sessions in the years between. Other sessions are not shown to "
    "help.",
    Source.BOTH: "Here both help: more sessions of any date, and above all those from the years between.",
    Source.UNKNOWN: "This data cannot tell which of the two, if either, helps.",
}


def find_source(scores: Scores, evaluator: Evaluator, far: float | None) -> GainSource:
    """Read the source of the gain from `scores.bridging_control`. It is named only if its 95% interval supports it."""
    facts = evaluator.facts
    assert facts and scores.bridging_control is not None
    kept = ~np.isnan(scores.bridging_control[0]) & ~evaluator.misdated
    trials, model_speaker = scores.trials.select(kept), facts.model_speaker[kept]
    counts = int(trials.labels.sum()), len(np.unique(model_speaker[trials.labels]))
    if trials.labels.all() or not trials.labels.any():
        return GainSource(Source.UNKNOWN, *counts)
    speakers = TrialFacts.given(facts.speakers, model_speaker, facts.test_speaker[kept])
    on_kept = Evaluator(
        trials, speakers, Settings(resamples=evaluator.settings.resamples, seed=evaluator.settings.seed)
    )
    direct, between, outside = (
        on_kept.evaluate(Scores(trials, values), compared_at=far or evaluator.usual_far)
        for values in scores.bridging_control[:, kept]
    )
    sessions, ages = at_equal_far(outside, direct), at_equal_far(between, outside)
    if ages.effect is Effect.GAIN:
        source = Source.BOTH if sessions.effect is Effect.GAIN else Source.AGES_BETWEEN
    else:
        source = Source.MORE_SESSIONS if sessions.effect is Effect.GAIN else Source.UNKNOWN
    return GainSource(source, *counts, sessions, ages)


def finding(name: str, found: GainSource) -> str:
    verdict = (
        f"There are two ways in which {name} could help: by adding more sessions of a person, or by adding sessions "
        f"from the years between a trial's two recordings. {VERDICTS[found.source]}"
    )
    if not (sessions := found.outside_against_direct) or not (ages := found.between_against_outside):
        return f"{verdict} That takes people with other sessions both between and outside the two dates of a trial."
    return (
        f"{verdict} The test used {found.targets} same-person trials of {people(found.speakers)}, with "
        f"{sessions.far:g}% of impostors accepted. False rejections are {sessions.other_frr.value:.1f}% with no added "
        f"sessions, {sessions.frr.value:.1f}% with sessions from before or after the trial's years, and "
        f"{ages.frr.value:.1f}% with equally many from the years between."
    )
