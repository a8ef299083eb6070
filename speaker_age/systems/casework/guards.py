"""The checks that find a case to lie outside what its system's calibration covers."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from speaker_age.decision.calibration import Calibration
from speaker_age.protocol.clock import CLASH_YEARS
from speaker_age.systems.casework import findings
from speaker_age.systems.casework.case import KNOWN, QUESTIONED, Case, Speech
from speaker_age.systems.casework.domain import Domain
from speaker_age.systems.casework.findings import Reason
from speaker_age.systems.casework.profiles import Profile
from speaker_age.systems.casework.same_audio import shared_audio
from speaker_age.systems.casework.system import Scope

AGE_SLACK = 1.0  # years: ages are often rounded
BAND_SLACK = 1.25
LEAST_SHARE_OF_A_TEST = 0.5  # of the shortest test that the system was calibrated on
LEAST_SECONDS = 2.0


def facts_outside(scope: Scope, calibration: Calibration, case: Case) -> Iterator[Reason]:
    """Checks what the case states: its lapses, gender and ages."""
    if (births := case.births()) and max(births) - min(births) >= CLASH_YEARS:
        yield findings.BirthsDisagree(min(births), max(births))
        return  # no lapse or age can be trusted
    if (lapses := case.lapses()) is not None and len(outside := lapses[calibration.outside("lapse", lapses)]):
        yield findings.LapseOutside(float(outside.max()), calibration.ranges["lapse"])
    if case.gender and scope.genders and case.gender not in scope.genders:
        yield findings.GenderOutside(case.gender)
    if len(unfit := other_ages_outside(scope, case)) == 2:
        yield findings.OtherAgesOutside(*unfit)
    if covered := scope.ages(case.gender):
        for recording, age in zip(case.recordings, case.ages(), strict=True):
            if age is not None and not _is_covered(age, covered):
                yield findings.AgeOutside(recording.name, age, covered)


def other_ages_outside(scope: Scope, case: Case) -> list[float]:
    covered = scope.ages(case.gender)
    return [age for age in case.other_ages() if covered and not _is_covered(age, covered)]


def _is_covered(age: float, covered: Sequence[float]) -> bool:
    return covered[0] - AGE_SLACK <= age <= covered[1] + AGE_SLACK


def too_little_speech(scope: Scope, speeches: Sequence[Speech]) -> Iterator[Reason]:
    needed = max(LEAST_SHARE_OF_A_TEST * scope.speech_seconds[QUESTIONED][0], LEAST_SECONDS)
    for speech in speeches:
        if speech.seconds < needed:
            yield findings.TooLittleSpeech(speech.recording.name, speech.seconds, needed)


def bands_outside(scope: Scope, speeches: Sequence[Speech]) -> Iterator[Reason]:
    if bands := scope.bandwidths:
        for speech in speeches:
            if not bands[0] / BAND_SLACK <= speech.bandwidth <= bands[1] * BAND_SLACK:
                yield findings.BandOutside(speech.recording.name, speech.bandwidth, bands)


def repeated_audio(speeches: Sequence[Speech]) -> Iterator[Reason]:
    for first, first_time, second, second_time in shared_audio(speeches):
        yield findings.SameAudio(first.recording, first_time, second.recording, second_time)


def odd_recordings(domain: Domain, case: Case, profiles: Sequence[Profile]) -> Iterator[Reason]:
    for recording, profile in zip(case.recordings, profiles, strict=True):
        if (oddness := domain.oddness(profile)) > domain.oddness_limit:
            yield findings.UnlikeRecording(recording.name, oddness, domain.oddness_limit)


def doubtful_likeness(domain: Domain, case: Case, profiles: Sequence[Profile]) -> Iterator[Reason]:
    """For a ratio that supports the same speaker."""
    pairs = product(case.rows(KNOWN), case.rows(QUESTIONED))
    doubt = float(np.mean([domain.doubt(profiles[known], profiles[questioned]) for known, questioned in pairs]))
    if doubt > domain.doubt_limit:
        yield findings.DoubtfulLikeness(doubt, domain.doubt_limit)
