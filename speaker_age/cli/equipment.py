"""The options that tell a stage how each recording was made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from speaker_age.cli.options import flag, path_option, together
from speaker_age.errors import blame
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.corpus.covariates import covariate_name
from speaker_age.io.kinds.quality import with_measures
from speaker_age.protocol.equipment import LENGTH, equipment_names
from speaker_age.protocol.labels import DataDir

quality_option = path_option(
    "--quality",
    "QUALITY",
    "A file of measures of the recordings, such as the output of measure-quality. Repeatable.",
    multiple=True,
)
equipment_options = together(
    quality_option,
    click.option(
        "--adjust-for",
        type=lambda text: [covariate_name(title, ()) for title in text.split(",") if title.strip()],
        metavar="NAME,...",
        help="What describes the recording equipment: columns of the manifest, such as microphone,room, or measures of "
        "--quality, such as snr. If you name only columns, all the measures are still used. The word none ignores the "
        "equipment.  [default: all the measures, and columns with names such as medium, microphone or room]",
    ),
)
channel_control_options = together(
    flag(
        "--channel-only",
        "Train a control, to compare with the real model. It learns from the same recordings, but each "
        "speaker's steady change over the years is first taken out, unless their equipment explains it. If "
        "the control gains as much, the gain does not come from ageing. --quality and --adjust-for describe "
        "the equipment, and are used only with this option.",
    ),
    equipment_options,
)


class Equipment(NamedTuple):
    data: DataDir  # with the measures among its covariates
    names: Sequence[str]  # of the covariates that describe the equipment
    inputs: dict[str, Archive]  # for plan_archive


def open_qualities(paths: Sequence[Path], data: DataDir | None) -> dict[str, Archive]:
    """The quality archives, keyed by the names that they get among a stage's inputs."""
    if paths and not data:
        raise click.UsageError("--quality needs --data")
    return {f"quality {number}": open_archive(path, "quality") for number, path in enumerate(paths, 1)}


def read_equipment(data: DataDir, quality: Sequence[Path], adjust_for: Sequence[str] | None) -> Equipment:
    inputs = open_qualities(quality, data)
    data = with_measures(data, inputs.values())[0]
    is_cut = (data.path / "test.spans").exists()  # make-protocol cut the tests, so their measured lengths are wrong
    names = equipment_names([name for name in data.covariates if not (is_cut and name == LENGTH)], adjust_for or ())
    with blame(data.path):
        for name in set(names).difference(data.covariates):
            data.recordings.covariate(name)  # raises an error that lists the known covariates
    return Equipment(data, names, inputs)


def read_control_equipment(data: DataDir, options: dict[str, Any]) -> Equipment:
    """The equipment, for a stage with channel_control_options. Pops `quality` and `adjust_for` from `options`."""
    given = options.pop("quality"), options.pop("adjust_for")
    if any(given) and not options["channel_only"]:
        raise click.UsageError("--quality and --adjust-for go with --channel-only, and have no effect without it")
    if options["channel_only"] and (options["same_age"] or options.get("method", "ageing") != "ageing"):
        raise click.UsageError("--channel-only cannot be used with --same-age, or with any --method but ageing")
    return read_equipment(data, *given)
