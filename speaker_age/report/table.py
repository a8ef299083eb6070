"""A table of results, defined once and rendered as text, CSV, LaTeX or HTML. Users' text stays text in each."""

import csv
import html
import io
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

from speaker_age.cells import as_text_cell
from speaker_age.metrics.figures import Figure

MOST_DIGITS = 9
HEADING_WIDTH = 12  # in text, a longer heading is wrapped, unless its column is that wide anyway
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # after a row's end, these would start its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)


@dataclass(frozen=True)
class Column:
    name: str  # its title in CSV
    heading: str | None = None  # its title for readers, if that differs
    digits: int | None = None  # decimals for readers, who otherwise get four significant digits. CSV has them all


@dataclass(frozen=True)
class Marked:
    """A figure with the signs of footnotes, such as `*`, which CSV leaves out."""

    figure: Figure
    marks: str


@dataclass(frozen=True)
class Worded:
    """A cell that readers see in words, while CSV has the value itself."""

    value: object
    words: str


@dataclass(frozen=True)
class Table:
    """A cell is a Figure, Marked, Worded, a number, None, or else text. The first column names the rows."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[object]]
    caption: str = ""

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, *names: str) -> "Table":
        """The table with only these columns, in this order."""
        places = [[column.name for column in self.columns].index(name) for name in names]
        rows = [[row[place] for place in places] for row in self.rows]
        return Table([self.columns[place] for place in places], rows, self.caption)

    def head(self, count: int) -> "Table":
        return replace(self, rows=self.rows[:count])

    def labelled(self, before: Mapping[str, object], after: Mapping[str, object]) -> "Table":
        """The table with more columns on the left and right. Each new column has the same value in every row."""
        columns = [*map(Column, before), *self.columns, *map(Column, after)]
        return Table(columns, [[*before.values(), *row, *after.values()] for row in self.rows], self.caption)

    @classmethod
    def stack(cls, tables: Iterable["Table"], caption: str = "") -> "Table":
        """One table with the rows of several that have the same columns."""
        parts = list(tables)
        return cls(parts[0].columns if parts else [], [row for part in parts for row in part.rows], caption)

    def text(self) -> str:
        headings, *rows = self._lines()
        widths = [max(map(len, column)) for column in zip([" " * HEADING_WIDTH] * len(headings), *rows, strict=True)]
        wrap = partial(textwrap.wrap, break_long_words=False, break_on_hyphens=False)
        upwards = (reversed(wrap(heading, width)) for heading, width in zip(headings, widths, strict=True))
        lines = [*reversed(list(zip_longest(*upwards, fillvalue=""))), *rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join(filter(None, [self.caption and f"{printable(self.caption)}:", *aligned]))

    def csv(self) -> bytes:
        """A column of figures becomes three: NAME, NAME_low and NAME_high."""
        titles = [
            column.name + end
            for column, cell in zip(self.columns, self.rows[0] if self.rows else self.columns, strict=True)
            for end in (("", "_low", "_high") if isinstance(cell, Figure | Marked) else ("",))
        ]
        sheet = io.StringIO()
        csv.writer(sheet).writerows(map(_sheet_cells, [titles, *self.rows]))
        return sheet.getvalue().encode()

    def latex(self, narrow: bool = False) -> str:
        """The table in LaTeX, for the package booktabs. If `narrow`, intervals stand under their figures."""
        cells = [[cell.translate(LATEX_ESCAPES) for cell in line] for line in self._lines()]
        if narrow:
            cells[0] = [re.sub(r"(?<=\d)-(?=\d)", "--", heading) for heading in cells[0]]
            cells[1:] = [list(map(_narrow_latex_cell, row, self.columns)) for row in self.rows]
        header, *rows = (" & ".join(line) + r" \\" for line in cells)
        alignment = "l" + ("c" if narrow else "l") * (len(self.columns) - 1)
        lines = [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{printable(self.caption).translate(LATEX_ESCAPES)}}}",
            *[r"\small\setlength{\tabcolsep}{3pt}"] * narrow,
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table*}",
        ]
        return "".join(f"{line}\n" for line in lines)

    def __html__(self) -> str:
        """Jinja calls this for `{{ table }}`. Intervals are in small type."""
        lines = [f"<caption>{html.escape(self.caption)}</caption>"] if self.caption else []
        if any(headings := self._headings()):
            cells = "".join(f'<th scope="col">{html.escape(heading)}</th>' for heading in headings)
            lines.append(f"<thead><tr>{cells}</tr></thead>")
        lines.append("<tbody>")
        for row in self.rows:
            name, *others = map(_html_cell, row, self.columns)
            lines.append(f'<tr><th scope="row">{name}</th>{"".join(f"<td>{cell}</td>" for cell in others)}</tr>')
        return "\n".join(["<table>", *lines, "</tbody>", "</table>"])

    def _headings(self) -> list[str]:
        return [printable(column.name if column.heading is None else column.heading) for column in self.columns]

    def _lines(self) -> list[list[str]]:
        return [self._headings(), *(list(map("".join, map(_shown, row, self.columns))) for row in self.rows)]


def printable(words: str) -> str:
    """The text without control characters, which aligned text, SVG and LaTeX cannot hold."""
    return "".join(character if character.isprintable() else " " for character in words)


def figure_numbers(figure: Figure, digits: int | None) -> list[str]:
    """A figure's value as text, and the ends of its interval if it has one."""
    if figure.value is None or not figure.interval:
        return [_number(figure.value, digits)]
    low, high = figure.low, figure.high
    while digits is not None and digits < MOST_DIGITS and low != high and round(low, digits) == round(high, digits):
        digits += 1  # more digits, so that rounding does not hide the uncertainty
    return [_number(number, digits) for number in (figure.value, low, high)]


