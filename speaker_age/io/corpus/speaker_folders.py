"""A corpus that is only a folder per speaker."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from speaker_age.errors import DataError, examples, raise_problems
from speaker_age.io.audio.sources import check_listable
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus.manifest import Row, as_id
from speaker_age.io.corpus.other_columns import AUDIO_SUFFIXES

CORPUS_PART = re.compile(
    r"(train(ing)?|test(ing)?|dev(elopment)?|val(id|idation)?|eval(uation)?|enroll?(ment)?|wavs?|flac|audio|clips|data"
    r"|recordings|speakers|(fe)?male|(wo)?men)([-_. ].*|\d+)?",
    re.IGNORECASE,
)
FEW_SPEAKERS = 3


def visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file that is not hidden, at any depth, in order of name. Symlinks are followed, except in a cycle."""
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as listing:
        entries = sorted((entry.name, entry.is_dir()) for entry in listing if not entry.name.startswith("."))
    for name, is_folder in entries:
        yield from visible_files(folder / name, (*above, real)) if is_folder else [folder / name]


def _check_level(folder: Path, places: Sequence[tuple[str, ...]], note: Callable[[str], object]) -> None:
    """Refuse, or warn of, a folder that seems one level too high, as with train/SPEAKER/ and test/SPEAKER/."""
    tops = dict.fromkeys(place[0] for place in places)
    nested = dict.fromkeys(place[0] for place in places if len(place) > 2)
    parts = [top for top in nested if CORPUS_PART.fullmatch(top)]
    cause = f"{folder}: its folders ({examples(tops)}) are taken as the speakers"
    cure = (
        f"If the speakers' folders are further down, give a folder such as {folder / next(iter(parts or tops))}, or a "
        "manifest"
    )
    if len(parts) == len(tops):
        raise DataError(
            f"{cause}, but they are named like parts of a corpus. {cure}. If they really are speakers, rename one of "
            "them"
        )
    is_few = len(nested) == len(tops) <= FEW_SPEAKERS
    if parts or (is_few and not all(re.match(r"(19|20)\d\d\b", place[1]) for place in places)):
        note(f"{cause}. {cure}")


def read_speaker_folders(
    folder: Path, note: Callable[[str], object] = lambda _: None, labelled: bool = True
) -> list[Row]:
    """A row for each audio file at any depth. FOLDER/ann/1990/a.wav is ann's utterance ann-1990-a.

    Unless `labelled`, the folders name nobody, and each utterance is its own speaker.
    """
    root = folder.resolve()
    files = [file for file in visible_files(root) if file.suffix.lower() in AUDIO_SUFFIXES]
    if not files:
        raise DataError(f"{folder}: holds no audio files. Expected SPEAKER/NAME.wav or the like, or give a manifest")
    if labelled:
        _check_level(folder, [file.relative_to(root).parts for file in files], note)
    problems = []
    if labelled and (loose := [file.name for file in files if file.parent == root]):
        problems.append(f"{folder}: these are in no speaker's folder; move them, or give a manifest: {examples(loose)}")
    rows = []
    owners: dict[tuple[str, str], Path] = {}
    for file in files:
        parts = file.relative_to(root).with_suffix("").parts
        try:
            span = Span(check_listable(str(file)))
            own = parts[:1] if labelled else parts
            row = Row(0, as_id("-".join(parts)), as_id("-".join(own)), span)
            for key, owner in ((("id", row.id), file), (("speaker", row.speaker), root.joinpath(*own))):
                if owners.setdefault(key, owner) != owner:
                    raise DataError(f"{owners[key]} and {owner} would both be the {' '.join(key)}; rename one")
            rows.append(row)
        except DataError as error:
            problems.append(str(error))
    raise_problems(list(dict.fromkeys(problems)))
    return rows
