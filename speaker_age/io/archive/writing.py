"""Writing an archive: its datasets in blocks, then its header."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from speaker_age.io.archive.header import FORMAT, ContentDigest, Header, warn_of_flaws
from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.shards import Shard
from speaker_age.io.atomic import replacing

CHUNK_ROWS = 1024
CHUNK_BYTES = 256 << 10
WRITE_BYTES = 4 << 20


def kind_mark(kind: str) -> bytes:
    """A mark in a file's first bytes, by which a stage knows its own output even if HDF5 cannot open the file."""
    return f"<{FORMAT} {kind}>".encode()


class Writer:
    """Takes the datasets of one archive, whole or in blocks. `lineage` and `details` may change until it closes."""

    def __init__(self, group: h5py.Group, header: Header) -> None:
        self.lineage = dict(header.lineage)
        self.options = dict(header.options)  # to be corrected where the data allowed less than was asked for
        self.shard = Shard.parse(header.shard)
        self.details: dict[str, Any] = {}
        self._group = group
        self._content = ContentDigest()
        self._waiting: dict[str, list[np.ndarray]] = {}
        self._waiting_bytes = 0

    def put(self, name: str, array: np.ndarray) -> None:
        """Write a whole dataset, of one dimension or more."""
        self._write(name, np.asarray(array), expected_rows=len(array))

    def put_strings(self, name: str, strings: Sequence[str]) -> None:
        encoded = np.array([text.encode() for text in strings], dtype="S")
        self.put(name, encoded.astype(h5py.string_dtype("utf-8", encoded.itemsize)))

    def put_text(self, name: str, text: str) -> None:
        self.put(name, np.frombuffer(text.encode(), np.uint8))

    def append(self, name: str, block: np.ndarray) -> None:
        """Add rows. If a shard may get no rows, append an empty block first, which fixes the dtype and row shape."""
        self._waiting.setdefault(name, []).append(block)
        self._waiting_bytes += block.nbytes
        if self._waiting_bytes >= WRITE_BYTES:
            self._flush()

    def mark(self, flaws: Sequence[str]) -> None:
        if flaws:
            self.details["flaws"] = list(flaws)
            warn_of_flaws(self.details)

    def embed(self, name: str, archive: Archive) -> None:
        """Copy an unsharded archive in as a part, with its own header."""
        archive.verify()
        group = self._group.create_group(name)  # not HDF5's own copy, which crashes on a full disk
        part = Writer(group, archive.header)
        for dataset in archive.members():
            part.put(dataset, archive.read(dataset))
        archive.header.write(group)
        self.details.setdefault("parts", {})[name] = archive.digest

    def digest(self) -> str:
        """The digest of the datasets so far, for an archive whose lineage holds its own digest."""
        self._flush()
        return self._content.finish({}, {})

    def _flush(self) -> None:
        for name, blocks in self._waiting.items():
            self._write(name, blocks[0] if len(blocks) == 1 else np.concatenate(blocks), CHUNK_ROWS)
        self._waiting, self._waiting_bytes = {}, 0

    def _write(self, name: str, block: np.ndarray, expected_rows: int) -> None:
        row = block.shape[1:]
        if name not in self._group:
            fitting = CHUNK_BYTES // max(block.itemsize * math.prod(row), 1)
            rows = max(1, min(fitting, expected_rows, CHUNK_ROWS if row else fitting))
            chunks = (rows, *(max(size, 1) for size in row))
            largest = (None, *(size or None for size in row))
            self._group.create_dataset(name, (0, *row), block.dtype, maxshape=largest, chunks=chunks, fletcher32=True)
        dataset = self._group[name]
        start = len(dataset)
        dataset.resize(start + len(block), axis=0)
        dataset[start:] = block
        self._content.add(name, block.astype(dataset.dtype, copy=False))

    def finish(self, header: Header) -> None:
        self._flush()
        digest = self._content.finish(self.lineage, self.details)
        replace(header, options=self.options, lineage=self.lineage, details=self.details, digest=digest).write(
            self._group
        )


@contextmanager
def write_archive(path: Path, header: Header) -> Iterator[Writer]:
    with replacing(path) as temporary:
        # The 1.10 format checksums all metadata. Without a chunk cache, a full disk shows at the write that meets it.
        file = h5py.File(temporary, "w", libver=("v110", "v110"), locking=False, rdcc_nbytes=0)
        try:
            # HDF5 keeps a comment near the start of the file, while attributes may move. The mark is written twice, so
            # that one copy survives a damaged byte.
            file["/"].id.set_comment(b".", 2 * kind_mark(header.kind))
            writer = Writer(file, header)
            yield writer
            writer.finish(header)
            file.flush()
        except RuntimeError as error:  # how h5py reports a failed flush, with the cause deep in a long text
            if not (cause := re.search(r"errno = (\d+)", str(error))):
                raise
            raise OSError(int(cause[1]), str(error)) from None
        finally:
            with suppress(OSError, RuntimeError):  # after a failed write, closing fails again
                file.close()
