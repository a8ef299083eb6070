"""A report in which codes stand for people's names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePath
from random import SystemRandom
from typing import Any

from speaker_age.report.content import Report

FEWEST_DIGITS = 6
LISTED_NAMES = re.compile(r"(?<=of these speakers) \(.*\)")  # in a flaw


def new_codes(speakers: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """For the speakers without a `known` code. Seeded codes could be undone from a list of the names, so none is.

    They are drawn from a large range: a code then doesn't show who was added last, and a key from another report
    finds nobody, where numbers from 1 would find the wrong person.
    """
    names, taken = sorted(set(speakers) - set(known)), set(known.values())
    count = len(names) + len(taken)
    digits = max(FEWEST_DIGITS, len(str(count)) + 3)
    drawn = (f"P{number:0{digits}}" for number in SystemRandom().sample(range(10**digits), count))
    return dict(zip(names, (code for code in drawn if code not in taken), strict=False))


def with_codes(report: Report, code: Mapping[str, str]) -> Report:
    results = _without_lists(report.results)
    for drift in results.get("drift", {}).values():
        for row in drift["speaker_rates"]["speakers"] if drift["speaker_rates"] else ():
            row["speaker"] = code[row["speaker"]]
    systems = list(results["systems"])
    rows = [(system, code[name], *figures) for system, name, *figures in report.speakers]
    return replace(
        report,
        results=results,
        panels={system: {code[name]: panel for name, panel in own.items()} for system, own in report.panels.items()},
        enlarged=[code[name] for name in report.enlarged],
        speakers=sorted(rows, key=lambda row: (systems.index(row[0]), row[1])),
        settings=[
            (PurePath(name).name, stage, {**options, "left-out": None}) for name, stage, options in report.settings
        ],
    )


def _without_lists(value: Any) -> Any:
    """A deep copy."""
    if isinstance(value, Mapping):
        return {key: _without_lists(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_lists, value))
    return LISTED_NAMES.sub("", value) if isinstance(value, str) else value
