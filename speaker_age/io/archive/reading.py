"""Reading an archive: one file, a directory of shards, or one part of a system file."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from speaker_age.errors import DataError
from speaker_age.io.archive.header import EDITED, ContentDigest, Header, naming_damage, open_hdf5
from speaker_age.io.archive.shards import Shard, order_shards, shard_files
from speaker_age.io.digests import digest_of

BLOCK_BYTES = 16 << 20
OPEN_DATASETS = 16  # a directory may hold more shards than a process may open

# Lineage key -> the stage to run again when two archives disagree on it.
STAGE_THAT_SETS = {
    "front end": "extract-feats, with the same options for both",
    "ubm": "the stage that wrote the second ({stage}), with the same UBM",
    "i-vector extractor": "extract-ivectors and what follows it, with the same extractor",
    "compensation": "acc-stats and what follows it, on features that were all compensated alike, or not at all",
}
OTHER_DETECTOR = (
    "extract-embeddings, with the same --vad-method for both. An archive that names no vad_method, as from release "
    "0.4.0 or earlier, used the detector voice. To go on using such an archive, extract the new embeddings with "
    "--vad-method voice"
)


class Archive:
    """Reads datasets by name. Shards are read as one, joined along the first axis. Use it from one thread only."""

    def __init__(self, path: Path, files: dict[Path, Header], group: str = "/") -> None:
        self.path = path
        self.files = files
        self.group = group
        self.header = next(iter(files.values()))
        digests = [header.digest for header in files.values()]
        self.digest = digests[0] if len(digests) == 1 else digest_of(digests)
        self._dataset = lru_cache(OPEN_DATASETS)(partial(_open_dataset, files, group))
        self._paths = list(files)
        self._shapes: dict[str, list[tuple[int, ...]]] = {}
        self._bounds: dict[str, list[int]] = {}

    @property
    def kind(self) -> str:
        return self.header.kind

    @property
    def lineage(self) -> dict[str, Any]:
        return current_lineage(self.header.lineage)

    @property
    def details(self) -> dict[str, Any]:
        return self.header.details

    def members(self, of_type: type = h5py.Dataset) -> list[str]:
        """The names of the datasets or, with `of_type=h5py.Group`, of a system file's parts."""
        file = self._paths[0]
        with naming_damage(file), open_hdf5(file) as root:
            group = root[self.group]
            return [name for name in group if isinstance(group[name], of_type)]

    def shapes(self, name: str) -> list[tuple[int, ...]]:
        """The dataset's shape in each shard."""
        if name not in self._shapes:
            shapes = []
            for file in self.files:
                with naming_damage(file):
                    shapes.append(self._dataset(file, name).shape)
            self._shapes[name] = shapes
        return self._shapes[name]

    def shape(self, name: str) -> tuple[int, ...]:
        shapes = self.shapes(name)
        return (sum(shape[0] for shape in shapes), *shapes[0][1:])

    def read_shards(self, name: str) -> list[np.ndarray]:
        return [self._read(file, name, slice(None)) for file in self.files]

    def read(self, name: str) -> np.ndarray:
        blocks = self.read_shards(name)
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def strings(self, name: str) -> list[str]:
        return list(map(bytes.decode, self.read(name).tolist()))

    def text(self, name: str) -> str:
        return self.read(name).tobytes().decode()

    def rows(self, name: str, start: int, stop: int) -> np.ndarray:
        if name not in self._bounds:
            self._bounds[name] = [0, *accumulate(shape[0] for shape in self.shapes(name))]
        bounds = self._bounds[name]
        blocks = [
            self._read(self._paths[shard], name, slice(max(start - bounds[shard], 0), stop - bounds[shard]))
            for shard in range(bisect_right(bounds, start) - 1, bisect_left(bounds, stop, hi=len(self._paths)))
        ] or [self._read(self._paths[0], name, slice(0, 0))]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def _read(self, file: Path, name: str, rows: slice) -> np.ndarray:
        with naming_damage(file):
            return self._dataset(file, name)[rows]

    def blocks(self, file: Path, name: str) -> Iterator[np.ndarray]:
        """One shard's dataset in blocks of bounded size; at least one, even if it is empty."""
        with naming_damage(file):
            dataset = self._dataset(file, name)
            step = max(1, BLOCK_BYTES * len(dataset) // max(dataset.nbytes, 1))
            for start in range(0, max(len(dataset), 1), step):
                yield dataset[start : start + step]

    def part(self, name: str) -> "Archive":
        """An archive that a system file holds."""
        if name not in self.members(h5py.Group):
            raise DataError(f"{self.path}: this system holds no {name}")
        file = self._paths[0]
        return Archive(self.path, {file: read_header(file, name)}, name)

    def verify(self) -> None:
        """Read everything, and compare it with the stated digest."""
        names = self.members()
        for file, header in self.files.items():
            content = ContentDigest()
            for name in names:
                for block in self.blocks(file, name):
                    content.add(name, block)
            if content.finish(header.lineage, header.details) != header.digest:
                raise DataError(f"{file}: its content doesn't match its digest, {EDITED}")
        for name in self.members(h5py.Group):
            self.part(name).verify()


def current_lineage(stored: dict[str, Any]) -> dict[str, Any]:
    """Bring a stored lineage up to date: format version 1 did not record the extractor's name."""
    extractor = stored.get("extractor")
    if not isinstance(extractor, dict) or "name" in extractor:
        return stored
    return stored | {"extractor": {"name": "imported" if "imported" in extractor else "supervector", **extractor}}


def _open_dataset(headers: dict[Path, Header], group_name: str, file: Path, name: str) -> h5py.Dataset:
    group = open_hdf5(file)[group_name]
    if np.bytes_(group.attrs["digest"]).decode() != headers[file].digest:
        raise DataError(f"{file}: replaced while it was being read; run this stage again")
    return group[name]


def read_header(file: Path, group: str = "/") -> Header:
    with naming_damage(file), open_hdf5(file) as root:
        return Header.read(root[group], file)


def is_archive(path: Path) -> bool:
    """For arguments that take an archive or a text file."""
    return path.is_dir() or (path.is_file() and h5py.is_hdf5(path))


def open_archive(path: Path, *kinds: str) -> Archive:
    """Open a file or a directory of shards, which must be of one of `kinds`, if any are given.

    If the file is a system that holds a part of such a kind, that part is returned.
    """
    headers = {file: read_header(file) for file in (shard_files(path) if path.is_dir() else [path])}
    found = [(file, Shard.parse(header.shard), header.fingerprint) for file, header in headers.items()]
    if not path.is_dir() and found[0][1].count > 1:
        raise DataError(f"{path}: this is only shard {found[0][1]}; give the directory that holds all the shards")
    archive = Archive(path, {file: headers[file] for file in order_shards(path, found)})
    if not kinds or archive.kind in kinds:
        return archive
    for kind in kinds:
        if kind in archive.members(h5py.Group):
            return archive.part(kind)
    raise DataError(
        f"{path}: wrong kind of archive: it holds {archive.kind} (from {archive.header.stage}), "
        f"and this argument takes {' or '.join(kinds)}"
    )


def joint_lineage(*archives: Archive) -> dict[str, Any]:
    """The union of the archives' lineages. Archives that disagree on a key don't belong together and are refused."""
    stated_by: dict[str, Archive] = {}
    for archive in archives:
        for key, value in archive.lineage.items():
            first = stated_by.setdefault(key, archive)
            if key == "extractor" and _may_be(first.lineage[key], value):
                stated_by[key] = archive
            elif first.lineage[key] != value and not (key == "extractor" and _may_be(value, first.lineage[key])):
                cure = STAGE_THAT_SETS.get(key, "{stage}, with the same inputs and options for both")
                if _differ_in_detector_alone(first.lineage[key], value):
                    cure = OTHER_DETECTOR
                raise DataError(
                    f"{first.path} and {archive.path} don't belong together: they differ in their {key} "
                    f"({_difference(first.lineage[key], value)}). Run again: {cure.format(stage=archive.header.stage)}"
                )
    return {key: archive.lineage[key] for key, archive in stated_by.items()}


def _may_be(extractor: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether `extractor` could be `other`. A model trained on plain arrays in the API knows only the dimensions."""
    return bool(extractor["name"] == "unknown" and extractor["dimensions"] == other["dimensions"])


def _differ_in_detector_alone(first: Any, second: Any) -> bool:
    if not (isinstance(first, dict) and isinstance(second, dict) and first.get("name") == "neural"):
        return False
    return first | {"vad_method": None} == second | {"vad_method": None}


def _difference(first: Any, second: Any) -> str:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return f"{first} against {second}"
    differing = [key for key in first | second if first.get(key) != second.get(key)]
    return "; ".join(f"{key}: {first.get(key, 'not set')} against {second.get(key, 'not set')}" for key in differing)
