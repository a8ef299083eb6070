"""Error rates and costs as tables and sentences, for eval-hter and for the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from speaker_age.errors import examples
from speaker_age.metrics.equal_far import AtEqualFar
from speaker_age.metrics.evaluation import FIGURES, PERCENT, Settings
from speaker_age.metrics.figures import Contrast, as_json
from speaker_age.metrics.intervals import FEWEST_TRIALS
from speaker_age.metrics.quality_differences import Account
from speaker_age.metrics.screening import Outliers
from speaker_age.metrics.summary import Comparison, Errors, Method, Summary
from speaker_age.protocol.flaws import Flaw
from speaker_age.report.quality_text import account
from speaker_age.report.table import Column, Table

HEADINGS = {
    "eer": "EER %",
    "hter": "HTER %",
    "far": "FAR %",
    "frr": "FRR %",
    "min_dcf": "minDCF",
    "act_dcf": "actDCF",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
    "auc": "AUC",
}
WORDS = {
    "eer": "equal error rate",
    "hter": "half total error rate",
    "far": "false acceptance rate",
    "frr": "false rejection rate",
    "min_dcf": "least detection cost",
    "act_dcf": "detection cost at the Bayes threshold",
    "cllr": "cost of the likelihood ratios, in bits",
    "min_cllr": "the same after the best calibration",
}
GLOSSES = {
    "eer": ", where false accepts and false rejections are as common",
    "hter": ", the mean of the false accepts and false rejections at the system's own threshold",
}
COSTS = ("min_dcf", "act_dcf", "cllr", "min_cllr")
RATE_COLUMNS = ("condition", "targets", "nontargets", *PERCENT)
THIN_BANDS = f"A band with fewer than {FEWEST_TRIALS} targets, or non-targets, has no figures that rest on them."
UNCALIBRATED = "Cllr and actDCF read the scores as natural-log likelihood ratios, and mean little unless they are"


def errors_table(rows: Iterable[tuple[object, Errors]], caption: str = "") -> Table:
    """Every count and figure, with a row for each condition."""
    columns = [Column("condition", ""), Column("targets"), Column("nontargets"), Column("speakers")]
    columns += [Column(name, HEADINGS[name], 2 if name in PERCENT else 3) for name in FIGURES]
    cells = [
        [label, errors.targets, errors.nontargets, errors.speakers, *map(errors.figure, FIGURES)]
        for label, errors in rows
    ]
    return Table(columns, cells, caption)


def condition_tables(summary: Summary) -> list[Table]:
    """One system's error rates, then its costs."""
    table = errors_table(summary.stated.items())
    return [table.only(*RATE_COLUMNS), table.only("condition", *COSTS)]


def comparison_table(rows: Iterable[tuple[object, Mapping[str, Contrast]]], caption: str = "") -> Table:
    shown = ("eer", "hter")
    columns = [Column(f"{name.upper()} {kind}", digits=2) for name in shown for kind in ("difference", "ratio")]
    cells = [
        [label, *(figure for name in shown for figure in (contrasts[name].difference, contrasts[name].ratio))]
        for label, contrasts in rows
    ]
    return Table([Column(""), *columns], cells, caption)


def equal_far_table(rows: Iterable[tuple[object, AtEqualFar]]) -> Table:
    columns = [Column("comparison", ""), Column("far", "FAR %"), Column("frr", "FRR %", 1)]
    columns += [Column("other_frr", "the other's FRR %", 1), Column("difference", digits=1), Column("effect")]
    cells = [[label, own.far, own.frr, own.other_frr, own.difference, own.effect] for label, own in rows]
    return Table(columns, cells, "False rejections at equal false accepts")


def thin_band_notes(summaries: Iterable[Summary]) -> list[str]:
    return [THIN_BANDS] if any(summary.stated != summary.conditions for summary in summaries) else []


def figure_note(names: Iterable[str]) -> str:
    return " ".join(f"{HEADINGS[name].removesuffix(' %')}: {WORDS[name]}{GLOSSES.get(name, '')}." for name in names)


