"""Make scores, trials and a data directory from a verifier's log.

LOG is a table with a row for each attempt and the columns user, date, enrolment_date and score, and perhaps label,
gender and birth_year. Each enrolment date of a user is a model. DATA gets the files scores and trials too.

Example: import-log attempts.csv data/log

A model is named USER@YEAR. A label says who really spoke, and not what the verifier decided. Without labels, every
attempt counts as the user's: give eval-hter or measure-drift the verifier's --threshold, and FRR is the share of
attempts rejected, any impostors' included. Dates are read as by prepare-data, and other columns become
covariates of the attempts in the same way.

A column of scores with a title such as distance needs --negate, unless labels show its direction. The verifier's
threshold is then negated too: a verifier that accepts distances under 0.4 has --threshold -0.4.
"""

from pathlib import Path

from speaker_age.cli.options import flag, paths
from speaker_age.cli.outputs import refuse_own_input
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.data.table_options import table_options
from speaker_age.errors import log
from speaker_age.io.corpus.datadir import label_tables, write_data_dir
from speaker_age.io.corpus.verifier_log import TITLES, read_verifier_log
from speaker_age.io.formats.titles import Choices
from speaker_age.io.formats.trial_lists import format_trials
from speaker_age.io.kinds.scores import format_scores


@stage
@paths("LOG", "DATA")
@flag("--negate", "The scores are distances: write their negatives, so that higher means the same speaker.")
@table_options(TITLES)
def command(log_path: Path, data_path: Path, negate: bool, columns: Choices, date_order: str | None) -> None:
    refuse_own_input(data_path)
    scores, data = read_verifier_log(log_path, columns, date_order, negate)
    trials = scores.trials
    texts = {"scores": "".join(format_scores(scores)), "trials": format_trials(trials)}
    changed = write_data_dir(data_path, label_tables(data), texts=texts, source=log_path)
    log.info(
        "%s: %d attempts (%s) on %d enrolments of %d users",
        f"wrote {data_path}" if changed else f"{data_path} is up to date",
        len(trials),
        "without labels" if trials.is_target is None else f"{trials.is_target.sum()} genuine",
        len(trials.models),
        len({data.utt2spk[model] for model in trials.models}),
    )
