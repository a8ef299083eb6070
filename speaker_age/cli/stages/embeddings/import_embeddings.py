"""Read embeddings that another toolkit made, from a Kaldi, NumPy or CSV file.

The other stages can then use them like the output of extract-embeddings. The stage refuses NaNs, vectors of zeros, and
vectors of different sizes. It never loads a pickle, and never runs a command in an scp.

Arguments:
  VECTORS     The file of embeddings, in one of the formats below.
  EMBEDDINGS  Output: an HDF5 file with an embedding for each utterance.

Example: import-embeddings --data data/all --name resnet34 xvector.scp embeddings.h5

Formats of VECTORS:
  ark, scp  Kaldi's vectors, or matrices of one row, as binary or text. Paths in an scp start from the working
            directory.
  .npz      Either one array for each id, or an array of ids and a matrix with a row for each id. To write one, call
            numpy.savez(file, ids=list_of_str, embeddings=matrix). The arrays may have other names, if it is clear which
            is which.
  .npy      A matrix with a row for each embedding. Give its ids with --ids.
  A table   CSV or the like. Each row is an id and its numbers. If the rows have no ids, give --ids.

A table needs no header. If it has one, the vector is in numbered columns, as in id,e1,e2, or all in one column called
embedding. Other columns, such as speaker, are allowed only with --data, and the labels then come from that directory.

White space in an id becomes an underscore, as it does in a manifest. The id of a VoxCeleb clip may be written
speaker/video/00001.wav or speaker-video-00001, and is changed to the form that --data uses.

Manual: docs/inputs.md
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.cli.options import path_option, paths
from speaker_age.cli.outputs import Source, plan_archive
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.features.importing import checked, data_option, name_option, put_imported_labels
from speaker_age.errors import DataError, examples, log
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.corpus.manifest import as_id
from speaker_age.io.formats.embedding_files import EmbeddingFile
from speaker_age.io.formats.npz import SAVE_AS
from speaker_age.limits import MAX_EMBEDDING_DIM
from speaker_age.protocol.clip_ids import spelling_of


@stage
@paths("VECTORS", "EMBEDDINGS")
@path_option(
    "--ids",
    "FILE",
    "The id of each row of VECTORS, in order. Give a text file with an id at the start of each line, or an .npy.",
)
@data_option
@name_option
def command(vectors_path: Path, embeddings_path: Path, ids: Path | None, data: Path | None, name: str) -> None:
    labels = read_data_dir(data) if data else None
    file = EmbeddingFile(vectors_path, ids, has_labels=bool(labels))
    path, source = file.path, Source(file.path, file.digest, next(iter(file.arks), None))
    output = plan_archive(embeddings_path, "embeddings", {"source": source, "data": labels})

    keys: dict[str, str] = {}  # each id's original key in the file
    spell = spelling_of(labels.utt2spk if labels else ())
    with output.write({}) as writer:
        for key, vector in vectors_of(file, path):
            try:
                utterance = spell(as_id(key.strip()))
            except DataError as error:
                raise DataError(f"{path}: {error}") from None
            if not utterance:
                raise DataError(f"{path}: the id of vector {len(keys) + 1} is blank")
            if utterance in keys:
                raise DataError(f"{path}: the id {utterance} is repeated: as {keys[utterance]!r} and as {key!r}")
            keys[utterance] = key
            writer.append("vectors", vector[None])
        if not keys:
            raise DataError(f"{path}: holds no embeddings")
        put_imported_labels(writer, list(keys), labels, path)
        writer.lineage["extractor"] = {"name": "imported", "dimensions": len(vector), "imported": name}
    if respelled := [f"{key!r} is {utterance}" for utterance, key in keys.items() if key != utterance]:
        log.info(
            "changed some ids, to remove white space or to spell VoxCeleb clips as --data does: %s",
            examples(respelled, 3),
        )
    if labels and (lacking := [utterance for utterance in labels.utt2spk if utterance not in keys]):
        spare = [utterance for utterance in keys if utterance not in labels.utt2spk]
        hint = f"; it has {examples(spare, 3)} instead, which the data directory lacks" if spare else ""
        log.warning("%s lacks these utterances of %s: %s%s", path, labels.path, examples(lacking), hint)
    log.info("imported %d embeddings of %d dimensions", len(keys), len(vector))


def vectors_of(entries: Iterable[tuple[str, np.ndarray]], path: Path) -> Iterator[tuple[str, Floats]]:
    dim, source = None, str(path)
    for key, array in entries:
        place = f"{source}: {key}"
        if array.dtype.kind not in "fiu" or not array.ndim:
            raise DataError(f"{place}: is not a vector of numbers; {SAVE_AS}")
        if array.size not in (0, *array.shape):
            raise DataError(
                f"{place}: is a matrix of {list(array.shape)}, not one vector. If its rows are frames, use "
                f"import-feats; if they are embeddings, {SAVE_AS}"
            )
        vector = checked(array.ravel(), place, dim, MAX_EMBEDDING_DIM)
        if not np.count_nonzero(vector):
            raise DataError(f"{place}: is all zeros, as some extractors write when they find no speech")
        dim = len(vector)
        yield key, vector
