"""Write the training pools and the trials of speechocean762."""

from pathlib import Path

from pools import Evaluation, Group, Recording, write_groups, write_list

from speaker_age.recipe import DataError, examples, log, paths, raise_problems, read_data_dir, read_table, stage

ADULT_AGE = 18  # the corpus has nobody from 16 to 18
ENROLMENT_UTTERANCES = 10
RESIDUAL_EVERY = 3  # every third training speaker trains d, and the others v
WITHOUT_SPEECH = {"069020075"}  # an enrolment utterance in which extract-feats finds only knocks


@stage
@paths("CORPUS", "DATA")
def command(corpus_path: Path, data_path: Path) -> None:
    """Write the training pools and the trials of speechocean762.

    CORPUS is the speechocean762 folder or its parent.

    Example: speaker-age local/prepare_speechocean762.py corpora/speechocean762 data
    """
    root = corpus_path / "speechocean762" if (corpus_path / "speechocean762").is_dir() else corpus_path
    parts = {part: root / part / "utt2spk" for part in ("train", "test")}
    raise_problems(
        [f"{file}: not found, so this is not speechocean762" for file in parts.values() if not file.exists()]
    )
    train, test = (read_part(root.resolve(), part) for part in parts)
    if shared := sorted({item.speaker for item in train} & {item.speaker for item in test}):
        raise DataError(f"{root}: speakers are in both train and test: {examples(shared)}")

    # In order of age class, gender and age, so that both pools get a like share of each.
    in_order = sorted(train, key=lambda item: (peer_class(item), item.age, item.speaker))
    for_residual = set(list(dict.fromkeys(item.speaker for item in in_order))[1::RESIDUAL_EVERY])
    pools = {
        "ubm": train,
        "channel": train,
        "voices": [item for item in train if item.speaker not in for_residual],
        "residual": [item for item in train if item.speaker in for_residual],
    }
    group = Group(pools, evaluation_of(test))
    write_groups(data_path, {"mixed": group})
    write_list(data_path / "mixed/neural", [*pools["residual"], *group.evaluation.recordings])
    for line in group.tally():
        log.info("%s", line)


def is_adult(age: float | None) -> bool:
    return age is not None and age >= ADULT_AGE


def peer_class(recording: Recording) -> tuple[bool, str]:
    return is_adult(recording.age), recording.gender


def read_part(root: Path, part: str) -> list[Recording]:
    """The paths in wav.scp start from the corpus's root."""
    data, audio = read_data_dir(root / part), read_table(root / part / "wav.scp")
    lacking = {
        "wav.scp": [name for name in data.utt2spk if name not in audio],
        "spk2gender": sorted(set(data.utt2spk.values()) - data.spk2gender.keys()),
        "spk2age": sorted({speaker for name, speaker in data.utt2spk.items() if name not in data.utt2age}),
    }
    raise_problems([f"{data.path / name}: no value for {examples(keys)}" for name, keys in lacking.items() if keys])
    return [
        Recording(name, speaker, data.spk2gender[speaker], data.utt2age[name], str(root / audio[name]))
        for name, speaker in data.utt2spk.items()
    ]


def evaluation_of(recordings: list[Recording]) -> Evaluation:
    """A speaker's first utterances enrol. The others are scored against every model of their gender and age class."""
    classes = {item.speaker: peer_class(item) for item in recordings}
    spk2utt: dict[str, list[str]] = {}
    for item in sorted(recordings, key=lambda item: item.id):
        spk2utt.setdefault(item.speaker, []).append(item.id)
    trials = {
        (model, test): model == speaker
        for speaker, utterances in spk2utt.items()
        for test in utterances[ENROLMENT_UTTERANCES:]
        for model in spk2utt
        if classes[model] == classes[speaker]
    }
    enrolments = {
        model: [name for name in ids[:ENROLMENT_UTTERANCES] if name not in WITHOUT_SPEECH]
        for model, ids in spk2utt.items()
    }
    return Evaluation([item for item in recordings if item.id not in WITHOUT_SPEECH], enrolments, trials)
