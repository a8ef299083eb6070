"""What a recipe's step read, so that a later run can tell whether it may skip the step.

A stage can tell from its own output whether that is up to date: see ownership.py. But a skipped step runs no stage, so
it needs a record of its own. While a step runs, the recipe lists its jobs in a journal, from which the record is made.

Digests are of content, and paths are relative to the work folder, so that a copied or moved folder stays current.
"""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import xxhash

from speaker_age.errors import DataError, examples
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.atomic import replacing
from speaker_age.io.digests import digest_of, file_digest
from speaker_age.io.formats.tables import read_table

SAMPLE_BYTES = 1 << 13

Settings = Mapping[str, Mapping[str, Any]]  # each stage's options


@dataclass(frozen=True)
class Record:
    """Digests by name. A file that is absent has none, and is not compared: a user may delete large files."""

    inputs: dict[str, str] = field(default_factory=dict)  # the recipe's options, and the files that they name
    used: dict[str, str] = field(default_factory=dict)  # what other steps wrote
    replaceable: dict[str, str] = field(default_factory=dict)  # outputs that users may replace with their own
    settings: Settings = field(default_factory=dict)  # from the presets and --config, for the stages that ran


@dataclass(frozen=True)
class Step:
    """A step as this run of the recipe states it."""

    work: Path
    number: int
    inputs: dict[str, str]
    used: Collection[str]
    replaceable: Collection[str]
    settings: Settings

    @property
    def _record_file(self) -> Path:
        return self.work / f".recipe/{self.number}.json"

    @property
    def _journal(self) -> Path:
        return self._record_file.with_suffix(".unfinished")

    def record(self) -> None:
        stages, used = _read_journal(self._journal) if self._journal.exists() else ((), ())
        self._write(stages, [*self.used, *used])
        self._journal.unlink(missing_ok=True)

    def check(self) -> None:
        """Refuse a step that failed, or whose inputs have changed, unless the user has replaced all of its outputs."""
        has_record = self._record_file.exists()
        if self._journal.exists() and not self.replaceable:
            raise DataError(f"step {self.number} did not finish when it last ran")
        if not has_record and not any(self._record_file.with_stem(str(n)).exists() for n in range(self.number)):
            return  # the first steps may have been done by hand
        then, outputs = self._read(), self._digests(self.replaceable)
        is_new = [digest != then.replaceable.get(name) for name, digest in outputs.items()]
        if not (is_new and all(is_new)):
            if not has_record:
                raise DataError(f"step {self.number} has not run in {self.work}")
            if changes := list(self._changes_since(then)):
                raise DataError(f"changed since step {self.number} ran: {examples(changes)}")
        if any(is_new):
            self._write(() if all(is_new) else then.settings, self.used)

    def _changes_since(self, then: Record) -> Iterator[str]:
        yield from (name for name, digest in self.inputs.items() if digest != then.inputs.get(name))
        for name, digest in self._digests(then.used).items():
            if digest != then.used[name]:
                yield str(self.work / name)
        for stage, before in then.settings.items():
            now = self.settings.get(stage, {})
            for option in sorted({*before, *now}):
                if before.get(option) != now.get(option):
                    values = f"from {before.get(option, 'the default')} to {now.get(option, 'the default')}"
                    yield f"[{stage}] {option} in --config or a preset ({values})"

    def _digests(self, names: Iterable[str]) -> dict[str, str]:
        return {name: _digest(self.work / name, self.work) for name in names if (self.work / name).exists()}

    def _read(self) -> Record:
        try:
            return Record(**json.loads(self._record_file.read_bytes())) if self._record_file.exists() else Record()
        except (ValueError, TypeError):
            raise DataError(f"{self._record_file}: damaged") from None

    def _write(self, stages: Iterable[str], used: Iterable[str]) -> None:
        settings = {stage: self.settings.get(stage, {}) for stage in stages}
        record = Record(self.inputs, self._digests(used), self._digests(self.replaceable), settings)
        content = json.dumps(asdict(record), sort_keys=True).encode()
        if not self._record_file.exists() or self._record_file.read_bytes() != content:
            with replacing(self._record_file) as temporary:
                temporary.write_bytes(content)


def _read_journal(journal: Path) -> tuple[set[str], set[str]]:
    """The stages that ran, and the paths that they read from other steps.

    Each line is a job, with tabs between its stage, the paths that it read, and last its output, which may be empty.
    """
    stages, used, written = set[str](), set[str](), set[Path]()
    for line in journal.read_bytes().splitlines():
        stage, *read, output = os.fsdecode(line).split("\t")
        stages.add(Path(stage).stem.replace("_", "-"))
        used |= {path for path in read if written.isdisjoint([Path(path), *Path(path).parents])}
        if output:
            written.add(Path(output))
    return stages, used


def input_digests(
    files: Mapping[str, Path], vectors: Mapping[str, Path], recordings: Mapping[str, Path], work: Path
) -> dict[str, str]:
    """Digests by name, of `files` and folders, `vectors` with any arks that they name, and `recordings`' audio."""
    digests = {name: digest_of(_audio_samples(data / "wav.scp")) for name, data in recordings.items()}
    for name, path in {**files, **vectors}.items():
        if path.is_file() or path.is_dir():  # a pipe can be read only once
            digests[name] = digest_of([_digest(path, work), _ark_digests(path) if name in vectors else None])
    return digests


def _audio_samples(wav_scp: Path) -> list[str | None]:
    files = map(Path, dict.fromkeys(read_table(wav_scp).values())) if wav_scp.exists() else ()
    return [_sample(file) if file.is_file() and os.access(file, os.R_OK) else None for file in files]


def _ark_digests(path: Path) -> list[str] | None:
    from speaker_age.io.formats.kaldi import KaldiTable
    from speaker_age.io.formats.npz import is_numpy_file

    with suppress(DataError):
        return None if is_numpy_file(path) else list(map(file_digest, KaldiTable(path).arks))
    return None


def _digest(path: Path, work: Path) -> str:
    with suppress(DataError):
        return open_archive(path).digest
    if not path.is_dir():
        return file_digest(path)
    return digest_of([(str(file.relative_to(path)), _sample(file)) for file in _files(path, {work.resolve()})])


def _files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The readable files at any depth. Symlinks are followed, but no folder in `seen`, such as the work folder."""
    seen.add(folder.resolve())
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file() and os.access(path, os.R_OK):
            yield path
        elif path.is_dir() and path.resolve() not in seen:
            yield from _files(path, seen)


def _sample(path: Path) -> str:
    """A quick digest, since a corpus is too large to read: a binary file's size, start and middle, or all of a text."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
        if b"\0" not in start and not start.startswith(b"NIST_1A"):
            return file_digest(path)
        file.seek(size // 2)
        return f"{size} {xxhash.xxh3_128_hexdigest(start + file.read(SAMPLE_BYTES))}"
