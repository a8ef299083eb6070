"""What is wrong with the data, in a sentence for each problem. The gravest come first."""

from speaker_age.listing import in_a_row
from speaker_age.metrics.drift_summary import Drift
from speaker_age.report import audit_text, drift_log_text, quality_text, rival_text
from speaker_age.report.results import Results
from speaker_age.report.words import counted

MOST_NAMED = 2  # systems with one flaw


def problems(results: Results) -> list[str]:
    plan = results.plan
    drift = results.drift[name] if (name := results.drifting_system) else None
    lines = _flaws(results)
    if results.labels_leak:
        lines.append(
            "Impostors can be told from the right people without hearing them, by facts such as the dates or the "
            "lengths of the recordings. Methods that use those facts look better than they are."
        )
    lines += _impossible_values(results, drift)
    lines += audit_text.brief(plan.audit) if plan.audit else []
    lines += quality_text.brief(results.equipment)
    lines += rival_text.unscored(results.rivals) if results.rivals else []
    lines += drift_log_text.brief(drift.log) if drift and drift.log else []
    return [*lines, *plan.problems]


def all_clear(results: Results) -> str:
    """The sentence for a report without problems. It claims no check that was not made."""
    if (audit := results.plan.audit) and audit_text.names_were_checked(audit):
        return "No problem was found, even when each recording's voice was checked against its name."
    return "No problem was found in the scores or the dates. Whether each recording has the right name was not checked."


def _flaws(results: Results) -> list[str]:
    by_finding: dict[str, list[str]] = {}
    for name, summary in results.systems.items():
        for flaw in summary.flaws:
            by_finding.setdefault(flaw.finding, []).append(results.plan.phrase(name))
    lines = []
    for finding, names in by_finding.items():
        whose = in_a_row(names) if len(names) <= MOST_NAMED else f"{len(names)} of the {len(results.systems)} methods"
        lines.append(f"The errors of {whose} are too optimistic to support a conclusion, because {finding}.")
    return lines


def _impossible_values(results: Results, drift: Drift | None) -> list[str]:
    lines, odd_scores = [], [own for found in results.odd_scores.values() for own in found]
    if odd_scores:
        count = counted(max(own.trials for own in odd_scores), "score is", "scores are")
        lines.append(f"{count} far from all others, as error codes would be, and left out of the measure of ageing.")
    known = {own.reason for own in (*odd_scores, *results.odd_times)}
    for own in [*results.odd_times, *(own for own in (drift.outliers if drift else ()) if own.reason not in known)]:
        lines.append(f"The measure of ageing leaves out {counted(own.trials, 'trial')} with {own.reason}.")
    return lines


def advice(results: Results) -> list[str]:
    lines, audit = [], results.plan.audit
    if not results.sound or results.labels_leak:
        lines.append("Remove the cause of the optimistic errors, and run this again before you rely on any figure.")
    if audit and audit_text.needs_listening(audit):
        lines.append("Listen to the recordings that audit.csv lists, correct the manifest, and run this again.")
    if results.odd_times or results.odd_scores:
        lines.append("Correct the impossible dates, ages or scores. The section on the data's problems lists them.")
    return lines
