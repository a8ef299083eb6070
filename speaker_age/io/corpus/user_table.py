"""A user's manifest, case or log, by column. Each column is used, kept as a covariate, or refused."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from speaker_age.errors import DataError, blame, examples, log, raise_problems
from speaker_age.io.corpus import other_columns, units, values
from speaker_age.io.corpus.covariates import covariate_name, covariate_values
from speaker_age.io.corpus.dates import date_columns
from speaker_age.io.corpus.listed_audio import ListedAudio
from speaker_age.io.corpus.other_columns import Column
from speaker_age.io.formats.grid import Grid, with_stand_ins
from speaker_age.io.formats.sheets import ambiguous_numbers
from speaker_age.io.formats.titles import MEASURED, SECONDS_IN, UNIT_WORDS, Columns, column_name, places_of, split_unit

TIMES = ("start", "end", "duration")
DATES = ("date", "enrolment_date", "birth_year")
COVARIATE = "covariate:"  # a column whose title starts with this is always a covariate
# These titles often mean something else, so they do not conflict with a column that has a likelier title.
VAGUE_TITLES = {"name", "subject", "time", "role", "account", "accountid", "client", "clientid"}
JUDGED_BY_TITLE = ("score", "label")  # several such columns may stand side by side: the likeliest title wins
COUNTS_TIME = "hours days weeks months since"


def _column_option(choice: str) -> str:
    """As the user would type it."""
    return f"--column {shlex.quote(choice)}"


def if_only_a_fact(title: str) -> str:
    """Advice for a refusal's message: how to keep the column as a covariate, if it is not what it seems."""
    return f"If {title} is only extra information about the recording, give {_column_option(COVARIATE + title)}"


def _fuller(date: str, other: str) -> str:
    """The more detailed of two dates that agree, such as 2004-12-25 rather than 2004."""
    return other if len(other) > len(date) and not values.is_unknown(other) else date


