"""Turn scores into natural-log likelihood ratios.

Ratios stay within what the calibration's trials support. A lapse outside the trained range is refused.

Example: apply-calibration --data data/test calibration.h5 scores.txt ratios.h5
"""

from pathlib import Path

import click
import numpy as np

from speaker_age.cli.options import Number, flag, path_option, paths, seed_option
from speaker_age.cli.outputs import plan_archive
from speaker_age.cli.stage import stage
from speaker_age.errors import DataError, blame, log
from speaker_age.io.archive.reading import joint_lineage, open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.calibrations import calibrations_of
from speaker_age.io.kinds.keyed import training_speakers
from speaker_age.io.kinds.scores import put_scores, read_scores
from speaker_age.protocol.flaws import training_flaw
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.side_information import terms_to_apply
from speaker_age.protocol.trial_facts import trial_facts


@stage
@paths("CALIBRATION", "SCORES", "SCORES_OUT")
@path_option("--data", "DATA", "Ages, dates and durations, for the calibration's terms.", "data_path")
@click.option("--years", type=Number(0), help="The lapse of every trial.")
@flag("--blind", "Use the score alone, with the calibration trained across all lapses.")
@flag("--clamp", "Treat a lapse outside the trained range as the nearest within it, and say so.")
@seed_option
def command(
    calibration_path: Path,
    scores_path: Path,
    scores_out_path: Path,
    data_path: Path | None,
    years: float | None,
    blind: bool,
    clamp: bool,
    seed: int,
) -> None:
    if blind and years is not None:
        raise click.UsageError("--blind uses no lapse; give it or --years")
    archive, data = open_archive(calibration_path, "calibration"), read_data_dir(data_path) if data_path else None
    scores, source = read_scores(scores_path)
    lineage = joint_lineage(archive, source) if source else archive.lineage
    output = plan_archive(
        scores_out_path, "scores", {"calibration": archive, "scores": source or scores_path, "data": data}
    )

    calibrations, trials = calibrations_of(archive), scores.trials
    calibration = calibrations.blind if blind else calibrations.informed
    if years is not None and "lapse" not in calibration.ranges:
        raise DataError(f"{calibration_path}: trained without --terms lapse, so it cannot use --years")
    terms = {} if years is None else {"lapse": np.full(len(trials), years)}
    needed = [name for name in calibration.ranges if name not in terms]
    if needed and not data:
        raise DataError(
            f"{calibration_path}: needs each trial's {' and '.join(needed)}; give --data, --years or --blind"
        )
    flaws = [*scores.flaws, *calibrations.flaws]
    if data:
        facts = trial_facts(data, trials)
        flaws += training_flaw("the calibration", training_speakers(archive), facts.speakers)
        with blame(data.path):
            terms |= terms_to_apply(needed, trials, facts, data, seed)
    with blame(calibration_path):
        ratios = calibration.apply(scores.values, terms, clamp)
    with output.write(lineage | {"normalisation": "calibrated"}) as writer:
        lapses = terms.get("lapse") if years is None else None
        calibrated = Scores(trials, ratios, calibrated=True, lapses=lapses, includes_lapse="lapse" in needed)
        put_scores(writer, calibrated.flawed(flaws))
    log.info("calibrated %d scores; %d are at a bound", len(ratios), np.isin(ratios, calibration.bounds).sum())
