"""Decide trials with the stacked classifier of Kelly et al.

A linear SVM is trained for each speaker on all the other speakers' trials. eval-hter and report average its errors
over the draws.

Example: stack-classify --quality wnorm.h5 scores.h5 trials data/test decisions.h5
"""

from functools import partial
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import POSITIVE, choice_option, path_option, paths, seed_option
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.decisions.deciding import DecisionJob, draws_option, names_after
from speaker_age.decision.stacking import stack
from speaker_age.protocol.side_information import TERMS


@stage
@paths("SCORES", "TRIALS", "DATA", "DECISIONS")
@click.option(
    "--features",
    type=names_after(["score", *TERMS]),
    default="score,lapse",
    metavar="A,B",
    help="Among score, lapse, age, duration and the covariates. Without the score, it shows whether the rest gives the "
    "label away.",
)
@path_option("--quality", "QUALITY", "Add the tests' measures, such as compute-wnorm's. Repeatable.", multiple=True)
@choice_option(
    "--impostor-lapses",
    "genuine|uniform",
    "Draw them from the genuine trials, or, as the paper does, uniformly over their range.",
)
@click.option("--cost", type=POSITIVE, default=1.0, help="The SVM's C.")
@draws_option
@seed_option
def command(scores_path: Path, trials_path: Path, data_path: Path, decisions_path: Path, **options: Any) -> None:
    quality = options.pop("quality")
    if not options["features"] and not quality:
        raise click.UsageError("give --features, --quality or both")
    job = DecisionJob("scores", decisions_path, scores_path, trials_path, data_path, quality=quality)
    covariates = [name for name in options["features"] if name not in ("score", *TERMS)]
    job.write(partial(stack, measures=job.measures, **options), covariates + job.measures, normalisation="stacked")
