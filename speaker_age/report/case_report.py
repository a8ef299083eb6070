"""A weighed case as users get it: the fields of compare-voices --json, with the result in words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from speaker_age.protocol.trials import GENDERS
from speaker_age.report.case_findings import Refused, caution_text
from speaker_age.systems.casework.case import SIDES, Case, Speech
from speaker_age.systems.casework.comparing import weigh_case
from speaker_age.systems.casework.findings import Unsupported
from speaker_age.systems.casework.system import System
from speaker_age.systems.casework.weighing import Basis

BOUND_PREFIXES = {"upper": "at least ", "lower": "at most ", None: ""}
LIMITS = (
    "The ratio is not the probability that the speakers are the same. That also depends on all the other evidence.",
    "It holds only if the calibration's people are the right alternative to the known speaker. The system cannot tell "
    "a language, an accent, an age or a gender from a voice: the examiner must.",
    "A recording can be unlike the calibration's in ways that the checks miss.",
    "Relatives, imitation, disguise, illness, and synthetic or edited speech are not allowed for.",
    "A second talker who says little, or who talks at the same time, can go unnoticed.",
    "The interval covers only the choice of the calibration's people, and none of the above.",
)


@dataclass(frozen=True)
class Comparison:
    """The help of compare-voices describes the fields."""

    log10_likelihood_ratio: float  # above 0 supports the same speaker
    interval: list[float] | None
    bounds: list[float]
    at_bound: str | None
    statement: str
    propositions: dict[str, str]
    score: float
    years: float | None  # None: the calibration is blind
    speech_seconds: dict[str, float]  # of "known" and "questioned"
    recordings: list[dict[str, Any]]
    calibrated_on: Mapping[str, Any]
    validation: dict[str, Any] | None
    cautions: list[str]
    limits: list[str]
    versions: Mapping[str, Mapping[str, str]]


def compare(system: System, case: Case) -> Comparison:
    """Raises Refused if the system's calibration supports no ratio for the case."""
    try:
        evidence = weigh_case(system, case)
    except Unsupported as refusal:
        raise Refused(refusal.reasons) from None
    weight, speeches = evidence.weight, evidence.speeches
    ratio, interval = weight.ratio / math.log(10), _in_log10(weight.interval) if weight.interval else None
    return Comparison(
        log10_likelihood_ratio=ratio,
        interval=interval,
        bounds=_in_log10(weight.bounds),
        at_bound=weight.at_bound,
        statement=statement(ratio, weight.at_bound, interval),
        propositions=propositions(case.gender),
        score=evidence.score,
        years=evidence.lapse,
        speech_seconds={side: round(sum(speeches[row].seconds for row in case.rows(side)), 6) for side in SIDES},
        recordings=list(map(_recording_fields, speeches, case.ages(), evidence.pieces)),
        calibrated_on=_calibration_fields(system, evidence.basis, case.gender),
        validation=asdict(weight.validation) if weight.validation else None,
        cautions=list(map(caution_text, evidence.cautions)),
        limits=list(LIMITS),
        versions=system.versions,
    )


def _in_log10(values: Sequence[float]) -> list[float]:
    return [value / math.log(10) for value in values]


def _recording_fields(speech: Speech, age: float | None, pieces: int) -> dict[str, Any]:
    recording = speech.recording
    return {
        "side": recording.side,
        "name": recording.name,
        "sha256": recording.sha256,
        "channel": recording.channel,
        "sample_rate": recording.source_rate,
        "bandwidth": speech.bandwidth,
        "file_seconds": recording.file_seconds or recording.bounds[-1][1],
        "date": recording.date_text or None,
        "age": age,
        "spans": np.round(recording.bounds, 3).tolist(),
        "speech": speech.stretches(),
        "speech_seconds": speech.seconds,
        "pieces": pieces,
    }


def _calibration_fields(system: System, basis: Basis, gender: str | None) -> dict[str, Any]:
    scope = system.scope
    return {
        "origin": system.origin,
        **{name.replace("_", " "): value for name, value in asdict(basis).items()},
        "genders": [GENDERS[each] for each in ([gender] if gender and scope.population else scope.genders)],
        "ages": scope.ages(gender),
        "sample rates": list(scope.sample_rates),
    }


def propositions(gender: str | None) -> dict[str, str]:
    other = f"another {GENDERS[gender]} speaker" if gender else "another speaker of the same gender"
    return {
        "same_speaker": "The questioned speech is by the known speaker.",
        "different_speakers": f"The questioned speech is by {other}, from the population of the calibration.",
    }


def ratio_text(log10_ratio: float) -> str:
    """To two figures, and never rounded away from 1."""
    size = 10 ** abs(log10_ratio) * (1 + 1e-9)
    unit = 10.0 ** (math.floor(math.log10(size)) - 1)
    rounded = math.floor(size / unit) * unit
    figures = f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:.2g}"
    return figures if log10_ratio > 0 or figures == "1" else f"1/{figures}"


def statement(log10_ratio: float, at_bound: str | None, interval: Sequence[float] | None) -> str:
    ratio, strength = ratio_text(log10_ratio), ratio_text(abs(log10_ratio))
    if strength == "1":
        return f"The likelihood ratio is {BOUND_PREFIXES[at_bound]}1: the findings support neither proposition."
    same, different = "the questioned speech is by the known speaker", "it is by another"
    if log10_ratio < 0:
        same, different = "the questioned speech is by another speaker", "it is by the known one"
    text = (
        f"The likelihood ratio is {BOUND_PREFIXES[at_bound] or 'about '}{ratio}: the findings are {strength} "
        f"{'or more ' if at_bound else ''}times as probable if {same} as if {different}."
    )
    if interval and interval[0] <= 0 <= interval[1]:
        text += " Its interval includes 1, so the calibration does not establish which proposition they support."
    return text
