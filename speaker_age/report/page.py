"""A report's files: the JSON, one self-contained page, and the plots and tables by themselves."""

import json
from base64 import b64encode

from speaker_age import __version__
from speaker_age.metrics.summary import Summary
from speaker_age.report import drift_text, latex, results, text
from speaker_age.report.content import Report
from speaker_age.report.page_template import template
from speaker_age.report.plots import draw_drift, draw_plots
from speaker_age.report.sheets import drift_sheets, sheets


def render_files(report: Report) -> dict[str, bytes]:
    """Contents by path, from the work directory."""
    plots, systems = draw_plots(report), report.results["systems"]
    files = {f"report/{name}.pdf": plot.pdf for name, plot in plots.items()}
    files |= {f"report/{name}.csv": sheet for name, sheet in sheets(report).items()}
    files["report/table.tex"] = latex.main_table(report.results)
    page = template("page.html").render(
        report.results,
        main_table=results.main_table(report.results),
        footnotes=results.footnotes(report.results),
        comparisons_table=results.comparisons_table(report.results),
        cost_table=text.systems_table(systems, [(name, "all") for name in text.COSTS]),
        cost_note=f"{text.figure_note(text.COSTS)} {text.cost_note(report.results)}",
        uncalibrated=[name for name, groups in systems.items() if not groups["all"]["calibrated"]],
        uncalibrated_note=text.UNCALIBRATED,
        condition_tables={
            name: text.condition_tables(results.by_condition(groups)) for name, groups in systems.items()
        },
        drift=report.results.get("drift"),
        drift_text=drift_text,
        plots={name: b64encode(plot.svg).decode() for name, plot in plots.items()},
        settings=report.settings,
        files=list(files),
        version=__version__,
    )
    return files | {"report.html": page.encode(), "results.json": _as_json(report.results)}


def render_drift_files(drift: Summary) -> dict[str, bytes]:
    """Of measure-drift, by name."""
    files = dict(zip(("drift.pdf", "drift.png"), draw_drift(drift), strict=True))
    files |= {f"{name}.csv": sheet for name, sheet in drift_sheets({"": drift}, drift["origin"]).items()}
    return files | {"drift.json": _as_json(drift)}


def _as_json(summary: Summary) -> bytes:
    return (json.dumps(summary, indent=2, allow_nan=False) + "\n").encode()
