"""A summary of drift as sentences and tables, for the terminal, the page and CSV files."""

from speaker_age.metrics.drift_summary import (
    Drift,
    GroupDrift,
    Passed,
    PredictedRejections,
    ReEnrolment,
    Threshold,
    Verdict,
)
from speaker_age.metrics.figures import Figure, json_text
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, FEWEST_TRIALS
from speaker_age.report.answer import ageing
from speaker_age.report.drift_log_text import digits_for, sentences
from speaker_age.report.quality_text import listed
from speaker_age.report.table import Column, Table, Worded
from speaker_age.report.text import flaw_warnings
from speaker_age.report.words import PEOPLE, band_years, counted, threshold_text, with_interval

WORST_LISTED = 10
LONGEST_LAPSE = Column("longest_lapse", "longest span in years", 1)
CLAIMS = {
    Verdict.FALLS: "a person's scores fall with the years",
    Verdict.RISES: "a person's scores rise with the years",
    Verdict.NOT_ESTABLISHED: "a person's scores show no clear change with the years",
}
NO_DRIFT = {
    Verdict.TOO_FEW: "too few people have recordings that lie different numbers of years apart",
    Verdict.CLIPPED: "too many scores are clipped at one end of their scale",
    Verdict.JUMPS: "the log seems to leave out re-enrolments",
}
DEVIATIONS = (
    "These changes are given in standard deviations of the impostors' scores, so that they do not depend on the "
    "scale of the scores. A change of -1 moves a person's scores one such deviation towards the impostors'."
)
PLOT_CAPTION = (
    "Each point gathers the trials whose recordings lie about that many years apart. Thin lines and shading are 95% "
    "intervals. The predicted rejections end at the longest span that five people reach."
)


def short_unit(drift: Drift) -> str:
    return "standard deviations" if drift.nontarget_deviation else "units of the score"


def in_unit(drift: Drift, in_deviations: Figure, in_scores: Figure) -> Figure:
    return in_deviations if drift.nontarget_deviation else in_scores


def _change(drift: Drift, in_deviations: Figure, in_scores: Figure) -> str:
    return with_interval(in_unit(drift, in_deviations, in_scores), _digits(drift), f" {short_unit(drift)}")


def _digits(drift: Drift) -> int:
    """The decimals to show. Without a standard deviation they follow the scores, which come in any scale."""
    if drift.nontarget_deviation:
        return 2
    return digits_for(drift.score_per_decade_unadjusted.value or drift.score_new_session.value or 1)


def finding(drift: Drift, system: str) -> list[str]:
    """What the years do to a person's scores with this system, and what the equipment does."""
    if drift.verdict in NO_DRIFT:
        return [f"With {system}, the change with the years cannot be measured, because {NO_DRIFT[drift.verdict]}."]
    if drift.verdict is Verdict.INSEPARABLE:
        return [f"With {system}, {_inseparable(drift)}"]
    claim = CLAIMS[drift.verdict] + " once the equipment is allowed for" * bool(drift.equipment)
    return [" ".join([f"With {system}, {claim}.", *_per_decade(drift)])]


def _inseparable(drift: Drift) -> str:
    assert drift.equipment
    together = _change(drift, drift.per_decade_unadjusted, drift.score_per_decade_unadjusted)
    return (
        f"ageing cannot be told apart from the equipment, because the recordings' {listed(drift.equipment.changed)} "
        f"changed in step with the years. Together, ageing and equipment change a person's scores by {together} in ten "
        "years. Recordings made with the same equipment in different years would tell them apart."
    )


def _per_decade(drift: Drift) -> list[str]:
    change = _change(drift, drift.per_decade, drift.score_per_decade)
    scaled = f" That is scaled up from the {drift.supported_lapse:.1f} years that the data spans." * drift.extrapolated
    if not (equipment := drift.equipment):
        return [
            f"In ten years, a person's scores change by {change}.{scaled}",
            "That includes any change of equipment over the years, since scores alone cannot tell it from ageing.",
        ]
    together = _change(drift, drift.per_decade_unadjusted, drift.score_per_decade_unadjusted)
    part = _change(drift, equipment.per_decade, equipment.score_per_decade)
    account = "The equipment shows no marked trend over the years. What little trend it has adds"
    if equipment.changed:
        account = f"The equipment changed over the years, in {listed(equipment.changed)}. That adds"
    return [
        f"In ten years, with unchanged equipment, a person's scores change by {change}.{scaled}",
        f"{account} a change of {part}. Ageing and equipment together give {together}.",
    ]


def _years(drift: Drift, found: ReEnrolment) -> str:
    beyond, lapses = f"more than {drift.supported_lapse:.1f}", (found.years.value, *(found.years.interval or ()))
    years, *ends = (beyond if lapse is None else f"{lapse:.1f}" for lapse in lapses)
    return f"{years} years" + (f" (95% interval: {' to '.join(ends)})" if ends else "")


