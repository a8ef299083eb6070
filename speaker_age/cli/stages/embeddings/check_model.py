"""Load a neural speaker model, and print its digest and front end.

The model is named as for extract-embeddings, and is downloaded if the hub's cache lacks it. Recipes run this first, so
that a bad model costs no time. They give their jobs the path that --print-path prints, so that a job on a cluster needs
neither the network nor HF_HOME.

Example: check-model --model campplus
"""

import click

from speaker_age.cli.options import flag, together
from speaker_age.cli.stage import stage
from speaker_age.frontend.neural import PRESETS
from speaker_age.io.neural_models import DEFAULT_MODEL, locate_model, read_extractor

model_options = together(
    click.option("--model", default=DEFAULT_MODEL, metavar="FILE|HUB_ID", help="The speaker model."),
    click.option("--front-end", type=click.Choice(list(PRESETS)), help="What the model takes, if it doesn't say."),
)


@stage
@model_options
@flag("--print-path", "Print only the absolute path of the model's file, which any stage takes as the model.")
def command(model: str, front_end: str | None, print_path: bool) -> None:
    located = locate_model(model)
    described = read_extractor(model, located, front_end).describe()
    if print_path:
        click.echo(located.absolute())
        return
    for name, value in ({"file": located} | described).items():
        click.echo(f"{name}: {value}")
