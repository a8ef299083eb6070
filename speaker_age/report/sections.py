"""The detail that follows a report's first screen, in the order in which readers need it.

A section is made once, and is then folded on the page, or printed as text.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from speaker_age.listing import in_a_row
from speaker_age.report import (
    audit_effect,
    audit_text,
    drift_text,
    findings,
    quality_text,
    rival_text,
    text,
    voice_text,
)
from speaker_age.report import results as tables
from speaker_age.report.answer import data, methods
from speaker_age.report.content import MOST_SPEAKERS, ArchiveSettings
from speaker_age.report.results import Results
from speaker_age.report.table import Column, Table, printable
from speaker_age.report.words import counted, people


@dataclass(frozen=True)
class Note:
    """Small print, under a table."""

    words: str


@dataclass(frozen=True)
class Alert:
    words: str


@dataclass(frozen=True)
class Picture:
    """A plot with its title and caption. It is shown only if a plot of this name was drawn."""

    plot: str
    title: str
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    is_printed: bool = True  # in the text too, and not only on the page


Block = str | Note | Alert | Table | Picture | Section

GLOSSARY = {
    "Enrolment": "The recording by which a system learns a person's voice. To enrol again is to give a new one.",
    "Trial": "One comparison of an enrolment with a later or earlier recording, the test. In a same-person trial both "
    "are of one person. In an impostor trial they are of two people.",
    "Score, threshold": "The score says how alike the two voices are. A trial is accepted if its score reaches the "
    "threshold.",
    "False rejection": "A same-person trial that is rejected. FRR is the share of such trials that are.",
    "False acceptance": "An impostor trial that is accepted. FAR is the share of such trials that are.",
    "Equal error rate": "The error rate at the threshold where the FRR equals the FAR. EER for short.",
    "Half total error rate": "The mean of the FRR and the FAR, at the system's own threshold. HTER for short.",
    "Session": "The recordings of one occasion, which share a room, a microphone and the day's voice.",
    "Lapse": "The years between the two recordings of a trial.",
    "Drift": "The change in a person's same-person scores as the lapse grows.",
    "Equipment": "All that is known of how a recording was made, such as its microphone, noise, bandwidth and length. "
    "Also called the channel.",
    "System, method": "One way of scoring and deciding the trials. A word in round brackets after a method's name is "
    "only its short name in the plots and files, and not a verdict.",
    "Embedding": "The vector of numbers by which a speaker model describes the voice in a recording.",
    "Template": "A person's stored voice, which is made at enrolment.",
    "Likelihood ratio": "How many times more probable a score is for one person than for two different people. To "
    "calibrate scores is to turn them into such ratios.",
    "Held out": "Kept out of training, so that a test on those people is fair.",
    "Score normalisation": "Measuring a score against the scores that the same recordings get with other people's "
    "voices. S-norm is one way to do that.",
    "Control": "A system that is there only as a check on another, and is not meant for use.",
    "95% interval": "The range in which the true value probably lies, given how few or how many people were tested. "
    "Tables show it in square brackets.",
}
UNSURE_POINTS = "Vertical lines are 95% intervals. A hollow point rests on too few people to have one."


def sections(results: Results, settings: Sequence[ArchiveSettings] = ()) -> list[Section]:
    """The report's sections. One that has nothing to show is left out."""
    found = [
        Section("Words used in this report", [_pairs(GLOSSARY.items())], is_printed=False),
        _section("Which system ages best", _rivals(results)),
        _section("This run beside the paper's results", _paper(results), is_printed=False),
        _section("How fast the voices change", _drift(results)),
        _section("The data's problems", _problems(results)),
        _section("Which methods help" if len(results.systems) > 1 else "Errors over the years", _gains(results)),
        _section("Error rates and thresholds", _error_rates(results)),
        _section("Recording equipment and quality", _equipment(results)),
        _section("What changes in the voices: pitch, hoarseness and pace", _voice(results)),
        _section("Each person's scores", _people(results), is_printed=False),
        _section("Costs, and the scores as likelihood ratios", _costs(results), is_printed=False),
        _section("Every figure of each system", _each_system(results), is_printed=False),
        _section("How the figures were made", _method(results, settings)),
    ]
    return [section for section in found if section.blocks]


def _section(title: str, blocks: Iterable[Block], is_printed: bool = True) -> Section:
    return Section(title, [block for block in blocks if block], is_printed)


def _pairs(rows: Iterable[tuple[str, object]], caption: str = "") -> Table:
    return Table([Column(""), Column("")], list(rows), caption)


def _rivals(results: Results) -> Iterator[Block]:
    if rivals := results.rivals:
        yield from rival_text.findings(rivals)
        yield from (rival_text.lapse_table(rivals), rival_text.pairs_table(rivals))
        yield from map(Note, rival_text.notes(rivals))


