"""List the cohort trials that score normalisation needs.

COHORT's first column names the cohort: recordings for znorm, against which each model of TRIALS is scored, or models
for tnorm, against which each test is scored.

Example: list-cohort-trials trials data/cohort/utt2spk cohort-trials
"""

from pathlib import Path

import click

from speaker_age.cli.options import paths
from speaker_age.cli.outputs import write_text
from speaker_age.cli.stage import stage
from speaker_age.errors import DataError, examples, log
from speaker_age.io.formats.tables import read_ids
from speaker_age.io.formats.trial_lists import read_trials


@stage
@paths("TRIALS", "COHORT", "TRIALS_OUT")
@click.option(
    "--for", "norm", type=click.Choice(["znorm", "tnorm"]), default="znorm", help="The stage that will take the scores."
)
def command(trials_path: Path, cohort_path: Path, trials_out_path: Path, norm: str) -> None:
    trials, cohort = read_trials(trials_path), sorted(read_ids(cohort_path))
    if shared := sorted(set(cohort).intersection(trials.tests if norm == "znorm" else trials.models)):
        raise DataError(
            f"{cohort_path}: the cohort must stand apart from {trials_path}, but both hold {examples(shared)}"
        )
    models, tests = (sorted(trials.models), cohort) if norm == "znorm" else (cohort, sorted(trials.tests))
    text = "".join(f"{model} {test}\n" for model in models for test in tests)
    write_text(trials_out_path, text)
    log.info("listed %d models against %d tests", len(models), len(tests))
