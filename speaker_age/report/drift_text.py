"""A summary of drift as sentences and tables, for the terminal, the page and CSV files."""

import math
from collections.abc import Mapping

from speaker_age.metrics.drift_summary import Drift, GroupDrift, Passed, Threshold
from speaker_age.metrics.figures import Figure, as_json, json_text
from speaker_age.report.table import MOST_DIGITS, Column, Table, format_figure
from speaker_age.report.text import flaw_warnings

WORST_LISTED = 10
LONGEST_LAPSE = Column("longest_lapse", "longest lapse", 1)


def unit(drift: Drift) -> str:
    return "non-target deviations" if drift.nontarget_deviation else "units of the score"


def per_decade(drift: Drift) -> str:
    return format_figure(drift.per_decade if drift.nontarget_deviation else drift.score_per_decade, _digits(drift))


def _new_session(drift: Drift) -> str:
    return format_figure(drift.new_session if drift.nontarget_deviation else drift.score_new_session, _digits(drift))


def _digits(drift: Drift) -> int:
    """Scores come in any scale."""
    if drift.nontarget_deviation:
        return 2
    size = abs(drift.score_per_decade.value or drift.score_new_session.value or 1)
    return min(max(2 - math.floor(math.log10(size)), 0), MOST_DIGITS)


def _re_enrolment(drift: Drift) -> str:
    if not (found := drift.re_enrol):
        return "-"
    if found.passed is Passed.FROM_THE_START:
        return "already"
    beyond, lapses = f">{drift.supported_lapse:.1f}", (found.years.value, *(found.years.interval or ()))
    years, *ends = (beyond if lapse is None else f"{lapse:.1f}" for lapse in lapses)
    return f"{years} [{', '.join(ends)}]" if ends else years


def _threshold_line(point: Threshold) -> str:
    if point.decision:
        line = f"Decisions, as in every table: {point.decision}."
    elif point.asked_far is None:
        line = f"Threshold {point.threshold:.12g}, as given."
    else:
        line = f"Threshold {point.threshold:.12g}, set on these trials for a FAR of {point.asked_far:g}%."
    return line if point.far.value is None else f"{line} False accepts: {format_figure(point.far, 3)}%."


def headlines(drift: Drift) -> list[str]:
    lines = []
    if drift.score_new_session.value is not None:
        lines.append(f"A new session: {_new_session(drift)} {unit(drift)}.")
    if drift.score_per_decade.value is not None:
        lines.append(f"Each decade, within speakers: {per_decade(drift)} {unit(drift)}.")
    if drift.operating_point:
        lines.append(_threshold_line(drift.operating_point))
    if drift.re_enrol and (curve := drift.curve):
        limit = f"{drift.re_enrol.max_frr:g}%"
        advice = {
            Passed.FROM_THE_START: f"False rejections are over {limit} from the start, with {curve.frr[0]:.1f}% at the "
            f"shortest lapse ({curve.lapse[0]:.1f} years).",
            Passed.REACHED: f"Enrol again after {_re_enrolment(drift)} years, when false rejections pass {limit}.",
            Passed.NOT_REACHED: f"False rejections stay under {limit} for {_re_enrolment(drift)} years. The data says "
            "nothing of longer lapses.",
        }
        lines.append(advice[drift.re_enrol.passed])
    return lines


def changes_table(drift: Drift) -> Table:
    groups: dict[str, GroupDrift] = {"all": drift, **drift.by_gender}
    groups |= {f"age {band}": group for band, group in drift.by_age.items()}
    columns = [Column("condition", ""), Column("speakers"), Column("trials"), LONGEST_LAPSE]
    columns += [Column(name, "a decade", _digits(drift)) for name in ("per_decade", "score_per_decade")]
    columns += [Column("new_session"), Column("score_new_session")]
    rows = [
        [name, group.speakers, group.trials, group.longest_lapse, group.per_decade, group.score_per_decade]
        + ([drift.new_session, drift.score_new_session] if group is drift else [Figure(), Figure()])
        for name, group in groups.items()
    ]
    return Table(columns, rows, f"Change a decade, in {unit(drift)}; ages are those at the earlier recording")


def rejections_table(drift: Drift) -> Table:
    columns = [
        Column("years"),
        Column("speakers"),
        Column("trials"),
        Column("lapse"),
        Column("mean_score", "mean score"),
    ]
    columns += [Column("frr", "observed %", 1), Column("predicted_frr", "predicted %", 1)]
    rows = [
        [years, band.speakers, band.trials, band.lapse, band.mean_score, band.frr, band.predicted_frr]
        for years, band in drift.by_lapse.items()
    ]
    return Table(columns, rows, "False rejections: observed on each band's speakers, and predicted for all")


def speakers_table(drift: Drift) -> Table:
    digits = _digits(drift)
    columns = [Column("speaker"), Column("trials"), LONGEST_LAPSE]
    columns += [Column("shrunk", digits=digits), Column("unshrunk", digits=digits)]
    if not (rates := drift.speaker_rates):
        return Table(columns, [])
    rows = [[own.speaker, own.trials, own.longest_lapse, own.shrunk, own.unshrunk] for own in rates.speakers]
    caption = f"The fastest falls a decade; speakers' true rates have a deviation of {rates.deviation:.{digits}f}"
    return Table(columns, rows, caption)


def tables(drift: Drift) -> list[Table]:
    """The columns and rows that readers see. Tables without content are left out."""
    found = []
    if drift.score_per_decade.value is not None:
        change = "per_decade" if drift.nontarget_deviation else "score_per_decade"
        found.append(changes_table(drift).only("condition", "speakers", "trials", "longest_lapse", change))
    found.append(rejections_table(drift).only("years", "speakers", "trials", "mean_score", "frr", "predicted_frr"))
    if drift.speaker_rates:
        found.append(speakers_table(drift).head(WORST_LISTED))
    return found


def footnotes(drift: Drift) -> list[str]:
    return [
        f"{drift.trials} genuine trials span sessions; {drift.same_session_trials} lie within one; "
        f"{drift.without_lapse} lack a date or age and are left out. {drift.nontargets} non-target trials.",
        "[95% intervals] are over speakers, and take the threshold as fixed.",
        *drift.notes,
        *flaw_warnings(drift.flaws),
    ]


def systems_table(systems: Mapping[str, Drift]) -> Table:
    columns = [Column("system"), Column("a new session", digits=2), Column("each decade", digits=2)]
    rows = [
        [name + " !" * bool(drift.flaws), drift.new_session, drift.per_decade, _re_enrolment(drift)]
        for name, drift in systems.items()
    ]
    return Table([*columns, Column("years to enrol again")], rows)


def as_json_text(drift: Drift, origin: str) -> str:
    return json_text(as_json(drift) | {"origin": origin})


def as_text(drift: Drift, origin: str = "") -> str:
    opening = "\n".join([f"Data: {origin}"] * bool(origin) + headlines(drift))
    return "\n\n".join(filter(None, [opening, *map(Table.text, tables(drift)), "\n".join(footnotes(drift))]))
