"""Digests of values and of files."""

import hashlib
import json
import os
from array import array
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

from speaker_age.protocol.lookup import look_up


def digest_of(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def table_digest(table: Mapping[str, Any]) -> str:
    """A digest of a table of texts, numbers or lists, whatever its order. Floats are hashed as bytes, for speed."""
    keys = sorted(table)
    values: list[Any] = list(look_up(table, keys, None))
    state = xxhash.xxh3_128(json.dumps(keys).encode())
    state.update(array("d", values) if values and isinstance(values[0], float) else json.dumps(values).encode())
    return state.hexdigest()


def file_digest(path: Path) -> str:
    state = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


def file_sha256(path: Path) -> str:
    """The SHA-256 that sha256sum prints, so that users can check it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_state(path: str | Path) -> tuple[int, ...] | None:
    """Size, times and inode: a cheap stand-in for a large file's digest. None if the file cannot be found.

    The ctime and the inode reveal a file that was swapped by a rename, or whose modification time was restored.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path would triple the time)
    except OSError:  # a command, or a missing file that is reported when it is read
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
