"""A summary of tracking as sentences and tables, for the terminal."""

from collections.abc import Mapping

from speaker_age.metrics.intervals import FEWEST_TRIALS
from speaker_age.metrics.tracking_summary import Errors, Impostors, Rates, Tracking
from speaker_age.report.table import Column, Table
from speaker_age.report.text import THIN_BANDS, flaw_warnings
from speaker_age.report.words import counted, threshold_text, with_interval

MOST_LISTED = 10


def _policy(found: Tracking) -> str:
    threshold = f"The threshold is {found.threshold:.12g}, as you gave it."
    if found.asked_far:
        threshold = (
            f"The threshold is {threshold_text(found.threshold)}, to accept {found.asked_far:g}% of impostors. Each "
            "trial was judged by a threshold that was set without its two people."
        )
    least = found.update_threshold
    needed = "clearly exceeds the threshold" if least is None else f"also reaches {least:g}"
    updates = {
        "accepted": f"An accepted attempt updates the person's template if its score {needed}.",
        "verified": "Every visit by the right person updates their template.",
        "none": "No template is updated.",
    }
    text = f"{threshold} {updates[found.update]}"
    if found.check_after and found.update == "accepted":
        visits = counted(found.check_after, "rejected visit")
        text += f" After {visits} that sound like each other, the person's identity is checked by other means."
    return text


def _headlines(found: Tracking) -> list[str]:
    lines = [f"Data: {found.origin}"] if found.origin else []
    if (rates := found.all.frr) and found.update != "none":
        lines.append(
            f"With templates that are updated, the right person is rejected in {rates.tracked.value:.1f}% of trials. "
            f"With templates that never change, it is {rates.static.value:.1f}%."
        )
    lines += [
        f"There were {found.attempts} attempts on {found.models} templates. Of these, "
        f"{found.accepted['tracked']} were accepted, and {found.updates} updated a template. Fixed templates would "
        f"have accepted {found.accepted['static']}.",
        *[f"Another {found.probes} trials were only scored, and could update nothing."] * bool(found.probes),
        _policy(found),
    ]
    if (checks := found.identity_checks) and not checks.unanswered:
        lines.append(
            f"{checks.checks} identities were checked by other means, in {checks.share:.1f}% of the attempts. In "
            f"{checks.genuine} of these checks, it was the right person."
        )
    if impostors := found.impostors:
        lines.append(
            f"Impostors tried {impostors.histories} templates, and got their own voice into {impostors.joined} of "
            f"them, which is {with_interval(impostors.share, 2, '%')}. They were accepted by "
            f"{impostors.passed['tracked']} updated templates, and would have been by {impostors.passed['static']} "
            "fixed ones."
        )
    return lines


def _rates(caption: str, by_years: Mapping[str, Rates | None], overall: Rates | None, digits: int) -> str:
    """A table of the rates by years. A band with only a few trials has no rates."""
    systems = (
        Column(name, digits=digits) for name in ("fixed templates", "updated templates", "updated in random order")
    )
    columns = [Column("years since enrolment"), Column("trials"), *systems, Column("updated / fixed", digits=2)]
    rows = []
    for years, rates in {**by_years, "all": overall}.items():
        if rates:
            figures = [rates.static, rates.tracked, rates.shuffled, rates.against_static.ratio]
            is_stated = rates is overall or rates.trials >= FEWEST_TRIALS
            rows.append([years, rates.trials, *(figure if is_stated else None for figure in figures)])
    return Table(columns, rows, f"{caption}, in percent").text() if rows else ""


def _errors(found: Tracking) -> list[str]:
    parts: dict[str, Errors] = {str(band): errors for band, errors in found.by_lapse.items()}
    parts[f"{found.long_lapse.years:g} or more"] = found.long_lapse
    return [
        _rates("False rejections", {years: errors.frr for years, errors in parts.items()}, found.all.frr, 1),
        _rates("False acceptances", {years: errors.far for years, errors in parts.items()}, found.all.far, 3),
    ]


def _listing(table: Table) -> str:
    if not table:
        return f"{table.caption}: none."
    rest = f"\nand {len(table) - MOST_LISTED} more, which --json lists" if len(table) > MOST_LISTED else ""
    return table.head(MOST_LISTED).text() + rest


def _impostors(impostors: Impostors) -> str:
    columns = [Column("template"), Column("impostor's first update"), Column("date", digits=2), Column("updates")]
    columns += (Column(f"accepted afterwards: {whom}") for whom in ("the right person", "that impostor", "others"))
    rows = []
    for case in impostors.cases:
        first, later = case.updates[0], case.accepted_afterwards
        groups = later.genuine, later.same_impostor, later.other_impostors
        accepted = (f"{group.tracked} ({group.static}) of {group.trials}" for group in groups)
        rows.append([case.model, first.test, first.date, len(case.updates), *accepted])
    caption = "Templates that an impostor updated"
    caption += ". In parentheses is the number that a fixed template would have accepted" * bool(rows)
    return _listing(Table(columns, rows, caption))


def _lockouts(found: Tracking) -> str:
    people = {name: len({run.model for run in runs}) for name, runs in found.locked_out.items()}
    columns = [Column("template"), Column("rejected visits"), Column("since", digits=2), Column("until", digits=2)]
    rows = [
        [run.model, run.visits, run.since, "now" if run.until is None else run.until]
        for run in sorted(found.locked_out["tracked"], key=lambda run: -run.visits)
    ]
    caption = (
        f"People who were locked out, by {found.lockout} or more rejected visits in a row: {people['tracked']} with "
        f"updated templates, and {people['static']} with fixed ones"
    )
    return _listing(Table(columns, rows, caption)) if rows else f"{caption}."


def _due(found: Tracking) -> str:
    columns = [Column("template"), Column("reason"), Column("last update", digits=2)]
    return _listing(
        Table(columns, [[due.model, due.reason, due.last_update] for due in found.due], "People who should enrol again")
    )


def _open_checks(found: Tracking) -> str:
    if not found.identity_checks or not (asked := found.identity_checks.unanswered):
        return ""
    columns = [Column("template"), Column("attempt"), Column("date", digits=2)]
    rows = [[check.model, check.test, check.date] for check in asked]
    return _listing(Table(columns, rows, "Check these identities by other means"))


def _footnotes(found: Tracking) -> list[str]:
    notes = []
    if found.all.frr or found.all.far:
        notes.append(
            "Square brackets hold 95% intervals: the range in which the true value probably lies. They take the "
            "thresholds as fixed. Updating in random order is a control. If it does as well as updating in order of "
            "time, the gain comes from having more recordings, and not from following the voice as it ages."
        )
        notes.append(THIN_BANDS)
    elif found.attempts or found.probes:
        notes.append(
            "The trials have no labels, so no errors are counted, and every rejection counts towards a lock-out."
        )
    cases = [
        (
            found.models_by_age,
            "people have ages but no dates. An impostor's attempt is placed at the time when the person was as old as "
            "the impostor.",
        ),
        (found.before_enrolment, "trials are dated before their enrolment, and are scored against it without updates."),
        (found.undated_probes, "impostor trials have no date, and are scored against the final template."),
    ]
    return [*notes, *(f"{count} {words}" for count, words in cases if count), *flaw_warnings(found.flaws)]


def as_text(found: Tracking) -> str:
    blocks = [
        "\n".join(_headlines(found)),
        *_errors(found),
        _impostors(found.impostors) if found.impostors else "",
        _lockouts(found),
        _due(found),
        _open_checks(found),
        "\n".join(_footnotes(found)),
    ]
    return "\n\n".join(filter(None, blocks))
