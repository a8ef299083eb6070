"""List attempts for track-speakers, from a collection that has no log of them.

Each model of TRIALS gets one recording from each later session of its speaker, up to its latest test, and for each
an impostor's, of the same gender and of about the same date or age. With TRIALS as the probes, tracking is then judged
on the trials of any other system.

Example: list-attempts data/test/trials data/test attempts
"""

from pathlib import Path

from speaker_age.cli.options import flag, paths, seed_option
from speaker_age.cli.outputs import write_text
from speaker_age.cli.stage import stage
from speaker_age.errors import DataError, blame, log
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.trial_lists import format_trials, read_trials
from speaker_age.protocol.histories import list_attempts


@stage
@paths("TRIALS", "DATA", "ATTEMPTS")
@flag("--allow-empty", "Where DATA allows no tracking, warn and write an empty list.")
@seed_option
def command(trials_path: Path, data_path: Path, attempts_path: Path, allow_empty: bool, seed: int) -> None:
    data, trials = read_data_dir(data_path), read_trials(trials_path)
    try:
        with blame(f"{trials_path} with {data_path}"):
            text = format_trials(list_attempts(data, trials, seed))
    except DataError as error:
        if not allow_empty:
            raise
        log.warning("nothing can be tracked: %s", error)
        text = ""
    write_text(attempts_path, text)
