"""List the trials for a study of ageing, from any collection whose recordings have a date or an age.

A target trial pairs two recordings of one person, with the earlier recording as the model. Each also gets impostor
trials, in which another person's recording replaces the test. That recording matches the test in gender, equipment, age
and length, as far as those are known, so that only the voice tells the two kinds of trial apart.

Arguments:
  DATA   The data directory of the collection.
  STUDY  Output: a data directory that also holds the files below.

Example: make-study --embeddings embeddings.h5 --quality quality.h5 data/all data/study

Files in STUDY:
  trials    The trials, with their labels.
  notes     Sentences that say how the trials were chosen, who was left out, and why.
  problems  Those of the notes that a recipe's report shows on its first screen.
  too-few   Written only if there are too few people to train on some and test on the others. It says how many are
            needed. A recipe then reports only the plain scores.

A person is used only as an impostor if they have one recording, or no date or age, or the role impostor. Background and
cohort speakers are in no trial. People of unknown gender are compared with each other, and a person who is the only one
of their gender is left out.

Two names that audit-data found to have one voice (in DATA/spk2voice) are never each other's impostors.

Manual: docs/methods.md
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from speaker_age.cli.equipment import equipment_options, read_equipment
from speaker_age.cli.options import count_option, path_option, paths, seed_option
from speaker_age.cli.outputs import refuse_own_input
from speaker_age.cli.stage import UpToDate, stage
from speaker_age.decision.support import decision_support
from speaker_age.errors import blame, examples, log
from speaker_age.io.corpus.datadir import label_tables, read_data_dir, write_data_dir
from speaker_age.io.corpus.repeats import refuse_repeats_in, without_repeated_vectors
from speaker_age.io.formats.trial_lists import format_trials
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.overrules import overrules
from speaker_age.protocol.study import Note, plan_study
from speaker_age.report.quality_text import impostors_note


@stage
@paths("DATA", "STUDY")
@path_option(
    "--embeddings",
    "EMBEDDINGS",
    "The embeddings of DATA. The stage takes each recording's length of speech from them, and leaves out "
    "the recordings that were skipped in their extraction.",
)
@equipment_options
@count_option(
    "--max-trials", 200_000, "If there would be more than about this many trials, take a sample of them.", least=100
)
@seed_option
def command(
    data_path: Path, study_path: Path, embeddings: Path | None, max_trials: int, seed: int, **options: Any
) -> None:
    refuse_own_input(study_path)
    data, notes = read_data_dir(data_path), list[Note]()
    overrules(data)  # refuses a mistyped word in the column `audit` now, before a recipe extracts anything
    if embeddings:
        extracted = Embeddings(embeddings)
        if skipped := sorted(data.utt2spk.keys() & extracted.skipped.keys()):
            notes.append(Note(f"{len(skipped)} recording(s) could not be used, and were skipped.", skipped))
        data = _as_extracted(data.subset(sorted(data.utt2spk.keys() - set(skipped))), extracted)
    refuse_repeats_in(data)
    equipment = read_equipment(data, **options)
    with blame(data_path):
        study = plan_study(equipment.data, max_trials, seed, equipment.names)
    is_supported, lacking = decision_support(study.facts, study.trials.labels)
    notes = [*(Note(words, is_problem=True) for words in lacking), *notes, *study.notes]
    notes += [Note(impostors_note(equipment.names))] * bool(equipment.names)
    for note in (note for note in notes if note.names):
        log.warning("%s They are: %s", note.sentence, examples(note.names, 20))
    texts = {"trials": format_trials(study.trials), "notes": "".join(f"{note.sentence}\n" for note in notes)}
    texts["problems"] = "".join(f"{note.sentence}\n" for note in notes if note.names or note.is_problem)
    if not is_supported:
        texts["too-few"] = f"{lacking[0]}\n"
    tables = label_tables(replace(data.subset(study.data.utt2spk), model2utt={}))  # the measures stay in their archive
    if not write_data_dir(study_path, tables, data.origin, texts):
        raise UpToDate(study_path)
    targets = study.trials.labels.sum()
    log.info("%d target and %d non-target trials", targets, len(study.trials) - targets)


def _as_extracted(data: DataDir, embeddings: Embeddings) -> DataDir:
    data = without_repeated_vectors(data, embeddings)
    rows = dict(zip(data.utt2spk, embeddings.rows(data.utt2spk, data.path / "utt2spk"), strict=True))
    if "speech_seconds" not in embeddings.archive.members():
        return data
    seconds = embeddings.archive.read("speech_seconds")
    return replace(data, utt2dur={name: float(seconds[row]) for name, row in rows.items()})
