"""Error rates and costs as tables and sentences, for eval-hter and for the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from speaker_age.errors import examples
from speaker_age.listing import in_a_row
from speaker_age.metrics.conditions import Condition
from speaker_age.metrics.equal_far import AtEqualFar, Effect
from speaker_age.metrics.evaluation import FIGURES, PERCENT, Settings
from speaker_age.metrics.figures import Contrast, as_json
from speaker_age.metrics.intervals import FEWEST_TRIALS
from speaker_age.metrics.quality_differences import Account
from speaker_age.metrics.screening import Outliers
from speaker_age.metrics.summary import Comparison, Errors, Method, Summary
from speaker_age.protocol.flaws import Flaw
from speaker_age.report.quality_text import account
from speaker_age.report.table import Column, Table
from speaker_age.report.words import condition_cell, threshold_text

ABBREVIATIONS = {
    "eer": "EER",
    "hter": "HTER",
    "far": "FAR",
    "frr": "FRR",
    "min_dcf": "minDCF",
    "act_dcf": "actDCF",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
    "auc": "AUC",
}
WORDS = {
    "eer": "equal error rate",
    "hter": "half total error rate",
    "far": "false acceptances",
    "frr": "false rejections",
}
HEADINGS = ABBREVIATIONS | {name: f"{words} %" for name, words in WORDS.items()}
MEANINGS = {
    "eer": "The equal error rate (EER) is the rate at the threshold where false acceptances and false rejections are "
    "equally common.",
    "hter": "The half total error rate (HTER) is the mean of the false acceptances and the false rejections, at the "
    "system's own threshold.",
    "far": "False acceptances (FAR) are the impostor trials that are accepted.",
    "frr": "False rejections (FRR) are the same-person trials that are rejected.",
    "min_dcf": "minDCF is the cost of the errors at the best threshold: 0 is perfect, and 1 is no better than always "
    "giving the same answer.",
    "act_dcf": "actDCF is the same cost at the threshold that would be best if the scores were true likelihood ratios.",
    "cllr": "Cllr measures how misleading the scores are as likelihood ratios: 0 is perfect, and 1 is no help.",
    "min_cllr": "minCllr is the Cllr that the best calibration would give.",
}
EFFECTS = {
    Effect.GAIN: "better",
    Effect.LOSS: "worse",
    Effect.SAME: "the same",
    Effect.NOT_ESTABLISHED: "no clear difference",
}
COSTS = ("min_dcf", "act_dcf", "cllr", "min_cllr")
RATE_COLUMNS = ("condition", "targets", "nontargets", *PERCENT)
THIN_BANDS = (
    f"A dash stands for a figure that would rest on fewer than {FEWEST_TRIALS} same-person trials, or on fewer than "
    f"{FEWEST_TRIALS} impostor trials."
)
UNCALIBRATED = "Cllr and actDCF mean little unless the scores are natural logarithms of likelihood ratios."
HOW_TO_COMPARE = (
    "Differences are in percentage points. A difference under 0, or a ratio under 1, means that the first system makes "
    "fewer errors"
)


def errors_table(rows: Iterable[tuple[object, Errors]], caption: str = "") -> Table:
    """Every count and figure, with a row for each condition."""
    columns = [Column("condition", ""), Column("targets", "same-person trials")]
    columns += [Column("nontargets", "impostor trials"), Column("speakers", "people")]
    columns += [Column(name, HEADINGS[name], 2 if name in PERCENT else 3) for name in FIGURES]
    cells = [
        [
            condition_cell(label) if isinstance(label, Condition) else label,
            *(errors.targets, errors.nontargets, errors.speakers, *map(errors.figure, FIGURES)),
        ]
        for label, errors in rows
    ]
    return Table(columns, cells, caption)


def condition_tables(summary: Summary) -> list[Table]:
    """One system's error rates, then its costs."""
    table = errors_table(summary.stated.items())
    return [table.only(*RATE_COLUMNS), table.only("condition", *COSTS)]


