"""Tables as spreadsheets save them: any usual separator, titles above the header, empty rows, decimal commas."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from speaker_age import limits
from speaker_age.cells import FORMULA, as_text_cell
from speaker_age.errors import DataError
from speaker_age.io.formats.text import Source, text_blocks
from speaker_age.io.formats.titles import Columns

SEPARATORS = ",;\t| "  # the last stands for any white space
MAX_TITLE_LINES = 100
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
MINUS = "\N{MINUS SIGN}"  # as Nordic spreadsheets write it
FLOAT = re.compile(rf"[-+{MINUS}]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE | re.ASCII)
QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
JSON_START = re.compile(r'\s*(\[\s*)?(\{\s*"|\{\s*$|\[\s*$)')


def _cell_text(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    if separator == " ":
        return line.removeprefix("#").split()
    return [_cell_text(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _top(text: str) -> list[str]:
    return text.split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]


def _find_header(text: str, columns: Columns) -> tuple[int, str, list[str]] | None:
    """The index, separator and titles of the first line that names the columns.

    A line of space-separated words that are not all titles may be a sentence. It counts only if it is the first line
    and no other line is a header.
    """
    last_resort = None
    for index, line in enumerate(_top(text)):
        for separator in SEPARATORS:
            cells = _split(line, separator)
            found = columns.find(cells) if sum(map(bool, cells)) > 1 else {}
            if found and columns.is_header(found, cells, separator):
                if separator != " " or len(found) == len(cells):
                    return index, separator, cells
                if index == 0:
                    last_resort = index, separator, cells
    return last_resort


def _join_header_rows(upper: Sequence[str], lower: Sequence[str], columns: Columns) -> list[str]:
    """Join a header of two rows, as merged cells make.

    `Time` above `start` gives `start`, which is a known title. `Age` above `(months)` gives `Age (months)`.
    """
    return [
        below if below == above or columns.find([below]) else f"{above} {below}".strip()
        for above, below in zip_longest(upper, lower, fillvalue="")
    ]


def _bare_separator(line: str) -> str:
    """The separator of a table with no header, from its first line. Kaldi's ids may hold commas between the spaces."""
    for separator in ";|,":
        cells = _split(line, separator)
        if len(cells) > 1 and all(len(cell.split()) < 2 for cell in cells):
            return separator
    return " "


