"""What every stage shares: --config and --num-threads, logging, and errors as exit statuses."""

import functools
import logging
import os
import sys
import tomllib
from collections.abc import Callable, Sequence
from copy import copy
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.help_terms import terms_used_in
from speaker_age.cli.help_text import HelpContext, split_at_options, write_blocks, write_definitions
from speaker_age.cli.options import PATH
from speaker_age.cli.progress import showing_progress
from speaker_age.cli.warning_log import WarningLog
from speaker_age.errors import DataError, log
from speaker_age.io.recipes import SHARED
from speaker_age.parallel import thread_limit


class UpToDate(Exception):
    """Ends a stage, with success, when its output already matches its inputs and options."""


class _Lines(logging.Formatter):
    """Puts the level before warnings and errors. Recipes look for lines that start with `STAGE: warning: `."""

    def format(self, record: logging.LogRecord) -> str:
        record.level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return super().format(record)


def stage_name() -> str:
    return Path(click.get_current_context().info_name or "").stem.replace("_", "-")


class Stage(click.Command):
    """A command that reads presets, and refuses two values for one option where click would keep the last.

    The command line wins over presets, and a later preset over an earlier one. A repeatable option collects the values
    from all of them; if two values NAME=... have the same NAME, only the winner's is kept.
    """

    context_class = HelpContext

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed, options = self._typed_values(ctx, args), _options_of(self)
        presets = [read_config(Path(file)).get(stage_name(), {}) for file in reversed(typed.get("config", ()))]
        ctx.default_map, added = {}, []
        for key, option in options.items():
            winners = _by_setting(option, typed.get(str(option.name), ()), "")
            for preset in (preset for preset in presets if key in preset):
                values = preset[key] if isinstance(preset[key], list) else [preset[key]]
                if option.multiple:
                    given = _by_setting(option, list(map(str, values)), " in a preset")
                    added += [f"--{key}={value}" for setting, value in given.items() if setting not in winners]
                    winners |= given
                else:  # passed as text, so that it is checked as on the command line: 2.5 is no integer
                    ctx.default_map.setdefault(str(option.name), ",".join(map(str, values)))
        return super().parse_args(ctx, added + args)

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_blocks(formatter, self.help)
        texts = [self.help, self.epilog, *(option.help for option in _options_of(self).values())]
        write_definitions(formatter, terms_used_in(" ".join(filter(None, texts))))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_blocks(formatter, self.epilog)

    def _typed_values(self, context: click.Context, words: list[str]) -> dict[str, Any]:
        """All the values that the command line gives to each option."""
        repeatable = list(map(copy, self.get_params(context)))
        for parameter in repeatable:
            parameter.multiple = isinstance(parameter, click.Option)
        parser = click.Command(self.name, params=repeatable, add_help_option=False).make_parser(context)
        return parser.parse_args(list(words))[0]


def _options_of(command: click.Command) -> dict[str, click.Option]:
    """The options that a preset may set, keyed by name without the leading dashes."""
    options = [option for option in command.params if isinstance(option, click.Option) and option.name != "config"]
    return {option.opts[0].lstrip("-"): option for option in options}


def _by_setting(option: click.Option, values: Sequence[Any], place: str) -> dict[str, Any]:
    """Key each value by what it sets, and refuse two different values for one key.

    The key is "" for a single option, NAME for a repeatable NAME=VALUE, and the value itself for other repeatables.
    """
    found: dict[str, Any] = {}
    for value in values:
        setting = value if option.multiple else ""
        if option.multiple and "=" in (option.metavar or ""):
            setting = value[:1] + value[1:].partition("=")[0]  # a name may start with =
        if found.setdefault(setting, value) == value:
            continue
        if option.secondary_opts:
            raise click.UsageError(f"{option.opts[0]} and {option.secondary_opts[0]} contradict each other; give one")
        name = f"{option.opts[0]} {setting}".strip()
        raise click.UsageError(f"{name} is given twice{place}, as {found[setting]!r} and as {value!r}; give it once")
    return found


def read_config(path: Path) -> dict[str, dict[str, Any]]:
    """Each stage's options, spelled as on the command line."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return {name: _checked_table(name, table, path) for name, table in document.items()}
    except (OSError, ValueError) as error:
        raise click.BadParameter(f"{path}: {error}", param_hint="'--config'") from None


def _checked_table(name: str, table: Any, path: Path) -> dict[str, Any]:
    """Other stages' tables are checked too, since an option in the wrong table might otherwise never be read."""
    from speaker_age.cli.main import stage_modules

    if not isinstance(table, dict):
        raise ValueError(f"{name!r} must be under the heading of a stage's table, such as [{stage_name()}]")
    spelled = {key.replace("_", "-"): value for key, value in table.items()}
    if twice := [key for key in table if "_" in key and key.replace("_", "-") in table]:
        raise ValueError(f"[{name}] sets {twice[0]!r} twice, once with hyphens")
    if name == stage_name():
        command = click.get_current_context().command
    elif name not in stage_modules():
        raise ValueError(f"[{name}] is not a stage")
    elif path.resolve().is_relative_to(SHARED / "conf"):
        return spelled  # the tests check the toolkit's own presets, which spares every job the imports
    else:
        command = import_module(stage_modules()[name]).command
    for key, value in spelled.items():
        if key not in _options_of(command):
            raise ValueError(f"[{name}] has no option {key!r}")
        if isinstance(value, dict):
            raise ValueError(f"[{name}] gives {key!r} a table, and it takes a value or a list of values")
    return spelled


def stage(function: Callable[..., None], cls: type[Stage] = Stage) -> click.Command:
    """Turn a function with click parameters into a stage. Put this decorator above those of the parameters.

    The stage's help is the function's docstring, or else the module's. Any text after the first example is shown
    below the options.
    """

    @functools.wraps(function)
    def run(num_threads: int | None, **arguments: Any) -> None:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Lines(f"{stage_name()}: %(level)s%(message)s"))
        handler.addFilter(warnings := WarningLog(stage_name()))
        log.handlers, log.propagate = [handler], False
        log.setLevel(logging.INFO)
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        thread_limit.set(num_threads or (int(allowed) if allowed.isdigit() else None))
        try:
            with showing_progress(stage_name()):
                function(**arguments)
            warnings.finish()
        except UpToDate as done:
            log.info("%s is up to date", done)
        except BrokenPipeError:
            raise  # click ends quietly
        except (DataError, OSError, MemoryError) as error:
            log.error("%s", _describe(error))
            sys.exit(1)

    before, after = split_at_options(function.__doc__ or function.__globals__["__doc__"] or "")
    command = click.command(cls=cls, help=before, epilog=after)(run)
    command.params += [
        click.Option(
            ["--config"],
            type=PATH,
            metavar="FILE",
            multiple=True,
            expose_value=False,
            help="Read options from this TOML file, which has a table for each stage. The command line wins over the "
            "file. Repeatable: if two files set the same option, the later file wins.",
        ),
        click.Option(
            ["--num-threads"],
            type=click.IntRange(1),
            metavar="N",
            help="Use at most this many processor cores.  [default: OMP_NUM_THREADS, or else all]",
        ),
    ]
    return command


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"out of memory: {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
