"""The arguments and options that describe a case, which compare-voices and plan-case share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from speaker_age.cli.options import PATH, Number, channel_option, count_option, path_option, together
from speaker_age.cli.stages.data.table_options import table_options
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus.cases import TITLES, Exhibit, read_case_table, read_exhibits
from speaker_age.io.corpus.values import parse_gender
from speaker_age.io.formats.titles import Choices
from speaker_age.limits import MAX_AGE
from speaker_age.systems.casework.case import SIDES, Case

case_options = together(
    click.argument("recordings", metavar="[KNOWN QUESTIONED]", type=PATH, nargs=-1),
    path_option("--case", "CASE", "A table that lists the case's recordings, in place of KNOWN and QUESTIONED."),
    click.option(
        "--years",
        type=Number(0),
        help="The years between KNOWN and QUESTIONED. This cannot be used with --case, whose table gives dates or ages "
        "instead. If the years are not known in either way, the ratio does not allow for ageing.",
    ),
    click.option("--age", type=Number(0, MAX_AGE), help="The known speaker's age when KNOWN was recorded."),
    click.option("--gender", type=parse_gender, metavar="m|f", help="The known speaker's gender."),
    channel_option(
        "--channel", "The channel to read from each of the case's files, unless the table or another option names one."
    ),
    channel_option("--known-channel", "The channel to read from KNOWN."),
    channel_option("--questioned-channel", "The channel to read from QUESTIONED."),
    count_option(
        "--known-talker", None, "If several people talk in KNOWN, the one to use. 1 is the first who is heard."
    ),
    count_option(
        "--questioned-talker",
        None,
        "If several people talk in QUESTIONED, the one to use. 1 is the first who is heard.",
    ),
    table_options(TITLES),
)
OF_TWO_FILES = ("years", "age", "gender", "known_channel", "questioned_channel", "known_talker", "questioned_talker")


@dataclass(frozen=True)
class GivenCase:
    """The values of `case_options`."""

    recordings: Sequence[Path]
    case: Path | None
    years: float | None
    age: float | None
    gender: str | None
    channel: str | None
    known_channel: str | None
    questioned_channel: str | None
    known_talker: int | None
    questioned_talker: int | None
    columns: Choices
    date_order: str | None

    def __post_init__(self) -> None:
        if len(self.recordings) != (0 if self.case else 2):
            raise click.UsageError("give KNOWN and QUESTIONED, or else --case")
        if self.case and any(getattr(self, name) is not None for name in OF_TWO_FILES):
            raise click.UsageError(
                "with --case, the manifest's columns give the dates, ages, gender, channels and talkers. Write them "
                "there, and leave out the options for KNOWN and QUESTIONED, such as --years"
            )
        if not self.case and (self.columns or self.date_order):
            raise click.UsageError("--column and --date-order say how to read the table of --case, and none is given")

    def read(self, rate: int) -> tuple[Case, list[Exhibit]]:
        """The case, with its audio at this rate; and each recording's files and spans."""
        if self.case:
            exhibits, gender = read_case_table(self.case, self.channel, self.columns, self.date_order)
        else:
            channels, talkers = (
                (self.known_channel, self.questioned_channel),
                (self.known_talker, self.questioned_talker),
            )
            sides = zip(SIDES, self.recordings, channels, (self.age, None), talkers, strict=True)
            gender, exhibits = (
                self.gender,
                [
                    Exhibit(
                        side,
                        str(path),
                        [Span(str(path.absolute()), channel=own or self.channel)],
                        age=age,
                        talker=talker,
                    )
                    for side, path, own, age, talker in sides
                ],
            )
        if self.channel and all(exhibit.spans[0].channel != self.channel for exhibit in exhibits):
            raise click.UsageError(
                f"--channel {self.channel} would not be used: every recording is given another channel"
            )
        return Case(read_exhibits(exhibits, rate), gender, self.years, recipe_options=self._recipe_options()), exhibits

    def _recipe_options(self) -> list[str]:
        """This case as options for egs/casework, where --channel, --column and --date-order get the prefix case-."""
        given = [
            *zip(SIDES, self.recordings, strict=False),
            *((name, getattr(self, name)) for name in ("case", *OF_TWO_FILES)),
        ]
        given += [("case_channel", self.channel), ("case_date_order", self.date_order)]
        given += [("case_column", pair) for pair in self._column_pairs()]
        return [
            word for name, value in given if value is not None for word in (f"--{name.replace('_', '-')}", str(value))
        ]

    def _column_pairs(self) -> list[str]:
        units = {name: f"({unit})" for name, unit in self.columns.units.items()}
        return [
            *(f"{name}{units.get(name, '')}={title}" for name, title in self.columns.titles.items()),
            *(f"covariate:{title}" for title in self.columns.covariates),
            *(f"ignore:{title}" for title in self.columns.ignored),
        ]
