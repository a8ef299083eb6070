"""What changes in the voices, in words and tables. Nothing here names a cause."""

from collections.abc import Iterable

from speaker_age.frontend.voice.measures import MEASURES
from speaker_age.listing import in_a_row
from speaker_age.metrics.intervals import FEWEST_SPEAKERS
from speaker_age.metrics.voice_trends import EVERYONE, Courses, Link, Trend, VoiceChanges
from speaker_age.report import quality_text
from speaker_age.report.table import Column, Table, Worded
from speaker_age.report.words import PEOPLE

WORDS = {  # each measure's name, its unit, and the unit of a change in it
    "f0_median": ("pitch", "Hz", "%"),
    "f0_range": ("pitch range", "semitones", "semitones"),
    "f1": ("first formant", "Hz", "%"),
    "f2": ("second formant", "Hz", "%"),
    "f3": ("third formant", "Hz", "%"),
    "jitter": ("jitter", "%", "percentage points"),
    "shimmer": ("shimmer", "%", "percentage points"),
    "hnr": ("harmonics-to-noise ratio", "dB", "dB"),
    "speech_rate": ("speech rate", "syllables a second", "%"),
}
KEY = (
    "Formants are the resonances of the throat and mouth. Jitter and shimmer are small irregularities in pitch and "
    "loudness. A hoarse voice has more of both, and a lower harmonics-to-noise ratio."
)
FINDINGS = {  # the readers' words for those in the CSV files
    "not established": "no clear change",
    "inseparable from the equipment": "cannot be told from the equipment",
}
NO_CAUSE = (
    "None of this shows a cause. A measure and the scores may both follow something else, such as health, mood or the "
    "kind of speech."
)
COURSES = (
    "Each thin line joins one person's recordings. A thick line is the average change within a person, with the "
    "equipment allowed for. It is dashed if that change could be chance. The file report/voice-people.csv has the "
    "measures of each recording."
)


def findings(voice: VoiceChanges) -> list[str]:
    if all(trend.p_value is None for trend in voice.trends):
        if any(trend.speakers >= FEWEST_SPEAKERS and trend.per_decade_unadjusted.interval for trend in voice.trends):
            return ["The changes in the voices cannot be told apart from the changes in the equipment."]
        return [f"Changes in the voices cannot be measured. That takes {FEWEST_SPEAKERS} people recorded at two times."]
    net = "with the equipment allowed for" if voice.equipment else "with no allowance for the equipment"
    if not (changes := _changes(voice)):
        return [f"No measure of the voice, such as pitch or speech rate, clearly changes with the years, {net}."]
    lines = [f"In ten years, {net}, a person's voice changes as follows: {'; '.join(changes)}."]
    if falling := [WORDS[link.measure][0] for link in voice.links if link.goes_with_fall]:
        return [
            *lines,
            f"The more two recordings of a person differ in {in_a_row(falling, 'or')}, the lower they score. So these "
            "changes may be behind the fall in scores, though that is not proved.",
        ]
    return [*lines, "None of these changes is shown to be linked to a fall in scores."]


def _changes(voice: VoiceChanges) -> list[str]:
    """The clear changes: for each gender if either has one, and otherwise for everyone."""
    changes = []
    for measure, (name, _, unit) in WORDS.items():
        found = [trend for trend in voice.trends if trend.measure == measure and trend.established]
        sizes = [
            f"{trend.per_decade.value:+.{_digits(trend)}f}{'' if unit == '%' else ' '}{unit} for {PEOPLE[trend.group]}"
            for trend in [trend for trend in found if trend.group != EVERYONE] or found
        ]
        changes += [f"{name}, {' and '.join(sizes)}"] * bool(sizes)
    return changes


def _digits(trend: Trend) -> int:
    return 1 if MEASURES[trend.measure].is_relative else 2


def _label(measure: str) -> str:
    return f"{WORDS[measure][0]} ({WORDS[measure][2]})"


def trends_table(voice: VoiceChanges) -> Table:
    def verdict(trend: Trend) -> str:
        if trend.per_decade.value is None:
            return "inseparable from the equipment" if trend.per_decade_unadjusted.interval else "too few people"
        return "not established" if not trend.established else "falls" if trend.per_decade.value < 0 else "rises"

    columns = [Column("measure"), Column("gender"), Column("people"), Column("per_decade", "change in ten years", 2)]
    columns += [Column("per_decade_unadjusted", "the same, with no allowance for equipment", 2), Column("finding")]
    rows = [
        [
            *(_label(own.measure), Worded(own.group, PEOPLE[own.group]), own.speakers, own.per_decade),
            *(own.per_decade_unadjusted, Worded(verdict(own), FINDINGS.get(verdict(own), verdict(own)))),
        ]
        for own in voice.trends
    ]
    return Table(columns, rows, "How a person's voice changes with the years")


def links_table(voice: VoiceChanges) -> Table:
    def verdict(link: Link) -> str:
        if link.goes_with_fall or not link.established:
            return "goes with the fall over the years" if link.established else "not established"
        return f"goes with {'lower' if link.score_change.high < 0 else 'higher'} scores"

    columns = [Column("measure"), Column("trials"), Column("typical_difference", "typical difference", 2)]
    columns += [Column("score_change", "change in score, in the score's own units", 3), Column("finding")]
    rows = [
        [
            *(_label(own.measure), own.trials, own.typical_difference, own.score_change),
            Worded(verdict(own), verdict(own) if own.established else "no clear link"),
        ]
        for own in voice.links
    ]
    caption = f"How the score of {voice.system} changes when two recordings of a person differ by a typical amount"
    return Table(columns, rows, caption)


def trends_note(voice: VoiceChanges) -> str:
    net = f"The change in ten years allows for the recordings' {quality_text.listed(voice.equipment)}. "
    net += "Each row allows only for those that visibly affect its measure. If none does, the two columns are equal. "
    return (
        f"{net * bool(voice.equipment)}If the recordings span under ten years, the change is scaled up to ten. The "
        "row for everyone is fitted by itself, so it need not lie between the men's and the women's. "
        f"{_many(voice.trends)}"
    )


def links_note(voice: VoiceChanges) -> str:
    with_fall = (
        'The finding "goes with the fall over the years" means that, besides this, the measure changes with the years '
        "while the scores fall. "
    )
    return (
        "This compares one person's pairs of recordings with each other, allowing for the years between them and for "
        "the equipment. A measure is linked to the score if two recordings that differ more in it score lower. "
        f"{with_fall * any(link.goes_with_fall for link in voice.links)}{_many(voice.links)} {NO_CAUSE}"
    )


def _many(tests: Iterable[Trend | Link]) -> str:
    count = sum(test.p_value is not None for test in tests)
    return (
        f"Among {count} rows, a few intervals can exclude 0 by chance. The last column allows for that (Holm's "
        "method), so it may call a result not clear although its interval excludes 0."
    )


def people_table(courses: Courses) -> Table:
    names = [courses.speakers[speaker] for speaker in courses.speaker]
    numbers = (own.round(4).tolist() for own in (courses.years, courses.age, *courses.values.values()))
    titles = "speaker", "gender", "years_since_first", "age", *courses.values
    return Table(list(map(Column, titles)), list(zip(names, courses.gender.tolist(), *numbers, strict=True)))
