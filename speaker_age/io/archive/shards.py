"""Shard K of N: which items it takes, what its file is called, and when a set of shards is whole."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from speaker_age.errors import DataError, examples

Item = TypeVar("Item")


@dataclass(frozen=True, order=True)
class Shard:
    index: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d{1,5})/(\d{1,5})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise ValueError(f"{text!r} is not K/N with 1 <= K <= N < 100000")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @property
    def file_name(self) -> str:
        return f"shard-{self.index}-of-{self.count}.h5"

    def take(self, items: Sequence[Item]) -> Sequence[Item]:
        """This shard's items. They are contiguous, so the shards in order give the same order as a single job."""
        return items[len(items) * (self.index - 1) // self.count : len(items) * self.index // self.count]


def shard_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("*.h5") if not path.name.startswith("."))


def order_shards(directory: Path, found: Sequence[tuple[Path, Shard, str]]) -> list[Path]:
    """Check (file, shard, fingerprint of its run) for a mixed, repeated or missing shard; return the files in order."""
    if not found:
        raise DataError(f"{directory}: this directory holds no archive (no .h5 file)")
    first_path, first, fingerprint = found[0]
    paths: dict[int, Path] = {}
    for path, shard, other in found:
        if shard.count != first.count or other != fingerprint:
            cause = "job counts" if shard.count != first.count else "inputs or options"
            raise DataError(
                f"{directory}: mixed shards: {first_path.name} ({first}) and {path.name} ({shard}) come from runs with "
                f"different {cause}; run every shard again"
            )
        if shard.index in paths:
            raise DataError(f"{directory}: shard {shard} is repeated: {paths[shard.index].name} and {path.name}")
        paths[shard.index] = path
    missing = [Shard(index, first.count) for index in range(1, first.count + 1) if index not in paths]
    if missing:
        names = [f"{shard} ({shard.file_name})" for shard in missing]
        raise DataError(f"{directory}: missing shard {examples(names)}; run those jobs again")
    return [paths[index] for index in sorted(paths)]
