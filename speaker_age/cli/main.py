"""The `speaker-age` command. It imports a stage only to run it, so that the help is instant."""

import gc
import importlib
import inspect
import os
import signal
import sys
from pathlib import Path
from types import ModuleType

import click

from speaker_age import __version__
from speaker_age.cli.help_text import HelpContext, write_blocks
from speaker_age.cli.stages import ONLY_FOR_RECIPES, TOPICS
from speaker_age.io.atomic import remove_unfinished


def topics() -> list[ModuleType]:
    """The folders of cli/stages."""
    return [importlib.import_module(f"speaker_age.cli.stages.{topic}") for topic in TOPICS.split()]


def stage_modules() -> dict[str, str]:
    return {name: f"{folder.__name__}.{name.replace('-', '_')}" for folder in topics() for name in folder.STAGES}


def listed_stages(folder: ModuleType) -> dict[str, str]:
    """The summary of each stage that the help shows."""
    return {name: summary for name, summary in folder.STAGES.items() if name not in ONLY_FOR_RECIPES}


class Stages(click.Group):
    context_class = HelpContext

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(stage_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if module := stage_modules().get(cmd_name):
            return importlib.import_module(module).command
        script = Path(cmd_name)
        if script.suffix == ".py" and script.is_file():  # a recipe's own stage, in its local/
            sys.path.insert(0, str(script.parent.resolve()))
            return importlib.import_module(script.stem).command
        return None

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_blocks(formatter, inspect.cleandoc(self.help or ""))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for folder in topics():
            with formatter.section(str(folder.__doc__)):
                formatter.write_dl([(f"{name:22}", summary) for name, summary in listed_stages(folder).items()])


@click.group(
    "speaker-age",
    cls=Stages,
    subcommand_metavar="STAGE [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 120},
)
@click.version_option(__version__)
def stages() -> None:
    """Measure how voices change with age, and compensate for that in speaker verification.

    Each stage below does one step of the work. It takes its inputs first and its output last, and most outputs are
    HDF5 files, called archives. A recipe is a script that runs all the stages of an experiment.

    The exit status is 0 on success, 1 if the data is bad or cannot support an answer, and 2 if the command line is
    wrong.

    To start, run speaker-age with one of these:
      demo exp/demo         Try the toolkit on synthetic voices.
      new-recipe study DIR  Get the recipe for your own recordings, as DIR/run.sh.
      STAGE --help          See a stage's arguments and options, and an example.
    """


def keep_freed_memory() -> None:
    """Make glibc reuse freed memory. Unmapping large arrays and faulting in new ones can take a third of a run."""
    import ctypes

    mmap_threshold, trim_threshold = -3, -1
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        tune(mmap_threshold, 32 << 20)
        tune(trim_threshold, 128 << 20)


def stop(number: int, _: object) -> None:
    """Handle a scheduler's SIGTERM. Exits without unwinding, since an exception could land in a lock or a finaliser."""
    remove_unfinished()
    os._exit(128 + number)


def main() -> None:
    keep_freed_memory()
    # Stages run their own threads over blocks of work, each with a one-thread BLAS.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"  # the variable overrides h5py's locking=False
    signal.signal(signal.SIGTERM, stop)
    # Importing numba or matplotlib makes so many objects that searching them for cycles is a fifth of a short stage.
    gc.set_threshold(50_000)
    try:
        stages(prog_name="speaker-age")
    finally:
        gc.freeze()  # skip the search for cycles at exit too
