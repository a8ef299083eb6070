"""Finding one recording listed under two names. It would count twice, and could be tested against itself."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import xxhash

from speaker_age.errors import examples, log, raise_problems
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus.datadir import Utterance, scan_utterances
from speaker_age.io.digests import file_digest, file_state
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.features import Features
from speaker_age.limits import MAX_RECORDING_HOURS
from speaker_age.protocol.folds import group_rows
from speaker_age.protocol.labels import DataDir, group_keys

REMOVE_REPEATS = "A study needs each recording once: remove the repeats."
COMPARED_FIRST = 1 << 14
SAME_FRAMES = 1e-3


def repeated_audio(utterances: Iterable[Utterance], controls: Collection[str] = ()) -> list[str]:
    """A problem for each pair that holds the same stretch of one file, or of a copy of it. Controls are exempt."""
    listed = [(span, each) for each in utterances if each.id not in controls for span in each.spans]
    original = _originals({span.source for span, _ in listed})
    by_file: dict[tuple[str, str | None], list[tuple[Span, Utterance]]] = {}
    for span, utterance in sorted(listed, key=lambda item: item[0].start):
        by_file.setdefault((original[span.source], span.channel), []).append((span, utterance))
    problems: dict[str, None] = {}
    shared = defaultdict[tuple[str, ...], float](float)  # seconds, by the two ids
    for parts in by_file.values():
        earlier, owner = parts[0]  # the span that ends last so far, and its utterance
        for span, utterance in parts[1:]:
            if utterance is not owner and _repeats(earlier, span, owner.speaker == utterance.speaker):
                pair = tuple(sorted((owner.id, utterance.id)))
                shared[pair] += _overlap(earlier, span)
                # In recordings that are joined from two people's turns, a few turns may coincide, as when both laugh.
                if owner.speaker == utterance.speaker or shared[pair] > min(map(_seconds, (owner, utterance))) / 2:
                    is_copy = span.source != earlier.source
                    files = span.source + f" is a copy of {earlier.source}" * is_copy
                    problems[f"{owner.id} and {utterance.id} hold the same audio: {files}"] = None
            if _end(span) > _end(earlier):
                earlier, owner = span, utterance
    return list(problems)


def _end(span: Span) -> float:
    return span.end or 3600 * MAX_RECORDING_HOURS


def _seconds(utterance: Utterance) -> float:
    return sum(_end(span) - span.start for span in utterance.spans)


def _overlap(first: Span, second: Span) -> float:
    """In seconds. The first span starts no later than the second."""
    return min(_end(first), _end(second)) - second.start


def _repeats(first: Span, second: Span, same_speaker: bool) -> bool:
    """Whether the spans overlap by over half of the shorter one; of the longer for two people, who may talk at once."""
    lengths = sorted(_end(span) - span.start for span in (first, second))
    return _overlap(first, second) > lengths[0 if same_speaker else 1] / 2


def _originals(sources: Collection[str]) -> dict[str, str]:
    """Map each file to the first of its identical copies. Sizes are compared first, then starts, then whole files."""
    sizes = {source: state[0] for source in sources if (state := file_state(source)) and state[0]}
    groups = [sorted(sizes)]
    for key in (sizes.__getitem__, _head_digest, lambda source: file_digest(Path(source))):
        alike: dict[object, list[str]] = {}
        for number, group in enumerate(groups):
            for source in group:
                with suppress(OSError):  # an unreadable file is reported when its audio is read
                    alike.setdefault((number, key(source)), []).append(source)
        groups = [group for group in alike.values() if len(group) > 1]
    return {source: source for source in sources} | {source: group[0] for group in groups for source in group}


def _head_digest(source: str) -> str:
    with Path(source).open("rb") as file:
        return xxhash.xxh3_128_hexdigest(file.read(COMPARED_FIRST))


def repeated_features(features: Features, names: Iterable[str]) -> list[str]:
    """Find repeats by their features, which also catches a copy in another lossless format or at another level."""
    rows, problems = np.array(features.rows(names, features.archive.path)), []
    for alike in (rows[group] for group in group_rows(features.lengths[rows]) if len(group) > 1):
        starts = np.array([frames[:4].ravel() for batch in features.batches(alike.tolist()) for _, frames in batch])
        order = starts[:, 0].argsort()
        for first, second in pairwise(order):
            if np.abs(starts[first] - starts[second]).max() < SAME_FRAMES:
                pair = " and ".join(sorted(features.ids[row] for row in alike[[first, second]]))
                problems.append(f"{pair} hold the same audio: their features are equal")
    return problems


def without_repeated_vectors(data: DataDir, embeddings: Embeddings) -> DataDir:
    """Leave out the recordings that have identical embeddings, since nothing tells which copy has the right date.

    Identical embeddings under two different speakers are refused.
    """
    names = [name for name in data.utt2spk if name in embeddings.row_of and name not in data.controls]
    digests = {name: xxhash.xxh3_128_hexdigest(embeddings.vectors[embeddings.row_of[name]].tobytes()) for name in names}
    copies = [alike for alike in group_keys(digests).values() if len(alike) > 1]
    shared = [" and ".join(alike) for alike in copies if len({data.utt2spk[name] for name in alike}) > 1]
    path = embeddings.archive.path
    raise_problems([f"{path}: {alike} have the same vector, under two speakers" for alike in shared], REMOVE_REPEATS)
    if copies:
        listed = examples([" and ".join(alike) for alike in copies], 20)
        log.warning("%s: these are copies of one recording, and are left out: %s", path, listed)
    gone = {name for alike in copies for name in alike}
    return data.subset(name for name in data.utt2spk if name not in gone)


def refuse_repeats_in(data: DataDir, features: Features | None = None) -> None:
    """Refuse repeated recordings, judged by the audio if there is a wav.scp, and by the features if they are given."""
    problems = repeated_audio(scan_utterances(data, []), data.controls) if (data.path / "wav.scp").exists() else []
    if features and not problems:
        problems = repeated_features(features, [name for name in data.utt2spk if name not in data.controls])
    raise_problems([f"{data.path}: {problem}" for problem in problems], REMOVE_REPEATS)
