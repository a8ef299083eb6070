"""The reasons for a refusal, the ways forward, and the cautions on a ratio, in words."""

import math
from collections.abc import Sequence

from speaker_age.errors import examples
from speaker_age.protocol.trials import GENDERS
from speaker_age.systems.casework import findings
from speaker_age.systems.casework.case import CaseRecording
from speaker_age.systems.casework.findings import Caution, Notice, Reason, Unvalidated
from speaker_age.systems.casework.guards import LEAST_SECONDS

MEASURE_WORDS = {  # each measure's name, unit and decimals
    "snr": ("signal-to-noise ratio", "dB", 0),
    "bandwidth": ("bandwidth", "Hz", 0),
    "reverberation": ("reverberation time", "s", 2),
    "clipping": ("clipping", "%", 1),
}
MOST_TURNS = 8  # of a talker, in a message
BUILD_A_SYSTEM = (
    "Build a system in this case's conditions with the command below. (Without a checkout, `speaker-age new-recipe "
    "casework DIR` writes the recipe.) POPULATION.csv has the columns path and speaker, and lists two sessions or more "
    "of each of 20 or more people of the speaker's gender."
)
GOOD_RECORDINGS = (
    "Their recordings must be at least as good as the case's, since they can be degraded but not improved."
)
DATES_OR_ACCEPTANCE = (
    "Time passed between the case's recordings, so a population without a column date also needs "
    "--accept-unvalidated-ageing."
)
NOTICES = {
    Notice.SIMULATED: "The calibration data is simulated or synthetic: this ratio is no evidence about real people.",
    Notice.AT_BOUND: (
        "The ratio is held at this system's limit. The score alone would give a stronger ratio, but the calibration "
        "has too few trials to support one."
    ),
    Notice.NO_TRIALS_KEPT: (
        "The system keeps no trials, so its calibration is not matched to this case, and the ratio has no interval "
        "and no validation. Pack it again with pack-system --data."
    ),
    Notice.NO_QUALITY_KEPT: (
        "The system keeps no measures of its recordings' quality, so the case's noise and reverberation were not "
        "checked. If they differ from the calibration's, the ratio can mislead. The recipe egs/casework builds a "
        "system that matches the case in noise and reverberation."
    ),
    Notice.GENDERS_POOLED: (
        "The population's genders are not known. If it holds both men and women, the ratio overstates support for the "
        "same speaker as against another speaker of the same gender. Give the population a column gender."
    ),
    Notice.NO_LAPSE_GIVEN: (
        "Ageing is not validated for this case: it states no dates, so the ratio does not allow for the time between "
        "its recordings. If that time is longer than in the calibration's trials, the ratio does not hold."
    ),
    Notice.NO_LAPSE_FOLLOWS: (
        "Ageing is not validated for this case. Only some of the recordings have a date, so the time between them is "
        "unknown and the ratio does not allow for it."
    ),
    Notice.LAPSE_UNUSED: (
        "The ratio does not allow for the time between the recordings, since the stored calibration needs facts that a "
        "case does not have. Pack the system again with pack-system --data."
    ),
    Notice.SHARED_SESSION: (
        "The known and the questioned speech share a session, which no trial of the calibration does. So the ratio "
        "may overstate support for the same speaker."
    ),
}


def measure_text(measure: str, values: Sequence[float]) -> str:
    """A measure of quality with its unit, as one value or as a range."""
    _, unit, decimals = MEASURE_WORDS[measure]
    return " to ".join(dict.fromkeys(f"{value:.{decimals}f}" for value in values)) + f" {unit}"


def lapse_text(years: float) -> str:
    number, unit = (f"{years:.3g}", "year") if years >= 0.25 or not years else (f"{365.25 * years:.2g}", "day")
    return f"{number} {unit}{'s' * (number != '1')}"


def reason_text(reason: Reason) -> str:
    match reason:
        case findings.LapseOutside(years, covered):
            lapses = f"recordings {covered[0]:g} to {covered[1]:g} years apart"
            return f"the system covers {lapses}, so it gives no ratio for {years:g} years"
        case findings.AgeingUnvalidated(years, longest):
            return f"the recordings are {lapse_text(years)} apart, and ageing was not validated: {_no_ageing(longest)}"
        case findings.GenderOutside(gender):
            return f"the system is calibrated on no {GENDERS[gender]} speakers"
        case findings.AgeOutside(name, age, covered):
            ages = f"ages of {covered[0]:.3g} to {covered[1]:.3g}"
            return f"{name}: the speaker's age is {age:.3g}, and the system is calibrated on {ages}"
        case findings.OtherAgesOutside(younger, older):
            return (
                f"at the other recording the speaker was either {younger:.3g} or {older:.3g}, and the system is "
                "calibrated on neither age"
            )
        case findings.BirthsDisagree(earliest, latest):
            return f"the dates and ages disagree: they put the birth in {earliest:.0f} and in {latest:.0f}"
        case findings.TooLittleSpeech(name, seconds, needed):
            return f"{name}: too little speech: {seconds:g} s, and this system needs {needed:g} s"
        case findings.RateTooLow(name, rate, needed):
            return f"{name}: sampled at {rate} Hz, below the {needed} Hz of the calibration's recordings"
        case findings.QualityOutside(name, measure, value, covered):
            own, theirs = measure_text(measure, [value]), measure_text(measure, covered)
            return f"{name}: its {MEASURE_WORDS[measure][0]} is {own}, and the calibration's recordings have {theirs}"
        case findings.SameAudio(first, first_time, second, second_time):
            harm = "it would count twice" if first.side == second.side else "a recording is no evidence about itself"
            return f"{_place(first, first_time)} and {_place(second, second_time)} hold the same audio; {harm}"
        case findings.SecondTalker(name, talkers):
            turns = (f"talker {each.number} speaks at {turns_text(each.turns, MOST_TURNS)}" for each in talkers)
            return f"{name} seems to hold {len(talkers)} talkers: {'; '.join(turns)}"
        case findings.TwoPeople(few, rest):
            return (
                f"on the {few[0].side} side, the voice in {_spans(few)} seems to be another person's than in "
                f"{_spans(rest)}; a side must hold one speaker"
            )
        case findings.UnlikeRecording(name, oddness, limit):
            return (
                f"{name}: it is unlike the calibration's recordings, perhaps in its language, its channel or its "
                f"kind of voice: {oddness:.1f} standard deviations from them, where the limit is {limit:.1f}"
            )
        case findings.DoubtfulLikeness(doubt, limit):
            return (
                "the two recordings are alike in other ways than the calibration's same-speaker pairs are, so their "
                "score may come from "
                f"conditions that they share: {doubt:.1f} standard deviations from those pairs, where the "
                f"limit is {limit:.1f}"
            )
        case findings.TooFewPeople(people, needed, gender):
            counted = f"{people} people{' of this gender' if gender else ''} with two sessions"
            return f"the calibration has {counted}, and a ratio needs {needed} or more"
        case findings.NoLikeTrials(seconds, lapse):
            lacking = (
                f"of the case's bandwidths whose lengths match {seconds[0]:.1f} s known and {seconds[1]:.1f} s "
                "questioned, or pieces of them"
                if lapse is None
                else f"like these that are {lapse_text(lapse)} apart"
            )
            return f"too few of the calibration's people have recordings {lacking}"
        case Unvalidated.TOO_FEW_PEOPLE:
            return "the calibration has too few people of one gender to validate a ratio on"
        case Unvalidated.AT_CHANCE:
            return "on test trials like this case, the system is not shown to do better than chance"


