"""The titles of a table's columns: which column each one names, and in what unit."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from speaker_age.errors import examples

SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
}
YEARS_IN = {
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 1.0),
    **dict.fromkeys(("mo", "mos", "mth", "mths", "month", "months"), 1 / 12),
    **dict.fromkeys(("wk", "wks", "week", "weeks"), 7 / 365.25),
    **dict.fromkeys(("day", "days"), 1 / 365.25),
}
# These are units too, even without brackets, but they are not converted.
OTHER_UNITS = (
    "sample samples frame frames ticks cs us ns m w d decades "
    "millisekunden minuten tage wochen monate monaten jours semaines mois minutos días semanas meses"
)
UNIT_WORDS = {*SECONDS_IN, *YEARS_IN, *OTHER_UNITS.split()}
MEASURED = ("start", "end", "duration", "age")  # the columns that have a unit
GLUED_UNIT = re.compile(  # as in agemos; the s of `starts` is no unit
    rf"\b(age|start|begin|onset|offset|end|stop|dur|duration)(?=\w\w)({'|'.join(UNIT_WORDS)})\b", re.IGNORECASE
)
BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
HARMLESS_NOTE = re.compile(r"[(\[](years?|yrs|utc|m/f|f/m|[-dmy/.]{6,10})[)\]]$", re.IGNORECASE)


def title_words(title: str) -> list[str]:
    """`RecDate2` is rec, date and 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())


def column_name(title: str) -> str:
    """`Enrolment Date (UTC)`, `enrolment_date` and `enrolmentDate` are one name."""
    return "".join(title_words(HARMLESS_NOTE.sub("", title.strip())))


def split_unit(title: str) -> tuple[str, str]:
    """The name and the unit of `Start (ms)`, `start_ms` or `Age in months`. Whatever is in brackets is a unit."""
    words = title_words(GLUED_UNIT.sub(r"\1 \2", BRACKETS.sub(" ", title)))
    units = [note.strip().lower().removeprefix("in ").removesuffix(".") for note in BRACKETS.findall(title)]
    units += [word for word in words if word in UNIT_WORDS]
    name = "".join(word for word in words if word not in UNIT_WORDS and not (units and word == "in"))
    return name, " ".join(dict.fromkeys(units))


def list_titles(titles: Iterable[str]) -> str:
    return f"the header has {examples([title[:80] for title in titles if title], 30)}"


@dataclass(frozen=True)
class Choices:
    """What the user says of a table's columns, with --column."""

    titles: dict[str, str] = field(default_factory=dict)  # column name -> its title, or "" to leave the column out
    units: dict[str, str] = field(default_factory=dict)  # column name -> a unit that overrides its title's
    covariates: list[str] = field(default_factory=list)  # titles
    ignored: list[str] = field(default_factory=list)  # titles

    def __bool__(self) -> bool:
        return bool(self.titles or self.named)

    @property
    def named(self) -> list[str]:
        """Every title that the user names."""
        return [title for title in (*self.titles.values(), *self.covariates, *self.ignored) if title]


def places_of(title: str, cells: Sequence[str]) -> list[int]:
    """The indices of the header's cells that match a typed title. The closest spelling wins; a unit may be left out."""
    spellings: list[Callable[[str], str]] = [str.strip, column_name, lambda cell: split_unit(cell)[0]]
    for wanted, spell in zip((title.strip(), column_name(title), column_name(title)), spellings, strict=True):
        if wanted and (places := [place for place, cell in enumerate(cells) if spell(cell) == wanted]):
            return places
    return []


@dataclass(frozen=True)
class Columns:
    """The columns that a kind of table may have.

    `titles` maps each column's name to its other titles, separated by spaces. Each `|` starts a less likely group.
    """

    titles: Mapping[str, str]
    choices: Choices = field(default_factory=Choices)
    # Whether a line is the header, given the names of the columns that it matches, its cells and its separator.
    is_header: Callable[[Collection[str], Sequence[str], str], bool] = lambda *_: True

    @cached_property
    def _by_name(self) -> dict[str, tuple[int, str]]:
        """The rank of each title, and the column that it names."""
        return {
            column_name(title): (rank, column)
            for column, others in self.titles.items()
            for rank, titles in reversed(list(enumerate([column, *others.split("|")])))  # a title's best rank counts
            for title in titles.split()
        }

    def named_by(self, title: str) -> tuple[int, str] | None:
        """The title's rank, and the name of the column that it means. Rank 0 is the column's own name."""
        if found := self._by_name.get(column_name(title)):
            return found
        name, unit = split_unit(title)
        found = self._by_name.get(name)
        takes_unit = ("age",) if unit in YEARS_IN else MEASURED  # start_year is not a time in a recording
        return found if found and found[1] in takes_unit else None

    def unit(self, title: str) -> str:
        """The unit in a title, or "". A word that is part of a known title, as `min` is in t_min, is not a unit."""
        unit = split_unit(title)[1]
        is_part_of_name = "".join(title_words(title)) in self._by_name
        return "" if is_part_of_name and not (BRACKETS.search(title) and unit in UNIT_WORDS) else unit

    def candidates(self, cells: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
        """For each column that a line names, the rank and place of every cell that names it, the likeliest first."""
        taken = {place for title in self.choices.named for place in places_of(title, cells)}
        has_onset = any(split_unit(cell)[0] in ("onset", "onsettime") for cell in cells)
        found: dict[str, list[tuple[int, int]]] = {}
        for place, cell in enumerate(cells):
            if place not in taken and (named := self.named_by(cell)):
                rank, column = named
                if column == "start" and has_onset and column_name(cell).startswith("offset"):
                    column = "end"  # as phoneticians use the word
                found.setdefault(column, []).append((rank, place))
        for column, title in self.choices.titles.items():
            found[column] = [(0, place) for place in places_of(title, cells)]
        return {column: sorted(found[column]) for column in self.titles if found.get(column)}

    def find(self, cells: Sequence[str]) -> dict[str, list[int]]:
        """The likeliest indices of each column that a line names. More than one index means that it is ambiguous."""
        return {
            column: [place for rank, place in ranked if rank == ranked[0][0]]
            for column, ranked in self.candidates(cells).items()
        }


def lacking(required: Iterable[str], found: Collection[str]) -> list[str]:
    """The required columns that were not found. An entry such as `path or id` requires one of the two."""
    return [names for names in required if not any(name in found for name in names.split(" or "))]
