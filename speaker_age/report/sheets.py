"""The report's tables as CSV. Every row says where the data comes from, and what flaws it has."""

from collections.abc import Iterable, Mapping

import numpy as np

from speaker_age.metrics.drift_summary import Drift
from speaker_age.metrics.summary import Comparison, Summary
from speaker_age.protocol.flaws import Flaw
from speaker_age.report import drift_text, voice_text
from speaker_age.report.content import AgePool, Curve, Report, SpeakerErrors
from speaker_age.report.table import Column, Table
from speaker_age.report.text import errors_table

DRIFT_TABLES = {
    "drift": drift_text.changes_table,
    "drift-lapses": drift_text.rejections_table,
    "drift-speakers": drift_text.speakers_table,
}


def sheets(report: Report) -> dict[str, bytes]:
    """The tables for the CSV files, by the stems of the files' names."""
    results, origin = report.results, report.results.plan.origin

    def sourced(table: Table, **systems: str) -> Table:
        flaws = (flaw for name in systems.values() for flaw in results.systems[name].flaws)
        return table.labelled(systems, _source(origin, flaws))

    parts = {
        "systems": [
            sourced(
                errors_table(summary.stated.items()).labelled({}, {"decision": summary.decision.description}),
                system=name,
            )
            for name, summary in results.systems.items()
        ],
        "comparisons": [
            sourced(_contrasts(comparison, results.systems[name]), system=name, against=other)
            for (name, other), comparison in results.comparisons.items()
        ],
        "speakers": [
            sourced(Table(_columns(*SpeakerErrors._fields), rows), system=name)
            for name, rows in report.speakers.items()
        ],
        "det": [sourced(_det(curve), system=name) for name, curve in report.curves.items()],
        "ages": [
            _ages(pool).labelled({"pool": name}, _source(pool.origin, ())) for name, pool in report.age_pools.items()
        ],
    }
    if voice := results.voice:
        parts["voice"] = [sourced(voice_text.trends_table(voice))]
        parts["voice-scores"] = [sourced(voice_text.links_table(voice), system=voice.system)]
        parts["voice-people"] = [sourced(voice_text.people_table(voice.courses))]
    return _stacked(parts) | drift_sheets(results.drift, origin)


def drift_sheets(systems: Mapping[str, Drift], origin: str) -> dict[str, bytes]:
    parts = {
        stem: [
            table_of(drift).labelled({"system": name}, _source(origin, drift.flaws)) for name, drift in systems.items()
        ]
        for stem, table_of in DRIFT_TABLES.items()
    }
    return _stacked(parts)


def _stacked(parts: Mapping[str, list[Table]]) -> dict[str, bytes]:
    """A table without rows gets no file."""
    return {stem: table.csv() for stem, tables in parts.items() if (table := Table.stack(tables))}


def _source(origin: str, flaws: Iterable[Flaw]) -> dict[str, str]:
    return {"origin": origin, "flaws": "; ".join(map(str, flaws))}


def _columns(*names: str) -> list[Column]:
    return list(map(Column, names))


def _contrasts(comparison: Comparison, system: Summary) -> Table:
    rows = [
        [condition, name, contrast.difference, contrast.ratio]
        for condition, contrasts in comparison.stated(system).items()
        for name, contrast in contrasts.items()
    ]
    return Table(_columns("condition", "figure", "difference", "ratio"), rows)


def _det(curve: Curve) -> Table:
    points = np.c_[curve.thresholds, 100 * curve.frr, 100 * curve.far]
    return Table(_columns("threshold", "frr", "far"), points.tolist())


def _ages(pool: AgePool) -> Table:
    rows = [
        [gender, year, count]
        for gender, counts in pool.speakers.items()
        for year, count in zip(pool.years.tolist(), counts.tolist(), strict=True)
    ]
    return Table(_columns("gender", "age", "speakers"), rows)
