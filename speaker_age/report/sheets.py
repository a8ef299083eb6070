"""The report's tables as CSV. Every row says where the data comes from."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from speaker_age.cells import as_text_cell
from speaker_age.metrics.evaluation import FIGURES
from speaker_age.metrics.summary import Summary, flatten
from speaker_age.report.content import Report, age_counts
from speaker_age.report.drift_text import drift_groups
from speaker_age.report.results import by_condition


def _cell(value: Any) -> Any:
    return "" if isinstance(value, float) and math.isnan(value) else as_text_cell(value)


def _sheet(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    sheet = io.StringIO()
    csv.writer(sheet).writerows([header, *(map(_cell, row) for row in rows)])
    return sheet.getvalue().encode()


def _conditions(groups: Summary) -> Iterator[tuple[str, Summary]]:
    return ((str(condition), part) for condition, part in flatten(by_condition(groups)).items())


def _with_bounds(part: Summary, names: Iterable[str]) -> list[Any]:
    return [value for name in names for value in (part.get(name), *(part["intervals"].get(name) or (None, None)))]


def _bound_names(names: Iterable[str]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def sheets(report: Report) -> dict[str, bytes]:
    results, origin = report.results, report.results["origin"]
    counts, contrasts = ("targets", "nontargets", "speakers"), ("difference", "ratio")
    tables: dict[str, tuple[list[str], list[list[Any]]]] = {}
    tables["systems"] = (
        ["system", "condition", *counts, *_bound_names(FIGURES), "decision"],
        [
            [name, condition, *map(part.get, counts), *_with_bounds(part, FIGURES), groups["all"]["decision"], origin]
            for name, groups in results["systems"].items()
            for condition, part in _conditions(groups)
        ],
    )
    tables["comparisons"] = (
        ["system", "against", "condition", "figure", *_bound_names(contrasts)],
        [
            [pair["system"], pair["against"], condition, figure, *_with_bounds(part[figure], contrasts), origin]
            for pair in results["comparisons"]
            for condition, part in _conditions(pair)
            for figure in FIGURES
        ],
    )
    tables["speakers"] = (
        ["system", "speaker", "gender", "targets", "nontargets", "frr", "far", "hter"],
        [[*row, origin] for row in report.speakers],
    )
    tables["det"] = (
        ["system", "threshold", "frr", "far"],
        [
            [name, *point, origin]
            for name, curve in report.curves.items()
            for point in zip(
                curve.thresholds.tolist(), (100 * curve.frr).tolist(), (100 * curve.far).tolist(), strict=True
            )
        ],
    )
    tables["ages"] = (["pool", "gender", "age", "speakers"], list(_age_rows(report)))
    flaws = {name: "; ".join(groups["all"]["flaws"]) for name, groups in results["systems"].items()}

    def with_flaws(header: list[str], row: list[Any]) -> list[Any]:
        named = (flaws[name] for column, name in zip(header, row, strict=False) if column in ("system", "against"))
        return [*row, "; ".join(filter(None, named))]

    found = {
        name: _sheet([*header, "origin", "flaws"], (with_flaws(header, row) for row in rows))
        for name, (header, rows) in tables.items()
        if rows
    }
    return found | drift_sheets(results.get("drift", {}), origin)


def drift_sheets(systems: Mapping[str, Summary], origin: str) -> dict[str, bytes]:
    """The changes by group, the rejections by lapse, and each speaker's rate."""

    def sheet(key: str, rows_of: Callable[[Summary], Summary], plain: list[str], bounded: list[str]) -> bytes | None:
        rows = [
            [name, row, *map(part.get, plain), *_with_bounds(part, bounded), origin, "; ".join(drift["flaws"])]
            for name, drift in systems.items()
            for row, part in rows_of(drift).items()
        ]
        return _sheet(["system", key, *plain, *_bound_names(bounded), "origin", "flaws"], rows) if rows else None

    def speakers(drift: Summary) -> Summary:
        return {row["speaker"]: row for row in drift["speaker_rates"]["speakers"]} if drift["speaker_rates"] else {}

    counts, changes = ["speakers", "trials"], ["per_decade", "score_per_decade", "new_session", "score_new_session"]
    found = {
        "drift": sheet("condition", drift_groups, [*counts, "longest_lapse"], changes),
        "drift-lapses": sheet(
            "years", itemgetter("by_lapse"), [*counts, "lapse", "mean_score"], ["frr", "predicted_frr"]
        ),
        "drift-speakers": sheet("speaker", speakers, ["trials", "longest_lapse", "shrunk"], ["unshrunk"]),
    }
    return {name: content for name, content in found.items() if content}


def _age_rows(report: Report) -> Iterator[list[Any]]:
    for name, pool in report.age_pools.items():
        years, by_gender = age_counts(pool)
        for gender, counts in by_gender.items():
            for year, count in zip(years.tolist(), counts.tolist(), strict=True):
                yield [name, gender, year, count, pool.origin]
