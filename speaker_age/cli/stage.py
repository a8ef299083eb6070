"""What every stage shares: --config and --num-threads, logging, and errors as exit statuses."""

import functools
import logging
import os
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import PATH
from speaker_age.errors import DataError, log
from speaker_age.parallel import thread_limit


class UpToDate(Exception):
    """Ends a stage, with success, when its output already matches its inputs and options."""


class _Lines(logging.Formatter):
    """Recipes show a job's lines that start with `STAGE: warning: `."""

    def format(self, record: logging.LogRecord) -> str:
        record.level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return super().format(record)


def stage_name() -> str:
    return Path(click.get_current_context().info_name or "").stem.replace("_", "-")


def _load_config(context: click.Context, _: click.Parameter, files: tuple[Path, ...]) -> None:
    """Make the stage's tables in TOML files the defaults, so that the command line beats them. Later files win."""
    context.default_map = {name: value for path in files for name, value in _defaults(context, path).items()}


def read_config(path: Path) -> dict[str, dict[str, Any]]:
    """Each stage's options, spelled as on the command line."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise click.BadParameter(f"{path}: {error}") from None
    from speaker_age.cli.main import stage_modules

    for name, table in document.items():
        if not isinstance(table, dict):
            raise click.BadParameter(f"{path}: {name!r} must stand in a stage's table, such as [{stage_name()}]")
        if name not in stage_modules() and name != stage_name():
            raise click.BadParameter(f"{path}: [{name}] is not a stage")
    return {name: {key.replace("_", "-"): value for key, value in table.items()} for name, table in document.items()}


def _defaults(context: click.Context, path: Path) -> dict[str, Any]:
    options = {
        option.opts[0].lstrip("-"): option for option in context.command.params if isinstance(option, click.Option)
    }
    defaults: dict[str, Any] = {}
    for key, value in read_config(path).get(stage_name(), {}).items():
        option = options.get(key)
        if option is None:
            raise click.BadParameter(f"{path}: [{stage_name()}] has no option {key!r}")
        # As text, a value meets the checks of the command line: 2.5 is no integer.
        values = value if isinstance(value, list) else [value]
        defaults[str(option.name)] = [str(item) for item in values] if option.multiple else ",".join(map(str, values))
    return defaults


def stage(function: Callable[..., None]) -> click.Command:
    """Make a stage of a function with click parameters. It goes above their decorators. The docstring, or
    else the module's, is its help. What follows its example is for look-up, and is shown after the options.
    """

    @functools.wraps(function)
    def run(num_threads: int | None, **arguments: Any) -> None:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Lines(f"{stage_name()}: %(level)s%(message)s"))
        log.handlers, log.propagate = [handler], False
        log.setLevel(logging.INFO)
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        thread_limit.set(num_threads or (int(allowed) if allowed.isdigit() else None))
        try:
            function(**arguments)
        except UpToDate as done:
            log.info("%s is up to date", done)
        except BrokenPipeError:
            raise  # click ends quietly
        except (DataError, OSError, MemoryError) as error:
            log.error("%s", _describe(error))
            sys.exit(1)

    summary, marker, rest = (function.__doc__ or function.__globals__["__doc__"] or "").partition("Example: ")
    example, _, details = rest.partition("\n\n")
    command = click.command(help=summary + marker + example, epilog=details.strip() or None)(run)
    command.params += [
        click.Option(
            ["--config"],
            type=PATH,
            metavar="FILE",
            multiple=True,
            is_eager=True,
            expose_value=False,
            callback=_load_config,
            help="TOML preset with a table per stage. Repeatable: later files win.",
        ),
        click.Option(
            ["--num-threads"],
            type=click.IntRange(1),
            help="The most cores to use.  [default: OMP_NUM_THREADS, or else all]",
        ),
    ]
    return command


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"out of memory: {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
