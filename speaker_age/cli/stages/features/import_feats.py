"""Read features that Kaldi or another toolkit made, from an ark or scp file.

The matrices may be binary, text or compressed. If there is a vad.scp beside ARK_OR_SCP or in the directory of --data,
only the frames that it marks as speech are kept. Shell commands in an scp are never run.

Arguments:
  ARK_OR_SCP  The Kaldi ark or scp file, or a folder that holds feats.scp. Give - to read the standard input, which is
              first copied into TMPDIR.
  FEATS       Output: an HDF5 file of features, which stages use like the output of extract-feats.

Example: import-feats --data data/train data/train/feats.scp feats.h5

An entry of an scp is FILE or FILE:OFFSET. A range of rows may follow, such as [10:99], or of rows and columns, such as
[10:99,0:12]. As in Kaldi, a range includes both of its ends and may run up to 3 rows past the last row, and relative
paths start from the working directory.

Manual: docs/inputs.md
"""

from itertools import chain
from pathlib import Path

import click

from speaker_age.cli.options import POSITIVE, flag, path_option, paths
from speaker_age.cli.outputs import Source, plan_archive
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.features.importing import checked, data_option, name_option, put_imported_labels
from speaker_age.errors import DataError, log
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.kaldi import KaldiTable, voiced_frames
from speaker_age.io.kinds.features import UNCOMPENSATED, FeatureWriter
from speaker_age.limits import MAX_FEATURE_DIM


@stage
@paths("ARK_OR_SCP", "FEATS")
@data_option
@name_option
@click.option("--step-ms", type=POSITIVE, default=10.0, help="The time from one frame to the next, in milliseconds.")
@path_option(
    "--like",
    "ARCHIVE",
    "The features were made with the same settings as this file of features or UBM, as when they come "
    "from export-archive. The pieces of cut-feats are not restored.",
)
@path_option(
    "--vad", "ARK_OR_SCP", "Kaldi's marks of which frames are speech, if they are not in a vad.scp in the usual place."
)
@flag("--no-vad", "Keep every frame, even if there is a vad.scp.")
def command(
    ark_or_scp_path: Path,
    feats_path: Path,
    data: Path | None,
    name: str,
    step_ms: float,
    like: Path | None,
    vad: Path | None,
    no_vad: bool,
) -> None:
    if vad and no_vad:
        raise click.UsageError("give --vad or --no-vad, not both")
    table = KaldiTable(ark_or_scp_path / "feats.scp" if ark_or_scp_path.is_dir() else ark_or_scp_path)
    labels = read_data_dir(data) if data else None
    if not (vad or no_vad or like):  # the toolkit's own features hold only speech
        usual = [folder / "vad.scp" for folder in (table.path.parent, data) if folder]
        vad = next((path for path in usual if path.exists() and path != table.path), None)
    marks = KaldiTable(vad) if vad else None
    model = open_archive(like, "features", "ubm") if like else None
    source = Source(table.path, table.digest, next(iter(table.arks), None))
    marked = Source(marks.path, marks.digest) if marks else None
    output = plan_archive(feats_path, "features", {"source": source, "data": labels, "like": model, "vad": marked})

    entries = voiced_frames(table, marks) if marks else iter(table)
    first = next(entries)
    dim = first[1].shape[-1]
    front_end = model.lineage["front end"] if model else {"dimensions": dim, "imported": name, "step_ms": step_ms}
    if front_end["dimensions"] != dim and first[1].size:
        raise DataError(f"{table.path} has {dim} dimensions, but {like} has {front_end['dimensions']}")
    ids = []
    # With --like, compensated features stay marked as compensated, and tied to their UBM.
    inherited = model.lineage if model and model.kind == "features" else {}
    with output.write({"front end": front_end, "compensation": UNCOMPENSATED} | inherited) as writer:
        features = FeatureWriter(writer, dim)
        for key, matrix in chain([first], entries):
            if matrix.ndim != 2 and matrix.size:
                raise DataError(f"{table.path}: {key}: is a vector, not a matrix; import-embeddings reads vectors")
            features.add(checked(matrix, f"{table.path}: {key}", dim, MAX_FEATURE_DIM))
            ids.append(key)
        put_imported_labels(writer, ids, labels, table.path)
        tally = features.finish()
    log.info("imported %s, of %d dimensions", tally, dim)
