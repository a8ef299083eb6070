"""The part of a data directory that has a given gender, age, role or speaker."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from speaker_age.errors import DataError, examples, log
from speaker_age.io.audio.utterances import cut_utterance
from speaker_age.io.corpus.datadir import audio_tables, label_tables, read_utterances
from speaker_age.io.corpus.given_turns import GivenTurns
from speaker_age.io.formats.tables import read_ids
from speaker_age.protocol.age_ranges import AgeRange
from speaker_age.protocol.labels import DataDir, group_keys, tally


@dataclass(frozen=True)
class Subset:
    """An utterance must pass every condition. The paths are tables, whose first column lists speakers or utterances."""

    gender: str | None = None
    ages: AgeRange | None = None
    roles: Collection[str] = ()
    speakers: Path | None = None
    exclude_speakers: Path | None = None
    utts: Path | None = None
    times: Path | None = None
    min_recordings: int = 1

    def of(self, data: DataDir) -> DataDir:
        for asked, table, name in (
            (self.gender, data.spk2gender, "spk2gender"),
            (self.ages, data.utt2age, "utt2age or spk2age"),
            (self.roles, data.spk2role, "spk2role"),
        ):
            if asked and not table:
                raise DataError(f"{data.path}: this selection needs {name}, which is missing or has no known value")
        wanted, candidates = self._speakers(data), set(data.utt2spk)
        for path in filter(None, (self.utts, self.times)):
            candidates &= _listed(path, data.utt2spk, data)
        if self.ages:
            candidates = {name for name in candidates if data.utt2age.get(name, -1) in self.ages}
        spk2utt = group_keys({name: data.utt2spk[name] for name in candidates if data.utt2spk[name] in wanted})
        if not (chosen := [name for own in spk2utt.values() if len(own) >= self.min_recordings for name in own]):
            raise DataError(f"{data.path}: no utterance passes the selection; it has {tally(data)}")
        return data.subset(chosen)

    def _speakers(self, data: DataDir) -> set[str]:
        everyone = set(data.utt2spk.values())
        wanted = _listed(self.speakers, everyone, data) if self.speakers else set(everyone)
        if self.exclude_speakers:
            wanted -= _listed(self.exclude_speakers, everyone, data)
        if self.gender:
            wanted = {speaker for speaker in wanted if data.spk2gender.get(speaker) == self.gender}
        if self.roles:
            wanted = {speaker for speaker in wanted if data.spk2role.get(speaker) in self.roles}
        return wanted


def _listed(path: Path, known: Collection[str], data: DataDir) -> set[str]:
    """Read a list of ids, which may cover a larger corpus. An id that differs from ours only in spelling is refused."""
    ids = read_ids(path)
    if missing := [name for name in ids if name not in known]:
        spellings = {_loosely(name): name for name in set(known).difference(ids)}
        if slips := [f"{name} for {spellings[key]}" for name in missing if (key := _loosely(name)) in spellings]:
            raise DataError(
                f"{path}: spells some ids differently from {data.path}: {examples(slips)}. Write one id on each line, "
                "spelt as in the data directory"
            )
        log.warning("%s: %d of %d ids are not in %s: %s", path, len(missing), len(ids), data.path, examples(missing))
    return set(ids)


def _loosely(name: str) -> str:
    """The id without what spreadsheets and file names change: case, leading zeros, a suffix and further cells."""
    return re.split(r"[,;]|\.(?:wav|flac|mp3|0)$", name.casefold())[0].strip('"').lstrip("0")


def subset_tables(
    data: DataDir, part: DataDir, cuts: Mapping[str, tuple[float, float]], allow_pipes: bool
) -> dict[str, dict[str, str]]:
    """The tables of a part of `data`. With `cuts`, each utterance keeps only the audio between its two times."""
    tables = label_tables(replace(part, utt2dur={}) if cuts else part)
    if cuts or (data.path / "wav.scp").exists():
        kept = [utterance for utterance in read_utterances(data) if utterance.id in part.utt2spk]
        tables |= audio_tables([cut_utterance(each, *cuts[each.id], allow_pipes) if cuts else each for each in kept])
    return tables | GivenTurns.read(data.path).tables(part.utt2spk)
