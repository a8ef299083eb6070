"""Comparing the two sides of a case with a packed system: the steps in order, and the cautions on the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from speaker_age.errors import DataError, blame
from speaker_age.frontend.bandwidth import BandMeter
from speaker_age.frontend.samples import at_rate
from speaker_age.limits import MAX_CASE_HOURS
from speaker_age.systems.casework import findings, guards
from speaker_age.systems.casework.case import KNOWN, QUESTIONED, SIDES, Case, CaseRecording, Speech
from speaker_age.systems.casework.findings import Caution, Notice, refuse_for
from speaker_age.systems.casework.matching import Conditions
from speaker_age.systems.casework.system import System
from speaker_age.systems.casework.talkers import other_people, other_talkers
from speaker_age.systems.casework.weighing import Basis, Weight, calibration_for

LAPSE_SLACK = 1.0  # years by which a lapse may be shorter than every trial's without a caution


@dataclass(frozen=True)
class Evidence:
    score: float
    weight: Weight
    lapse: float | None  # the mean, in years. None: the calibration is blind
    basis: Basis
    speeches: Sequence[Speech]  # of each recording
    pieces: Sequence[int]  # in how many each recording was scored
    cautions: Sequence[Caution]


def weigh_case(system: System, case: Case) -> Evidence:
    """Raises Unsupported with every reason that one step finds."""
    if sum(len(span) / each.rate for each in case.recordings for span in each.spans) > 3600 * MAX_CASE_HOURS:
        raise DataError(f"the case's audio lasts more than the limit of {MAX_CASE_HOURS} hours")
    refuse_for(guards.facts_outside(system.scope, system.calibrations.informed, case))
    speeches = [_hear(system, recording) for recording in case.recordings]
    refuse_for(guards.too_little_speech(system.scope, speeches))
    refuse_for(chain(guards.bands_outside(system.scope, speeches), guards.repeated_audio(speeches)))

    known, questioned = ([speeches[row] for row in case.rows(side)] for side in SIDES)
    lapse = None if (lapses := case.lapses()) is None else float(lapses.mean())
    conditions = Conditions.of(known, questioned, case.sessions(KNOWN), lapse, case.gender)
    calibration = calibration_for(system, conditions)
    vectors = [speech.vectors(calibration.piece_seconds[SIDES.index(speech.recording.side)]) for speech in speeches]

    strangers = [(speech.recording.name, other_talkers(system, speech)) for speech in speeches]
    refuse_for(findings.SecondTalker(name, stretches) for name, stretches in strangers if stretches)
    profiles = list(map(system.extractor.profile, (speech.frames for speech in speeches), vectors))
    refuse_for(guards.odd_recordings(system.scope.domain, case, profiles))
    refuse_for(chain(other_people(system, known, case.gender), other_people(system, questioned, case.gender)))

    score = float(system.score_recordings(list(product(case.rows(KNOWN), case.rows(QUESTIONED))), vectors).mean())
    weight, basis = calibration.weigh(score), calibration.basis()
    if weight.ratio > 0:
        refuse_for(guards.doubtful_likeness(system.scope.domain, case, profiles))
    cautions = [
        *_system_cautions(system, weight),
        *_fact_cautions(system, case, lapse, basis),
        *_speech_cautions(case, conditions, basis),
        *(findings.TalkersUnchecked(name) for name, stretches in strangers if stretches is None),
    ]
    return Evidence(score, weight, lapse, basis, speeches, list(map(len, vectors)), cautions)


def _hear(system: System, recording: CaseRecording) -> Speech:
    lowest, highest = system.scope.sample_rates
    rate = min(max(recording.rate, lowest), highest)  # no wider and no narrower a band than the calibration's
    with blame(recording.name):
        meter = BandMeter(rate)
        samples = meter.add(at_rate(np.concatenate(recording.spans), recording.rate, rate))
        frames, numbers = system.extractor.speech(samples, rate)
    return Speech(recording, samples, rate, meter.hertz, frames, numbers, system.extractor)


def _system_cautions(system: System, weight: Weight) -> Iterator[Caution]:
    if system.scope.simulated:
        yield Notice.SIMULATED
    if system.scope.simulated is None and system.origin:
        yield findings.PerhapsSimulated(system.origin)
    if weight.at_bound:
        yield Notice.AT_BOUND
    if not system.scope.population:
        yield Notice.NO_TRIALS_KEPT


def _fact_cautions(system: System, case: Case, lapse: float | None, basis: Basis) -> Iterator[Caution]:
    has_age = any(age is not None for age in case.ages())
    if not has_age or not system.scope.ages(case.gender):
        yield findings.FactUnchecked("age", has_age)
    if not case.gender or not system.scope.genders:
        yield findings.FactUnchecked("gender", bool(case.gender))
    yield from (findings.OtherAgeDoubtful(age) for age in guards.other_ages_outside(system.scope, case) if age > 0)
    if lapse is None and any(recording.date is not None for recording in case.recordings):
        yield Notice.NO_LAPSE_FOLLOWS
    if lapse is not None and basis.lapses and lapse < basis.lapses[0] - LAPSE_SLACK:
        yield findings.LapseExtrapolated(basis.lapses[0])


def _speech_cautions(case: Case, conditions: Conditions, basis: Basis) -> Iterator[Caution]:
    for side, seconds in zip(SIDES, conditions.speech_seconds, strict=True):
        if seconds < (shortest := basis.speech_seconds[side][0]):
            yield findings.LessSpeech(side, seconds, shortest)
    if conditions.known_sessions > basis.known_sessions:
        yield findings.MoreSessions(conditions.known_sessions, basis.known_sessions)
    if case.sides_share_a_session():
        yield Notice.SHARED_SESSION
