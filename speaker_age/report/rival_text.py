"""The comparison of several systems across the years, in tables and sentences."""

from dataclasses import replace

from speaker_age.listing import in_a_row
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, FEWEST_TRIALS
from speaker_age.metrics.rivals import RivalPair, Rivals, Verdict
from speaker_age.report.quality_text import listed
from speaker_age.report.table import Column, Table, Worded
from speaker_age.report.words import percent, with_interval

DIGITS = 2
MOST_QUOTED = 4  # systems, on a first screen
RULE = (
    "A system is said to age better than another if its equal error rate rises less, and is also no higher when the "
    "recordings lie far apart. The difference must be larger than chance would give among this many pairs of systems "
    "(Holm's method). The intervals make no such allowance, so one can exclude 0 where the verdict is not clear."
)
VERDICTS = {
    Verdict.AGES_BETTER: "ages better",
    Verdict.WORSE_AT_LONG_LAPSES: "smaller rise, but more errors in the end",
    Verdict.NOT_ESTABLISHED: "no clear difference",
}
TOO_FEW = (
    f"That takes at least {FEWEST_SPEAKERS} people and {FEWEST_TRIALS} same-person trials with recordings close "
    "together in time, and as many with recordings far apart."
)


def _short(rivals: Rivals) -> str:
    return f"under {rivals.short_under:g} year{'s' * (rivals.short_under != 1)} apart"


def _long(rivals: Rivals) -> str:
    return f"{rivals.long_from:g} or more years apart"


def _ends(rivals: Rivals) -> str:
    return f"from recordings {_short(rivals)} to recordings {_long(rivals)}"


def _winner(rivals: Rivals) -> str | None:
    """The system that ages better than every other."""
    wins = [pair.system for pair in rivals.pairs if pair.verdict is Verdict.AGES_BETTER]
    return next((name for name in wins if wins.count(name) == len(rivals.systems) - 1), None)


def headline(rivals: Rivals) -> str:
    if not rivals.long_from:
        return "There is too little data to tell which system copes best with the years."
    if winner := _winner(rivals):
        return f'The system "{winner}" copes best with the years: its errors rise least over time.'
    if pair := next((pair for pair in rivals.pairs if pair.verdict is Verdict.AGES_BETTER), None):
        return (
            f'The system "{pair.system}" copes with the years better than "{pair.against}", but no system clearly '
            "beats all others."
        )
    return "No system clearly copes with the years better than another."


def brief(rivals: Rivals) -> list[str]:
    """The sentences under the headline."""
    if not rivals.long_from:
        return [TOO_FEW]
    quoted = list(rivals.systems.items())[:MOST_QUOTED]
    rises = (f'from {percent(own.short.value)} to {percent(own.long.value)} for "{name}"' for name, own in quoted)
    return [
        f"Going {_ends(rivals)}, the equal error rate changes {in_a_row(rises)}.",
        "That rate is the share of wrong decisions when false rejections and false acceptances are equally common.",
    ]


def advice(rivals: Rivals) -> list[str]:
    if winner := _winner(rivals):
        return [f'Of these systems, choose "{winner}" where recordings lie years apart.']
    return ["Choose among the systems by their overall errors, since none is shown to cope best with the years."]


def small_table(rivals: Rivals) -> Table:
    ends = [_short(rivals), _long(rivals)] if rivals.long_from else []
    columns = [Column("system"), *(Column(heading, digits=1) for heading in ("all trials", *ends))]
    rows: list[list[object]] = [
        [name + ", too optimistic" * bool(own.flaws), own.eer.value, *[own.short.value, own.long.value][: len(ends)]]
        for name, own in rivals.systems.items()
    ]
    if ends:
        columns.append(Column("clearly copes with the years better than"))
        better = [pair for pair in rivals.pairs if pair.verdict is Verdict.AGES_BETTER]
        for name, row in zip(rivals.systems, rows, strict=True):
            row.append(", ".join(pair.against for pair in better if pair.system == name) or "none")
    return Table(columns, rows, "Equal error rate in percent; lower is better")


def _by_lapse(rivals: Rivals) -> Table:
    columns = [Column(f"eer_{band}", str(band), DIGITS) for band in rivals.by_lapse]
    columns += [Column("eer_all", "all", DIGITS), Column("rise", digits=DIGITS)]
    rows = [[name, *own.by_lapse.values(), own.eer, own.rise] for name, own in rivals.systems.items()]
    return Table([Column("system"), *columns], rows)


