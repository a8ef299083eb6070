"""Embeddings as other toolkits save them. The content decides the format, and nothing is ever unpickled."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from speaker_age.errors import DataError
from speaker_age.io.digests import digest_of, file_digest
from speaker_age.io.formats.kaldi import KaldiTable, is_ark, readable_copy
from speaker_age.io.formats.npz import is_npy, is_npz, read_npy, read_npz
from speaker_age.io.formats.text import read_lines
from speaker_age.io.formats.vector_rows import GIVE_IDS, check_id_count, holds_rows, read_vector_rows


def read_id_list(path: Path) -> list[str]:
    """An array of strings, or a text with an id at the start of each line, as utt2spk has."""
    if is_npy(path):
        return [
            name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name)
            for name in read_npy(path).ravel().tolist()
        ]
    return [line.split()[0] for _, line in read_lines(path) if line.strip()]


class EmbeddingFile:
    """Iterating gives each id with its array. `has_labels` says that the speakers are known from elsewhere."""

    def __init__(self, specifier: Path, ids_path: Path | None, has_labels: bool) -> None:
        self.path, self._file, self._copy = readable_copy(specifier)
        self._ids, self._has_labels = read_id_list(ids_path) if ids_path else None, has_labels
        self._kaldi: KaldiTable | None = None
        with self._named():
            if not (is_npy(self._file) or is_npz(self._file)) and (is_ark(self._file) or not holds_rows(self._file)):
                self._kaldi = KaldiTable(self._file)
            if ids_path and (self._kaldi or is_npz(self._file)):
                raise DataError(f"{self._file}: names its own vectors, so leave out --ids")
            self.digest = self._kaldi.digest if self._kaldi else file_digest(self._file)
        self.arks = self._kaldi.arks if self._kaldi else []  # those that an scp names
        if self._ids is not None:
            self.digest = digest_of([self.digest, self._ids])

    @contextmanager
    def _named(self) -> Iterator[None]:
        """Messages name the pipe, and not its copy."""
        try:
            yield
        except DataError as error:
            raise DataError(str(error).replace(str(self._file), str(self.path))) from None

    def __iter__(self) -> Iterator[tuple[str, np.ndarray]]:
        with self._named():
            yield from self._entries()

    def _entries(self) -> Iterable[tuple[str, np.ndarray]]:
        if self._kaldi:
            return self._kaldi
        if is_npz(self._file):
            return read_npz(self._file)
        if not is_npy(self._file):
            return read_vector_rows(self._file, self._ids, self._has_labels)
        matrix = np.atleast_2d(read_npy(self._file))
        if self._ids is None:
            raise DataError(f"{self._file}: an .npy does not name its vectors; {GIVE_IDS}")
        check_id_count(self._file, len(matrix), self._ids)
        return zip(self._ids, matrix, strict=True)
