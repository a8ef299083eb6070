"""Prints docs/commands.md from the stages' own help: `make docs`."""

import click

from speaker_age.cli.main import listed_stages, stages, topics
from speaker_age.cli.stages import ONLY_FOR_RECIPES

COMMON = ("config", "num_threads")
INTRODUCTION = """\
# Commands

Generated from the stages' help by `make docs`. Run a stage as `speaker-age STAGE`, or as `bin/STAGE`.
Inputs come first and the output last. Results go to standard output, and logs to standard error.
Exit status: 0 done, 1 bad data, 2 bad usage.

Every stage also takes `--num-threads N`, and `--config FILE`: a TOML file with a table per stage
and the options as its keys. An option that is given twice with different values is refused. The
command line wins over `--config`, and a later file over an earlier one. A repeatable option takes the
values from all of them. A stage's own formats, such as the keys of its JSON, follow its options.

| Stage | Job |
|---|---|"""


def describe(name: str) -> str:
    root = click.Context(stages, **stages.context_settings)
    command = stages.get_command(root, name)
    assert command is not None
    own = [parameter for parameter in command.params if parameter.name not in COMMON]
    shown = click.Command(name, params=own, help=command.help, epilog=command.epilog, add_help_option=False)
    text = shown.get_help(click.Context(shown, info_name=name, show_default=True, terminal_width=116))
    return f"\n## {name}\n\n```text\n{text}\n```"


if __name__ == "__main__":
    print(INTRODUCTION)
    for folder in topics():
        print(f"| **{folder.__doc__}** | |")
        for name, summary in listed_stages(folder).items():
            print(f"| [`{name}`](#{name}) | {summary} |")
    print(*(describe(name) for folder in topics() for name in listed_stages(folder)), sep="\n")
    print("\n# Stages that only recipes run")
    print(*map(describe, sorted(ONLY_FOR_RECIPES)), sep="\n")
