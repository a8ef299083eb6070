"""The options that the evaluating stages share."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from speaker_age.cli.options import SHARE, count_option, flag, seed_option, together
from speaker_age.decision.thresholds import RULES
from speaker_age.io.corpus.covariates import covariate_name
from speaker_age.metrics.conditions import ALWAYS_SPLIT_BY
from speaker_age.metrics.detection import NAMED_COSTS, Costs
from speaker_age.metrics.evaluation import Settings
from speaker_age.protocol.bands import AGE_EDGES, LAPSE_EDGES, parse_edges
from speaker_age.protocol.labels import DataDir

MAX_RESAMPLES = 10_000


def _numbers(text: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        return []
    return numbers if all(0 < number < math.inf for number in numbers) else []


def parse_costs(text: str) -> Costs:
    if text.lower() in NAMED_COSTS:
        return NAMED_COSTS[text.lower()]
    numbers = _numbers(text)
    if len(numbers) not in (1, 3) or numbers[0] >= 1 or not 1e-12 < Costs(*numbers).odds < 1e12:
        raise ValueError(f"give {', '.join(NAMED_COSTS)} or PRIOR[,MISS,FALSE_ALARM], with 0 < PRIOR < 1 and costs > 0")
    return Costs(*numbers)


def settings_for(options: Mapping[str, Any], data: DataDir | None) -> Settings:
    """From `settings_options`. A covariate may be named as its column was titled, so `Tape Speed` is tape_speed."""

    def known_as(name: str) -> str:
        if name.lower() in ALWAYS_SPLIT_BY:
            return name.lower()
        return known if data and (known := covariate_name(name, ())) in data.covariates else name

    return Settings(**{**options, "by": tuple(dict.fromkeys(map(known_as, options["by"])))})


def require_companions(far: float | None, far_by_age: bool, by: Sequence[str], has_data: bool) -> None:
    if far_by_age and not (far and has_data):
        raise click.UsageError("--far-by-age needs --far and --data")
    if by and not has_data:
        raise click.UsageError("--by needs --data, which holds the covariates")


def bands_option(name: str, edges: Sequence[float], what: str) -> Callable[[Any], Any]:
    default = ",".join(f"{edge:g}" for edge in edges)
    return click.option(name, type=parse_edges, default=default, metavar="YEARS,...", help=f"Edges of the {what}.")


age_bands_option = bands_option("--age-bands", AGE_EDGES, "bands of age at enrolment")
settings_options = together(  # one for each field of Settings
    click.option(
        "--costs",
        type=parse_costs,
        default="sre08",
        metavar="COSTS",
        help=f"Of the DCF: {', '.join(NAMED_COSTS)} or PRIOR[,MISS,FALSE_ALARM].",
    ),
    bands_option("--lapse-bands", LAPSE_EDGES, "lapse bands"),
    age_bands_option,
    click.option(
        "--by",
        multiple=True,
        metavar="NAME",
        help="Split the errors by this covariate of the test recordings, such as medium. Needs --data. Repeatable.",
    ),
    count_option(
        "--resamples",
        Settings.resamples,
        "Draws behind each interval; 0 for no intervals.",
        least=0,
        most=MAX_RESAMPLES,
    ),
    seed_option,
)
far_options = together(
    click.option(
        "--far",
        type=SHARE,
        help="Set one threshold for this false acceptance rate, a fraction such as 0.001, on held-out speakers.",
    ),
    flag("--far-by-age", "With --far, give each band of age its own threshold."),
)
negate_option = click.option("--negate", is_flag=True, help="SCORES are distances: lower means the same speaker.")

train_on_option = click.option(
    "--train-on",
    type=click.Choice(list(RULES)),
    default="year-1",
    help="Other speakers' target trials that set a threshold: those within a year of enrolment, as in Kelly et al., "
    "or all of them, with the trial's impostor held out too.",
)
