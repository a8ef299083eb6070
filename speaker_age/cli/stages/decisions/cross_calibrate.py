"""Turn scores into likelihood ratios, each with a calibration that is trained on other speakers.

Use this stage to see how well train-calibration would work on new speakers, when you have only one set of trials. Each
trial's calibration is trained without both of that trial's speakers.

Arguments:
  SCORES      The scores: the output of a stage, or a text file with `model test score` on each line.
  TRIALS      The list of trials, with their labels.
  DATA        The data directory that gives the recordings' speakers, and the values for --terms.
  SCORES_OUT  Output: an HDF5 file with a natural-log likelihood ratio for each trial.

Example: cross-calibrate --terms lapse,medium scores.txt trials data/test ratios.h5

Manual: docs/methods.md
"""

from functools import partial
from pathlib import Path
from typing import Any

from speaker_age.cli.equipment import quality_option
from speaker_age.cli.options import paths, take
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.decisions.deciding import DecisionJob, calibration_options
from speaker_age.cli.stages.evaluation.settings import negate_option
from speaker_age.decision.cross_calibration import cross_calibrate
from speaker_age.decision.trial_calibration import CalibrationSettings
from speaker_age.io.kinds.scores import refuse_bridged


@stage
@paths("SCORES", "TRIALS", "DATA", "SCORES_OUT")
@negate_option
@quality_option
@calibration_options
def command(scores_path: Path, trials_path: Path, data_path: Path, scores_out_path: Path, **options: Any) -> None:
    settings = take(CalibrationSettings, options)
    job = DecisionJob("scores", scores_out_path, scores_path, trials_path, data_path, **options)
    refuse_bridged(scores_path, job.lineage)
    job.write(partial(cross_calibrate, settings=settings), settings.covariates, normalisation="calibrated")
