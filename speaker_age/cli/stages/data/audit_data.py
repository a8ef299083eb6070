"""Check the names and genders in a collection against the voices, to find wrong labels.

The stage looks for five things: a recording that belongs to another listed person, a recording that is unlike its
speaker's other recordings, two names with one voice, one name with two voices, and a gender that the voice contradicts.
Each finding comes with its evidence, and with the files and times to listen to. The exit status is 0 even if something
is found.

Arguments:
  EMBEDDINGS  The embeddings of the recordings.
  DATA        The data directory whose labels are checked.
  OUT_DATA    Output, optional: a copy of DATA without the recordings that are clearly wrong.

Example: audit-data --csv audit.csv embeddings.h5 data/all data/audited

OUT_DATA lacks the recordings that are clearly another person's, or that hold no speech. It also lacks any that
`find-speaker --keep-undecided` passed on whole because it could not tell which talker is the listed person. A recording
that is merely unlike its speaker's others stays.

Two names with one voice are not merged. They are listed in the table OUT_DATA/spk2voice, so that make-study and
make-trials do not use them as each other's impostors. OUT_DATA/audit.json holds what --json prints, for `report
--audit`.

To overrule a finding, add a column `audit` to the manifest (in a data directory, the table utt2audit).

Values of the column `audit`:
  keep      The recording is this person's. Use it.
  drop      Leave the recording out.
  distinct  This row's person is not listed under any other name.

Manual: docs/audit.md
"""

from pathlib import Path

import click

from speaker_age.cli.options import PATH, flag, path_option, paths
from speaker_age.cli.outputs import refuse_own_input, write_text
from speaker_age.cli.progress import progress
from speaker_age.cli.stage import UpToDate, stage
from speaker_age.errors import DataError, log
from speaker_age.io.corpus.audits import AUDIT_FILE, read_vectors, with_excerpts
from speaker_age.io.corpus.datadir import read_data_dir, write_data_dir
from speaker_age.io.corpus.divisions import read_divisions
from speaker_age.io.corpus.subsets import subset_tables
from speaker_age.io.kinds.embeddings import Embeddings, kept_without_speech
from speaker_age.metrics.figures import json_text
from speaker_age.report import audit_text
from speaker_age.systems.audit.checking import after_audit, audit_collection, known_findings


@stage
@paths("EMBEDDINGS", "DATA")
@click.argument("out_path", metavar="[OUT_DATA]", type=PATH, required=False)
@flag("--json", "Print the findings as JSON, and not as sentences.", "as_json")
@path_option("--csv", "FILE", "Also write a table with a row for each finding.", "csv_path")
def command(
    embeddings_path: Path, data_path: Path, out_path: Path | None, as_json: bool, csv_path: Path | None
) -> None:
    if out_path:
        refuse_own_input(out_path)
    data, embeddings = read_data_dir(data_path), Embeddings(embeddings_path)
    kept = kept_without_speech(embeddings.archive)
    known = known_findings(data, embeddings.without_speech, read_divisions(data_path), kept)
    audit = with_excerpts(audit_collection(data, read_vectors(embeddings, data), known, progress=progress), data)
    click.echo(json_text(audit) if as_json else audit_text.as_text(audit))
    if csv_path:
        write_text(csv_path, audit_text.sheet(audit).csv().decode())
        if audit.findings:  # as a warning, because a recipe shows only its jobs' warnings
            log.warning("%s See %s", " ".join(audit_text.summary(audit)), csv_path)
    if out_path:
        if not (audited := after_audit(data, audit)).utt2spk:
            raise DataError(f"{data_path}: every recording is left out, so {out_path} is not written")
        tables = subset_tables(data, audited, {}, allow_pipes=False)
        if not write_data_dir(out_path, tables, data.origin, {AUDIT_FILE: json_text(audit) + "\n"}):
            raise UpToDate(out_path)
