"""The reasons for a refusal, and the cautions on a ratio, in words."""

import math
from collections.abc import Sequence

from speaker_age.errors import DataError
from speaker_age.protocol.trials import GENDERS
from speaker_age.systems.casework import findings
from speaker_age.systems.casework.case import CaseRecording
from speaker_age.systems.casework.findings import Caution, Notice, Reason, Unvalidated

RECALIBRATE = "Calibrate a system on recordings like"
MORE_PEOPLE = "Calibrate a system on more people who were recorded in two sessions"
NOTICES = {
    Notice.SIMULATED: "The calibration data is simulated or synthetic: this ratio is no evidence about real people.",
    Notice.AT_BOUND: "The ratio stands at its bound: the calibration has too few trials to support a stronger one.",
    Notice.NO_TRIALS_KEPT: (
        "The system keeps no trials, so its calibration is not matched to this case, and the ratio has no interval "
        "and no validation. Pack it again with pack-system --data."
    ),
    Notice.NO_LAPSE_FOLLOWS: (
        "Only some of the recordings have a date, so the lapse is unknown and the ratio does not allow for it."
    ),
    Notice.SHARED_SESSION: (
        "Both sides have speech from one session, and no trial of the calibration does: the ratio may overstate "
        "support for the same speaker."
    ),
}


class Refused(DataError):
    """The case can be read, but the system's calibration supports no ratio for it.

    `reasons` are sentences. `findings` are the same reasons as typed facts, for a program to act on.
    """

    def __init__(self, found: Sequence[Reason]) -> None:
        self.findings, self.reasons = list(found), list(map(reason_text, found))
        super().__init__("\n  ".join(["the comparison is refused:", *self.reasons]))

    def __reduce__(self) -> tuple[type, tuple[list[Reason]]]:
        """So that a refusal can come back from another process."""
        return Refused, (self.findings,)


def reason_text(reason: Reason) -> str:
    match reason:
        case findings.LapseOutside(years, covered):
            lapses = f"lapses of {covered[0]:g} to {covered[1]:g} years"
            return f"the system is calibrated on {lapses}, so it gives no ratio for {years:g}"
        case findings.GenderOutside(gender):
            return f"the system is calibrated on no {GENDERS[gender]} speakers"
        case findings.AgeOutside(name, age, covered):
            ages = f"ages of {covered[0]:.3g} to {covered[1]:.3g}"
            return f"{name}: the speaker's age is {age:.3g}, and the system is calibrated on {ages}"
        case findings.OtherAgesOutside(younger, older):
            return f"the speaker's other age is {younger:.3g} or {older:.3g}, and the system knows neither age"
        case findings.BirthsDisagree(earliest, latest):
            return f"the dates and ages disagree: they put the birth in {earliest:.0f} and in {latest:.0f}"
        case findings.TooLittleSpeech(name, seconds, needed):
            return f"{name}: too little speech: {seconds:g} s, and this system needs {needed:g} s"
        case findings.BandOutside(name, hertz, covered):
            bands = f"{covered[0]:.0f} to {covered[1]:.0f} Hz"
            return f"{name}: its bandwidth is {hertz:.0f} Hz, and the calibration's recordings have {bands}"
        case findings.SameAudio(first, first_time, second, second_time):
            harm = "it would count twice" if first.side == second.side else "a recording is no evidence about itself"
            return f"{_place(first, first_time)} and {_place(second, second_time)} hold the same audio; {harm}"
        case findings.SecondTalker(name, stretches):
            return (
                f"{name}: the voice at {_times(stretches)} seems to be another person's than the rest; "
                "give spans that hold one speaker, in a manifest for --case"
            )
        case findings.TwoPeople(few, rest):
            return (
                f"on the {few[0].side} side, the voice in {_spans(few)} seems to be another person's than in "
                f"{_spans(rest)}; a side must hold one speaker"
            )
        case findings.UnlikeRecording(name, oddness, limit):
            return (
                f"{name}: it is unlike the calibration's recordings, in its channel, its speech or its kind of voice: "
                f"{oddness:.1f} deviations from them, where the limit is {limit:.1f}. {RECALIBRATE} it"
            )
        case findings.DoubtfulLikeness(doubt, limit):
            return (
                "the two sides are unlike the calibration's pairs of one speaker, so their score may come from "
                f"conditions that they share: {doubt:.1f} deviations from those pairs, where the limit is "
                f"{limit:.1f}. {RECALIBRATE} them"
            )
        case findings.TooFewPeople(people, needed, gender):
            counted = f"{people} people{' of this gender' if gender else ''} with two sessions"
            return f"the calibration has {counted}, and a ratio needs {needed} or more. {MORE_PEOPLE}"
        case findings.NoLikeTrials(seconds, lapse):
            lacking = (
                f"of these bands whose lengths match {seconds[0]:.1f} s known and {seconds[1]:.1f} s questioned, or "
                "pieces of them"
                if lapse is None
                else f"like these at a lapse of {lapse:.3g} years"
            )
            return f"too few of the calibration's people have recordings {lacking}"
        case Unvalidated.TOO_FEW_PEOPLE:
            return f"the calibration has too few people of one gender to validate a ratio on. {MORE_PEOPLE}"
        case Unvalidated.AT_CHANCE:
            return "on held-out trials like this case, the system is not shown to do better than chance"


def caution_text(caution: Caution) -> str:
    match caution:
        case Notice():
            return NOTICES[caution]
        case findings.PerhapsSimulated(origin):
            return (
                f"The calibration data is described as: {origin}. The system does not record whether that data is "
                "real. A ratio from simulated data is no evidence about real people."
            )
        case findings.FactUnchecked(fact, is_stated):
            why = "the calibration's is not known" if is_stated else "the case states none"
            return f"The speaker's {fact} was not checked against the calibration's: {why}."
        case findings.OtherAgeDoubtful(age):
            return f"The ratio does not hold if the speaker was {age:.3g} at the other recording: give the dates."
        case findings.LapseExtrapolated(shortest):
            return f"The lapse is shorter than any trial's, which start at {shortest:.3g} years: it is extrapolated."
        case findings.LessSpeech(side, seconds, shortest):
            return (
                f"A {side} recording has {seconds:g} s of speech, and the calibration's had at least {shortest:g} s: "
                "the ratio may understate support for the same speaker."
            )
        case findings.MoreSessions(of_case, of_trials):
            return (
                f"The case has {of_case} known sessions, and the calibration's trials have {of_trials}: the ratio "
                "may be nearer to 1 than the evidence warrants."
            )
        case findings.TalkersUnchecked(name):
            return f"{name} is too short to be checked for a second talker."


def _place(recording: CaseRecording, seconds: float) -> str:
    """With the time as a player shows it."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{recording.name} ({recording.side}, at {minutes}:{tenths / 10:04.1f})"


def _times(stretches: Sequence[Sequence[float]]) -> str:
    """In seconds, as a case's spans are given, and rounded outwards."""
    return ", ".join(f"{math.floor(10 * start) / 10:g} to {math.ceil(10 * end) / 10:g} s" for start, end in stretches)


def _spans(recordings: Sequence[CaseRecording]) -> str:
    return " and ".join(f"{recording.name} ({_times(recording.bounds)})" for recording in recordings)
