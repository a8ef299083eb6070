"""Turn scores into log likelihood ratios, with a calibration from train-calibration.

The ratios are in natural logarithms. They are kept within bounds, so that none is stronger than the calibration's
training trials can support.

The stage refuses a trial whose lapse (the years between its recordings) is outside the range that the calibration
covers. It also refuses a category that no training trial had, such as a new kind of microphone. To go on all the same,
give --clamp or --blind.

Arguments:
  CALIBRATION  The calibration, from train-calibration.
  SCORES       The scores: the output of a stage, or a text file with `model test score` on each line, from the system
               that was calibrated.
  SCORES_OUT   Output: an HDF5 file with a log likelihood ratio for each trial.

Example: apply-calibration --data data/test calibration.h5 scores.txt ratios.h5

Manual: docs/methods.md
"""

from pathlib import Path
from typing import Any

import click
import numpy as np

from speaker_age.cli.equipment import open_qualities, quality_option
from speaker_age.cli.options import Number, flag, path_option, paths, seed_option
from speaker_age.cli.outputs import plan_archive
from speaker_age.cli.stage import stage
from speaker_age.decision.trial_calibration import apply_calibrations
from speaker_age.errors import blame, log
from speaker_age.io.archive.reading import joint_lineage, open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.calibrations import calibrations_of
from speaker_age.io.kinds.keyed import training_speakers
from speaker_age.io.kinds.quality import with_measures
from speaker_age.io.kinds.scores import put_scores, read_scores, refuse_bridged
from speaker_age.protocol.flaws import training_flaw


@stage
@paths("CALIBRATION", "SCORES", "SCORES_OUT")
@path_option(
    "--data",
    "DATA",
    "The data directory that gives the ages, dates, durations and other columns that the calibration uses.",
    "data_path",
)
@quality_option
@click.option(
    "--years", type=Number(0), help="Use this lapse for every trial, in place of the dates or ages in --data."
)
@flag("--blind", "Use only the score, and ignore the lapse and the calibration's other terms.")
@flag(
    "--clamp",
    "Treat a lapse outside the trained range as the nearest lapse inside it. Give no weight to a category "
    "that training did not see, such as a new microphone.",
)
@seed_option
def command(
    calibration_path: Path,
    scores_path: Path,
    scores_out_path: Path,
    data_path: Path | None,
    quality: tuple[Path, ...],
    **options: Any,
) -> None:
    if options["blind"] and options["years"] is not None:
        raise click.UsageError("--blind ignores the years between the recordings, so give --blind or --years, not both")
    archive, data = open_archive(calibration_path, "calibration"), read_data_dir(data_path) if data_path else None
    scores, source = read_scores(scores_path)
    refuse_bridged(scores_path, source.lineage if source else {})
    lineage = joint_lineage(archive, source) if source else archive.lineage
    qualities = open_qualities(quality, data)
    inputs = {"calibration": archive, "scores": source or scores_path, "data": data, **qualities}
    output = plan_archive(scores_out_path, "scores", inputs)

    calibrations = calibrations_of(archive)
    data = data and with_measures(data, qualities.values())[0]
    with blame(f"{calibration_path} with {data_path}" if data else calibration_path):
        ratios, speakers = apply_calibrations(calibrations, scores, data, **options)
    with output.write(lineage | {"normalisation": "calibrated"}) as writer:
        put_scores(writer, ratios.flawed(training_flaw("the calibration", training_speakers(archive), speakers)))
    bounds = (calibrations.blind if options["blind"] else calibrations.informed).bounds
    log.info(
        "calibrated %d scores; %d are at a bound of what the calibration supports",
        len(ratios.values),
        np.isin(ratios.values, bounds).sum(),
    )