def format_figure(figure: Figure, digits: int) -> str:
    """A figure as a table shows it: `12.3 [10.1, 15.0]`."""
    return "".join(_figure_parts(figure, digits))


def _figure_parts(figure: Figure, digits: int | None) -> tuple[str, str]:
    value, *ends = figure_numbers(figure, digits)
    return value, f" [{', '.join(ends)}]" if ends else ""


def _number(value: float | None, digits: int | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.4g}" if digits is None else f"{value:z.{digits}{'f' if abs(value) < 1e6 else 'e'}}"


def _shown(cell: object, column: Column) -> tuple[str, str, str]:
    """A cell's value, interval and marks, as readers see them."""
    match cell:
        case Marked():
            return *_figure_parts(cell.figure, column.digits), cell.marks
        case Figure():
            return *_figure_parts(cell, column.digits), ""
        case Worded():
            return printable(cell.words), "", ""
        case float() | None:
            return _number(cell, column.digits), "", ""
    return printable(str(cell)), "", ""


def _narrow_latex_cell(cell: object, column: Column) -> str:
    value, interval, marks = (part.translate(LATEX_ESCAPES) for part in _shown(cell, column))
    if not interval:
        return value + marks
    value, interval = (part.replace("-", "$-$").replace(" ", "") for part in (value, interval))
    return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{value}{marks}\\{{\scriptsize {interval}}}\end{{tabular}}"


def _html_cell(cell: object, column: Column) -> str:
    value, interval, marks = map(html.escape, _shown(cell, column))
    return f"{value}<small>{interval}</small>{marks}" if interval else value + marks


def _sheet_cells(row: Iterable[object]) -> Iterator[object]:
    for cell in row:
        match cell:
            case Marked(figure) | (Figure() as figure):
                yield from (figure.value, *(figure.interval or (None, None)))
            case Worded(value):
                yield from _sheet_cells([value])
            case int() | float() | None:
                yield None if cell is None or math.isnan(cell) else cell
            case _:
                yield as_text_cell(str(cell))
