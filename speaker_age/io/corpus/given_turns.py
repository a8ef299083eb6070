"""What a user says of the talkers in a recording: a manifest's columns turns_file and own_talker. See docs/talkers.md.

Where the speaker's own turns are known, prepare-data cuts the recording to them. Turns under other names, such as a
diariser's SPEAKER_00, go into the data directory, and find-speaker chooses among them by voice.
"""

import math
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from speaker_age.errors import DataError, blame, examples, raise_problems
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus.manifest import Row
from speaker_age.io.corpus.turn_files import Label, read_labels
from speaker_age.io.corpus.values import parse_seconds
from speaker_age.io.formats.tables import read_table

ALL = "all"  # as the value of own_talker: the whole recording is the speaker's
MOST_TALKERS, MOST_NAME_WORDS = 50, 5  # more labels, or longer ones, are a transcript
SHORTEST_TURN = 0.1  # in seconds
TALKER_TIERS = {"speaker", "speakers", "talker", "talkers", "turn", "turns"}
SAME_SPEECH = 0.8  # a tier or label that covers this share of a talker's turns annotates them, and is no second talker

Stretches = list[tuple[float, float]]  # in seconds of the file
Turns = dict[str, Stretches]  # by talker


@dataclass(frozen=True)
class GivenTurns:
    """The tables own_talker and turns of a data directory, by utterance."""

    own_talker: dict[str, str] = field(default_factory=dict)
    turns: dict[str, Turns] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "GivenTurns":
        own, lines = (read_table(path) if path.exists() else {} for path in (folder / "own_talker", folder / "turns"))
        turns: dict[str, Turns] = {}
        for name, line in lines.items():
            with blame(f"{folder / 'turns'}: {name}"):
                if len(words := line.split()) % 3:
                    raise DataError("expected a talker, a start and an end for each turn")
                for talker, start, end in zip(words[::3], words[1::3], words[2::3], strict=True):
                    turns.setdefault(name, {}).setdefault(talker, []).append((parse_seconds(start), parse_seconds(end)))
        return cls(own, turns)

    def renamed(self, ids: Mapping[str, str]) -> "GivenTurns":
        own_talker = {ids[name]: talker for name, talker in self.own_talker.items()}
        return GivenTurns(own_talker, {ids[name]: turns for name, turns in self.turns.items()})

    def tables(self, utterances: Collection[str]) -> dict[str, dict[str, str]]:
        return {
            "own_talker": {name: talker for name, talker in self.own_talker.items() if name in utterances},
            "turns": {
                name: " ".join(f"{talker} {start} {end}" for talker, own in turns.items() for start, end in own)
                for name, turns in self.turns.items()
                if name in utterances
            },
        }


def apply_turns(rows: Sequence[Row], manifest: Path) -> tuple[list[Row], GivenTurns]:
    """Apply each row's turns_file. If the speaker's own turns are known, the row becomes a joined row for each turn."""
    sources: dict[str, set[str]] = {}
    for row in rows:
        if row.turns_file and row.span:
            sources.setdefault(row.turns_file, set()).add(row.span.source)
    read, given, cut, problems = cache(_labels_by_recording), GivenTurns(), list[Row](), list[str]()
    source_of: dict[str, str] = {}
    for row in rows:
        if row.own_talker:
            given.own_talker[row.id] = row.own_talker
        if not (row.turns_file and row.span) or row.own_talker == ALL:
            cut.append(row)
            continue
        try:
            recordings = read(row.turns_file)
            with blame(row.turns_file):
                labels = _labels_of(row.id, row.span.source, recordings, sources[row.turns_file])
                turns, own = _talkers(labels, row)
                if not (turns := _spoken_alone(turns, row.span)) or (own and own not in turns):
                    lacking = f"{own} has no" if own else "no talker has a"
                    raise DataError(f"{lacking} turn of their own in this row's audio")
            if own:
                given.own_talker[row.id] = ALL
                cut += [replace(row, span=replace(row.span, start=a, end=b), joined=True) for a, b in turns[own]]
                continue
            if source_of.setdefault(row.id, row.span.source) != row.span.source:
                raise DataError(f"{row.id} joins several files, so name the speaker of each in a column own_talker")
            for talker, stretches in turns.items():
                given.turns.setdefault(row.id, {}).setdefault(talker, []).extend(stretches)
            cut.append(row)
        except DataError as error:
            problems.append(f"{manifest}: line {row.line}: {error}")
    raise_problems(problems)
    return cut, given