class Table:
    """A table whose columns have been recognised. `cells` and `titles` are keyed by each known column's name.

    Relative paths start from `audio_folder`. Without that folder, no audio is read, so times and channels count as
    covariates.
    """

    def __init__(self, grid: Grid, columns: Columns, audio_folder: Path | None = None) -> None:
        self.grid, self.path, self.audio_folder, self._columns = grid, grid.path, audio_folder, columns
        self._idle = () if audio_folder else ("channel", *TIMES)
        titles = with_stand_ins(grid.titles)
        every = [Column(place, title, grid.cells[place]) for place, title in enumerate(titles)]
        self._known: dict[str, Column] = {}
        self._rivals: dict[int, str] = {}  # the index of a second candidate for a known column -> that column's name
        for name, ranked in columns.candidates(grid.titles).items():
            ranked = self._that_could_hold(name, ranked)
            for rank, place in ranked:
                is_vague = name in JUDGED_BY_TITLE or column_name(titles[place]) in VAGUE_TITLES
                if self._known.setdefault(name, every[place]).place != place and (rank == ranked[0][0] or not is_vague):
                    self._rivals[place] = name
        self.titles = {name: column.title for name, column in self._known.items()}
        self.cells = {name: column.cells for name, column in self._known.items()}

        declared = {place for title in columns.choices.covariates for place in places_of(title, titles)}
        declared |= {place for place, title in enumerate(titles) if title.lower().startswith(COVARIATE)}
        spent = {place for title in columns.choices.ignored for place in places_of(title, titles)}
        spent |= {column.place for name, column in self._known.items() if name not in self._idle}
        rest = [column for column in every if column.place not in spent and any(column.cells)]
        self._declared = [column for column in rest if column.place in declared]
        self._unknown = [column for column in rest if column.place not in declared and not self._is_left_out(column)]

        self._refuse_rows_above_header()
        self._join_date_parts()
        self._log_synonyms()
        self._refuse_doubtful_columns()
        for column in self._unknown:
            if (name := self._rivals.get(column.place, "")) in DATES:
                self.cells[name] = list(map(_fuller, self.cells[name], column.cells))

    def _that_could_hold(self, name: str, ranked: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """The candidates for the column `name` whose cells suit it.

        A title that is exactly `name` always counts, except for `duration`. If no candidate suits, all are kept, unless
        `name` is a time.
        """
        fitting = [
            (rank, place)
            for rank, place in ranked
            if (not rank and name != "duration") or other_columns.could_hold(name, self.grid.cells[place])
        ]
        return fitting or ([] if name in TIMES else ranked)

    def _is_left_out(self, column: Column) -> bool:
        """Whether `--column NAME=` leaves the column out, or it is the untitled index that pandas writes."""
        if not self.grid.titles[column.place]:
            return all(cell == str(row) for row, cell in enumerate(column.cells))
        named = self._columns.named_by(column.title)
        return bool(named and self._columns.choices.titles.get(named[1]) == "")

    def _refuse_rows_above_header(self) -> None:
        """Sorting a whole sheet moves its header among the rows, and the rows above it would be silently skipped."""
        filled = [column for column in self._known.values() if column.cells and column.cells[0]]
        kinds = {column.place: other_columns.kind_of(column.cells[0]) for column in filled}
        for line, cells in enumerate(self.grid.above, 1):
            alike = [kinds[n] for n, cell in enumerate(cells) if cell and other_columns.kind_of(cell) == kinds.get(n)]
            if 2 * len(alike) > len(kinds) and set(alike) != {"words"}:
                raise DataError(
                    f"{self.path}: line {line}: a row of data is above the header, line {len(self.grid.above) + 1}; "
                    "move the header to the top"
                )

    def _join_date_parts(self) -> None:
        """The columns year, month and day are one date."""
        by_name = {column_name(column.title): column for column in self._unknown}
        if column_name(self.titles.get("date", "")) != "year" or "month" not in by_name:
            return
        parts = [by_name[name] for name in ("month", "day") if name in by_name]
        self._unknown = [column for column in self._unknown if column not in parts]
        dates = []
        for year, *rest in zip(self.cells["date"], *(part.cells for part in parts), strict=True):
            month, day = (*("" if values.is_unknown(cell) else cell.removesuffix(".0") for cell in rest), "")[:2]
            whole = year.removesuffix(".0")
            if not month:
                dates.append(year)
            else:  # no day is made up, since a person's recordings of one day count as one session
                dates.append(f"{whole}-{month}-{day}" if day else f"{month}-{whole}")
        self.cells["date"] = dates

    def _log_synonyms(self) -> None:
        renamed = [
            f"{title} as {name}"
            for name, title in self.titles.items()
            if column_name(title) not in (column_name(name), "year")
        ]
        if renamed:
            log.info("%s: reading the columns %s", self.path, ", ".join(renamed))

    def _refuse_doubtful_columns(self) -> None:
        suspects = ListedAudio(self.audio_folder, self._known).suspects(self._unknown) if self.audio_folder else {}
        doubts = (self._doubt(column, suspects.get(column.place, "")) for column in self._unknown)
        raise_problems([f"{self.path}: {doubt}" for doubt in doubts if doubt])

    def _doubt(self, column: Column, suspected: str) -> str:
        """Why a column cannot be a covariate, or "" if it can. `suspected` is the name that the audio suggests."""
        title = column.title
        if name := self._rivals.get(column.place):
            return "" if name in self._idle else self._disagreement(name, column)
        if other_columns.chooses_rows(column):
            return (
                f"the column {title} seems to say which rows to use; remove the rows that you do not want. "
                f"{if_only_a_fact(title)}"
            )
        if other_columns.gives_units(column) and any(name in self.cells for name in MEASURED):
            return (
                f"the column {title} gives units, but a unit is read only from a title, such as `age (months)` or "
                f"`start (ms)`. Retitle the column of values, and give {_column_option(f'ignore:{title}')}"
            )
        settled = {*self._idle, *self._columns.choices.titles}
        for name in (suspected, *other_columns.could_be(column, self.cells)):
            if name not in self._columns.titles or name in settled:
                continue
            if name not in self.cells:
                option = _column_option(f"{name}={title}")
                return f"the column {title} could be the {name}. If it is, give {option}. {if_only_a_fact(title)}"
            is_rival = name not in JUDGED_BY_TITLE and column_name(title) not in VAGUE_TITLES
            if is_rival and (doubt := self._disagreement(name, column)):
                return doubt
        return ""

    def _disagreement(self, name: str, column: Column) -> str:
        """How a column conflicts with the one that is read as `name`, or "" if the two agree."""
        title = column.title
        rivals = f"more than one column could be the {name}: {self.titles[name]}, {title}"
        cure = f"choose with --column {name}=TITLE" if title != self.titles[name] else "rename one"
        if name in JUDGED_BY_TITLE:
            return f"{rivals}; {cure}"
        if (row := other_columns.first_disagreement(name, self.cells, column.cells)) is None:
            return ""
        line = self.grid.line(row)
        if name == "side" and column.place not in self._rivals:
            return f"line {line}: the column {title} names a second person on one side. {if_only_a_fact(title)}"
        return f"{rivals}. They disagree on line {line}; {cure}"

    def refuse_unknown_figures(self) -> None:
        """Refuse every unknown column of numbers or times. In a case, one misread span could change the answer."""
        unknown = [column for column in self._unknown if column.place not in self._rivals]
        titles = [column.title for column in unknown if other_columns.mostly(other_columns.is_figure, column.cells)]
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
        for column in sorted([*self._declared, *self._unknown], key=lambda column: column.place):
            if column.place not in self._rivals and (known := covariate_values(column.cells, self.grid.decimal_comma)):
                title = re.sub(f"(?i)^{COVARIATE}", "", column.title)
                covariates[covariate_name(title, covariates)] = list(map(known.get, column.cells))
        if covariates:
            log.info("%s: keeping as covariates: %s", self.path, examples(covariates, 30))
        return covariates

    def _unit(self, name: str) -> str:
        """A column's unit: from --column, else from its title, else from a heading above it such as `Time (ms)`."""
        if name not in self._known:
            return ""
        place = self._known[name].place
        heading = "".join(self.grid.above[-1][place : place + 1]) if self.grid.above else ""
        above = "" if re.search(r"\d", heading) else split_unit(heading)[1]  # `Day 1` gives no unit
        return (
            self._columns.choices.units.get(name)
            or self._columns.unit(self.titles[name])
            or (above if above in UNIT_WORDS else "")
        )

    def parsers(self, date_order: str | None, problems: list[str]) -> dict[str, Callable[[str], Any]]:
        """Parsers by name for the cells whose reading depends on their whole column: times, the age and dates."""
        stated = {name: self._unit(name) for name in MEASURED if name not in self._idle}
        parsers: dict[str, Callable[[str], Any]] = {}
        for name, unit in stated.items():
            try:
                parsers[name] = units.age_parser(unit) if name == "age" else units.time_parser(unit)
                if name in TIMES and name in self.cells and not unit:
                    self._refuse_lone_seconds(stated)
            except DataError as error:
                title = self.titles[name]
                raise DataError(
                    f"{self.path}: the column {title}: {error}. Give its unit in place of UNIT in "
                    f"{_column_option(f'{name}(UNIT)={title}')}. {if_only_a_fact(title)}"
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
                raise DataError(
                    f"its title has no unit, although {self.titles[name]} is not in seconds; add the unit to the "
                    "title, as in `End (ms)`"
                )

    def _date_parsers(self, order: str | None) -> dict[str, Callable[[str], Any]]:
        texts = {name: dict.fromkeys(self.cells.get(name, ())) for name in DATES if name in self._columns.titles}
        for name, title in self.titles.items():
            is_count = name in texts and other_columns.has_word(title, COUNTS_TIME)
            if is_count and any(map(values.NUMBER.fullmatch, texts[name])):
                raise DataError(
                    f"{self.path}: the column {title} counts time from a day that is not known; write dates, such as "
                    "1974-06-30"
                )
        with blame(self.path):
            readers = date_columns(texts, {name: name for name in texts} | self.titles, order, self.grid.serial_zero)
        return {name: cache(reader.parse) for name, reader in readers.items()}
