"""Prints docs/commands.md from the stages' own help: `make docs`."""

import click

from speaker_age.cli.main import stage_modules, stage_summary, stages, topics

COMMON = ("config", "num_threads")
INTRODUCTION = """\
# Commands

Generated from the stages' help by `make docs`. Run a stage as `speaker-age STAGE`, or as `bin/STAGE`.
Inputs come first and the output last. Results go to standard output, and logs to standard error.
Exit status: 0 done, 1 bad data, 2 bad usage.

Every stage also takes `--num-threads N`, and `--config FILE`: a TOML file with a table per stage
and the options as its keys. The command line beats the file. A stage's own formats, such as the
keys of its JSON, follow its options.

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
    for folder, names in topics().items():
        print(f"| **{folder.__doc__}** | |")
        for name in names:
            print(f"| [`{name}`](#{name}) | {stage_summary(folder, name)} |")
    print(*map(describe, stage_modules()), sep="\n")
