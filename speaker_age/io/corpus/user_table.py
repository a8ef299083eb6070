"""A user's manifest, case or log, by column. Each column is used, kept as a covariate, or refused."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Any

from speaker_age.errors import DataError, blame, examples, log, raise_problems
from speaker_age.io.corpus import other_columns, units, values
from speaker_age.io.corpus.covariates import covariate_name, covariate_values
from speaker_age.io.corpus.dates import date_columns
from speaker_age.io.formats.grid import Grid, with_stand_ins
from speaker_age.io.formats.sheets import ambiguous_numbers
from speaker_age.io.formats.titles import (
    MEASURED,
    SECONDS_IN,
    UNIT_WORDS,
    Columns,
    column_name,
    places_of,
    split_unit,
    title_words,
)

TIMES = ("start", "end", "duration")
DATES = ("date", "enrolment_date", "birth_year")
COVARIATE = "covariate:"  # a title that starts with this is a covariate's, whatever follows
# These titles often mean something else, so they are no rivals of a likelier title.
VAGUE_TITLES = {"name", "subject", "time", "role", "account", "accountid", "client", "clientid"}
JUDGED_BY_TITLE = ("score", "label")  # several scores may stand side by side, and the likeliest title is meant
SPAN_OF_TIME = re.compile(r"\b(hours|days|weeks|months|since)\b")


def _column_option(choice: str) -> str:
    """As the user would type it."""
    return f"--column {shlex.quote(choice)}"


def if_only_a_fact(title: str) -> str:
    """The way past a refusal, for a column that is not what it seemed."""
    return f"If {title} is only a fact about the recording, give {_column_option(COVARIATE + title)}"


def _fuller(date: str, other: str) -> str:
    """Of two that agree, as 2004 and 2004-12-25 do."""
    return other if len(other) > len(date) and not values.is_unknown(other) else date


class Table:
    """`cells` and `titles` are by the name of each known column.

    The columns `idle`, such as the times in a manifest without audio, decide nothing, and so count as covariates.
    """

    def __init__(self, grid: Grid, columns: Columns, idle: Collection[str] = ()) -> None:
        self.grid, self.path, self._columns, self._idle = grid, grid.path, columns, idle
        self._all_titles = with_stand_ins(grid.titles)
        self._places: dict[str, int] = {}
        self._rivals: dict[int, str] = {}
        for name, ranked in columns.candidates(grid.titles).items():
            ranked = self._that_could_hold(name, ranked)
            for rank, place in ranked:
                is_vague = name in JUDGED_BY_TITLE or column_name(grid.titles[place]) in VAGUE_TITLES
                if self._places.setdefault(name, place) != place and (rank == ranked[0][0] or not is_vague):
                    self._rivals[place] = name
        self.titles = {name: grid.titles[place] for name, place in self._places.items()}
        self.cells = {name: grid.cells[place] for name, place in self._places.items()}
        self._others = [place for place in range(len(grid.titles)) if self._is_other(place)]
        self._refuse_rows_above_header()
        self._join_date_parts()
        if renamed := [
            f"{title} as {name}"
            for name, title in self.titles.items()
            if column_name(title) not in (column_name(name), "year")
        ]:
            log.info("%s: reading the columns %s", self.path, ", ".join(renamed))
        raise_problems([f"{self.path}: {doubt}" for place in self._undeclared() if (doubt := self._doubt(place))])
        for place in self._undeclared():
            if (name := self._rivals.get(place, "")) in DATES:
                self.cells[name] = list(map(_fuller, self.cells[name], grid.cells[place]))

    def _that_could_hold(self, name: str, ranked: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """A column's own name always counts, and so does the only title for a column other than a time."""
        fitting = [
            (rank, place)
            for rank, place in ranked
            if (not rank and name != "duration") or other_columns.could_hold(name, self.grid.cells[place])
        ]
        return fitting or ([] if name in TIMES else ranked)

    def _is_other(self, place: int) -> bool:
        choices, cells = self._columns.choices, self.grid.cells[place]
        if not any(cells) or any(place == self._places[name] for name in self._places if name not in self._idle):
            return False
        if any(place in places_of(title, self._all_titles) for title in choices.covariates):
            return True
        named = self._columns.named_by(self.grid.titles[place])
        is_left_out = bool(named and choices.titles.get(named[1]) == "")
        is_index = not self.grid.titles[place] and all(cell == str(row) for row, cell in enumerate(cells))  # pandas'
        is_ignored = any(place in places_of(title, self._all_titles) for title in choices.ignored)
        return not (is_left_out or is_index or is_ignored)

    def _undeclared(self) -> list[int]:
        """The other columns, but for those that the user calls covariates."""
        titles = self._all_titles
        declared = {place for title in self._columns.choices.covariates for place in places_of(title, titles)}
        return [n for n in self._others if n not in declared and not titles[n].lower().startswith(COVARIATE)]

    def _refuse_rows_above_header(self) -> None:
        """Sorting a whole sheet moves its header among the rows, and those above would be skipped like a heading."""
        first = {place: cells[0] for place, cells in enumerate(self.grid.cells) if cells and cells[0]}
        kinds = {place: other_columns.kind_of(cell) for place, cell in first.items() if place in self._places.values()}
        for line, cells in enumerate(self.grid.above, 1):
            alike = [kinds[n] for n, cell in enumerate(cells) if cell and other_columns.kind_of(cell) == kinds.get(n)]
            if 2 * len(alike) > len(kinds) and set(alike) != {"words"}:
                raise DataError(
                    f"{self.path}: line {line}: a row stands above the header, line {len(self.grid.above) + 1}; "
                    "move the header to the top"
                )

    def _join_date_parts(self) -> None:
        """The columns year, month and day are one date."""
        places = {column_name(self._all_titles[place]): place for place in self._undeclared()}
        if column_name(self.titles.get("date", "")) != "year" or "month" not in places:
            return
        parts = [places[name] for name in ("month", "day") if name in places]
        self._others = [place for place in self._others if place not in parts]
        dates = []
        for year, *rest in zip(self.cells["date"], *(self.grid.cells[place] for place in parts), strict=True):
            month, day = (*("" if values.is_unknown(cell) else cell.removesuffix(".0") for cell in rest), "")[:2]
            dates.append(f"{year.removesuffix('.0')}-{month}-{day or 1}" if month else year)
        self.cells["date"] = dates

    def _doubt(self, place: int) -> str:
        """Why another column cannot be taken for a covariate, or nothing if it can."""
        title, cells = self._all_titles[place], self.grid.cells[place]
        if place in self._rivals:
            return "" if self._rivals[place] in self._idle else self._disagreement(self._rivals[place], place)
        if other_columns.chooses_rows(title, cells):
            return f"the column {title} seems to say which rows to use; remove the others. {if_only_a_fact(title)}"
        settled = {*self._idle, *self._columns.choices.titles}
        for name in other_columns.could_be(title, cells, self.cells):
            if name not in self._columns.titles or name in settled:
                continue
            if name not in self.cells:
                option = _column_option(f"{name}={title}")
                return f"the column {title} could be the {name}. If it is, give {option}. {if_only_a_fact(title)}"
            is_rival = name not in JUDGED_BY_TITLE and column_name(title) not in VAGUE_TITLES
            if is_rival and (doubt := self._disagreement(name, place)):
                return doubt
        return ""

    def _disagreement(self, name: str, place: int) -> str:
        """Why the column at `place` cannot stand beside the one that is read as `name`, or nothing if it can."""
        title = self._all_titles[place]
        rivals = f"more than one column could be the {name}: {self.titles[name]}, {title}"
        cure = f"choose with --column {name}=TITLE" if title != self.titles[name] else "rename one"
        if name in JUDGED_BY_TITLE:
            return f"{rivals}; {cure}"
        if (row := other_columns.first_disagreement(name, self.cells, self.grid.cells[place])) is None:
            return ""
        line = self.grid.line(row)
        if name == "side" and place not in self._rivals:
            return f"line {line}: the column {title} names a second person on one side. {if_only_a_fact(title)}"
        return f"{rivals}. They disagree on line {line}; {cure}"

    def refuse_unknown_figures(self) -> None:
        """Where one misread span changes the answer, no number or time is taken to be harmless."""
        unknown = [place for place in self._undeclared() if place not in self._rivals]
        titles = [
            self._all_titles[n] for n in unknown if other_columns.mostly(other_columns.is_figure, self.grid.cells[n])
        ]
        raise_problems(
            [
                f"{self.path}: the column {title} holds numbers or times, which could say what audio or date is "
                f"meant. Say which column it is, as with {_column_option(f'start={title}')}, or give "
                f"{_column_option(f'ignore:{title}')}"
                for title in titles
            ]
        )

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line, and its cells by column."""
        for row, cells in enumerate(zip(*self.cells.values(), strict=True)):
            yield self.grid.line(row), dict(zip(self.cells, cells, strict=True))

    def covariates(self) -> dict[str, list[str | None]]:
        """The other columns by name, with a value or None for each row."""
        covariates: dict[str, list[str | None]] = {}
        for place in self._others:
            title, cells = re.sub(f"(?i)^{COVARIATE}", "", self._all_titles[place]), self.grid.cells[place]
            if place not in self._rivals and (known := covariate_values(cells, self.grid.decimal_comma)):
                covariates[covariate_name(title, covariates)] = list(map(known.get, cells))
        if covariates:
            log.info("%s: keeping as covariates: %s", self.path, examples(covariates, 30))
        return covariates

    def _unit(self, name: str) -> str:
        """From the user, else from the title, else from a heading above it such as `Time (ms)`."""
        if name not in self._places:
            return ""
        place = self._places[name]
        heading = "".join(self.grid.above[-1][place : place + 1]) if self.grid.above else ""
        above = "" if re.search(r"\d", heading) else split_unit(heading)[1]  # `Day 1` gives no unit
        return (
            self._columns.choices.units.get(name)
            or self._columns.unit(self.titles[name])
            or (above if above in UNIT_WORDS else "")
        )

    def parsers(self, date_order: str | None, problems: list[str]) -> dict[str, Callable[[str], Any]]:
        """For the cells whose reading depends on their whole column: times, the age and dates."""
        stated = {name: self._unit(name) for name in MEASURED if name not in self._idle}
        parsers: dict[str, Callable[[str], Any]] = {}
        for name, unit in stated.items():
            try:
                parsers[name] = units.age_parser(unit) if name == "age" else units.time_parser(unit)
                if name in TIMES and name in self.cells and not unit:
                    self._refuse_lone_seconds(stated)
            except DataError as error:
                example = f"{name}({'years' if name == 'age' else '16 kHz' if 'sample' in unit else 's'})"
                raise DataError(
                    f"{self.path}: the column {self.titles[name]}: {error}. Give its unit, as in "
                    f"{_column_option(f'{example}={self.titles[name]}')}. {if_only_a_fact(self.titles[name])}"
                ) from None
        large = [name for name in TIMES if name in stated and {"start", "end"} & self.cells.keys()]
        large += ["age"] if stated["age"].startswith("day") else []
        numbers = [(row, cell) for name in large for row, cell in enumerate(self.cells.get(name, ()))]
        problems += [
            f"line {self.grid.line(row)}: {doubt}" for row, doubt in ambiguous_numbers(numbers, self.grid.decimal_comma)
        ]
        return parsers | self._date_parsers(date_order)

    def _refuse_lone_seconds(self, stated: Mapping[str, str]) -> None:
        for name in TIMES:
            if stated[name] and ":" not in stated[name] and SECONDS_IN.get(stated[name]) != 1:
                raise DataError(f"its title has no unit, although {self.titles[name]} is not in seconds")

    def _date_parsers(self, order: str | None) -> dict[str, Callable[[str], Any]]:
        texts = {name: dict.fromkeys(self.cells.get(name, ())) for name in DATES if name in self._columns.titles}
        for name, title in self.titles.items():
            is_count = name in texts and SPAN_OF_TIME.search(" ".join(title_words(title)))
            if is_count and any(map(values.NUMBER.fullmatch, texts[name])):
                raise DataError(
                    f"{self.path}: the column {title} counts time from a day that is not known; write dates"
                )
        with blame(self.path):
            readers = date_columns(texts, {name: name for name in texts} | self.titles, order, self.grid.serial_zero)
        return {name: cache(reader.parse) for name, reader in readers.items()}
