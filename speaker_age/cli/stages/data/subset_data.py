"""Copy the part of a data directory that has a given gender, age, role or speaker.

An utterance must pass every option, and an unknown gender or age passes none that asks for it. Both ends of a
range are whole years: 20-30 holds 30.9.

Example: subset-data --gender f --ages 20-30 data/all data/young-women
"""

from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import allow_pipes_option, count_option, path_option, paths, utts_option
from speaker_age.cli.outputs import write_data
from speaker_age.cli.stage import stage
from speaker_age.io.corpus.datadir import read_data_dir, read_times
from speaker_age.io.corpus.subsets import Subset, subset_tables
from speaker_age.io.corpus.values import GENDER_SPELLINGS, ROLES
from speaker_age.protocol.age_ranges import AgeRange


@stage
@paths("DATA", "DATA_OUT")
@click.option(
    "--gender", type=click.Choice(["m", "f", "male", "female"], case_sensitive=False), help="Keep this gender."
)
@click.option("--ages", type=AgeRange.parse, metavar="A-B", help="Keep recordings at these ages: 20-30, 35- or -34.")
@click.option("--role", "roles", type=click.Choice(ROLES), multiple=True, help="Keep this role. May be repeated.")
@path_option("--speakers", "TABLE", "Keep the speakers in this table's first column.")
@path_option("--exclude-speakers", "TABLE", "Drop the speakers in this table's first column.")
@utts_option
@path_option("--times", "TABLE", "Keep only this audio: `utterance start end`, in seconds.")
@allow_pipes_option
@count_option("--min-recordings", 1, "Then drop speakers who have fewer left.")
def command(data_path: Path, data_out_path: Path, gender: str | None, allow_pipes: bool, **conditions: Any) -> None:
    data, subset = read_data_dir(data_path), Subset(gender and GENDER_SPELLINGS[gender], **conditions)
    cuts = read_times(subset.times) if subset.times else {}
    write_data(data_out_path, subset_tables(data, subset.of(data), cuts, allow_pipes), data.origin)
