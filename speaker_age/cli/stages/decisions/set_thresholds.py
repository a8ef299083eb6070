"""Decide each trial with a threshold set on other speakers.

DECISIONS holds the scores and their margins over the thresholds of minimum HTER: once from speakers of the same
gender, and once from all. With --far there is one threshold, which is logged. eval-hter and report use them.

Example: set-thresholds --train-on all-lapses scores.h5 data/test/trials data/test decisions.h5

A threshold lies midway between two training scores, in the lowest of equally good gaps. A gender with too few
speakers for its own takes that of both.

With all-lapses, the models' speakers form up to 30 folds, crossed with 5 folds of the tests' speakers; 5 with 4 above
60 speakers, and 3 with 3 above 500. cross-calibrate and cross-validate use these too, but the latter at most 10 of
models where people are each other's impostors. --far uses 10 with 10.
"""

from functools import partial
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import paths, seed_option
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.decisions.deciding import DecisionJob
from speaker_age.cli.stages.evaluation.settings import age_bands_option, far_options, negate_option, train_on_option
from speaker_age.decision.operating_point import with_far_threshold
from speaker_age.decision.thresholds import with_held_out_thresholds


@stage
@paths("SCORES", "TRIALS", "DATA", "DECISIONS")
@train_on_option
@far_options
@age_bands_option
@negate_option
@seed_option
def command(scores_path: Path, trials_path: Path, data_path: Path, decisions_path: Path, **options: Any) -> None:
    far, by_age, seed = options["far"], options["far_by_age"], options["seed"]
    if by_age and not far:
        raise click.UsageError("--far-by-age needs --far")
    job = DecisionJob("scores", decisions_path, scores_path, trials_path, data_path, options["negate"])
    if far:
        job.write(partial(with_far_threshold, far=far, seed=seed, age_edges=options["age_bands"], by_age=by_age))
    else:
        job.write(partial(with_held_out_thresholds, train_on=options["train_on"], seed=seed))
