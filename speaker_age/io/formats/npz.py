"""Vectors in NumPy's files. An .npz has one array for each id, or an array of ids with a matrix; an .npy has one array.

Sizes are checked against the file before anything is allocated, and nothing is ever unpickled.
"""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from speaker_age.errors import DataError, blame, examples
from speaker_age.io.formats.text import PICKLE
from speaker_age.limits import MAX_NPZ_EXPANSION

ID_NAMES = {"id", "key", "name", "utt", "uttid", "utt_id", "utterance", "utterance_id"}  # or their plurals
MATRIX_NAMES = {"embedding", "emb", "embed", "vector", "xvector", "ivector", "feat", "feature", "data", "x"}
HARMLESS_BYTES = 16 << 20  # allowed beyond MAX_NPZ_EXPANSION, since padded ids compress very well
SAVE_AS = "save it as numpy.savez(file, ids=list_of_str, embeddings=matrix), with a row for each id"
DAMAGE = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, ValueError, RuntimeError, SyntaxError)


@dataclass(frozen=True)
class _Member:
    name: str
    info: zipfile.ZipInfo
    shape: tuple[int, ...]
    dtype: np.dtype

    def is_called(self, names: set[str]) -> bool:
        return self.name.lower().removesuffix("s") in names


def _starts_with(path: Path, *signatures: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(signatures)


def is_npy(path: Path) -> bool:
    return path.is_file() and _starts_with(path, npy.MAGIC_PREFIX)


def is_npz(path: Path) -> bool:
    """True for any zip file that is not a workbook."""
    if not (path.is_file() and _starts_with(path, b"PK\3\4", b"PK\5\6")):
        return False
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive:
        return {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
    return True


def is_numpy_file(path: Path) -> bool:
    return is_npy(path) or is_npz(path)


def _read_header(file: IO[bytes], file_bytes: int) -> tuple[tuple[int, ...], np.dtype]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    held = file_bytes - file.tell()
    if not dtype.hasobject and (math.prod(shape) * dtype.itemsize != held or not dtype.itemsize):
        raise DataError(f"damaged: its header states {list(shape)} of {dtype}, but it holds {held} bytes")
    return shape, dtype


@contextmanager
def _naming_damage(path: Path, suffix: str) -> Iterator[None]:
    with blame(path):
        try:
            yield
        except DataError:
            raise
        except DAMAGE as error:
            raise DataError(f"not a whole {suffix} file ({error}); {SAVE_AS}") from None


def read_npy(path: Path) -> np.ndarray:
    with _naming_damage(path, ".npy"), path.open("rb") as file:
        if _read_header(file, path.stat().st_size)[1].hasobject:
            raise DataError(f"this is {PICKLE}")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def read_npz(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each id, with its array."""
    with _naming_damage(path, ".npz"), zipfile.ZipFile(path) as archive:
        yield from _entries(archive, path.stat().st_size)


def as_texts(ids: np.ndarray) -> list[str]:
    return [key.decode(errors="backslashreplace") if isinstance(key, bytes) else str(key) for key in ids.flat]


def _entries(archive: zipfile.ZipFile, file_bytes: int) -> Iterator[tuple[str, np.ndarray]]:
    unpacked = sum(info.file_size for info in archive.infolist())
    if unpacked > HARMLESS_BYTES + MAX_NPZ_EXPANSION * file_bytes:
        raise DataError(
            f"its {file_bytes} bytes would unpack to {unpacked}, past the limit of {MAX_NPZ_EXPANSION}-fold"
        )
    if any(name.endswith(".pkl") for name in archive.namelist()):  # as torch.save writes
        raise DataError(f"this is {PICKLE}")
    members = [_describe(archive, info) for info in archive.infolist()]
    labels = [member for member in members if member.dtype.kind != "f" and len(member.shape) == 1]
    named = [member for member in labels if member.is_called(ID_NAMES)]
    candidates = named or [member for member in labels if member.dtype.kind in "USO"]
    if not candidates:
        for member in members:
            yield member.name, _read(archive, member)
        return
    listed = _only(candidates, "the ids")
    ids = as_texts(_read(archive, listed))
    matrices = [member for member in members if len(member.shape) > 1 and member.shape[0] == len(ids)]
    if not matrices:
        found = examples([f"{member.name} {list(member.shape)}" for member in members])
        raise DataError(
            f"no matrix has a row for each of the {len(ids)} ids in {listed.name}: it holds {found}; {SAVE_AS}"
        )
    matrix = _only([member for member in matrices if member.is_called(MATRIX_NAMES)] or matrices, "the embeddings")
    yield from zip(ids, _read(archive, matrix), strict=True)


def _only(members: list[_Member], what: str) -> _Member:
    if len(members) > 1:
        raise DataError(f"ambiguous: {what} could be any of {examples([member.name for member in members])}; {SAVE_AS}")
    return members[0]


def _describe(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> _Member:
    name = info.filename.removesuffix(".npy")
    # zipfile bounds what it unpacks at once only for the two methods that NumPy uses.
    if name == info.filename or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DataError(f"{info.filename}: not an array that NumPy saved; {SAVE_AS}")
    with blame(name), archive.open(info) as file:
        return _Member(name, info, *_read_header(file, info.file_size))


def _read(archive: zipfile.ZipFile, member: _Member) -> np.ndarray:
    if member.dtype.hasobject:
        raise DataError(f"{member.name}: holds pickled objects, which are never loaded as they can run code; {SAVE_AS}")
    with archive.open(member.info) as file:
        return npy.read_array(file, allow_pickle=False)