class Sheet:
    """A table that can be read once. `places` maps each known column's name to its index.

    Without a header, `places` is empty and the first line gives the separator.
    """

    def __init__(self, path: Path, columns: Columns, json_ok: bool = False) -> None:
        """With `json_ok`, a file of JSON lines is left whole in `blocks`."""
        self.path, self.source = path, Source()
        blocks = text_blocks(path, lambda text: _find_header(text, columns), self.source)
        text = ""
        for _, block in blocks:
            text += block
            if text.count("\n") >= MAX_TITLE_LINES or len(text) > limits.MAX_LINE_BYTES:
                break
        self.top = [line for line in _top(text) if line.strip()]
        self.is_json = bool(self.top and JSON_START.match(self.top[0]))
        if self.is_json and not json_ok:
            raise DataError(f"{path}: this is JSON, where a table is needed; save it as CSV")
        self.titles: list[str] = []
        self.above: list[list[str]] = []  # the cells of each line above the header
        lines = _top(text)
        if not self.is_json and (header := _find_header(text, columns)):
            index, self.separator, self.titles = header
            lower = _split("".join(lines[index + 1 : index + 2]), self.separator)
            if self.source.is_workbook and columns.is_header(columns.find(lower), lower, self.separator):
                index, self.titles = index + 1, _join_header_rows(self.titles, lower, columns)
            self.above, skipped = [_split(line, self.separator) for line in lines[:index]], index + 1
            self.width = max(place for place, title in enumerate(self.titles, 1) if title)
        else:
            skipped = next((n for n, line in enumerate(lines) if not re.match(r"\s*$|# ", line)), 0)
            self.separator = _bare_separator(lines[skipped])
            self.width = len(_split(lines[skipped], self.separator))
        found = columns.find(self.titles)
        self.places = {name: places[0] for name, places in found.items()}
        self.doubts = {name: [self.titles[n] for n in places] for name, places in found.items() if len(places) > 1}
        rest = "".join(text.split("\n", skipped)[skipped:])
        self.blocks = chain([(skipped + 1, rest)] if rest else [], blocks)

    def records(self, first_line: int, text: str, report: Callable[[str], object]) -> Iterator[tuple[int, list[str]]]:
        """The rows that start in one of `blocks`, each `width` cells long. Those that don't fit are reported."""
        pending = deque(io.StringIO(text))

        def lines() -> Iterator[str]:
            while True:
                if not pending:  # a quoted cell runs on
                    pending.extend(io.StringIO(next(self.blocks, (0, ""))[1]))
                if not pending:
                    yield from ("\n", self.separator * self.width)  # an unclosed quote takes in this row, and is caught
                    return
                yield pending.popleft()

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=self.separator != " ")
        titles = self.titles[: self.width]
        while pending:
            line = first_line + reader.line_num
            if self.separator == " " or self._is_bare_tsv(pending):
                parts = pending.popleft().split(self.separator.strip(" ") or None)
                record = [match[1].replace('""', '"') if (match := QUOTED.fullmatch(cell)) else cell for cell in parts]
                first_line += 1
            else:
                try:
                    record = next(reader)
                except csv.Error as error:
                    raise DataError(f"{self.path}: line {line}: {error}; is a quotation mark not closed?") from None
            cells = [_cell_text(cell) for cell in record]
            is_comment = len(cells) > 0 and cells[0].startswith("#") and not any(cells[1:])
            is_comment = is_comment or (self.separator == " " and cells[:1] == ["#"])
            if not any(cells) or is_comment or cells[: self.width] == titles:
                continue
            if any(cells[self.width :]):
                model = "the header's" if titles else "the first line's"
                report(f"line {line}: more cells than {model} {self.width}; quote a cell that holds {self.separator!r}")
            elif any(map(self._holds_row, record)):
                report(f"line {line}: a quotation mark is not closed")
            else:
                yield line, cells[: self.width] + [""] * (self.width - len(cells))

    def _is_bare_tsv(self, lines: deque[str]) -> bool:
        """Whether to split the next line at its tabs, ignoring quotes. TSV often has no quoting, as in Common Voice."""
        if self.separator != "\t" or lines[0].count("\t") != len(self.titles) - 1:
            return False
        return len(lines) == 1 or not lines[1].strip() or lines[1].count("\t") >= self.width - 1

    def _holds_row(self, cell: str) -> bool:
        """Whether a cell contains a whole row, which shows an unclosed quote. An ordinary note may span lines too."""
        return "\n" in cell and any(line.count(self.separator) >= self.width - 1 for line in cell.split("\n")[1:])

    def found_titles(self) -> dict[str, str]:
        return {name: self.titles[place] for name, place in self.places.items()}

    def likeliest_header(self, columns: Columns) -> list[str]:
        """The line that looks most like a header, for the error when no line names the required columns."""
        splits = (_split(line, separator) for line in self.top for separator in SEPARATORS.strip(" "))
        return max(splits, key=lambda cells: (len(cells) > 1, len(columns.find(cells)), len(cells)))

    def refuse_more_rows(self, most: int) -> None:
        """Refuse too many rows before any is parsed. A pipe can be read only once, so its rows are counted later."""
        if self.source.is_workbook or not self.path.is_file():
            return
        count = -MAX_TITLE_LINES
        for _, text in text_blocks(self.path):
            count += text.count("\n") - text.count("\n\n")
            if count > most:
                raise DataError(f"{self.path}: more rows than the limit of {most}")


def ambiguous_numbers(cells: Sequence[tuple[int, str]], decimal_comma: bool) -> Iterator[tuple[int, str]]:
    """Yield a row and a message for each number, such as 1,234, whose mark could mean thousands or decimals."""
    marks = {mark for _, text in cells if not THOUSANDS.fullmatch(text) for mark in ".," if mark in text}
    marks = marks or {"," if decimal_comma else "."}
    for row, text in cells:
        if (match := THOUSANDS.fullmatch(text)) and marks != {match[1]}:
            whole, decimal = text.replace(match[1], ""), text.replace(",", ".")
            yield row, f"{text} could be {whole} or {decimal}; write {whole} or {decimal}0"


def format_sheet(rows: Sequence[Mapping[str, object]]) -> str:
    """The rows as CSV, with the columns in order of first use. None is an empty cell, and formulas are escaped."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: as_text_cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()
