"""A weighed or refused case as users get it: the fields of compare-voices --json, with the result in words."""

import hashlib
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from textwrap import indent
from typing import Any

import numpy as np

from speaker_age.errors import DataError
from speaker_age.protocol.trials import GENDERS
from speaker_age.report.case_findings import caution_text, reason_text, ways_forward
from speaker_age.report.case_method import method, verbal_equivalent
from speaker_age.systems.casework.case import SIDES, Case, Speech
from speaker_age.systems.casework.comparing import weigh_case
from speaker_age.systems.casework.findings import Reason, Unsupported
from speaker_age.systems.casework.quality import MEASURES, usual_ranges
from speaker_age.systems.casework.system import System
from speaker_age.systems.casework.weighing import Basis

BOUND_PREFIXES = {"upper": "at least ", "lower": "at most ", None: ""}
LIMITS = (
    "The ratio is not the probability that the speakers are the same. That also depends on all the other evidence.",
    "The ratio holds only if the population is made of people who could have been the questioned speaker. The system "
    "cannot tell a language, an accent, an age or a gender from a voice, so the examiner must judge that.",
    "A recording can differ from the population's recordings in ways that the system's checks miss.",
    "Relatives, imitation, disguise, illness, and synthetic or edited speech are not allowed for.",
    "A second talker who says little, or who talks at the same time, can go unnoticed.",
    "The interval shows only the effect of which people happen to be in the population. It covers none of the above.",
)
WEAK_TALKER_CHECK = "A system without a neural model finds only about half of second talkers: listen to each recording."


@dataclass(frozen=True)
class Comparison:
    """A weighed case. The help of compare-voices describes the fields."""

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
    examination: dict[str, str | None]  # the reference, the examiner and the date
    overruled: dict[str, Any] | None  # the examiner's reason, and the refusals
    ageing_validated: bool  # whether the ratio allows for the lapse
    verbal_scale: str | None
    method: str


@dataclass(frozen=True)
class Refusal:
    """What stands in place of a Comparison, on the page and in the file of --results."""

    refused: list[str]
    ways_forward: list[str]
    examination: dict[str, str | None]
    recordings: list[dict[str, Any]]
    versions: Mapping[str, Mapping[str, str]]


class Refused(DataError):
    """The case can be read, but the system's calibration supports no ratio for it.

    `reasons` are sentences. `findings` are the same reasons as typed facts, for a program to act on.
    """

    def __init__(self, found: Sequence[Reason], refusal: Refusal) -> None:
        self.findings, self.reasons, self.refusal = list(found), refusal.refused, refusal
        parts = {"the comparison is refused:": self.reasons, "What you can do:": refusal.ways_forward}
        super().__init__("\n".join(f"{title}\n" + indent("\n".join(lines), "  ") for title, lines in parts.items()))

    def __reduce__(self) -> tuple[type, tuple[list[Reason], Refusal]]:
        """Make the refusal picklable, so that it can come back from another process."""
        return Refused, (self.findings, self.refusal)


