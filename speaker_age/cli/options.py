"""Arguments and options that stages of several topics share."""

import inspect
import math
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from speaker_age.checks import check_number
from speaker_age.errors import DataError
from speaker_age.io.archive.shards import Shard
from speaker_age.io.corpus.values import parse_channel
from speaker_age.protocol.selection import Selection

Function = TypeVar("Function", bound=Callable[..., Any])
Settings = TypeVar("Settings")
Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path, readable=False)  # the readers report a missing file, as bad data


class Number(click.FloatRange):
    """A finite number in a range, checked as the Python API checks it. click's own type lets `nan` through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        ends = (-math.inf if self.min is None else self.min, math.inf if self.max is None else self.max)
        try:
            check_number("", number, *ends, least_open=self.min_open, most_open=self.max_open)
        except DataError as error:
            self.fail(str(error).removeprefix(": "), param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()


POSITIVE = Number(0, min_open=True)
SHARE = Number(0, 1, min_open=True, max_open=True)


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator."""
    return lambda function: reduce(lambda decorated, option: option(decorated), reversed(options), function)


def path_option(name: str, metavar: str, text: str, *variable: str, multiple: bool = False) -> Decorator:
    return click.option(name, *variable, type=PATH, metavar=metavar, multiple=multiple, help=text)


def count_option(name: str, default: int | None, text: str, least: int = 1, most: int | None = None) -> Decorator:
    return click.option(name, type=click.IntRange(least, most), default=default, metavar="N", help=text)


def choice_option(name: str, choices: str, text: str) -> Decorator:
    """The first of `a|b|c` is the default."""
    return click.option(name, type=click.Choice(choices.split("|")), default=choices.partition("|")[0], help=text)


def flag(name: str, text: str, *variable: str) -> Decorator:
    return click.option(name, *variable, is_flag=True, help=text)


def paths(*names: str) -> Decorator:
    """Positional arguments: `paths("UBM", "FEATS_OUT")` passes `ubm_path` and `feats_out_path`."""
    return together(*(click.argument(f"{name.lower()}_path", metavar=name, type=PATH) for name in names))


shard_option = click.option(
    "--shard",
    type=Shard.parse,
    metavar="K/N",
    help="Do only part K of N, such as 3/10, so that N jobs can share the work. The output is then a folder that "
    "holds all the parts.",
)
utts_option = path_option(
    "--utts", "TABLE", "Use only the utterances that are listed in the first column of this file."
)
relevance_option = click.option(
    "--relevance",
    type=POSITIVE,
    default=16.0,
    help="The relevance factor of MAP adaptation, which moves the UBM's means towards a recording's speech. "
    "A higher factor moves them less.",
)
enrolments_option = path_option(
    "--enrolments",
    "SPK2UTT",
    "A file with a line for each model: its name, and then the utterances that are averaged to make it. "
    "Without this file, each model is the single utterance of that name.",
)
seed_option = count_option(
    "--seed", 0, "The seed of every random choice. The same seed gives the same result.", least=0
)


def channel_option(name: str, text: str) -> Decorator:
    return click.option(name, type=parse_channel, metavar="N|A|B|mix", help=text)


top_n_option = count_option(
    "--top-n", 0, "Normalise with only the N highest cohort scores (adaptive normalisation). 0 uses them all.", least=0
)

allow_pipes_option = flag(
    "--allow-pipes",
    "Run the shell commands in wav.scp (the entries that end in |). Give this only for data that you trust.",
)


def selection_options(default: Selection) -> Decorator:
    return together(
        click.option(
            "--min-age",
            type=Number(0),
            default=default.min_age,
            help="Learn ageing only from recordings at this age or older.",
        ),
        click.option(
            "--max-age",
            type=Number(0),
            default=default.max_age,
            help="Learn ageing only from recordings at this age or younger, in whole years.",
        ),
        click.option(
            "--min-gap",
            type=Number(0),
            help="Ageing is learnt from the largest set of each speaker's recordings that all lie at least this many "
            "years apart.  [default: 5, or less if DATA spans under ten years]",
        ),
        click.option(
            "--max-gap",
            type=Number(0),
            default=default.max_gap,
            help="If several of the sets that --min-gap describes are equally large, take the one with the fewest gaps "
            "longer than this many years. Longer gaps are still allowed.",
        ),
        count_option(
            "--max-recordings",
            default.max_recordings,
            "The most recordings to choose from one speaker.",
            least=2,
            most=1000,
        ),
        flag(
            "--same-age",
            "Train a control, to compare with the real model, on recordings that each speaker made at one age. "
            "It learns no ageing, but it also misses the equipment that changed with the years, so "
            "--channel-only is the better control.",
        ),
    )


leave_one_out_option = flag(
    "--leave-one-out",
    "Train so that each trial can be scored as if its speakers had not been in the training data. You need "
    "this option if you will test on the training speakers.",
)


def take(settings: type[Settings], options: dict[str, Any]) -> Settings:
    """Build a dataclass from the options that are named like its fields, and remove those from `options`."""
    return settings(**{name: options.pop(name) for name in inspect.signature(settings).parameters if name in options})