def lapse_table(rivals: Rivals) -> Table:
    """Systems by lapse, and under them the size of each band."""
    table, sizes = _by_lapse(rivals), [*rivals.by_lapse.values(), rivals.size]
    counts = [
        ["same-person trials", *(size.targets for size in sizes), ""],
        ["people", *(size.speakers for size in sizes), ""],
    ]
    caption = "Equal error rate (EER) in percent, by the years between the two recordings, with 95% intervals"
    if rivals.long_from:
        caption += f". The rise is in percentage points, {_ends(rivals)}"
    if any(size.speakers < FEWEST_SPEAKERS for size in sizes):
        caption += f". A figure from fewer than {FEWEST_SPEAKERS} people has no interval"
    return Table(table.columns, [*table.rows, *counts], caption)


def pairs_table(rivals: Rivals) -> Table:
    long = f"EER, {rivals.long_from:g}+ years" if rivals.long_from else "EER, far apart"
    columns = [Column("system"), Column("against"), Column("eer_all", "EER, all trials", DIGITS)]
    columns += [Column("eer_long", long, DIGITS), Column("rise", digits=DIGITS), Column("verdict")]
    rows = [
        [pair.system, pair.against, pair.eer, pair.long, pair.rise, Worded(pair.verdict, VERDICTS[pair.verdict])]
        for pair in rivals.pairs
    ]
    caption = (
        "Differences between the systems, in percentage points, with 95% intervals. A figure under 0 favours the first "
        "system of the row"
    )
    return Table(columns, rows, caption)


def findings(rivals: Rivals) -> list[str]:
    if not rivals.long_from:
        return [f"Which system ages best cannot be told. {TOO_FEW}"]
    established = [pair for pair in rivals.pairs if pair.verdict is not Verdict.NOT_ESTABLISHED]
    return [_finding(pair, rivals) for pair in established] or [
        f"No system is shown to age better than another, {_ends(rivals)}."
    ]


def _finding(pair: RivalPair, rivals: Rivals) -> str:
    ours, theirs = (rivals.systems[name].rise.value for name in (pair.system, pair.against))
    rises = (
        f"Its equal error rate changes by {ours:+.{DIGITS}f} percentage points {_ends(rivals)}, and that of "
        f"{pair.against} by {theirs:+.{DIGITS}f}. The difference is {with_interval(pair.rise, DIGITS)}."
    )
    if pair.verdict is Verdict.AGES_BETTER:
        return f"{pair.system} ages better than {pair.against}. {rises}"
    return (
        f"{pair.system} has a smaller rise in errors than {pair.against}. {rises} But {pair.system} makes more errors "
        "when the recordings lie far apart, and a poor system's errors have less room to rise, so it is not said to "
        "age better."
    )


def unscored(rivals: Rivals) -> list[str]:
    if not rivals.unscored:
        return []
    lacking = in_a_row(f"{name} lacks {count}" for name, count in rivals.unscored.items())
    shared = rivals.size.targets + rivals.size.nontargets
    return [f"The systems are compared only on the {shared} trials that all of them have scored: {lacking}."]


def caveats(rivals: Rivals) -> list[str]:
    found = unscored(rivals)
    if rivals.equipment_changed:
        changed = listed(rivals.equipment_changed)
        found.append(
            f"The equipment changed with the years, in {changed}, and each system's rise includes that change."
        )
    return found + [
        f"The errors of {name} are too optimistic to be compared, because {'; '.join(own.flaws)}."
        for name, own in rivals.systems.items()
        if own.flaws
    ]


def notes(rivals: Rivals) -> list[str]:
    if not rivals.long_from:
        return [*caveats(rivals), RULE]
    rise = (
        f"The rise, and the rates at the top of this report, come from two groups of trials: all {_short(rivals)}, "
        f"and all {_long(rivals)}. A group's rate can differ a little from the nearest column's, because a group may "
        "hold more trials. For example, a band of years that has only impostor trials gets no column in the table, but "
        "its trials count in the group."
    )
    return [*caveats(rivals), rise, RULE]


def files(rivals: Rivals, origin: str) -> dict[str, bytes]:
    """The LaTeX and CSV files, by name. Each one states where the data comes from, and the caveats."""
    remarks = [*[f"Data: {origin}."] * bool(origin), *caveats(rivals)]
    source: dict[str, object] = {"short_under": rivals.short_under, "long_from": rivals.long_from, "origin": origin}
    source["notes"] = " ".join(caveats(rivals))

    def latex(table: Table, *notes: str) -> bytes:
        return replace(table, caption=" ".join([f"{table.caption}.", *notes, *remarks])).latex(narrow=True).encode()

    rise = [f"The rise is {_ends(rivals)}."] if rivals.long_from else []
    return {
        "table.tex": latex(lapse_table(rivals)),
        "system-pairs.tex": latex(pairs_table(rivals), *rise, RULE),
        "systems-by-lapse.csv": _by_lapse(rivals).labelled({}, source).csv(),
        "system-pairs.csv": pairs_table(rivals).labelled({}, source).csv(),
    }
