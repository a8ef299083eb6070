"""Read features from a Kaldi ark or scp.

Matrices may be binary, text or compressed. Commands in an scp are never run. A vad.scp beside the table or in
--data is applied, so that only speech is kept.

Example: import-feats --data data/train data/train/feats.scp feats.h5

An scp entry is FILE[:OFFSET], perhaps with a range such as [10:99] or [10:99,0:12]. As in Kaldi, a range includes
both ends and may pass the last row by 3, and relative paths start from the working directory. An ARK_OR_SCP of - is
the standard input, which is first copied to TMPDIR. --like does not restore the pieces of cut-feats.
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
@click.option("--step-ms", type=POSITIVE, default=10.0, help="Step between frames.")
@path_option("--like", "ARCHIVE", "They come from this archive's front end, as after export-archive.")
@path_option("--vad", "ARK_OR_SCP", "Kaldi's marks of speech, if they lie elsewhere.")
@flag("--no-vad", "Keep every frame.")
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
    # Compensated features stay so, and stay with their UBM.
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
