"""Try the toolkit: run a whole experiment on a small synthetic corpus, and print the results.

The demo generates synthetic voices that age, and runs the experiment of Kelly et al. (egs/tcdsa) on them. It needs no
data of yours, and downloads nothing.

Arguments:
  DIR             Output: a folder that gets the corpus, report.html, results.json and system.h5.
  RECIPE_OPTIONS  Any options for egs/tcdsa/run.sh, such as --dry-run.

Example: demo exp/demo

Manual: docs/tutorial.md
"""

import os
from pathlib import Path

import click

from speaker_age.cli.options import paths
from speaker_age.cli.stage import stage
from speaker_age.io.recipes import SCRIPTS, SHARED
from speaker_age.parallel import thread_count


@stage
@paths("DIR")
@click.argument("recipe_options", nargs=-1, type=click.UNPROCESSED)
def command(dir_path: Path, recipe_options: tuple[str, ...], config: tuple[Path, ...]) -> None:
    os.environ["PATH"] = os.pathsep.join([SCRIPTS, os.environ.get("PATH", os.defpath)])
    options = [f"--work={dir_path}", f"--num-threads={thread_count()}", *(f"--config={path}" for path in config)]
    os.execvp("bash", ["bash", str(SHARED / "egs/demo.sh"), *options, *recipe_options])


command.context_settings["ignore_unknown_options"] = True
next(option for option in command.params if option.name == "config").expose_value = True  # passed on to the recipe