def _rejections(drift: Drift, found: ReEnrolment, curve: PredictedRejections) -> str:
    limit = f"{found.max_frr:g}%"
    if found.passed is Passed.FROM_THE_START:
        shortest = f"{curve.frr[0]:.1f}% for recordings {curve.lapse[0]:.1f} years apart"
        return f"false rejections are predicted to be over {limit} even at the shortest time in the data: {shortest}."
    if found.passed is Passed.NOT_REACHED:
        line = f"false rejections are predicted to stay under {limit} for {drift.supported_lapse:.1f} years"
        if found.years.interval and (earliest := found.years.interval[0]) is not None:
            when = f"after {earliest:.1f} years" if earliest else "at any time"
            line += f". At the worst end of the prediction's 95% interval, they could pass it {when}"
        return f"{line}. The data says nothing about longer spans."
    return f"false rejections are predicted to pass {limit} after {_years(drift, found)}."


def _threshold_line(point: Threshold) -> str:
    if point.decision:
        line = f"Trials are decided by {point.decision}."
    elif point.asked_far is None:
        line = f"The threshold is {point.threshold:.12g}, as you gave it."
    else:
        line = (
            f"The threshold is {threshold_text(point.threshold)}. It was set on these trials, to accept "
            f"{point.asked_far:g}% of impostors."
        )
    if point.far.value is None:
        return line
    digits = 2 if point.far.value >= 0.1 else 3
    return f"{line} The share of impostors accepted is {with_interval(point.far, digits, '%')}."


def headlines(drift: Drift) -> list[str]:
    lines = []
    if drift.verdict is Verdict.INSEPARABLE:
        lines.append(f"Here {_inseparable(drift)}")
    elif drift.score_per_decade.value is not None:
        lines += _per_decade(drift)
    if drift.score_new_session.value is not None:
        change = _change(drift, drift.new_session, drift.score_new_session)
        lines.append(f"Merely recording in another session, with no time passing, changes the scores by {change}.")
    lines += [DEVIATIONS] * bool(lines and drift.nontarget_deviation)
    if drift.operating_point:
        lines.append(_threshold_line(drift.operating_point))
    if drift.re_enrol and drift.curve:
        when = "With unchanged equipment" if drift.equipment else "At that threshold"
        lines.append(f"{when}, {_rejections(drift, drift.re_enrol, drift.curve)}")
    if drift.equipment and drift.re_enrol_unadjusted and drift.curve_unadjusted:
        prediction = _rejections(drift, drift.re_enrol_unadjusted, drift.curve_unadjusted)
        lines.append(f"With the equipment as it was in these recordings, {prediction}")
    return lines + (sentences(drift.log) if drift.log else [])


def changes_table(drift: Drift) -> Table:
    groups: dict[str, GroupDrift] = {"all": drift, **drift.by_gender}
    groups |= {f"age {band}": group for band, group in drift.by_age.items()}
    digits, net = _digits(drift), "with unchanged equipment" if drift.equipment else "change in ten years"
    columns = [
        Column("condition", ""),
        Column("speakers", "people who can show a change"),
        Column("trials"),
        LONGEST_LAPSE,
    ]
    columns += [Column(name, net, digits) for name in ("per_decade", "score_per_decade")]
    columns += [Column("new_session"), Column("score_new_session")]
    columns += [Column(f"{name}_unadjusted", "as recorded", digits) for name in ("per_decade", "score_per_decade")]
    rows = [
        [Worded(name, PEOPLE.get(name, name)), group.speakers, group.trials, group.longest_lapse]
        + [group.per_decade, group.score_per_decade]
        + ([drift.new_session, drift.score_new_session] if group is drift else [Figure(), Figure()])
        + [group.per_decade_unadjusted, group.score_per_decade_unadjusted]
        for name, group in groups.items()
    ]
    ages = ". An age is the person's at the earlier recording" * bool(drift.by_age)
    return Table(columns, rows, f"Change in a person's scores in ten years, in {short_unit(drift)}{ages}")


def rejections_table(drift: Drift) -> Table:
    columns = [Column("years", "time between the recordings"), Column("speakers", "people"), Column("trials")]
    columns += [Column("lapse"), Column("mean_score", "mean score"), Column("frr", "rejected %", 1)]
    columns += [Column("predicted_frr", "predicted for everyone %", 1)]
    columns += [Column("like_frr", "rejected with unchanged equipment %", 1)]
    rows = []
    for years, band in drift.by_lapse.items():
        observed, like = (rate if band.trials >= FEWEST_TRIALS else Figure() for rate in (band.frr, band.like_frr))
        sizes = [Worded(years, band_years(years)), band.speakers, band.trials, band.lapse]
        rows.append([*sizes, band.mean_score, observed, band.predicted_frr, like])
    return Table(columns, rows, "False rejections, by the time between the two recordings")


