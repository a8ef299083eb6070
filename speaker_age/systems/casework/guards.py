"""The reasons for which a case lies outside what its system's calibration covers."""

from collections.abc import Iterator, Sequence

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.protocol.trials import GENDERS
from speaker_age.systems.casework.case import KNOWN, QUESTIONED, Case, Speech
from speaker_age.systems.casework.domain import Profile
from speaker_age.systems.casework.matching import piece_count
from speaker_age.systems.casework.profiles import (
    CEPSTRA,
    EMBEDDINGS,
    cepstral_profile,
    embedding_profile,
    supervector_profile,
)
from speaker_age.systems.casework.same_audio import shared_audio
from speaker_age.systems.casework.system import System
from speaker_age.systems.casework.wording import clock
from speaker_age.systems.extractors import CepstralExtractor, SupervectorExtractor

AGE_SLACK = 1.0  # years: ages are often rounded
BAND_SLACK = 1.25
PIECE_DOUBLINGS = 5


def covered_ages(system: System, gender: str | None) -> list[float] | None:
    """Of the people who give same-speaker trials."""
    if not (population := system.scope.population):
        return None
    ages = population.ages[population.of_repeated_people(gender) & ~np.isnan(population.ages)]
    return [float(ages.min()), float(ages.max())] if len(ages) else None


def _is_covered(age: float, covered: Sequence[float]) -> bool:
    return covered[0] - AGE_SLACK <= age <= covered[1] + AGE_SLACK


def facts_outside(system: System, case: Case) -> Iterator[str]:
    """What is stated of the case: its lapses, gender and ages."""
    informed, genders = system.calibrations.informed, system.scope.genders
    if (lapses := case.lapses()) is not None and len(outside := lapses[informed.outside("lapse", lapses)]):
        least, most = informed.ranges["lapse"]
        covered = f"lapses of {least:g} to {most:g} years"
        yield f"the system is calibrated on {covered}, so it gives no ratio for {outside.max():g}"
    if case.gender and genders and case.gender not in genders:
        yield f"the system is calibrated on no {GENDERS[case.gender]} speakers"
    if (births := case.births()) and max(births) - min(births) > 2 * AGE_SLACK:
        yield f"the dates and ages disagree: they put the birth in {min(births):.0f} and in {max(births):.0f}"
    if len(unfit := ages_by_lapse_outside(system, case)) == 2:
        yield f"the speaker's other age is {unfit[0]:.3g} or {unfit[1]:.3g}, and the system knows neither age"
    if ages := covered_ages(system, case.gender):
        for recording, age in zip(case.recordings, case.ages(), strict=True):
            if age is not None and not _is_covered(age, ages):
                yield (
                    f"{recording.name}: the speaker's age is {age:.3g}, and the system is calibrated on ages of "
                    f"{ages[0]:.3g} to {ages[1]:.3g}"
                )


def ages_by_lapse_outside(system: System, case: Case) -> list[float]:
    ages = covered_ages(system, case.gender)
    return [age for age in case.other_ages() if ages and not _is_covered(age, ages)]


def bands_outside(system: System, speeches: Sequence[Speech]) -> Iterator[str]:
    if bands := system.scope.bandwidths:
        for speech in speeches:
            if not bands[0] / BAND_SLACK <= speech.bandwidth <= bands[1] * BAND_SLACK:
                yield (
                    f"{speech.recording.name}: its bandwidth is {speech.bandwidth:.0f} Hz, and the calibration's "
                    f"recordings have {bands[0]:.0f} to {bands[1]:.0f} Hz"
                )


def repeated_audio(speeches: Sequence[Speech]) -> Iterator[str]:
    for first, first_time, second, second_time in shared_audio(speeches):
        one, other = first.recording, second.recording
        harm = "it would count twice" if one.side == other.side else "a recording is no evidence about itself"
        yield (
            f"{one.name} ({one.side}, at {clock(first_time)}) and {other.name} ({other.side}, at {clock(second_time)}) "
            f"hold the same audio; {harm}"
        )


def profile_of(system: System, speech: Speech, vectors: Floats) -> Profile:
    """`vectors` are those of its scored pieces."""
    scope, extractor = system.scope, system.extractor
    if scope.judged_by == EMBEDDINGS:
        return embedding_profile(vectors)
    if scope.judged_by == CEPSTRA:
        return cepstral_profile(speech.frames, speech.frames_per_second)
    # The lengths of a cohort's recordings were not kept, so the length at which this one is most like them is taken.
    assert scope.domain and isinstance(extractor, CepstralExtractor)
    assert isinstance(extractor.of_frames, SupervectorExtractor)
    shortest, ubm = scope.speech_seconds[QUESTIONED][0], extractor.of_frames.mixture.ubm
    counts = sorted({piece_count(speech.seconds, shortest * 2**doubling) for doubling in range(PIECE_DOUBLINGS)})
    cuts = (np.array_split(speech.frames, count) for count in counts)
    return min((supervector_profile(extractor.extract(pieces), ubm) for pieces in cuts), key=scope.domain.oddness)


def odd_recordings(system: System, speeches: Sequence[Speech], profiles: Sequence[Profile]) -> Iterator[str]:
    domain = system.scope.domain
    assert domain
    for speech, profile in zip(speeches, profiles, strict=True):
        if (oddness := domain.oddness(profile)) > domain.oddness_limit:
            yield (
                f"{speech.recording.name}: it is unlike the calibration's recordings, in its channel, its speech or "
                f"its kind of voice: {oddness:.1f} deviations from them, where the limit is "
                f"{domain.oddness_limit:.1f}. Calibrate a system on recordings like it"
            )


def doubtful_likeness(system: System, speeches: Sequence[Speech], profiles: Sequence[Profile]) -> Iterator[str]:
    """For a ratio that supports the same speaker."""
    domain = system.scope.domain
    if not domain:
        return
    known, questioned = (
        [profile for speech, profile in zip(speeches, profiles, strict=True) if speech.recording.side == side]
        for side in (KNOWN, QUESTIONED)
    )
    doubt = np.mean([domain.doubt(one, other) for one in known for other in questioned])
    if doubt > domain.doubt_limit:
        yield (
            "the two sides are unlike the calibration's pairs of one speaker, so their score may come from conditions "
            f"that they share: {doubt:.1f} deviations from those pairs, where the limit is {domain.doubt_limit:.1f}. "
            "Calibrate a system on recordings like them"
        )