def compare(system: System, case: Case) -> Comparison:
    """Weigh the case. Raises Refused if the system's calibration supports no ratio for it."""
    examination = {name: getattr(case.examination, name) for name in ("reference", "examiner", "date")}
    try:
        evidence = weigh_case(system, case)
    except Unsupported as found:
        reasons = list(map(reason_text, found.reasons))
        ways = ways_forward(found.reasons, _recipe_command(system, case), _needs_dates(case))
        recordings = [_recording_fields(system, *each) for each in zip(found.speeches, case.ages(), strict=True)]
        raise Refused(found.reasons, Refusal(reasons, ways, examination, recordings, system.versions)) from None
    weight, speeches = evidence.weight, evidence.speeches
    ratio, interval = weight.ratio / math.log(10), _in_log10(weight.interval) if weight.interval else None
    overruled = {"reason": case.examination.overrule, "refusals": list(map(reason_text, evidence.overruled))}
    return Comparison(
        log10_likelihood_ratio=ratio,
        interval=interval,
        bounds=_in_log10(weight.bounds),
        at_bound=weight.at_bound,
        statement=statement(ratio, weight.at_bound, interval),
        propositions=propositions(case.gender, bool(system.scope.genders)),
        score=evidence.score,
        years=evidence.lapse,
        speech_seconds={side: round(sum(speeches[row].seconds for row in case.rows(side)), 6) for side in SIDES},
        recordings=[
            _recording_fields(system, *each) for each in zip(speeches, case.ages(), evidence.pieces, strict=True)
        ],
        calibrated_on=_calibration_fields(system, evidence.basis, system.scope.trial_gender(case.gender)),
        validation=asdict(weight.validation) if weight.validation else None,
        cautions=list(map(caution_text, evidence.cautions)),
        limits=[*LIMITS, *[WEAK_TALKER_CHECK] * (not _is_neural(system))],
        versions=system.versions,
        examination=examination,
        overruled=overruled if evidence.overruled else None,
        ageing_validated=evidence.allows_for_lapse,
        verbal_scale=verbal_equivalent(ratio, weight.at_bound) if case.examination.verbal_scale else None,
        method=method(system, evidence),
    )


def _is_neural(system: System) -> bool:
    return system.versions["model"]["name"] == "neural"


def _needs_dates(case: Case) -> bool:
    return (
        (lapses := case.lapses()) is not None and bool(lapses.any()) and not case.examination.accept_unvalidated_ageing
    )


def _recipe_command(system: System, case: Case) -> str:
    """The command that builds a system for this case. It repeats the model and the options, except --overrule."""
    words = ["egs/casework/run.sh", "--population", "POPULATION.csv", *case.recipe_options]
    for name, value in vars(case.examination).items():
        if value and name != "overrule":
            words += [f"--{name.replace('_', '-')}", *[value] * isinstance(value, str)]
    if _is_neural(system):
        words += ["--model", str(system.path)]
    # A folder of its own, so that the recipe replaces neither this system nor one that it built for another case.
    audio = [(each.side, each.sha256 or each.name, each.bounds, each.talker) for each in case.recordings]
    digest = hashlib.sha256(repr([system.versions["system"]["sha256"], audio]).encode()).hexdigest()
    return shlex.join([*words, "--work", f"exp/case-{digest[:6]}"])


def _in_log10(values: Sequence[float]) -> list[float]:
    return [value / math.log(10) for value in values]


def _recording_fields(system: System, speech: Speech, age: float | None, pieces: int | None = None) -> dict[str, Any]:
    recording, population = speech.recording, system.scope.quality(speech.recording.side)
    quality = [None if math.isnan(value) else round(value, 2) for value in speech.quality.tolist()]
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
        "quality": dict(zip(MEASURES, quality, strict=True)),
        "population_quality": None if population is None else usual_ranges(population),
        "talkers": [talker._asdict() for talker in speech.talkers],
        "talker_used": recording.talker or (1 if len(speech.talkers) == 1 else None),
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


def propositions(gender: str | None, has_genders: bool) -> dict[str, str]:
    other = f"another {GENDERS[gender]} speaker" if gender else "another speaker of the same gender"
    other = other if has_genders else "another speaker"
    return {
        "same_speaker": "The questioned speech is by the known speaker.",
        "different_speakers": f"The questioned speech is by {other}, from the population of the calibration.",
    }


def ratio_text(log10_ratio: float) -> str:
    """A likelihood ratio to two significant figures. It is rounded towards 1, so that it is never overstated."""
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
    elif interval and at_bound and (weakest := ratio_text(min(interval, key=abs))) != ratio:
        text += (
            f" The score alone would give a stronger ratio, but {ratio} is the strongest that this system has been "
            "tested well enough to state. The ratio is also uncertain, because the system learnt from a limited sample "
            f"of people: with another sample, it might have been only {weakest}."
        )
    return text