def speakers_table(drift: Drift) -> Table:
    digits = _digits(drift)
    columns = [Column("speaker", "person"), Column("trials"), LONGEST_LAPSE]
    columns += [Column("shrunk", "best estimate", digits), Column("unshrunk", "from their own trials alone", digits)]
    if not (rates := drift.speaker_rates):
        return Table(columns, [])
    rows = [[own.speaker, own.trials, own.longest_lapse, own.shrunk, own.unshrunk] for own in rates.speakers]
    return Table(columns, rows, f"The people whose scores fall fastest: change in ten years, in {short_unit(drift)}")


def tables(drift: Drift) -> list[Table]:
    """The columns and rows that readers see. Tables without content are left out."""
    found = []
    is_adjusted = bool(drift.equipment and drift.score_per_decade.value is not None)
    if drift.score_per_decade_unadjusted.value is not None:
        change = "per_decade" if drift.nontarget_deviation else "score_per_decade"
        changes = [change, f"{change}_unadjusted"] if drift.equipment else [change]
        found.append(changes_table(drift).only("condition", "speakers", "trials", "longest_lapse", *changes))
    rates = ["frr", "predicted_frr", "like_frr"] if is_adjusted else ["frr", "predicted_frr"]
    found.append(rejections_table(drift).only("years", "speakers", "trials", "mean_score", *rates))
    if drift.speaker_rates:
        found.append(speakers_table(drift).head(WORST_LISTED))
    return found


def _counts(drift: Drift) -> str:
    line = (
        f"The drift rests on {counted(drift.trials, 'same-person trial')} between different sessions, and on "
        f"{counted(drift.nontargets, 'impostor trial')}."
    )
    if drift.same_session_trials:
        line += f" Same-person trials within one session are kept apart from those: {drift.same_session_trials:,}."
    if drift.without_lapse:
        line += f" Trials that are left out because a date or an age is missing: {drift.without_lapse:,}."
    return line


def footnotes(drift: Drift) -> list[str]:
    notes = [
        _counts(drift),
        "Square brackets hold 95% intervals: the range in which the true value probably lies, given how much the "
        f"people differ. They take the threshold as fixed. A figure from fewer than {FEWEST_SPEAKERS} people has no "
        "interval, and says little about other people.",
    ]
    if drift.score_per_decade_unadjusted.value is not None:
        notes.append(
            "A person can show a change only with trials of at least two different spans, such as one pair of "
            "recordings 2 years apart and another 10 years apart. People without such trials still count in the error "
            "rates. A dash in place of a change means that nobody in the row has such trials."
        )
    if drift.curve_unadjusted:
        notes.append(
            "In the table of false rejections, each row counts only the people who have recordings that far apart. "
            "The prediction is for all the people, from a line through each person's scores. It is averaged over the "
            "years of the row's trials, so the prediction for the row's longest time can be higher. A dash stands for "
            f"a rate that would rest on fewer than {FEWEST_TRIALS} trials, or for a time at which nothing is "
            f"predicted: within one session, or beyond {drift.supported_lapse:.1f} years."
        )
    if rates := drift.speaker_rates:
        spread = f" A person's true change typically lies {rates.deviation:.{_digits(drift)}f} from the average."
        notes.append(
            "A change that is measured from one person's few trials is partly chance. So the best estimate lies "
            "between that change and everyone's average, and is nearer to the average if the person has few trials."
            f"{spread * rates.differ}"
        )
    if drift.equipment:
        notes.append(
            '"With unchanged equipment" means that each score is corrected to what it would have been if both '
            "recordings of the trial had been made with the same equipment, that of the later one. The correction "
            f"uses the recordings' {listed(drift.equipment.adjusted_for)}. To choose what it uses, give --adjust-for. "
            "Where many scores lie near the threshold, a small correction can remove many of the rejections."
        )
    return [*notes, *map(str, drift.outliers), *drift.notes, *flaw_warnings(drift.flaws)]


def as_json_text(drift: Drift, origin: str) -> str:
    return json_text(vars(drift) | {"origin": origin})


def as_text(drift: Drift, origin: str = "") -> str:
    """The answer comes first, unless the errors are too optimistic to give one."""
    opening = [f"Data: {origin}"] * bool(origin)
    if not drift.flaws:
        opening += [ageing.headline(drift), *map(" ".join, ageing.paragraphs(drift))]
        opening += [f"What to do next: {' '.join(ageing.advice(drift))}"]
    blocks = [opening, headlines(drift), *([table.text()] for table in tables(drift)), footnotes(drift)]
    return "\n\n".join("\n".join(filter(None, lines)) for lines in blocks if lines)
