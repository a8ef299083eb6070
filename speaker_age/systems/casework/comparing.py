"""Comparing the two sides of a case with a packed system. Where its calibration cannot support a ratio, it refuses."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, blame
from speaker_age.frontend.bandwidth import BandMeter
from speaker_age.frontend.samples import at_rate
from speaker_age.limits import MAX_CASE_HOURS
from speaker_age.protocol.trials import GENDERS
from speaker_age.systems.casework import guards, wording
from speaker_age.systems.casework.case import KNOWN, QUESTIONED, SIDES, Case, Recording, Refused, Speech
from speaker_age.systems.casework.matching import Conditions, piece_count
from speaker_age.systems.casework.system import System
from speaker_age.systems.casework.talkers import minorities, other_talkers, score_matrix
from speaker_age.systems.casework.weighing import Weight, calibration_for

LEAST_SHARE_OF_A_TEST = 0.5  # of the shortest test that the system was calibrated on
LEAST_SECONDS = 2.0
TWO_PEOPLE = -math.log(10)  # a log ratio below this, between recordings of one side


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
    """Raises Refused with every reason that one step finds."""
    if sum(len(span) / each.rate for each in case.recordings for span in each.spans) > 3600 * MAX_CASE_HOURS:
        raise DataError(f"the case's audio lasts more than the limit of {MAX_CASE_HOURS} hours")
    _refuse(guards.facts_outside(system, case))
    speeches = [_hear(system, recording) for recording in case.recordings]
    _refuse(guards.bands_outside(system, speeches), guards.repeated_audio(speeches))

    sides = {side: [index for index, each in enumerate(case.recordings) if each.side == side] for side in SIDES}
    lapse = None if (lapses := case.lapses()) is None else float(lapses.mean())
    sessions = len({case.recordings[index].sitting for index in sides[KNOWN]})
    known, questioned = ([speeches[index] for index in sides[side]] for side in SIDES)
    calibration = calibration_for(system, _conditions(known, questioned, case.gender, sessions, lapse))
    pieces = _Pieces(system, speeches)
    vectors = [
        pieces.of(index, calibration.piece_seconds[SIDES.index(recording.side)])
        for index, recording in enumerate(case.recordings)
    ]

    strangers = [other_talkers(system, speech) for speech in speeches]
    _refuse(
        f"{speech.recording.name}: the voice at {wording.times(found)} seems to be another person's than the rest; "
        "give spans that hold one speaker, in a manifest for --case"
        for speech, found in zip(speeches, strangers, strict=True)
        if found
    )
    profiles = []
    if system.scope.domain:
        profiles = [guards.profile_of(system, *each) for each in zip(speeches, vectors, strict=True)]
        _refuse(guards.odd_recordings(system, speeches, profiles))
    _refuse(*(_other_people(system, pieces, own, case.gender) for own in sides.values() if len(own) > 1))

    score = float(system.score_recordings(list(product(sides[KNOWN], sides[QUESTIONED])), vectors).mean())
    weight = calibration.weigh(score)
    if weight.ratio > 0:
        _refuse(guards.doubtful_likeness(system, speeches, profiles))

    ratio, bounds = weight.ratio / math.log(10), _in_log10(weight.bounds)
    interval = _in_log10(weight.interval) if weight.interval else None
    at_bound = {bounds[0]: wording.LOWER, bounds[1]: wording.UPPER}.get(ratio)
    genders = [case.gender] if case.gender and system.scope.population else system.scope.genders
    calibrated_on = calibration.describe() | {
        "genders": [GENDERS[each] for each in genders or []],
        "ages": guards.covered_ages(system, case.gender),
        "sample rates": list(system.scope.sample_rates),
    }
    unchecked = [speech for speech, found in zip(speeches, strangers, strict=True) if found is None]
    return Comparison(
        log10_likelihood_ratio=ratio,
        interval=interval,
        bounds=bounds,
        at_bound=at_bound,
        statement=wording.statement(ratio, at_bound, interval),
        propositions=wording.propositions(case.gender),
        score=score,
        years=lapse,
        speech_seconds={side: round(sum(speeches[index].seconds for index in own), 6) for side, own in sides.items()},
        recordings=list(map(_describe, speeches, case.ages(), map(len, vectors))),
        calibrated_on=calibrated_on,
        validation=weight.validation,
        cautions=[
            *_system_cautions(system, case, weight),
            *_time_cautions(system, case, lapse, calibrated_on),
            *_case_cautions(calibrated_on, speeches, sessions, unchecked),
        ],
        limits=list(wording.LIMITS),
        versions=system.versions,
    )


def _refuse(*reasons: Iterable[str]) -> None:
    if found := [reason for each in reasons for reason in each]:
        raise Refused(found)


def _in_log10(values: Sequence[float]) -> list[float]:
    return [value / math.log(10) for value in values]


def _hear(system: System, recording: Recording) -> Speech:
    (lowest, highest), per_second = system.scope.sample_rates, system.extractor.frames_per_second
    rate = min(max(recording.rate, lowest), highest)  # no wider and no narrower a band than the calibration's
    with blame(recording.name):
        meter = BandMeter(rate)
        samples = meter.add(at_rate(np.concatenate(recording.spans), recording.rate, rate))
        frames, numbers = system.extractor.speech(samples, rate)
        least = max(LEAST_SHARE_OF_A_TEST * system.scope.speech_seconds[QUESTIONED][0], LEAST_SECONDS)
        if len(frames) < least * per_second:
            raise DataError(f"too little speech: {len(frames) / per_second:g} s, and this system needs {least:g} s")
    return Speech(recording, samples, rate, meter.hertz, frames, numbers, per_second)


class _Pieces:
    """The vectors of each recording's speech, in equal pieces of about some length."""

    def __init__(self, system: System, speeches: Sequence[Speech]) -> None:
        self.speeches, self._extractor = speeches, system.extractor
        self._vectors: dict[tuple[int, int], Floats] = {}

    def of(self, index: int, seconds: float) -> Floats:
        speech = self.speeches[index]
        if (key := (index, piece_count(speech.seconds, seconds))) not in self._vectors:
            self._vectors[key] = self._extractor.extract(np.array_split(speech.frames, key[1]))
        return self._vectors[key]