def comparison_table(rows: Iterable[tuple[object, Mapping[str, Contrast]]], caption: str = "") -> Table:
    shown = ("eer", "hter")
    columns = [Column(f"{WORDS[name]}: {kind}", digits=2) for name in shown for kind in ("difference", "ratio")]
    cells = [
        [
            condition_cell(label) if isinstance(label, Condition) else label,
            *(figure for name in shown for figure in (contrasts[name].difference, contrasts[name].ratio)),
        ]
        for label, contrasts in rows
    ]
    return Table([Column(""), *columns], cells, caption)


def equal_far_table(rows: Iterable[tuple[str, str, AtEqualFar]]) -> Table:
    """Each row has a system, the one that it is compared with, and the result."""
    columns = [Column("system"), Column("against", "compared with"), Column("far", "impostors accepted %")]
    columns += [Column("frr", "its false rejections %", 1), Column("other_frr", "the other's false rejections %", 1)]
    columns += [Column("difference", "difference in points", 1), Column("effect", "verdict")]
    cells = [
        [name, other, own.far, own.frr, own.other_frr, own.difference, EFFECTS[own.effect]] for name, other, own in rows
    ]
    return Table(columns, cells, "False rejections when both systems accept the same share of impostors")


def thin_band_notes(summaries: Iterable[Summary]) -> list[str]:
    return [THIN_BANDS] if any(summary.stated != summary.conditions for summary in summaries) else []


def figure_note(names: Iterable[str]) -> str:
    return " ".join(MEANINGS[name] for name in names)


def interval_note(method: Method) -> str:
    bootstrap = method.bootstrap
    if not bootstrap.resamples:
        return "No intervals were asked for."
    note = (
        "Square brackets hold 95% intervals: the range in which the true value probably lies. They allow for the fact "
        "that one person's trials tend to succeed or fail together. A figure from fewer than "
        f"{bootstrap.fewest_units} people has no interval."
    )
    if bootstrap.unit != "speaker":
        note += " Without --data, recordings count as one person's if same-person trials link them."
    return note


def cost_note(method: Method) -> str:
    costs = method.costs
    return (
        f"minDCF and actDCF assume that {100 * costs.target_prior:g}% of trials are same-person trials, that a false "
        f"rejection costs {costs.miss:g}, and that a false acceptance costs {costs.false_alarm:g}."
    )


def threshold_notes(summary: Summary) -> list[str]:
    """The threshold to use at an operating point, and the ages that need their own."""
    if not (point := summary.decision.operating_point) or point.threshold is None:
        return []
    aim, common = f"To accept {100 * point.far:g}% of impostors", threshold_text(point.threshold)
    if point.common_bands is not None:
        own = [f"{threshold_text(threshold)} for ages {band}" for band, threshold in point.by_age.items()]
        every = in_a_row([*own, f"{common} for any {'other ' * bool(own)}age"])
        notes = [f"{aim} at each age of enrolment, set the threshold to {every}."]
        if lacking := ", ".join(point.common_bands):
            notes.append(
                f"Ages {lacking} have too few people to test a threshold of their own, so more impostors may be "
                "accepted there."
            )
        return notes
    notes = [f"{aim}, set the threshold to {common}."]
    for band, offered in summary.offered_thresholds().items():
        cure = "They have too few trials to set a threshold of their own."
        if offered is not None:
            cure = f"For them, set it to {threshold_text(offered)}; --far-by-age shows the errors that this gives."
        notes.append(f"People who enrolled at ages {band} have more impostors accepted than that. {cure}")
    return notes


def infinity_notes(summary: Summary) -> list[str]:
    if not (count := summary.infinite_errors):
        return []
    return [f"Cllr is infinite where it shows as a dash, because {count} scores are infinite and point the wrong way."]


