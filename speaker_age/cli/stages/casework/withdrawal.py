"""Withdrawing an earlier case's page, so that its ratio can never pass for the result of a run that failed.

The page is withdrawn before the command line is checked. So the ratio is gone however the run ends, even by kill -9.
"""

import json
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from html import escape
from pathlib import Path

import click

from speaker_age.cli.stage import Stage, stage_name
from speaker_age.errors import DataError
from speaker_age.io.atomic import refuse_input_as_output
from speaker_age.io.ownership import Ledger

UNFINISHED = "The latest run of compare-voices did not finish, or is still running."


def _page_notice(reason: str) -> str:
    return (
        '<!DOCTYPE html>\n<meta charset="utf-8">\n<title>No result</title>\n<h1>No result</h1>\n'
        f'<p style="white-space: pre-wrap">{escape(reason)}</p>\n'
    )


NOTICES = {"report": _page_notice, "results": lambda reason: json.dumps({"no_result": reason}) + "\n"}  # by option


def withdraw(option: str, file: Path, reason: str) -> None:
    """Replace a file by a notice. Raises DataError for a file that the toolkit did not write, or that was edited."""
    if file.exists():
        Ledger.of_file(file).write({file.name: NOTICES[option](reason).encode(errors="replace")})


@contextmanager
def withdrawn_on_failure() -> Iterator[None]:
    """If the block fails, write the reason into the files that were withdrawn at the start."""
    try:
        yield
    except BaseException as error:
        for option, file in click.get_current_context().meta[__name__]:
            with suppress(DataError, OSError):  # the block's own error matters more
                withdraw(option, file, str(error) if isinstance(error, DataError) else UNFINISHED)
        raise


class WithdrawingStage(Stage):
    """A stage that withdraws the files of its --report and --results before it does anything else."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        withdrawn = ctx.meta[__name__] = []
        pages, other_words = _find_pages(args)
        runs_nothing = ctx.resilient_parsing or set(ctx.help_option_names) & set(args)  # a shell's completion, or help
        for option, page in () if runs_nothing else pages:
            try:
                refuse_input_as_output(page, map(Path, other_words))
                withdraw(option, page, UNFINISHED)
                withdrawn.append((option, page))
            except (DataError, OSError) as error:
                click.echo(f"{stage_name()}: warning: {page} does not show the result of this run. {error}", err=True)
        return super().parse_args(ctx, args)


def _find_pages(words: Sequence[str]) -> tuple[list[tuple[str, Path]], list[str]]:
    """The files of --report and --results, even on a faulty command line or in a preset; and the other arguments."""
    options = [click.Option([name], multiple=True) for name in ("--report", "--results", "--config", "--case")]
    finder = click.Command(None, params=[*options], add_help_option=False)
    lenient = click.Context(finder, resilient_parsing=True, ignore_unknown_options=True)
    given, other_words, _ = finder.make_parser(lenient).parse_args(list(words))
    outputs = []
    for option in NOTICES:
        files = given.get(option, [])
        for preset in () if files else reversed(given.get("config", ())):
            with suppress(OSError, ValueError, KeyError, TypeError):  # the stage reports a bad preset later
                files = files or [tomllib.loads(Path(preset).read_text(encoding="utf-8-sig"))[stage_name()][option]]
        outputs += [(option, Path(str(file))) for file in files]
    return outputs, [*other_words, *given.get("case", ())]