def interval_note(method: Method) -> str:
    bootstrap = method.bootstrap
    if not bootstrap.resamples:
        return "No intervals were asked for."
    units = "speakers, of models and of tests"
    if bootstrap.unit != "speaker":
        units = "the models and tests that target trials link (--data names speakers)"
    return f"[95% intervals]: binomial, widened for {units}; none for fewer than {bootstrap.fewest_units} speakers."


def cost_note(method: Method) -> str:
    costs = method.costs
    return (
        f"DCF is normalised; target prior {costs.target_prior:g}, miss cost {costs.miss:g}, "
        f"false alarm cost {costs.false_alarm:g}."
    )


def threshold_notes(summary: Summary) -> list[str]:
    """The threshold to use at an operating point, and the ages that need their own."""
    if not (point := summary.decision.operating_point) or point.threshold is None:
        return []
    if point.common_bands is not None:
        own = "; ".join(f"{band}: {threshold:.12g}" for band, threshold in point.by_age.items())
        notes = [
            f"The thresholds for a FAR of {100 * point.far:g}%, by age at enrolment, are {own or 'none'}; "
            f"at any other age, {point.threshold:.12g}."
        ]
        if lacking := ", ".join(point.common_bands):
            notes.append(
                f"Ages {lacking} have too few speakers to test a threshold of their own, "
                "so that FAR may not hold there."
            )
        return notes
    notes = [f"The threshold for a FAR of {100 * point.far:g}%, from all speakers, is {point.threshold:.12g}."]
    for band, offered in summary.offered_thresholds().items():
        cure = "they have too few trials to set their own"
        if offered is not None:
            cure = f"their own threshold is {offered:.12g} (--far-by-age shows its rates)"
        notes.append(f"Ages {band} exceed that FAR: {cure}.")
    return notes


def infinity_notes(summary: Summary) -> list[str]:
    count = summary.infinite_errors
    return [f"Cllr is infinite where it shows as -: {count} scores are infinite, with the wrong sign."] if count else []


def outlier_words(found: Outliers) -> str:
    names = f": {examples(found.names)}" if found.names else ""
    return f"{found.trials} {'trial has' if found.trials == 1 else 'trials have'} {found.reason}{names}."


def odd_time_notes(outliers: Iterable[Outliers]) -> list[str]:
    return [
        f"{outlier_words(found)} Such a trial is in no band of lapse or age, and in no drift." for found in outliers
    ]


def flaw_notes(flaws: Iterable[Flaw], name: str) -> list[str]:
    return [f"{name}: optimistic, because {flaw}." for flaw in flaws]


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
        f"Decisions: {summary.decision.description}.",
        *threshold_notes(summary),
        interval_note(result.method),
        cost_note(result.method),
        *thin_band_notes([summary]),
        *infinity_notes(summary),
    ]
    if result.settings.by_covariates:
        notes.append("The rows of --by go by the value in the test recording.")
    notes += account(result.equipment)
    if result.labels_are_implied:
        notes.append(
            "The trials have no labels, so utt2spk says which are targets. In a log that is every attempt: FRR is "
            "then the share of attempts rejected, any impostors' included."
        )
    if not summary.calibrated:
        notes.append(f"Not marked as calibrated: {UNCALIBRATED}.")
    odd = [f"{outlier_words(found)} Only Cllr depends on how far off such a score is." for found in result.odd_scores]
    notes += [f"WARNING: {note}" for note in odd + odd_time_notes(result.odd_times)]
    notes += flaw_warnings(summary.flaws)
    if rival := result.rival:
        caption = f"These scores minus, and over, {rival.path} ({rival.summary.decision.description})"
        tables.append(comparison_table(rival.comparison.stated(summary).items(), caption))
        if rival.at_equal_far:
            tables.append(equal_far_table([(f"against {rival.path}", rival.at_equal_far)]))
        notes += flaw_warnings(rival.summary.flaws, "The other scores")
    heading = [f"Data: {result.origin}"] if result.origin else []
    return "\n\n".join([*heading, *map(Table.text, tables), "\n".join(notes)])
