"""Embeddings as other toolkits save them. The content decides the format, and nothing is ever unpickled."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from speaker_age.errors import DataError
from speaker_age.io.digests import digest_of, file_digest
from speaker_age.io.formats.kaldi import KaldiTable, Rereadable, is_ark
from speaker_age.io.formats.npz import as_texts, is_npy, is_npz, read_npy, read_npz
from speaker_age.io.formats.text import read_lines
from speaker_age.io.formats.vector_rows import GIVE_IDS, check_id_count, holds_rows, read_vector_rows


def read_id_list(path: Path) -> list[str]:
    """An array of strings, or a text with an id at the start of each line, as utt2spk has."""
    if is_npy(path):
        return as_texts(read_npy(path))
    return [line.split()[0] for _, line in read_lines(path) if line.strip()]


class EmbeddingFile(Rereadable):
    """Iterating gives each id with its array. `has_labels` says that the speakers are known from elsewhere."""

    def __init__(self, specifier: Path, ids_path: Path | None, has_labels: bool) -> None:
        super().__init__(specifier)
        self._ids, self._has_labels = read_id_list(ids_path) if ids_path else None, has_labels
        self._kaldi: KaldiTable | None = None
        with self.naming_path():
            if not (is_npy(self.file) or is_npz(self.file)) and (is_ark(self.file) or not holds_rows(self.file)):
                self._kaldi = KaldiTable(self.file)
            if ids_path and (self._kaldi or is_npz(self.file)):
                raise DataError(f"{self.file}: names its own vectors, so leave out --ids")
            self.digest = self._kaldi.digest if self._kaldi else file_digest(self.file)
        self.arks = self._kaldi.arks if self._kaldi else []  # the ark files that an scp names
        if self._ids is not None:
            self.digest = digest_of([self.digest, self._ids])

    def __iter__(self) -> Iterator[tuple[str, np.ndarray]]:
        with self.naming_path():
            yield from self._entries()

    def _entries(self) -> Iterable[tuple[str, np.ndarray]]:
        if self._kaldi:
            return self._kaldi
        if is_npz(self.file):
            return read_npz(self.file)
        if not is_npy(self.file):
            return read_vector_rows(self.file, self._ids, self._has_labels)
        matrix = np.atleast_2d(read_npy(self.file))
        if self._ids is None:
            raise DataError(f"{self.file}: an .npy does not name its vectors; {GIVE_IDS}")
        check_id_count(self.file, len(matrix), self._ids)
        return zip(self._ids, matrix, strict=True)
