"""The back end and the labels that search-speakers and link-recordings take."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError, examples, log
from speaker_age.io.archive.reading import Archive, joint_lineage, open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.keyed import training_utt2spk
from speaker_age.protocol.labels import DataDir
from speaker_age.systems.search.collection import Collection

COSINE = Path("cosine")


def open_backend(path: Path, *used: Embeddings) -> Archive | None:
    """The back end's archive, or None for the word `cosine`. Refuses files that come from different extractors."""
    backend = None if path == COSINE and not path.is_file() else open_archive(path, "backend")
    joint_lineage(*filter(None, [backend]), *(each.archive for each in used))
    return backend


def has_seen_people(backend: Archive | None) -> bool:
    """Whether labelled recordings of several people trained it, so that its centre is not one person's voice."""
    return bool(backend and len({who for name, who in training_utt2spk(backend).items() if who != name}) > 1)


def data_of(embeddings: Embeddings, given: Sequence[DataDir]) -> DataDir:
    """The labels of the embeddings.

    They come from the `given` directory that matches most recordings. Failing that, they come from the directory that
    the embeddings were made from, if it still exists and agrees with them; and else from the archive's own speakers.
    """
    stated = {name: speaker for name, speaker in zip(embeddings.ids, embeddings.speakers, strict=True) if speaker}

    def agreeing(data: DataDir) -> tuple[int, int]:
        return len(stated.items() & data.utt2spk.items()), sum(map(data.utt2spk.__contains__, embeddings.ids))

    if given and any(agreeing(data := max(given, key=agreeing))):
        return replace(data, utt2spk=stated | data.utt2spk)
    archive = embeddings.archive
    if relative := archive.header.inputs.get("data", {}).get("from_output"):
        place = Path(os.path.normpath(archive.path.parent / relative))
        if (place / "utt2spk").is_file() and agreeing(data := read_data_dir(place))[0] == len(stated) > 0:
            log.info(
                "%s was made with %s, so the speakers, sessions and dates are read from there", archive.path, place
            )
            return data
    return DataDir(stated, path=archive.path)


def read_given_data(paths: Sequence[Path], *used: Embeddings) -> list[DataDir]:
    given = list(map(read_data_dir, paths))
    for data in given:
        if not any(name in data.utt2spk for each in used for name in each.ids):
            raise DataError(
                f"{data.path} and the embeddings share no id: it has {examples(data.utt2spk, 3)}, and they have "
                f"{examples(used[0].ids, 3)}"
            )
    return given


def collection_of(embeddings: Embeddings, given: Sequence[DataDir]) -> Collection:
    def read(rows: Ints) -> Floats:
        needed, places = np.unique(rows, return_inverse=True)
        return embeddings.read_rows("vectors", needed.tolist())[places]

    return Collection(embeddings.ids, read, data_of(embeddings, given))
