"""A case's manifest, and its recordings. See docs/casework.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from speaker_age import limits
from speaker_age.errors import DataError, raise_problems
from speaker_age.io.audio.spans import Span, read_spans
from speaker_age.io.corpus import manifest
from speaker_age.io.corpus.listed_audio import file_seconds
from speaker_age.io.corpus.row_spans import SPAN_TITLES, SpanReader
from speaker_age.io.corpus.user_table import Table
from speaker_age.io.corpus.values import is_unknown
from speaker_age.io.digests import file_sha256, file_state
from speaker_age.io.formats.grid import Grid, open_sheet
from speaker_age.io.formats.titles import Choices, Columns
from speaker_age.systems.casework.case import SIDES, Case, CaseRecording

TITLES = {"side": "| role", "talker_number": "", "codec": "", **SPAN_TITLES} | {
    name: manifest.TITLES[name] for name in ("date", "age", "gender", "session")
}
FACTS = ("date", "age", "session", "talker", "codec")  # the facts on which all rows of one recording must agree


@dataclass(frozen=True)
class Exhibit:
    """A recording of a case, before its audio is read."""

    side: str
    name: str
    spans: Sequence[Span]
    date: float | None = None
    date_text: str = ""
    age: float | None = None
    session: str = ""
    talker: int | None = None
    codec: str = ""  # one that the audio went through before it was converted, for egs/casework


def read_case(path: Path, rate: int) -> Case:
    exhibits, gender = read_case_table(path)
    return Case(read_exhibits(exhibits, rate), gender, recipe_options=["--case", str(path)])


def read_case_table(
    path: Path, channel: str | None = None, choices: Choices | None = None, date_order: str | None = None
) -> tuple[list[Exhibit], str | None]:
    """The case's recordings, and the speaker's gender. `channel` is used for rows that name no channel."""
    rows = _read_rows(path, channel, choices or Choices(), date_order)
    problems = [
        f"no row has the side {side}; a case needs both a known and a questioned recording"
        for side in SIDES
        if all(row["side"] != side for row in rows)
    ]
    if len(genders := {row["gender"] for row in rows} - {None}) > 1:
        problems.append(
            "the rows state two genders, but a likelihood ratio compares speakers of one gender. State only the "
            "known speaker's"
        )
    groups: dict[object, list[dict[str, Any]]] = {}
    for row in sorted(rows, key=lambda row: SIDES.index(row["side"])):
        groups.setdefault((row["side"], Path(row["span"].source).resolve(), row["span"].channel), []).append(row)
    if len(groups) > limits.MAX_CASE_RECORDINGS:
        problems.append(f"{len(groups)} recordings are past the limit of {limits.MAX_CASE_RECORDINGS}")
    exhibits = [_join(group, problems) for group in groups.values()]
    for side in SIDES:
        own = [exhibit for exhibit in exhibits if exhibit.side == side]
        if 0 < len(undated := [exhibit.name for exhibit in own if exhibit.date is None]) < len(own):
            problems.append(f"{undated[0]} has no date, and other {side} recordings do; date all of them, or none")
    raise_problems([f"{path}: {problem}" for problem in problems])
    return exhibits, next(iter(genders), None)


def _read_rows(path: Path, channel: str | None, choices: Choices, date_order: str | None) -> list[dict[str, Any]]:
    problems: list[str] = []
    columns = Columns(TITLES, choices)
    grid = Grid.read(open_sheet(path, columns, ["side", "path"]), limits.MAX_CASE_ROWS, problems)
    table = Table(grid, columns, path.parent.resolve())
    table.refuse_unknown_figures()
    by_column = table.parsers(date_order, problems)
    spans = SpanReader(table, by_column)
    parsers: Mapping[str, Callable[[str], Any]] = {
        "side": _parse_side,
        "talker_number": _parse_talker,
        "codec": lambda text: "" if is_unknown(text) else " ".join(text.split()),
        **{name: by_column[name] for name in ("date", "age")},
        **{name: manifest.PARSERS[name] for name in ("gender", "session")},
    }
    rows = []
    for line, cells in table.records():
        try:
            span = spans.read(cells)
            row = {name: parse(cells.get(name, "")) for name, parse in parsers.items()}
            row["talker"] = row.pop("talker_number")
            rows.append(row | {"line": line, "cells": cells, "span": replace(span, channel=span.channel or channel)})
        except DataError as error:
            problems.append(f"line {line}: {error}")
    raise_problems([f"{path}: {problem}" for problem in problems])
    return rows


def _parse_side(text: str) -> str:
    if text.lower() not in SIDES:
        raise DataError(f"{text[:80]!r} is not a side: write {' or '.join(SIDES)}")
    return text.lower()


def _parse_talker(text: str) -> int | None:
    if is_unknown(text):
        return None
    if not (number := text.removesuffix(".0")).isdecimal() or not int(number):
        raise DataError(f"{text[:80]!r} is not a talker's number: write 1 for the first who is heard, 2 for the next")
    return int(number)


def _join(rows: list[dict[str, Any]], problems: list[str]) -> Exhibit:
    """Join the rows that share a side, file and channel into one recording. A fact on any row holds for them all."""
    rows, name = sorted(rows, key=lambda row: row["span"].start), rows[0]["cells"]["path"]
    facts: dict[str, Any] = {}
    for earlier, later in pairwise(rows):
        if earlier["span"].end is None or earlier["span"].end > later["span"].start:
            problems.append(f"line {later['line']}: its span of {name} overlaps that of line {earlier['line']}")
    for fact in FACTS:
        stating = [row for row in rows if row[fact]]
        if other := next((row for row in stating if row[fact] != stating[0][fact]), None):
            problems.append(f"line {other['line']}: {name} has another {fact} on line {stating[0]['line']}")
        facts[fact] = (stating or rows)[0][fact]
    date_text = next((row["cells"]["date"] for row in rows if row["date"]), "")
    spans = [replace(row["span"], source=rows[0]["span"].source) for row in rows]
    return Exhibit(rows[0]["side"], name, spans, date_text=date_text, **facts)


def read_exhibits(exhibits: Sequence[Exhibit], rate: int) -> list[CaseRecording]:
    """Read the audio. The lengths are measured first, so that a case past the limit is refused before it is decoded."""
    states = [file_state(exhibit.spans[0].source) for exhibit in exhibits]
    lengths = [_file_seconds(exhibit.spans[0].source) for exhibit in exhibits]
    chosen = sum(
        max(min(span.end or length, length) - span.start, 0)
        for exhibit, length in zip(exhibits, lengths, strict=True)
        for span in exhibit.spans
    )
    if chosen > 3600 * limits.MAX_CASE_HOURS:
        raise DataError(
            f"the case's audio lasts more than the limit of {limits.MAX_CASE_HOURS} hours; choose shorter parts with "
            "the columns start and end"
        )
    return [_read(*each, rate) for each in zip(exhibits, lengths, states, strict=True)]


def _file_seconds(source: str) -> float:
    if Path(source).exists() and not Path(source).is_file():
        raise DataError(f"{source}: not a regular file, so it cannot be read again for its SHA-256")
    return file_seconds(source)


def _read(exhibit: Exhibit, seconds: float, state: object, rate: int) -> CaseRecording:
    source, source_rates, spans = exhibit.spans[0].source, dict[str, int](), []
    for samples in read_spans(
        exhibit.spans, rate, lowest_rate=min(rate, limits.LOWEST_RATE), source_rates=source_rates
    ):
        if isinstance(samples, DataError):
            raise samples
        spans.append(samples)
    sha256 = file_sha256(Path(source))
    if file_state(source) != state:
        raise DataError(f"{source}: changed while it was being read")
    return CaseRecording(
        side=exhibit.side,
        name=exhibit.name,
        spans=spans,
        rate=rate,
        source_rate=source_rates[source],
        starts=[span.start for span in exhibit.spans],
        file_seconds=seconds,
        channel=exhibit.spans[0].channel,
        sha256=sha256,
        session=exhibit.session,
        date=exhibit.date,
        date_text=exhibit.date_text,
        age=exhibit.age,
        talker=exhibit.talker,
    )
