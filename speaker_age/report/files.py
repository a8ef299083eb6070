"""A report's files: the text, the JSON, one self-contained page, and the plots and tables by themselves."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from speaker_age import __version__
from speaker_age.metrics.drift_summary import Drift
from speaker_age.metrics.figures import as_json, json_text
from speaker_age.metrics.summary import Comparison, Summary
from speaker_age.report import drift_text, findings, render_page, rival_text, sections
from speaker_age.report import results as tables
from speaker_age.report.answer import screen
from speaker_age.report.answer.pictures import DESCRIPTIONS, UNSURE
from speaker_age.report.content import Report
from speaker_age.report.plots import Plot, draw_drift, draw_plots
from speaker_age.report.results import Results
from speaker_age.report.sheets import drift_sheets, sheets
from speaker_age.systems.audit.findings import Audit


def report_files(report: Report) -> dict[str, bytes]:
    """The contents of the report's files, by their paths in the work directory."""
    results, plots = report.results, draw_plots(report)
    files = {f"report/{name}.pdf": plot.pdf for name, plot in plots.items()}
    files |= {f"report/{name}.csv": sheet for name, sheet in sheets(report).items()}
    if results.rivals:  # their table is then the main one, table.tex
        files |= {f"report/{name}": own for name, own in rival_text.files(results.rivals, results.plan.origin).items()}
    latex_name = "report/first-system.tex" if results.rivals else "report/table.tex"
    texts = {latex_name: as_latex(results), "report/report.txt": as_text(results) + "\n"}
    texts["report/summary.txt"] = screen.as_text(results) + "\n"
    texts["report.html"] = _page(report, plots, [*files, *texts])
    texts["results.json"] = json_text(_results_as_json(results)) + "\n"
    return files | {name: content.encode() for name, content in texts.items()}


def drift_files(drift: Drift, origin: str) -> dict[str, bytes]:
    """The contents of the files of measure-drift, by name."""
    files = dict(zip(("drift.pdf", "drift.png"), draw_drift(drift, origin), strict=True))
    files |= {f"{name}.csv": sheet for name, sheet in drift_sheets({"": drift}, origin).items()}
    texts = {"drift.json": drift_text.as_json_text(drift, origin), "drift.txt": drift_text.as_text(drift, origin)}
    return files | {name: f"{content}\n".encode() for name, content in texts.items()}


def as_text(results: Results) -> str:
    """The first screen, and then the main sections."""
    printed = (sections.as_text(section) for section in sections.sections(results) if section.is_printed)
    return "\n\n".join(filter(None, [screen.as_text(results), *printed]))


def as_latex(results: Results) -> str:
    """The main table, for a paper."""
    plan = results.plan
    origin = [f"Data: {plan.origin}."] if plan.origin else []
    key = [f"{name}: {words}." for name, words in findings.descriptions(results).items()]
    notes = [*findings.footnotes(results), *findings.threshold_notes(results), *findings.warnings(results)]
    caption = " ".join([f"{plan.title}.", *origin, *key, *notes])
    return replace(tables.main_table(results, is_short=True), caption=caption).latex()


def _page(report: Report, plots: Mapping[str, Plot], files: Sequence[str]) -> str:
    results = report.results
    # A picture that stands alone leaves room for the small table.
    beside, notes = screen.small_table(results) if "summary-causes" not in plots else (None, [])
    return render_page(
        "page.html",
        title=results.plan.title,
        origin=screen.origin_line(results),
        answer=screen.answer(results),
        pictures=DESCRIPTIONS,
        unsure=UNSURE,
        beside=beside if len(results.systems) > 1 else None,
        beside_notes=notes,
        sections=sections.sections(results, report.settings),
        plots={name: b64encode(plot.svg).decode() for name, plot in plots.items()},
        files=files,
        version=__version__,
    )


def _results_as_json(results: Results) -> dict[str, Any]:
    plan = results.plan
    systems = {name: _by_group(summary) for name, summary in results.systems.items()}
    if plan.chance_control:
        control = results.systems[plan.chance_control]
        for condition in control.main_conditions:
            systems[plan.chance_control][str(condition)]["beats_chance"] = control.beats_chance(condition)
    found: dict[str, Any] = {
        "title": plan.title,
        "origin": plan.origin,
        "answer": screen.answer(results),
        "notes": list(dict.fromkeys([*plan.problems, *plan.notes])),
        "descriptions": findings.descriptions(results),
        "baseline": plan.baseline,
        "detail": plan.detail,
        "warnings": findings.warnings(results),
        "systems": systems,
        "comparisons": [
            {"system": name, "against": other} | _by_group(comparison)
            for (name, other), comparison in results.comparisons.items()
        ],
        "at_equal_far": [
            {"system": name, "against": other} | as_json(found) for (name, other), found in results.claims.gains.items()
        ],
        "compensations": {
            name: {"kind": found.kind} | as_json(found) for name, found in results.claims.compensations.items()
        },
    }
    if results.rivals:
        found["rivals"] = results.rivals
    if results.claims.bridging:
        found["bridging"] = results.claims.bridging
    if plan.audit:
        found["audit"] = _audit_as_json(plan.audit) | {"effect": results.audit_effect}
    if results.voice:
        found["voice"] = {name: value for name, value in vars(results.voice).items() if name != "courses"}
    if plan.settings.equipment:
        found["equipment"] = results.equipment.differences
    if results.drift or results.drift_left_out:
        found |= {"drift": results.drift, "drift_left_out": results.drift_left_out}
    return found | as_json(results.method) | {"findings": findings.findings(results)}


def _audit_as_json(audit: Audit) -> dict[str, Any]:
    """The audit without the recordings' ids and files, since a report is shared. audit-data gives those."""
    shown = ("kind", "action", "overruled", "speaker", "other_speaker")
    return vars(audit) | {
        "findings": [
            {name: getattr(found, name) for name in shown} | {"recordings": len(found.recordings)}
            for found in audit.findings
        ]
    }


def _by_group(result: Summary | Comparison) -> dict[str, Any]:
    """The figures under the keys male, female and all."""
    overall = as_json(result)
    return overall.pop("by_gender", {}) | {"all": overall}
