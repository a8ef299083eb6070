"""What is known of each utterance and speaker: the tables of a Kaldi data directory, apart from the audio's."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from speaker_age.errors import blame
from speaker_age.protocol.recordings import Recordings


@dataclass(frozen=True)
class DataDir:
    """The labels of a data directory. An absent table is empty, and an unknown value has no entry."""

    utt2spk: dict[str, str]
    spk2gender: dict[str, str] = field(default_factory=dict)
    utt2age: dict[str, float] = field(default_factory=dict)
    utt2date: dict[str, float] = field(default_factory=dict)  # fractional years
    spk2role: dict[str, str] = field(default_factory=dict)
    utt2dur: dict[str, float] = field(default_factory=dict)
    model2utt: dict[str, list[str]] = field(default_factory=dict)
    utt2session: dict[str, str] = field(default_factory=dict)  # an utterance without one is a session of its own
    controls: frozenset[str] = frozenset()
    origin: str = ""
    path: Path = Path()  # for messages
    digest: str = ""  # of the tables as they were read
    covariates: dict[str, dict[str, str]] = field(default_factory=dict)  # name -> utterance -> the value, as text
    spk2voice: dict[str, str] = field(default_factory=dict)  # names that share a value are not each other's impostors

    @cached_property
    def recordings(self) -> Recordings:
        """The same facts as one table, with each speaker's recordings on one clock."""
        with blame(self.path):
            return Recordings.of(
                self.utt2spk,
                dates=self.utt2date,
                ages=self.utt2age,
                sessions=self.utt2session,
                seconds=self.utt2dur,
                genders=self.spk2gender,
                covariates=self.covariates,
                spk2voice=self.spk2voice,
            )

    def role(self, speaker: str) -> str:
        return self.spk2role.get(speaker, "ageing")

    def spk2utt(self, *roles: str) -> dict[str, list[str]]:
        """Each speaker's utterances, sorted. With `roles`, only those roles, and no control recordings."""
        lists = sorted(group_keys(self.utt2spk).items())
        if roles:
            lists = [
                (who, [name for name in own if name not in self.controls])
                for who, own in lists
                if self.role(who) in roles
            ]
        return {speaker: names for speaker, names in lists if names}

    def subset(self, utterances: Iterable[str]) -> "DataDir":
        utt2spk = {name: self.utt2spk[name] for name in utterances}
        speakers = set(utt2spk.values())
        tables: dict[str, Any] = {
            name: {key: value for key, value in table.items() if key in (speakers if name[:3] == "spk" else utt2spk)}
            for name, table in vars(self).items()
            if name.startswith(("utt2", "spk2"))
        }
        tables["covariates"] = {
            name: {key: value for key, value in table.items() if key in utt2spk}
            for name, table in self.covariates.items()
        }
        models = {model: names for model, names in self.model2utt.items() if all(name in utt2spk for name in names)}
        return replace(self, **tables, model2utt=models, controls=self.controls.intersection(utt2spk))


def group_keys(table: Mapping[str, str]) -> dict[str, list[str]]:
    """Turn utt2spk into spk2utt, with sorted lists."""
    groups: dict[str, list[str]] = {}
    for key in sorted(table):
        groups.setdefault(table[key], []).append(key)
    return groups


def tally(data: DataDir) -> str:
    speakers = set(data.utt2spk.values())
    genders = Counter(data.spk2gender.get(speaker) for speaker in speakers)
    known = [round(age, 1) for age in data.utt2age.values()]
    ages = f"ages {min(known):g} to {max(known):g}, " if known else ""
    return (
        f"{len(data.utt2spk)} utterances of {len(speakers)} speakers ({genders['m']} male, {genders['f']} female, "
        f"{genders[None]} unknown); {ages}{len(data.utt2spk) - len(data.utt2age)} of unknown age"
    )
