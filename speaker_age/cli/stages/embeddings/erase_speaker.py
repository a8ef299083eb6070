"""Erase a person from archives, and name the models that must be trained again without them.

Archives are the HDF5 files that stages write. The person's embeddings and templates are erased in place, and so are any
of their attempts that are stored in other people's templates. This cannot be undone, so run with --check first.

A person cannot be erased from a model that they helped to train, or from other kinds of archive, such as scores. The
stage names each such archive, says what to do about it, and exits with status 1. It does not search audio, data
directories, lists or reports.

Arguments:
  SPEAKER  The person's name, as in utt2spk.
  PATH...  Archives, or folders in which every archive is searched.

Example: erase-speaker --data data/all alice templates.h5 exp/

Manual: docs/erasing.md
"""

from pathlib import Path

import click

from speaker_age.cli.options import flag, path_option
from speaker_age.cli.progress import progress
from speaker_age.cli.stage import stage
from speaker_age.errors import DataError, log, raise_problems
from speaker_age.io.archive.output import open_file
from speaker_age.io.atomic import refuse_unwritable
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.erasure import Person, Traces, archive_files, erase, find_traces
from speaker_age.systems.tracking.gallery import utterance_id

# What the user must do about each kind of archive, if the person helped to train it.
AFTER_TRAINING = {
    "backend": "train it again with train-backend. Then run rebuild-templates, train-calibration and pack-system "
    "for whatever used it",
    "system": "train its parts again, and pack them with pack-system",
    "templates": "train its back end again, and then run rebuild-templates",
    "embeddings": "train its extractor again, and extract the embeddings again",
}


@stage
@click.argument("speaker")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@path_option(
    "--data",
    "DATA",
    "The data directory that says which recordings are the person's. Needed for archives that name no speakers.",
)
@flag("--check", "Change nothing. List the archives that hold the person, and exit with status 1 if there are any.")
def command(speaker: str, paths: tuple[Path, ...], data: Path | None, check: bool) -> None:
    if not (name := utterance_id(speaker)):
        raise click.UsageError("SPEAKER is blank")
    person = Person(name, {utt for utt, who in read_data_dir(data).utt2spk.items() if who == name} if data else ())
    files = archive_files(paths)
    for file in progress(files, len(files), "archives read"):
        person.learn_from(open_file(file))
    found = {file: find_traces(open_file(file), person) for file in progress(files, len(files), "archives searched")}
    erasable = [file for file, traces in found.items() if traces.erasable]
    left = [
        f"{file}: {step}" for file, traces in found.items() for step in steps_left(traces, name, bool(person.listed))
    ]
    for file, traces in found.items():
        if traces.names_nobody:
            log.warning(
                "%s: does not say whose recordings trained it. If %s's recordings were among them, train it again",
                file,
                name,
            )

    if check:
        left = [
            f"{file}: holds {found[file].erasable} record(s) of {name}, which can be erased" for file in erasable
        ] + left
        raise_problems(left)
        click.echo(f"None of the {len(files)} archive(s) holds {name}.")
        return
    if not erasable and not left:
        raise DataError(
            f"none of the {len(files)} archive(s) holds the speaker {name}. Is the name spelt as in utt2spk?"
        )
    for file in erasable:
        refuse_unwritable(file)
    for file in progress(erasable, len(erasable), "archives written"):
        erase(open_file(file), person)
        click.echo(f"{file}: erased {found[file].erasable} record(s) of {name}")
    advice = "To leave the person out of a data directory, use subset-data --exclude-speakers."
    raise_problems(left, f"{name} is not yet erased from these archives. {advice}")


def steps_left(traces: Traces, name: str, has_list: bool) -> list[str]:
    steps = []
    if traces.trained:
        cure = AFTER_TRAINING.get(traces.kind, f"remove it, or run {traces.trained[0]} again")
        steps.append(f"{name} helped to train it, or a model behind it. Without that person, {cure}")
    elif traces.is_made_from:
        steps.append(f"holds {traces.kind} of {name}. Remove it, or make it again without that person")
    if traces.unlabelled and not has_list:
        steps.append(f"{traces.unlabelled} embedding(s) have no speaker. Give --data that lists {name}'s recordings")
    return steps
