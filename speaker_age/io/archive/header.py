"""What every archive states about itself, and the digests that it states. See docs/archives.md."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xxhash

from speaker_age import __version__
from speaker_age.errors import DataError, FileError, log
from speaker_age.io.digests import digest_of

FORMAT = "speaker-age"
FORMAT_VERSION = 2
EDITED = (
    "so it was edited or damaged, and no stage will replace it; move or remove it, and run the stage that wrote it "
    "again"
)


class DamagedArchive(FileError):
    """HDF5 cannot read the file."""


@dataclass(frozen=True)
class Header:
    kind: str
    stage: str
    options: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)  # name -> {"path", "digest", "from_output"}
    lineage: dict[str, Any] = field(default_factory=dict)  # archives belong together if they agree on shared keys
    details: dict[str, Any] = field(default_factory=dict)  # small results, such as a likelihood per iteration
    fingerprint: str = ""  # a digest of the stage, options and inputs: equal fingerprints give equal content
    digest: str = ""  # of the datasets, lineage and details
    shard: str = "1/1"
    version: str = __version__
    format_version: int = FORMAT_VERSION

    def write(self, group: h5py.Group) -> None:
        # Fixed-length strings lie inside HDF5's checksummed metadata, but only up to 4 kB each.
        values = {"format": FORMAT, **asdict(self)}
        group.attrs["format_version"] = values.pop("format_version")
        texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
        for name, text in (texts | {"checksum": digest_of(texts)}).items():
            group.attrs[name] = np.bytes_(text.encode())

    @classmethod
    def read(cls, group: h5py.Group, path: Path) -> "Header":
        # Not attrs.get, which takes a damaged attribute for an absent one.
        if "format" not in group.attrs or str(group.attrs["format"]) not in (FORMAT, str(FORMAT.encode())):
            raise DataError(f"{path}: an HDF5 file of another program, not a speaker-age archive")
        version = int(group.attrs["format_version"])
        if version > FORMAT_VERSION:
            raise DataError(
                f"{path}: format version {version} is newer than this release reads ({FORMAT_VERSION}); "
                "upgrade speaker-age"
            )
        attributes, stated = group.attrs, [entry for entry in fields(cls) if entry.name != "format_version"]
        texts = {entry.name: np.bytes_(attributes[entry.name]).decode() for entry in stated}
        if "checksum" in attributes and attributes["checksum"].decode() != digest_of({"format": FORMAT, **texts}):
            raise DataError(f"{path}: its header doesn't match its checksum, {EDITED}")
        values: dict[str, Any] = {
            entry.name: texts[entry.name] if entry.type is str else json.loads(texts[entry.name]) for entry in stated
        }
        return cls(**values, format_version=version)


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn what HDF5 raises on a bad file into an error that names it."""
    try:
        yield
    except DataError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise DamagedArchive(f"{path}: {os.strerror(error.errno)}") from None
        if not h5py.is_hdf5(path):
            raise DamagedArchive(f"{path}: not an HDF5 file, so not a speaker-age archive") from None
        state = "truncated" if "truncated" in str(error) else "damaged"
        raise DamagedArchive(f"{path}: the archive is {state}; run the stage that wrote it again ({error})") from None


def open_hdf5(path: Path) -> h5py.File:
    # Files never change once named, so they need no locks, which NFS may lack.
    return h5py.File(path, "r", locking=False, rdcc_nbytes=4 << 20)


class ContentDigest:
    """A digest of named arrays that doesn't depend on how they are split into blocks."""

    def __init__(self) -> None:
        self._hashes: dict[str, xxhash.xxh3_128] = {}

    def add(self, name: str, block: np.ndarray) -> None:
        if name not in self._hashes:
            self._hashes[name] = xxhash.xxh3_128(f"{block.dtype.str}{block.shape[1:]}".encode())
        self._hashes[name].update(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)

    def finish(self, lineage: Mapping[str, Any], details: Mapping[str, Any]) -> str:
        return digest_of([{name: state.hexdigest() for name, state in self._hashes.items()}, lineage, details])


def warn_of_flaws(details: Mapping[str, Any]) -> None:
    for flaw in details.get("flaws", ()):
        log.warning("%s, so the error rates are optimistic", flaw)
