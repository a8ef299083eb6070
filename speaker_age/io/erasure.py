"""Finding a person in archives, and rewriting those archives without the person. See docs/erasing.md.

HDF5 leaves deleted rows in the file, so an archive is always written afresh.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import numpy as np

from speaker_age.arrays import Bools
from speaker_age.errors import DataError
from speaker_age.io.archive.header import Header
from speaker_age.io.archive.reading import Archive, open_archive, read_header
from speaker_age.io.archive.shards import Shard, shard_files
from speaker_age.io.archive.writing import Writer, kind_mark, write_archive
from speaker_age.io.atomic import scratch_beside
from speaker_age.io.kinds.backends import identity_of
from speaker_age.io.kinds.keyed import training_speakers
from speaker_age.io.kinds.templates import gallery_of, put_gallery
from speaker_age.systems.tracking.gallery import Gallery

ERASABLE = ("embeddings", "templates", "backend", "system")
LABEL_DATASETS = [("ids", "speakers"), ("utterances", "utterance_speakers")]
SKIP_DATASETS = ("skipped", "skip_reasons")


@dataclass
class Person:
    name: str
    listed: Collection[str] = ()  # the recordings that the user says are theirs
    labelled: set[str] = field(default_factory=set)  # the recordings that some archive labels as theirs

    def learn_from(self, archive: Archive) -> None:
        self.labelled.update(name for name, speaker in _labels(archive) if speaker == self.name)

    def may_own(self, recording: str) -> bool:
        return recording in self.listed or recording in self.labelled

    def owns(self, recording: str, speaker: str) -> bool:
        """Two collections may share an id, so a label from another archive counts only where this one has none."""
        is_unlabelled = speaker in ("", recording)
        return speaker == self.name or recording in self.listed or (is_unlabelled and recording in self.labelled)

    def is_in_path(self, path: str) -> bool:
        return self.name in Path(path).parts or Path(path).stem == self.name or self.may_own(Path(path).stem)


@dataclass(frozen=True)
class Traces:
    """What one archive holds of one person."""

    kind: str
    erasable: int  # the number of recordings, templates and mentions that can be erased
    trained: list[str]  # the stages that trained a model on the person
    is_made_from: bool  # the archive holds the person, but is of a kind that cannot be edited
    unlabelled: int  # the number of embeddings without a speaker, which may be anyone's
    names_nobody: bool  # the archive is or holds a trained model that does not list its training speakers


def archive_files(paths: Iterable[Path]) -> list[Path]:
    """The named files, the other shards of their archives, and every archive under the named folders, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise DataError(f"{path}: no such file or folder")
        is_shard = not path.is_dir() and Shard.parse(read_header(path).shard).count > 1
        for file in _archives_under(path) if path.is_dir() else shard_files(path.parent) if is_shard else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _archives_under(top: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise DataError(f"{error.filename}: cannot be searched: {error.strerror}")

    seen, mark = set(), kind_mark("")[:-1]
    for folder, folders, names in os.walk(top, onerror=fail, followlinks=True):
        seen.add(Path(folder).resolve())
        folders[:] = sorted(name for name in folders if Path(folder, name).resolve() not in seen)
        for file in filter(Path.is_file, (Path(folder, name) for name in sorted(names))):
            with file.open("rb") as content:
                head = content.read(4096)
            if head.startswith(b"\x89HDF") and mark in head:
                yield file


def _parts(archive: Archive) -> list[Archive]:
    return list(map(archive.part, archive.members(h5py.Group)))


def _labels(archive: Archive) -> Iterator[tuple[str, str]]:
    """Each recording that the archive names, with its speaker."""
    if archive.kind == "templates":
        vectors = gallery_of(archive, with_vectors=False)[0].vectors
        for names, speaker in zip(vectors.names, vectors.speakers, strict=True):
            yield from ((name, speaker) for name in names.split())
    else:
        for columns in filter(set(archive.members()).issuperset, LABEL_DATASETS):
            yield from zip(*map(archive.strings, columns), strict=True)


def find_traces(archive: Archive, person: Person) -> Traces:
    every = [archive, *_parts(archive)]
    erasable = sum(_count_erasable(each, person) for each in every) if archive.kind in ERASABLE else 0
    return Traces(
        archive.kind,
        erasable,
        trained=[each.header.stage for each in every if _trained_on(each, person)],
        is_made_from=archive.kind not in ERASABLE and _mentions(archive, person),
        unlabelled=sum(speaker in ("", name) for name, speaker in _labels(archive) if not person.owns(name, speaker))
        * (archive.kind == "embeddings"),
        names_nobody=any(
            each.kind in ("calibration", "ubm", "extractor") and not training_speakers(each) for each in every
        ),
    )


def _trained_on(archive: Archive, person: Person) -> bool:
    """Whether the person is among a model's training speakers, also under another name that their recordings had."""
    labels = _labels(archive) if archive.kind != "templates" else ()
    names = {person.name, *(speaker for name, speaker in labels if person.owns(name, speaker))}
    return not names.isdisjoint(training_speakers(archive))


def _mentions(archive: Archive, person: Person) -> bool:
    texts = (name for name in archive.members() if archive.rows(name, 0, 0).dtype.kind == "S" and "gender" not in name)
    return any(text == person.name or person.may_own(text) for name in texts for text in archive.strings(name))


def _count_erasable(archive: Archive, person: Person) -> int:
    paths = int(_without_paths(archive.header, person) != archive.header)
    if archive.kind == "templates":
        gallery, policy = gallery_of(archive, with_vectors=False)
        return paths + (int(_rows_in(gallery, person).sum()) or int(person.name in policy.thresholds.folds))
    marked = _marked_rows(archive, person)
    return paths + sum(int(marked[name].sum()) for name in ("ids", "skipped", "utterances") if name in marked)


def _rows_in(gallery: Gallery, person: Person) -> Bools:
    """Mark the gallery's rows to erase: all of the person's own templates, and their attempts in other people's."""
    vectors, rows = gallery.vectors, gallery.templates.rows
    labelled = zip(vectors.names, vectors.speakers, strict=True)
    is_theirs = np.array(
        [any(person.owns(name, who) for name in names.split() or [""]) for names, who in labelled], bool
    )
    own = rows[is_theirs[rows[:, 0]] | np.array([model == person.name for model in gallery.models], bool)]
    is_theirs[own[own >= 0]] = True
    return is_theirs


def _marked_rows(archive: Archive, person: Person) -> dict[str, Bools]:
    """The rows to drop from each dataset. A back end trained on the person is left whole: it must be trained again."""
    if archive.kind not in ("embeddings", "backend") or (archive.kind == "backend" and _trained_on(archive, person)):
        return {}
    members, is_theirs = archive.members(), np.array([person.owns(*label) for label in _labels(archive)], bool)
    if archive.kind == "backend":
        return dict.fromkeys(LABEL_DATASETS[1], is_theirs)
    marked = {
        name: is_theirs for name in members if name not in (*SKIP_DATASETS, "without_speech", "training_speakers")
    }
    if "skipped" in members:  # the reason for a skip starts with the file's path
        skips = zip(*map(archive.strings, SKIP_DATASETS), strict=True)
        theirs = {name for name, reason in skips if person.may_own(name) or person.is_in_path(reason.split(": ")[0])}
        for dataset in {"skipped", "without_speech"}.intersection(members):
            marked[dataset] = np.array([name in theirs for name in archive.strings(dataset)], bool)
        marked["skip_reasons"] = marked["skipped"]
    return marked


def _without_paths(header: Header, person: Person) -> Header:
    """A header names one of the audio files that it was made from, which may be the person's."""
    inputs = {
        name: {key: value for key, value in source.items() if key != "listed" or not person.is_in_path(value)}
        for name, source in header.inputs.items()
    }
    return replace(header, inputs=inputs)


def erase(archive: Archive, person: Person) -> None:
    """Rewrite the archive without the person.

    The fingerprint is kept, so the shards still belong together, and a rerun of the stage does not put the person back.
    """
    archive.verify()  # otherwise the new digest would hide any damage
    with scratch_beside(archive.path) as new:
        _write_without(archive, person, new)
        shutil.copymode(archive.path, new)
        new.replace(archive.path.resolve())


def _write_without(archive: Archive, person: Person, path: Path) -> None:
    with write_archive(path, _without_paths(archive.header, person)) as writer:
        writer.details |= {name: value for name, value in archive.details.items() if name != "parts"}
        if archive.kind == "templates":
            gallery, policy = gallery_of(archive)
            folds = {speaker: fold for speaker, fold in policy.thresholds.folds.items() if speaker != person.name}
            policy = replace(policy, thresholds=replace(policy.thresholds, folds=folds))
            put_gallery(writer, gallery.without(_rows_in(gallery, person)), policy)
        else:
            _copy_datasets(archive, _marked_rows(archive, person), writer)
        if archive.kind == "backend":
            writer.details["identity"] = identity_of(archive)
        for part in _parts(archive):
            with scratch_beside(path) as new_part:
                is_changed = _count_erasable(part, person) > 0
                if is_changed:
                    _write_without(part, person, new_part)
                writer.embed(part.group, open_archive(new_part) if is_changed else part)


def _copy_datasets(archive: Archive, marked: dict[str, Bools], writer: Writer) -> None:
    (file,) = archive.files
    for name in archive.members():
        start = 0
        for block in archive.blocks(file, name):
            writer.append(name, block[~marked[name][start : start + len(block)]] if name in marked else block)
            start += len(block)
