"""List cross-age trials by lapse band, with impostors matched in gender, age and equipment.

A target trial pairs two utterances of one speaker, and the earlier one is the model. Its impostors are as old as
the speaker is in the test, so that age alone tells nothing, and their recordings are of the test's length and
conditions, as far as those are known.

Example: make-trials --lapse-bands 5,10,20 data/eval trials

With utt2date, impostors whose lapse lies in the same band are preferred. Background, cohort and control utterances
are left out, as are those of unknown age or gender. A band that starts at 0 includes pairs from one session.
"""

from pathlib import Path
from typing import Any

import click

from speaker_age.cli.equipment import equipment_options, read_equipment
from speaker_age.cli.options import Number, count_option, paths, seed_option
from speaker_age.cli.outputs import write_text
from speaker_age.cli.stage import stage
from speaker_age.errors import log
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.corpus.repeats import refuse_repeats_in
from speaker_age.io.formats.trial_lists import format_trials
from speaker_age.protocol.bands import LAPSE_EDGES, parse_edges
from speaker_age.protocol.cross_age_trials import list_cross_age_trials


@stage
@paths("DATA", "TRIALS")
@click.option(
    "--lapse-bands",
    "edges",
    type=parse_edges,
    default=",".join(f"{edge:g}" for edge in (0, *LAPSE_EDGES)),
    metavar="YEARS",
    help="Each band's lower edge. The last band has no end, and shorter lapses than the first are left out.",
)
@click.option(
    "--targets", "per_band", type=click.IntRange(1), default=10, help="The most target trials of a speaker in a band."
)
@count_option("--impostors", 5, "Impostor trials per target trial.")
@click.option("--age-tolerance", type=Number(0), default=5.0, help="Years between an impostor's age and the target's.")
@equipment_options
@seed_option
def command(data_path: Path, trials_path: Path, **options: Any) -> None:
    refuse_repeats_in(data := read_data_dir(data_path))
    equipment = read_equipment(data, options.pop("quality"), options.pop("adjust_for"))
    trials = list_cross_age_trials(equipment.data, equipment=equipment.names, **options)
    write_text(trials_path, format_trials(trials))
    log.info("wrote %d trials", len(trials))
