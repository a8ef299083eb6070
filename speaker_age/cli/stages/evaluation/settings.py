"""The options that the evaluating stages share."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import click

from speaker_age.cli.equipment import equipment_options, read_equipment
from speaker_age.cli.options import SHARE, count_option, flag, seed_option, together
from speaker_age.decision.thresholds import RULES
from speaker_age.io.archive.reading import Archive
from speaker_age.io.corpus.covariates import covariate_name
from speaker_age.metrics.conditions import ALWAYS_SPLIT_BY
from speaker_age.metrics.detection import NAMED_COSTS, Costs
from speaker_age.metrics.evaluation import Settings
from speaker_age.metrics.quality_differences import differences
from speaker_age.protocol.bands import AGE_EDGES, parse_edges
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.span import AutoBands, LapseBands, parse_lapse_bands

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


def settings_for(options: dict[str, Any], data: DataDir | None) -> tuple[Settings, DataDir | None, dict[str, Archive]]:
    """From `settings_options`, with the data that now holds the measures of --quality, and their archives.

    A covariate may be named as its column was titled, so `Tape Speed` is tape_speed.
    """
    options = dict(options)
    quality, adjust_for = options.pop("quality"), options.pop("adjust_for")
    if not data:
        return Settings(**options), None, {}
    data, equipment, archives = read_equipment(data, quality, adjust_for)

    def known_as(name: str) -> str:
        if name.lower() in ALWAYS_SPLIT_BY:
            return name.lower()
        return known if (known := covariate_name(name, ())) in data.covariates else name

    options["by"] = tuple(dict.fromkeys(map(known_as, options["by"])))
    found = differences(data.recordings, equipment)
    return Settings(**options, equipment=equipment, differences=found), data, archives


def require_companions(far: float | str | None, far_by_age: bool, options: Mapping[str, Any], has_data: bool) -> None:
    if far_by_age and not (far and has_data):
        raise click.UsageError("--far-by-age needs --far and --data")
    for name in ("by", "quality", "adjust_for"):
        if options[name] and not has_data:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --data, which describes the recordings")


def bands_option(name: str, edges: LapseBands, what: str) -> Callable[[Any], Any]:
    if isinstance(edges, AutoBands):
        usual, fine = (",".join(f"{edge:g}" for edge in own.value) for own in (AutoBands.AUTO, AutoBands.AUTO_FINE))
        text = (
            f"The edges of the {what}. {AutoBands.AUTO} means {usual}, and {AutoBands.AUTO_FINE}, which egs/study "
            f"uses, means {fine}. Both give narrower bands if the data spans under ten years."
        )
        return click.option(name, type=parse_lapse_bands, default=str(edges), metavar="YEARS,...", help=text)
    default = ",".join(f"{edge:g}" for edge in edges)
    return click.option(name, type=parse_edges, default=default, metavar="YEARS,...", help=f"The edges of the {what}.")


age_bands_option = bands_option("--age-bands", AGE_EDGES, "bands of age at enrolment")
settings_options = together(
    click.option(
        "--costs",
        type=parse_costs,
        default="sre08",
        metavar="COSTS",
        help="The target prior and the costs of the detection cost function (DCF): "
        f"{', '.join(NAMED_COSTS)}, or your own as PRIOR or "
        "PRIOR,MISS,FALSE_ALARM.",
    ),
    bands_option("--lapse-bands", Settings.lapse_bands, "bands of lapse (years between recordings)"),
    age_bands_option,
    click.option(
        "--by",
        multiple=True,
        metavar="NAME",
        help="Also split the errors by this column of the manifest, such as medium. The test recording's value counts. "
        "Needs --data. Repeatable.",
    ),
    equipment_options,
    count_option(
        "--resamples",
        Settings.resamples,
        "How many random draws to use for each confidence interval. 0 gives no intervals.",
        least=0,
        most=MAX_RESAMPLES,
    ),
    seed_option,
)
FAR_HELP = (
    "Set the threshold for this false acceptance rate, a fraction such as 0.001. Errors are counted on speakers who "
    "had no part in setting it."
)
far_by_age_option = flag("--far-by-age", "With --far, set a separate threshold for each band of age.")
far_options = together(click.option("--far", type=SHARE, help=FAR_HELP), far_by_age_option)
negate_option = click.option("--negate", is_flag=True, help="The scores are distances: lower means the same speaker.")

train_on_option = click.option(
    "--train-on",
    type=click.Choice(list(RULES)),
    default="year-1",
    help="Which trials of the other speakers set a speaker's threshold. year-1 uses their target trials within a "
    "year of enrolment, as Kelly et al. do. all-lapses uses all the trials in which neither of this trial's "
    "two speakers takes part.",
)
