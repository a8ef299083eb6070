"""Record what a step of a recipe read, or check that none of it has changed since.

A recipe records each step after it has run. When --stage skips a step, the recipe checks the record, so that it never
builds on results that are out of date. A failed check exits with status 1.

Arguments:
  record|check  Whether to write the record, or to compare the inputs with it.
  STEP          The number of the step.
  WORK          The recipe's work folder. The record is WORK/.recipe/STEP.json.

Example: track-step --reads manifest=recordings.csv --used data record 1 exp/run

Manual: docs/clusters.md
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import Decorator, path_option, paths
from speaker_age.cli.stage import read_config, stage
from speaker_age.io.steps import Settings, Step, input_digests


def _repeatable(name: str, metavar: str, text: str) -> Decorator:
    return click.option(name, multiple=True, metavar=metavar, help=text)


def _named(words: Iterable[str]) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def _named_paths(words: Iterable[str]) -> dict[str, Path]:
    """An empty path stands for an option that the user did not give."""
    return {name: Path(path) for name, path in _named(words).items() if path}


def _merged(files: Iterable[Path]) -> Settings:
    settings: dict[str, dict[str, Any]] = {}
    for file in files:
        for name, table in read_config(file).items():
            settings.setdefault(name, {}).update(table)
            settings[name].pop("num-threads", None)  # it changes no result
    return json.loads(json.dumps(settings, default=str))  # so that they compare equal to the stored record's


@stage
@click.argument("action", type=click.Choice(["record", "check"]), metavar="record|check")
@click.argument("number", type=int, metavar="STEP")
@paths("WORK")
@_repeatable("--reads", "NAME=PATH", "A file or folder that the user gave, and that the step reads. Repeatable.")
@_repeatable(
    "--vectors",
    "NAME=FILE",
    "A file of embeddings that the step reads. For an scp, its arks are checked too. Repeatable.",
)
@_repeatable("--recordings", "NAME=DATA", "A data directory whose audio files the step reads. Repeatable.")
@_repeatable("--option", "NAME=VALUE", "An option of the recipe that the step depends on. Repeatable.")
@_repeatable("--used", "PATH", "An output of another step that this step reads, relative to WORK. Repeatable.")
@_repeatable(
    "--replaceable",
    "PATH",
    "An output of this step, relative to WORK, that users may replace with their own. Repeatable.",
)
@path_option(
    "--settings",
    "FILE",
    "A TOML file of settings that the recipe gives to its stages. Repeatable: the later file wins.",
    multiple=True,
)
def command(action: str, number: int, work_path: Path, settings: tuple[Path, ...], **given: tuple[str, ...]) -> None:
    files, vectors, recordings = (_named_paths(given[name]) for name in ("reads", "vectors", "recordings"))
    inputs = input_digests(files, vectors, recordings, work_path) | _named(given["option"])
    step = Step(work_path, number, inputs, given["used"], given["replaceable"], _merged(settings))
    if action == "record":
        step.record()
    else:
        step.check()