def _paper(results: Results) -> Iterator[Block]:
    if (paper := results.plan.paper) and (table := methods.paper_table(results, paper)):
        yield from (table, Note(methods.paper_note(paper)))


def _drift(results: Results) -> Iterator[Block]:
    if name := results.drifting_system or next(iter(results.drift), None):
        drift = results.drift[name]
        yield f"This section is about {results.plan.named(name)}."
        yield from drift_text.headlines(drift)
        if drift.nontarget_deviation and drift.score_per_decade_unadjusted.interval:
            yield Note(
                f"One standard deviation is {drift.nontarget_deviation:.3g} in the score's own units. The bars at the "
                "top of this report are in the score's own units, and show a fall as a positive number."
            )
        yield Picture("drift", "Scores and rejections against the years", drift_text.PLOT_CAPTION)
        yield from drift_text.tables(drift)
        yield from map(Note, drift_text.footnotes(drift))


def _problems(results: Results) -> Iterator[Block]:
    audit, warnings = results.plan.audit, findings.warnings(results)
    yield from data.problems(results) or [data.all_clear(results)]
    yield from map(Alert, warnings)
    if not audit:
        return
    yield audit_text.WHAT_IT_IS
    yield from audit_text.summary(audit)
    if effect := results.audit_effect:
        yield from (audit_effect.finding(effect), audit_effect.table(effect), Note(audit_effect.NOTE))
    for title, rows, advice in audit_text.tables(audit):
        yield Section(title, [rows, Note(advice)], is_printed=False)
    if audit.findings:
        yield from map(Note, [*audit_text.scale_note(audit), audit_text.WHERE_TO_LISTEN])


def _gains(results: Results) -> Iterator[Block]:
    plan = results.plan
    if "best" in results.systems and "best" in plan.labels:
        yield Note('The word "best" in round brackets is only the short name of a method, and not a verdict.')
    yield from findings.gains(results)
    key = findings.descriptions(results)
    yield _pairs(((plan.named(name), words) for name, words in key.items()), "What each system is")
    if gains := tables.gains_table(results):
        yield gains
        yield Note(
            "To make the comparison fair, each system's threshold is moved until it accepts exactly that share of "
            "impostors, so these rates can differ a little from those in other tables. A system is called better or "
            "worse only if the difference is more than chance would give when this many systems are tried. The "
            "difference must also be large enough to matter: more than a twentieth of the other system's rate."
        )
        if len({found.far for found in results.claims.gains.values()}) > 1:
            yield Note(
                "The share of impostors differs between rows because their lists of trials differ. A list with few "
                "impostor trials cannot measure a low share, so it is compared at a higher one."
            )
    if years := tables.years_table(results):
        yield from (years, Note(text.THIN_BANDS))
        if told := results.short_of_impostors:
            yield Note(_told_the_years(told))
    yield Picture("lapse", "Errors against the years", f"{UNSURE_POINTS}{_equipment_remark(results)}")
    yield tables.comparisons_table(results)


def _told_the_years(names: Sequence[str]) -> str:
    return (
        f"The dashes for {in_a_row(names)} are for lack of impostor trials. Such a system takes the years as an input, "
        "so each of its impostor trials is given a random number of years, and counts only in the column for those "
        "years. By chance, a column can then get too few."
    )


def _equipment_remark(results: Results) -> str:
    remark = " The equipment changed with the years, and this plot includes that change, so it need not show ageing."
    return remark * bool(results.equipment.changed)


def _error_rates(results: Results) -> Iterator[Block]:
    plan, quoted = results.plan, results.quoted_system
    counts = (results.systems[quoted] if quoted else results.first).overall
    enrolled = (
        people(counts.speakers) if results.method.bootstrap.unit == "speaker" else counted(counts.speakers, "enrolment")
    )
    yield from findings.error_rate(results)
    yield (
        f"{'That rate rests on' if quoted else 'There are'} {counted(counts.targets, 'same-person trial')} and "
        f"{counted(counts.nontargets, 'impostor trial')}. They test {enrolled}, not counting those who serve only as "
        "impostors."
    )
    yield tables.main_table(results)
    yield from map(Note, findings.footnotes(results) + findings.threshold_notes(results))
    if plan.detail:
        yield tables.lapse_table(results, plan.detail)
        yield Note(
            "An impostor trial counts in every row if the years between its two recordings are unknown. That is so for "
            "all impostor trials if the data gives people's ages, and no calendar dates."
        )
    yield from (tables.split_table(results, name) for name in plan.settings.by)
    yield from map(Note, text.thin_band_notes(results.systems.values()))
    yield Picture(
        "det",
        "False rejections against false acceptances (DET curves)",
        "Each curve shows one system at every possible threshold. The nearer a curve is to the lower left corner, the "
        "better the system. It crosses the diagonal at about its equal error rate.",
    )
    yield Picture("age", "Errors against age", f"The age is the person's at enrolment. {UNSURE_POINTS}")


