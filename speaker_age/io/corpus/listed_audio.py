"""The audio files that a table lists, and what they show about a column whose title is not recognised.

A title can be in any language. But a start and an end lie in order inside their file, and a channel needs a file that
has several.
"""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from speaker_age.errors import DataError
from speaker_age.io.audio.sources import check_listable
from speaker_age.io.audio.spans import Span, check_spans
from speaker_age.io.corpus import values
from speaker_age.io.corpus.other_columns import Column, has_only, has_word, mostly, names_other_quantity
from speaker_age.io.formats.titles import SECONDS_IN, split_unit

ROWS_JUDGED = 50  # each may cost the measurement of a file
SHORTEST_PART = 1  # in seconds; keeps ratings of 1 and 2 from passing for a span, and a rounded length for a part
CHANNEL_WORDS = "channel chan ch track side leg stream kanal canal"
CHANNEL = re.compile(r"(ch(annel)? ?)?(\d\d?(\.0)?|[ablr]|left|right|mix)", re.IGNORECASE)
LEFT_OR_RIGHT = re.compile("[lr]|left|right", re.IGNORECASE)
DURATION_WORDS = "duration dur tdur len length dauer durée duración secs seconds minutes"


def file_seconds(source: str, channel: str = "1") -> float:
    (seconds,) = check_spans([Span(source, channel=channel)], 1)
    if isinstance(seconds, DataError):
        raise seconds
    return float(seconds)


def locate(folder: Path, text: str) -> str:
    """The file that a cell names. A relative path starts from `folder`."""
    if not text:
        raise DataError("the path is blank")
    for spelling in (text, text.replace("\\", "/")):
        path = folder / os.path.expanduser(spelling)  # noqa: PTH111 (Path's raises for an unknown user)
        if os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
            return check_listable(str(path))
    raise DataError(f"{folder / text}: no such file; a path is absolute, or relative to the manifest")


def _number(cell: str) -> float:
    """The cell as a number or a clock time in seconds. Otherwise NaN, which fails every comparison."""
    with suppress(DataError):
        return values.parse_seconds(cell) if ":" in cell else values.parse_number(cell, "a time")
    return math.nan


def _could_hold_times(column: Column) -> bool:
    return not names_other_quantity(column.title) and mostly(lambda cell: _number(cell) >= 0, column.cells)


def _nearly_all(fits: Callable[[int], object], column: Column) -> bool:
    """Whether nine in ten of the column's first filled rows fit. The rest may be typing errors."""
    rows = list(islice((row for row, cell in enumerate(column.cells) if not values.is_unknown(cell)), ROWS_JUDGED))
    misfits = (row for row in rows if not fits(row))
    return bool(rows) and next(islice(misfits, len(rows) // 10, None), None) is None


class ListedAudio:
    """`known` holds the table's recognised columns by name, and must include `path`."""

    def __init__(self, folder: Path, known: Mapping[str, Column]) -> None:
        self.folder, self.known, self.paths = folder, known, known["path"].cells
        self._seconds = cache(self._measure)

    def _measure(self, text: str, channel: str = "1") -> float:
        """The file's seconds, or 0 if there is no such file or channel. A later stage reports what is wrong with it."""
        with suppress(DataError):
            return file_seconds(locate(self.folder, text), channel)
        return 0

    def suspects(self, unknown: Sequence[Column]) -> dict[int, str]:
        """The unknown columns that behave like a start, an end, a duration or a channel: column index -> that name."""
        found = {}
        if "start" not in self.known or self.known.keys().isdisjoint(("end", "duration")):
            times = [column for column in unknown if _could_hold_times(column)]
            found = self._lone_times(times) | self._spans(times)
        return found | {column.place: "channel" for column in unknown if self._is_channel(column)}

    def _is_channel(self, column: Column) -> bool:
        form = CHANNEL if has_word(column.title, CHANNEL_WORDS) else LEFT_OR_RIGHT
        return (
            "channel" not in self.known
            and mostly(form.fullmatch, column.cells)
            and any(self._seconds(path, "2") for path in self.paths[:ROWS_JUDGED])
        )

    def _lone_times(self, times: Sequence[Column]) -> dict[int, str]:
        found = {}
        for column in times:
            if has_only(column.title, DURATION_WORDS):
                if self._is_inside_files(column):
                    found[column.place] = "duration"
            elif mostly(values.CLOCK.fullmatch, column.cells) and self._is_inside_files(column):
                found[column.place] = "end" if "start" in self.known else "start"
            elif "start" not in self.known and self._differs_within_file(column):
                found[column.place] = "start"
        return found

    def _is_inside_files(self, column: Column) -> bool:
        """Whether the column's times fall well inside their files. A time of day or a whole file's length does not."""
        unit = SECONDS_IN.get(split_unit(column.title)[1], 1)
        return _nearly_all(
            lambda row: unit * _number(column.cells[row]) + SHORTEST_PART < self._seconds(self.paths[row]), column
        )

    def _differs_within_file(self, column: Column) -> bool:
        """Several rows that list one file must mean different parts of it."""
        sources = [self.known[name].cells for name in ("path", "channel") if name in self.known]
        return len(set(zip(*sources, column.cells, strict=True))) > len(set(zip(*sources, strict=True)))

    def _spans(self, times: Sequence[Column]) -> dict[int, str]:
        """Find adjacent columns that behave like a start and an end. One of the two may be known already."""
        starts, ends = ([self.known[name]] if name in self.known else times for name in ("start", "end"))
        end_at = {end.place: end for end in ends}
        found: dict[int, str] = {}
        for start in starts:
            if end := end_at.get(start.place + 1):
                if any(self._is_span(start, end, unit) for unit in (SECONDS_IN["s"], SECONDS_IN["ms"])):
                    found |= {start.place: "start", end.place: "end"}
                elif "start" in self.known and self._is_inside_files(end):
                    found[end.place] = "duration"
        return found

    def _is_span(self, starts: Column, ends: Column, unit: float) -> bool:
        def fits(row: int) -> bool:
            start, end = (unit * _number(column.cells[row]) for column in (starts, ends))
            return start + SHORTEST_PART < end <= self._seconds(self.paths[row]) + SHORTEST_PART

        return _nearly_all(fits, ends)