def _labels_by_recording(path: str) -> dict[str, list[Label]]:
    recordings: dict[str, list[Label]] = {}
    for label in read_labels(Path(path)):
        recordings.setdefault(label.recording, []).append(label)
    return recordings


def _labels_of(name: str, source: str, recordings: Mapping[str, list[Label]], sharing: Collection[str]) -> list[Label]:
    """The labels of one recording, from a file that may describe many, as an RTTM does.

    `sharing` holds the audio files of all the rows that name this file of turns.
    """
    if name in recordings or len(recordings) == len(sharing) == 1:
        return recordings.get(name) or next(iter(recordings.values()))
    if "" in recordings:
        raise DataError(f"describes one audio file, but is given for several: {examples(sorted(sharing))}")
    stem = Path(source).stem
    for spelling in ("_".join(stem.split()), Path(source).name):
        if spelling in recordings:
            if any(other != source and Path(other).stem == stem for other in sharing if stem in other):
                raise DataError(f"several audio files are called {stem}; in the RTTM, name each by its row's id")
            return recordings[spelling]
    raise DataError(f"has no recording called {' or '.join(dict.fromkeys((name, stem)))}, only {examples(recordings)}")


def _as_name(text: str) -> str:
    return "_".join(unicodedata.normalize("NFC", text).split())


def _talkers(labels: Sequence[Label], row: Row) -> tuple[Turns, str | None]:
    """Each talker's turns, and the speaker's own name among them if that is known.

    A TextGrid has either a tier for each talker, or one tier whose texts are the talkers.
    """
    by_tier: Turns = {}
    by_text: dict[str, Turns] = {}
    for start, end, text, tier, _ in labels:
        by_tier.setdefault(_as_name(tier), []).append((start, end))
        by_text.setdefault(tier, {}).setdefault(_as_name(text), []).append((start, end))
    # A short name such as 1 or A is not looked up, since it may match a diariser's label by chance.
    wanted = _as_name(row.own_talker or (row.speaker if len(row.speaker) > 2 else "")).casefold()
    for turns in (by_tier, *by_text.values()) if wanted else ():
        if spellings := [talker for talker in turns if talker.casefold() == wanted]:
            others = {talker: own for talker, own in turns.items() if talker not in spellings}
            return others | {spellings[0]: [each for name in spellings for each in turns[name]]}, spellings[0]
    listing = [turns for tier, turns in by_text.items() if len(by_text) == 1 or tier.lower() in TALKER_TIERS]
    turns = listing[0] if listing else by_tier
    if row.own_talker:
        raise DataError(f"has no talker {row.own_talker}, only {examples(turns)}; mend the column own_talker")
    if len(turns) > MOST_TALKERS or any(talker.count("_") >= MOST_NAME_WORDS for talker in turns):
        raise DataError(
            f"its {len(turns)} labels, such as {examples([text[:30] for text in turns], 3)}, seem to be a transcript. "
            "Label each turn with its talker, or name the speaker's tier or label in a column own_talker"
        )
    return turns, None


def _united(stretches: Stretches) -> Stretches:
    united: Stretches = []
    for start, end in sorted(stretches):
        if united and start <= united[-1][1]:
            united[-1] = united[-1][0], max(end, united[-1][1])
        else:
            united.append((start, end))
    return united


def _without(own: Stretches, others: Stretches) -> Stretches:
    """The parts of `own` outside `others`. Both must be sorted and free of overlaps, so one pass is enough."""
    left, first = [], 0
    for start, end in own:
        while first < len(others) and others[first][0] < end:
            left.append((start, others[first][0]))
            start = max(start, others[first][1])
            if others[first][1] > end:
                break
            first += 1
        left.append((start, end))
    return [(start, end) for start, end in left if end > start]


def _seconds(stretches: Stretches) -> float:
    return sum(end - start for start, end in stretches)


def _spoken_alone(turns: Turns, span: Span) -> Turns:
    """Each talker's turns inside the span, without the moments at which another speaks too."""
    turns = {talker: _united(own) for talker, own in turns.items()}
    outside = [(-math.inf, span.start), (span.end or math.inf, math.inf)]
    alone = {}
    for talker, own in turns.items():
        least = (1 - SAME_SPEECH) * _seconds(own)
        others = [each for other in turns.values() if _seconds(_without(own, other)) > least for each in other]
        alone[talker] = [(a, b) for a, b in _without(own, _united(outside + others)) if b - a >= SHORTEST_TURN]
    return {talker: own for talker, own in alone.items() if own}