def _no_ageing(longest: float | None) -> str:
    if longest is None:
        return "the population's recordings have no dates"
    return f"no two sessions of one person in the population are more than {lapse_text(longest)} apart"


def ways_forward(reasons: Sequence[Reason], command: str, needs_dates: bool) -> list[str]:
    """What the examiner can do. `command` runs egs/casework on this case, and comes last, on a line of its own.

    `needs_dates`: the case has a lapse, for which egs/casework would refuse a population without dates.
    """
    ways = [_way_forward(reason) for reason in reasons]
    texts = list(dict.fromkeys(own for own, _ in ways if own))
    if needs := list(dict.fromkeys(need for _, need in ways if need)):
        texts.append(" ".join([BUILD_A_SYSTEM, *needs, *[DATES_OR_ACCEPTANCE] * needs_dates]) + f"\n{command}")
    if all(map(findings.can_be_overruled, reasons)):
        texts.append("To get a ratio all the same, give --overrule with your reason. The page prints it at its top.")
    return texts


def _way_forward(reason: Reason) -> tuple[str, str]:
    """What to change in the case, and what a population for it must be like. Either may be empty."""
    match reason:
        case findings.BirthsDisagree():
            return "Correct the date or the age that is wrong, or leave it out.", ""
        case findings.SameAudio():
            return "Leave out one of the two recordings, or give spans that share no audio, in a table for --case.", ""
        case findings.SecondTalker():
            return (
                "Listen to those turns, and say which talker is your speaker: with --known-talker N or "
                "--questioned-talker N, or in the column talker_number of the case's table. Or give spans that hold "
                "only your speaker."
            ), ""
        case findings.TwoPeople():
            return "Leave out the recordings of the other person, or weigh them as a case of their own.", ""
        case findings.TooLittleSpeech(seconds=seconds) if seconds < LEAST_SECONDS:
            return "Give longer spans, or leave out the recording: no system is built for so little speech.", ""
        case findings.AgeingUnvalidated(years):
            accept = "If you accept a ratio that does not allow for ageing, give --accept-unvalidated-ageing."
            return accept, f"Their sessions must have dates that lie {lapse_text(years)} apart or more."
        case findings.LapseOutside(years) | findings.NoLikeTrials(lapse=float(years)):
            return "", f"Their sessions must have dates that lie about {lapse_text(years)} apart."
        case findings.AgeOutside() | findings.OtherAgesOutside():
            return "", "Their ages must include the speaker's."
        case findings.UnlikeRecording() | findings.DoubtfulLikeness():
            return "", "They must speak the case's language, in the case's style."
        case Unvalidated.AT_CHANCE:
            return "More speech or a better recording may help, and so may more people.", GOOD_RECORDINGS
    return "", GOOD_RECORDINGS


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
        case findings.PopulationDoesNotAge(longest, accepted):
            text = f"Ageing was not validated: {_no_ageing(longest)}."
            if accepted is not None:
                text += (
                    f" The examiner accepted that for recordings {lapse_text(accepted)} apart. Voices change with "
                    "the years, so the ratio may understate support for the same speaker."
                )
            return text
        case findings.LapseExtrapolated(shortest):
            return (
                f"The recordings are closer in time than those of any trial, which are at least {shortest:.3g} years "
                "apart. So the allowance for ageing is extrapolated."
            )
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
    """A place in a recording, with the time written as an audio player shows it."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{recording.name} ({recording.side}, at {minutes}:{tenths / 10:04.1f})"


def turns_text(stretches: Sequence[Sequence[float]], most: int = 200) -> str:
    """A talker's turns in seconds, rounded outwards, so that the user can copy them into a case's table."""
    return examples([f"{math.floor(10 * a) / 10:g} to {math.ceil(10 * b) / 10:g} s" for a, b in stretches], most)


def _spans(recordings: Sequence[CaseRecording]) -> str:
    return " and ".join(f"{recording.name} ({turns_text(recording.bounds)})" for recording in recordings)