def _equipment(results: Results) -> Iterator[Block]:
    yield from quality_text.account(results.equipment)
    if quality := tables.quality_table(results):
        yield quality
        yield Note(
            "The rows sort the trials by their two recordings, the enrolment and the test. No row gets a threshold of "
            "its own. Poor recordings are often poor in several ways, so a row's errors need not be caused by the "
            "measure that it names."
        )


def _voice(results: Results) -> Iterator[Block]:
    if not (voice := results.voice):
        return
    yield from voice_text.findings(voice)
    yield from (voice_text.trends_table(voice), Note(voice_text.KEY), Note(voice_text.trends_note(voice)))
    if voice.links:
        yield from (voice_text.links_table(voice), Note(voice_text.links_note(voice)))
    yield Picture("voice", "Each person's voice over the years", voice_text.COURSES)


def _people(results: Results) -> Iterator[Block]:
    first = next(name for name in results.systems if name in results.plan.plotted)
    ranked_by = f" with the system {first}, and not with {results.drifting_system} as in the earlier table"
    ranked_by *= results.drifting_system not in (None, first)
    if results.method.bootstrap.unit == "speaker":
        yield "The file report/speakers.csv has every person's error rates under every system."
    yield Picture(
        "speakers",
        "A few people's scores over the years",
        "Each column is a person, each row a system, and each point a trial. Unless --plot-speaker named others, the "
        f"people are those whose scores fall fastest{ranked_by}. The black line is the threshold, and points above it "
        "are accepted. If the threshold differs between trials, a grey band shows its range. If a row's axis says "
        '"margin", that system decides by a trained rule, such as a calibration or a classifier, and the height of a '
        "point is how far the trial is from being rejected. Impostor trials whose recordings lie further apart than "
        f"those of any same-person trial are drawn at the right edge.{_equipment_remark(results)}",
    )
    yield Picture(
        "every-speaker",
        "More people's scores",
        f"Up to {MOST_SPEAKERS} people have a narrow strip each, starting with the person whose scores fall "
        f"fastest{ranked_by}. Within a strip, the years between the recordings grow from left to right.",
    )


def _costs(results: Results) -> Iterator[Block]:
    yield from (tables.cost_table(results), Note(text.figure_note(text.COSTS)), Note(text.cost_note(results.method)))
    if names := [name for name, own in results.systems.items() if not own.calibrated]:
        yield Note(f"The scores of these systems are not marked as calibrated: {', '.join(names)}. {text.UNCALIBRATED}")
    yield Picture(
        "tippett",
        "How the scores are spread (Tippett plots)",
        "Each curve is the share of trials that reach the value on the horizontal axis. The further apart the two "
        "curves are, the better. For well calibrated likelihood ratios, the gap between them is widest near 0.",
    )


def _each_system(results: Results) -> Iterator[Block]:
    if len(results.drift) > 1:
        yield Note(
            "Do not rank the systems by their drift. A poor system's scores have less far to fall, so a small drift "
            "need not mean that a system copes well with ageing. Rank them by their errors."
        )
    if results.drift_left_out:
        yield Note(
            f"The drift is not measured for {in_a_row(results.drift_left_out)}. Drift cannot be measured in "
            "scores that were computed from the years between the recordings, or in scores that are not finite numbers."
        )
    for name, summary in results.systems.items():
        blocks: list[Block] = [
            f"Trials are decided by {summary.decision.description}.",
            *text.condition_tables(summary),
        ]
        if (drift := results.drift.get(name)) and name != results.drifting_system:
            blocks += [*drift_text.headlines(drift), *drift_text.tables(drift), *map(Note, drift_text.footnotes(drift))]
        yield Section(results.plan.named(name), blocks)


def _method(results: Results, settings: Sequence[ArchiveSettings]) -> Iterator[Block]:
    plan = results.plan
    yield from (note for note in plan.notes if note not in plan.problems)
    yield from findings.decision_notes(results)
    yield Picture(
        "ages",
        "Ages of the people who trained the systems",
        "A person counts once at each age at which they were recorded. The genders are stacked on each other.",
    )
    columns = [Column("file"), Column("stage", "made by the stage"), Column("options", "with these options")]
    if rows := [[own.name, own.stage, own] for own in settings]:
        yield Section("Settings", [Table(columns, rows)], is_printed=False)


def as_text(section: Section) -> str:
    """A section as plain text. Pictures and inner sections are left out: they are only on the page."""
    parts = [f"{section.title}\n{'-' * len(section.title)}"]
    for block in section.blocks:
        if isinstance(block, Table):
            parts.append(f"\n{block.text()}\n")
        elif isinstance(block, Note | Alert):
            parts.append("WARNING: " * isinstance(block, Alert) + printable(block.words))
        elif isinstance(block, str):
            parts.append(printable(block))
    return "\n".join(parts).replace("\n\n\n", "\n\n").rstrip() if len(parts) > 1 else ""