def outlier_words(found: Outliers) -> str:
    names = f": {examples(found.names)}" if found.names else ""
    return f"{found.trials} {'trial has' if found.trials == 1 else 'trials have'} {found.reason}{names}."


def odd_time_notes(outliers: Iterable[Outliers]) -> list[str]:
    left_out = "Such trials are left out of the drift, and of the errors by years and by age."
    return [f"{outlier_words(found)} {left_out}" for found in outliers]


def flaw_notes(flaws: Iterable[Flaw], name: str) -> list[str]:
    return [f"{name}: the errors are too optimistic, because {flaw}." for flaw in flaws]


def flaw_warnings(flaws: Iterable[Flaw], name: str = "These scores") -> list[str]:
    return [f"WARNING: {note}" for note in flaw_notes(flaws, name)]


@dataclass(frozen=True)
class Rival:
    """The scores that eval-hter compares its own with."""

    path: str
    summary: Summary
    comparison: Comparison
    at_equal_far: AtEqualFar | None  # None for a log without impostors


@dataclass(frozen=True)
class Evaluated:
    """All that eval-hter prints."""

    summary: Summary
    method: Method
    origin: str
    labels_are_implied: bool  # utt2spk, and not the trial list, said which trials are targets
    rival: Rival | None
    settings: Settings
    equipment: Account
    odd_scores: Sequence[Outliers]
    odd_times: Sequence[Outliers]


@as_json.register
def _evaluated_as_json(result: Evaluated) -> dict[str, Any]:
    found = as_json(result.summary) | as_json(result.method) | {"origin": result.origin}
    if result.settings.equipment:
        found["equipment"] = as_json(result.equipment.differences)
    if outliers := [*result.odd_scores, *result.odd_times]:
        found["outliers"] = as_json(outliers)
    if result.labels_are_implied:
        found["labels"] = "utt2spk"
    if rival := result.rival:
        found |= {"other": {"path": rival.path} | as_json(rival.summary), "comparison": as_json(rival.comparison)}
        found["at_equal_far"] = as_json(rival.at_equal_far)
    return found


def as_text(result: Evaluated) -> str:
    summary, tables = result.summary, condition_tables(result.summary)
    notes = [
        f"Trials are decided by {summary.decision.description}.",
        *threshold_notes(summary),
        figure_note(PERCENT),
        figure_note(COSTS),
        interval_note(result.method),
        cost_note(result.method),
        *thin_band_notes([summary]),
        *infinity_notes(summary),
    ]
    if result.settings.by_covariates:
        notes.append("In the rows of --by, a trial has the value of its test recording, not that of its enrolment.")
    notes += account(result.equipment)
    if result.labels_are_implied:
        notes.append(
            "The trials have no labels, so the table utt2spk decides which are same-person trials. In a log, every "
            "attempt counts as one, so the false rejections include any impostors who were rightly rejected."
        )
    if not summary.calibrated:
        notes.append(f"These scores are not marked as calibrated. {UNCALIBRATED}")
    odd = [f"{outlier_words(found)} Only Cllr depends on how far off such a score is." for found in result.odd_scores]
    notes += [f"WARNING: {note}" for note in odd + odd_time_notes(result.odd_times)]
    notes += flaw_warnings(summary.flaws)
    if rival := result.rival:
        caption = f"These scores against {rival.path}. {HOW_TO_COMPARE}"
        notes.append(f"The trials of {rival.path} are decided by {rival.summary.decision.description}.")
        tables.append(comparison_table(rival.comparison.stated(summary).items(), caption))
        if rival.at_equal_far:
            tables.append(equal_far_table([("these scores", rival.path, rival.at_equal_far)]))
        notes += flaw_warnings(rival.summary.flaws, "The other scores")
    heading = [f"Data: {result.origin}"] if result.origin else []
    return "\n\n".join([*heading, *map(Table.text, tables), "\n".join(notes)])
