"""Train a calibration, which turns a score into a likelihood ratio.

The calibration is a logistic regression on labelled trials. With --terms lapse, it allows for the years between a
trial's two recordings. The output always includes a second calibration on the score alone, which `apply-calibration
--blind` uses when the lapse is unknown or not trusted.

Arguments:
  SCORES       The scores of the training trials, from a stage or in a text file.
  TRIALS       The list of those trials, with their labels.
  CALIBRATION  Output: an HDF5 file for apply-calibration or pack-system.

Example: train-calibration --data data/dev --terms lapse scores.txt trials calibration.h5

Manual: docs/methods.md
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.equipment import quality_option
from speaker_age.cli.options import path_option, paths
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.decisions.deciding import DecisionJob, calibration_options
from speaker_age.cli.stages.evaluation.settings import negate_option
from speaker_age.decision.trial_calibration import CalibrationSettings, train_calibrations
from speaker_age.errors import blame, log
from speaker_age.io.kinds.calibrations import put_calibrations
from speaker_age.io.kinds.keyed import put_training_speakers
from speaker_age.io.kinds.scores import refuse_bridged


@stage
@paths("SCORES", "TRIALS", "CALIBRATION")
@path_option(
    "--data",
    "DATA",
    "The data directory that gives the speakers, ages, dates, durations and other columns. --terms needs it.",
    "data_path",
)
@negate_option
@quality_option
@calibration_options
def command(
    scores_path: Path,
    trials_path: Path,
    calibration_path: Path,
    data_path: Path | None,
    negate: bool,
    quality: tuple[Path, ...],
    **options: Any,
) -> None:
    settings = CalibrationSettings(**options)
    if settings.terms and not data_path:
        raise click.UsageError("--terms needs --data")
    job = DecisionJob("calibration", calibration_path, scores_path, trials_path, data_path, negate, quality)
    refuse_bridged(scores_path, job.lineage)
    facts, origin = (job.facts(settings.covariates), job.data.origin) if job.data else (None, "")
    sign = -1 if negate else 1  # train on the scores' original sign, which is what apply-calibration will get
    scores = replace(job.scores, values=sign * job.scores.values)
    with blame(job.place):
        calibrations = train_calibrations(scores, facts, origin, settings)
    if sign * (informed := calibrations.informed).weights["score"] <= 0:
        log.warning(
            "the targets don't score above the non-targets. If the scores are distances, give --negate; otherwise "
            "check whether the labels are swapped"
        )
    with job.output.write(job.lineage) as writer:
        put_calibrations(writer, calibrations)
        put_training_speakers(writer, facts.speakers if facts else [])
    weights = ", ".join(f"{name} {weight:.4g}" for name, weight in informed.weights.items())
    log.info("weights: %s, bias %.4g; log ratios are bounded to [%.2f, %.2f]", weights, informed.bias, *informed.bounds)
