"""What find-speaker writes: each recording cut to its own speaker, everybody's turns, and the record of its choices."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from speaker_age.errors import DataError, examples, raise_problems
from speaker_age.io.audio.utterances import JoinedSpans
from speaker_age.io.corpus.datadir import Utterance, audio_tables, label_tables
from speaker_age.io.corpus.given_turns import ALL, GivenTurns
from speaker_age.io.corpus.turn_files import Label, format_rttm
from speaker_age.io.kinds.talkers import HeardRecordings
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.overrules import Overrule, overrules
from speaker_age.systems.talkers.choosing import Choice, Voices
from speaker_age.systems.talkers.findings import Division, Reason, Talker, Turn

RECORD, RTTM = "talkers.json", "rttm"


def read_divisions(folder: Path) -> list[Division]:
    """How the recordings with several talkers were divided. Empty if find-speaker did not write this directory."""
    if not (path := folder / RECORD).exists():
        return []
    try:
        return [
            Division(
                entry["recording"], entry["speaker"], Reason(entry["reason"]), list(map(_talker, entry["talkers"]))
            )
            for entry in json.loads(path.read_bytes())
        ]
    except (ValueError, KeyError, TypeError):
        raise DataError(f"{path}: damaged or edited; remove it, and run find-speaker again") from None


def _talker(entry: dict[str, Any]) -> Talker:
    talker = Talker(**entry)
    return replace(talker, turns=[Turn(*turn) for turn in talker.turns])


@dataclass(frozen=True)
class Divided:
    data: DataDir
    utterances: dict[str, Utterance]  # before they are cut to their own speaker
    cut: dict[str, Utterance]
    divisions: list[Division]
    labels: list[Label]

    @classmethod
    def of(
        cls,
        data: DataDir,
        utterances: Sequence[Utterance],
        given: GivenTurns,
        heard: HeardRecordings,
        allow_pipes: bool,
        progress: Callable[[Iterable[Choice], int], Iterator[Choice]],
    ) -> "Divided":
        divided = cls(data, {each.id: each for each in utterances}, {}, [], [])
        own_talker = given.own_talker | {name: ALL for name, word in overrules(data).items() if word == Overrule.KEEP}
        several = np.flatnonzero(heard.talker_counts > 1).tolist()
        person = np.unique([data.utt2spk[name] for name in heard.ids], return_inverse=True)[1]
        voices = Voices(heard.groups, np.repeat(np.arange(len(person)), heard.talker_counts), person)
        choices = dict(zip(several, progress(voices.choices(several), len(several)), strict=True))
        problems = []
        for row, (name, turns) in enumerate(zip(heard.ids, heard.turns, strict=True)):
            utterance, wanted = divided.utterances[name], own_talker.get(name, "").casefold()
            names = list(given.turns.get(name, ())) or [f"talker{n + 1}" for n in range(heard.talker_counts[row])]
            choice = choices.get(row) or Choice(np.ones(1, bool), Reason.CHOSEN_BY_USER, *np.zeros((2, 1), int))
            if wanted and names:
                is_wanted = np.array([wanted in (ALL, each.casefold()) for each in names])
                choice = choice._replace(kept=is_wanted, reason=Reason.CHOSEN_BY_USER)
                if not is_wanted.any():
                    problems.append(f"{name}: its own_talker is {wanted}, but it has only {examples(names)}")
            joined = JoinedSpans(utterance.spans, allow_pipes)
            parts = [
                (talker, span)
                for (start, end), talker in sorted(zip(turns.times.tolist(), turns.talkers.tolist(), strict=True))
                for span in joined.between(start, end)
            ]
            is_one_file = len({span.source for span in utterance.spans}) == 1
            by_talker: list[list[Turn]] = [[] for _ in names]
            for talker, span in parts:
                by_talker[talker].append(turn := Turn(span.source, span.start, span.end or 0))
                recording = name if is_one_file else "_".join(Path(span.source).stem.split())
                who = utterance.speaker if choice.kept[talker] else names[talker]
                divided.labels.append(Label(turn.start, turn.end, who, recording=recording))
            if not choice.kept.all():
                divided.divisions.append(_division(utterance, names, by_talker, choice))
            if parts and choice.kept.any() and (name in given.turns or not choice.kept.all()) and wanted != ALL:
                own = tuple(span for talker, span in parts if choice.kept[talker])
                divided.cut[name] = replace(utterance, spans=own)
        raise_problems(problems, "Mend or clear those cells of the manifest's column own_talker.")
        return divided

    def tables(self, keep_undecided: bool) -> Mapping[str, Mapping[str, str]]:
        left_out = {each.recording for each in self.divisions if each.left_out and not keep_undecided}
        kept = self.data.subset(name for name in self.utterances if name not in left_out)
        lengths = {name: sum((span.end or 0) - span.start for span in each.spans) for name, each in self.cut.items()}
        kept = replace(kept, utt2dur={name: lengths.get(name, seconds) for name, seconds in kept.utt2dur.items()})
        return label_tables(kept) | audio_tables([self.cut.get(name) or self.utterances[name] for name in kept.utt2spk])

    def texts(self) -> dict[str, str]:
        entries = ",\n".join(json.dumps(asdict(each), ensure_ascii=False) for each in self.divisions)
        return {RECORD: f"[\n{entries}\n]\n", RTTM: format_rttm(self.labels)}


def _division(utterance: Utterance, names: Sequence[str], turns: Sequence[list[Turn]], choice: Choice) -> Division:
    seconds = [round(sum(turn.end - turn.start for turn in own), 2) for own in turns]
    counts = choice.own_recordings.tolist(), choice.other_people.tolist()
    talkers = list(map(Talker, names, choice.kept.tolist(), seconds, turns, *counts))
    return Division(utterance.id, utterance.speaker, choice.reason, talkers)
