"""An archive that a stage is about to write: what it may replace, whether it is current, and its checkpoint."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, examples, log
from speaker_age.io.archive.header import DamagedArchive, Header, warn_of_flaws
from speaker_age.io.archive.reading import Archive, read_header
from speaker_age.io.archive.shards import Shard, shard_files
from speaker_age.io.archive.writing import Writer, kind_mark, write_archive
from speaker_age.io.ownership import FOREIGN, MOVE_IT, refuse_last_copy
from speaker_age.models.long_training import Checkpoint

HEAD_BYTES = 4096
SHARD_FILE = re.compile(r"\.?shard-\d+-of-(\d+)\.h5(\..+\.tmp)?")
# Users may keep these stages' outputs and delete the inputs, which can be large, private or another program's.
STAGES_OF_ORIGINALS = {
    "extract-feats", "extract-embeddings", "import-feats", "import-embeddings", "merge-scores", "pack-system",
}  # fmt: skip


@dataclass(frozen=True)
class Output(Checkpoint):
    """An archive that a stage is about to write, at `path` or, as a shard, inside it."""

    path: Path
    header: Header
    shard: Shard | None = None
    reusable: bool = True  # false if the fingerprint cannot tell that an input has changed, as with a pipe

    @property
    def file(self) -> Path:
        return self.path / self.shard.file_name if self.shard else self.path

    @property
    def _checkpoint(self) -> Path:
        return self.file.with_name(f".{self.file.name}.checkpoint")

    @property
    def _earlier_files(self) -> list[Path]:
        return shard_files(self.path) if self.shard else [self.path]

    def check_apart_from(self, source: Archive) -> None:
        """Refuse to write among an input's shards, or over a file that the input reaches through a symlink."""
        here = Path(os.path.realpath(self.path))
        for file in source.files:
            real = file.resolve()
            if here in (real, real.parent):
                raise DataError(f"{self.path}: this is or holds an input ({file}); give the output another name")
        if source.path.resolve() == here.parent and here.suffix == ".h5":
            raise DataError(f"{self.path}: lies among the shards of the input {source.path}; write it elsewhere")

    def check_replaceable(self) -> None:
        if self.path.exists() and self.path.is_dir() != bool(self.shard):
            wanted = "with --shard, the output is a directory" if self.shard else "without --shard, it is a file"
            raise DataError(f"{self.path}: exists, but {wanted}; remove it or give the output another name")
        for file in self._earlier_files:
            with suppress(FileNotFoundError):  # another job may be removing an outdated shard
                self._check_kind(file)

    def _check_kind(self, file: Path) -> None:
        if not stat.S_ISREG(file.stat().st_mode):
            raise DataError(f"{file}: not a regular file, and an archive must be one; give the output another name")
        with file.open("rb") as existing:
            head = existing.read(HEAD_BYTES)
        if file != self.file and kind_mark(self.header.kind) in head:
            return  # each of N jobs checks N shards, so avoid opening them with HDF5
        try:
            kind = read_header(file).kind
        except DamagedArchive as error:
            if not head or not file.exists() or kind_mark(self.header.kind) in head:
                return
            raise DataError(f"{error}. It is left as it is; remove it or give the output another name") from None
        if kind != self.header.kind:
            raise DataError(
                f"{file}: holds {kind}, not {self.header.kind}, so it is left as it is; give the output another name"
            )

    def _intact(self, file: Path) -> Archive | None:
        """The file as an archive, if it is undamaged and was made from these inputs and options."""
        if not self.reusable:
            return None
        with suppress(DataError):
            archive = open_file(file)
            if (archive.header.fingerprint, archive.header.shard) == (self.header.fingerprint, self.header.shard):
                archive.verify()
                return archive
        return None

    def check_unedited(self, file: Path) -> None:
        """Refuse to replace an edited archive. One that fails HDF5's own checksums is only damaged, and is replaced."""
        with suppress(DamagedArchive):
            archive = open_file(file)
            if not archive.header.fingerprint:
                raise DataError(f"{file}: {FOREIGN}. {MOVE_IT}")
            archive.verify()

    def check_not_last_copy(self) -> None:
        """Refuse to replace an archive whose inputs are gone, since it may be the only copy of their data.

        Only one shard is checked: this job's own, or else the first, since a run with another job count removes them
        all.
        """
        for file in [self.file] if self.file.exists() else self._earlier_files[:1]:
            with suppress(DamagedArchive):  # or absent
                if (earlier := read_header(file)).stage in STAGES_OF_ORIGINALS:
                    refuse_last_copy(self.path, earlier.inputs, self.header.inputs)

    def check_holds_none_of(self, lost: Collection[str]) -> None:
        """Refuse to replace an archive that holds any of the utterances in `lost`, whose audio is gone."""
        for file in self._earlier_files if lost else ():
            with suppress(DamagedArchive):
                if held := sorted(set(open_file(file).strings("ids")).intersection(lost)):
                    raise DataError(
                        f"{self.path}: may be the only copy of {examples(held)}, whose audio is gone. {MOVE_IT} To go "
                        "on without those recordings, take them out of the data"
                    )

    def is_up_to_date(self, still_holds: Callable[[Archive], bool]) -> bool:
        if not (archive := self._intact(self.file)) or not still_holds(archive):
            return False
        warn_of_flaws(archive.details)
        self._remove_outdated()
        return True

    @contextmanager
    def write(self, lineage: Mapping[str, Any]) -> Iterator[Writer]:
        with write_archive(self.file, replace(self.header, lineage=dict(lineage))) as writer:
            yield writer
        self._remove_outdated()

    def _remove_outdated(self) -> None:
        """Remove the checkpoint, and any shards, finished or not, from a run with another job count."""
        with suppress(OSError):
            self._checkpoint.unlink()
        if self.shard:
            for file in self.path.iterdir():
                found = SHARD_FILE.fullmatch(file.name)
                if found and int(found[1]) != self.shard.count:
                    if not found[2]:
                        self.check_unedited(file)
                    file.unlink(missing_ok=True)

    def save_checkpoint(self, objectives: list[float], **arrays: Floats) -> None:
        with write_archive(self._checkpoint, replace(self.header, kind="checkpoint")) as writer:
            writer.details["objectives"] = objectives
            for name, array in arrays.items():
                writer.put(name, array)

    def load_checkpoint(self) -> tuple[dict[str, Floats], list[float]] | None:
        if not (saved := self._intact(self._checkpoint)):
            return None
        log.info("resuming after iteration %d", len(saved.details["objectives"]))
        return {name: saved.read(name) for name in saved.members()}, saved.details["objectives"]


def open_file(file: Path) -> Archive:
    """Open one file as an archive, even if it is only one of several shards."""
    return Archive(file, {file: read_header(file)})