def _conditions(
    known: Sequence[Speech], questioned: Sequence[Speech], gender: str | None, sessions: int, lapse: float | None
) -> Conditions:
    seconds = min(each.seconds for each in known), min(each.seconds for each in questioned)
    first, second = (min(min(each.rate, each.recording.source_rate) for each in side) for side in (known, questioned))
    return Conditions(seconds, (first, second), sessions, lapse, gender)


def _other_people(system: System, pieces: _Pieces, side: Sequence[int], gender: str | None) -> Iterator[str]:
    """Compares the recordings of one side with each other."""
    speeches, count = [pieces.speeches[index] for index in side], len(side)
    calibration = calibration_for(system, _conditions(speeches, speeches, gender, 1, None))
    vectors = [pieces.of(index, seconds) for seconds in calibration.piece_seconds for index in side]
    pairs = [(first, count + second) for first, second in combinations(range(count), 2)]
    scores = score_matrix(system.score_recordings(pairs, vectors), count)
    group, across = min(minorities(scores), key=lambda split: split[1])
    if calibration.unbounded(across) < TWO_PEOPLE:
        few, rest = (
            " and ".join(
                f"{speech.recording.name} ({wording.times(speech.recording.bounds)})"
                for speech, is_member in zip(speeches, members, strict=True)
                if is_member
            )
            for members in (group, ~group)
        )
        yield (
            f"on the {speeches[0].recording.side} side, the voice in {few} seems to be another person's than in "
            f"{rest}; a side must hold one speaker"
        )


def _describe(speech: Speech, age: float | None, pieces: int) -> dict[str, Any]:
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


def _system_cautions(system: System, case: Case, weight: Weight) -> Iterator[str]:
    scope = system.scope
    if any(word in system.calibrations.trained_on["origin"].lower() for word in ("simulated", "synthetic")):
        yield "The calibration data is simulated or synthetic: this ratio is no evidence about real people."
    if weight.ratio in weight.bounds:
        yield "The ratio stands at its bound: the calibration has too few trials to support a stronger one."
    if not scope.population:
        yield (
            "The system keeps no trials, so its calibration is not matched to this case, and the ratio has no interval "
            "and no validation. Pack it again with pack-system --data."
        )
    if not scope.domain:
        yield "The system keeps nothing of its calibration's recordings, so those of the case were not checked."
    facts = {"age": guards.covered_ages(system, case.gender), "gender": scope.genders}
    stated = {"age": any(age is not None for age in case.ages()), "gender": case.gender}
    for name, covered in facts.items():
        if not stated[name] or not covered:
            why = "the calibration's is not known" if stated[name] else "the case states none"
            yield f"The speaker's {name} was not checked against the calibration's: {why}."


def _time_cautions(system: System, case: Case, lapse: float | None, calibrated_on: Mapping[str, Any]) -> Iterator[str]:
    trained = calibrated_on["lapses"]
    for age in guards.ages_by_lapse_outside(system, case):
        if age > 0:
            yield f"The ratio does not hold if the speaker was {age:.3g} at the other recording: give the dates."
    if lapse is not None and trained and lapse < trained[0] - 1:
        yield f"The lapse is shorter than any trial's, which start at {trained[0]:.3g} years: it is extrapolated."


def _case_cautions(
    calibrated_on: Mapping[str, Any], speeches: Sequence[Speech], sessions: int, unchecked: Sequence[Speech]
) -> Iterator[str]:
    sides = {side: [speech for speech in speeches if speech.recording.side == side] for side in SIDES}
    for side, own in sides.items():
        seconds, shortest = min(speech.seconds for speech in own), calibrated_on["speech seconds"][side][0]
        if seconds < shortest:
            yield (
                f"A {side} recording has {seconds:g} s of speech, and the calibration's had at least {shortest:g} s: "
                "the ratio may understate support for the same speaker."
            )
    if sessions > calibrated_on["known sessions"]:
        yield (
            f"The case has {sessions} known sessions, and the calibration's trials have "
            f"{calibrated_on['known sessions']}: the ratio may be nearer to 1 than the evidence warrants."
        )
    if set.intersection(*({speech.recording.sitting for speech in own} for own in sides.values())):
        yield (
            "Both sides have speech from one sitting, and no trial of the calibration does: the ratio may overstate "
            "support for the same speaker."
        )
    for speech in unchecked:
        yield f"{speech.recording.name} is too short to be checked for a second talker."
