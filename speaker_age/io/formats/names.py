"""Millions of ids as arrays of UTF-8 bytes: as a list and a dict, ten million would take 1.5 GB.

Ids are matched by 64-bit hashes. Among ten million ids, the chance of any collision is about 3 in a million.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speaker_age.arrays import Bools, Ints
from speaker_age.parallel import slices

Texts = NDArray[np.bytes_]

LONGEST_LIST = 100_000
BLOCK_NAMES = 1 << 15


class PackedNames(Sequence[str]):
    """Names in blocks, each as wide as its own longest name."""

    def __init__(self, blocks: Iterable[Texts]) -> None:
        self.blocks = list(blocks)
        self._starts = [0, *accumulate(map(len, self.blocks))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(bytes.decode, block.tolist()) for block in self.blocks)

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[item] for item in place]
        block = bisect_right(self._starts, place) - 1
        return self.blocks[block][place - self._starts[block]].decode()


def compact(blocks: Iterable[Texts]) -> Sequence[str]:
    packed = PackedNames(blocks)
    return packed if len(packed) > LONGEST_LIST else list(packed)


def _hash_block(block: Texts) -> Ints:
    """Hash each name: the sum of its 8-byte words, each mixed by position.

    Zero stays zero, so padding doesn't count.
    """
    width = -(-block.itemsize // 8)
    words = block.astype(f"S{8 * width}").view(np.uint64).reshape(-1, width)
    words ^= words >> 32
    words *= np.full(width, 0x9E3779B97F4A7C15, np.uint64).cumprod()
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # the constants of SplitMix64
        words ^= words >> 29
        words *= factor
    return np.einsum("nw->n", words).view(np.int64)


def hashes(names: Sequence[str]) -> Ints:
    blocks: Iterable[Texts]
    if isinstance(names, PackedNames):
        blocks = names.blocks
    else:
        blocks = (np.array([name.encode() for name in names[part]]) for part in slices(len(names), BLOCK_NAMES))
    return np.concatenate([np.empty(0, np.int64), *map(_hash_block, blocks)])


def locate(keys: Ints, among: Ints) -> Ints:
    """Where each key stands in `among`, which has no repeats; -1 if nowhere."""
    if np.array_equal(keys, among):
        return np.arange(len(keys), dtype=np.int32)
    places = np.full(len(keys), -1, np.int32)
    if len(among):
        # Sorted keys make the search run through memory in order, which is several times faster.
        key_order, order = keys.argsort().astype(np.int32), among.argsort().astype(np.int32)
        among = among[order]
        for part in slices(len(keys), BLOCK_NAMES):
            wanted = keys[key_order[part]]
            found = np.minimum(among.searchsorted(wanted), len(among) - 1)
            places[key_order[part]] = np.where(among[found] == wanted, order[found], -1)
    return places


class NameColumn:
    """Turns a column of names, given in blocks, into distinct names and an index into them."""

    def __init__(self) -> None:
        self._blocks: list[Texts] = []  # a name occurs once in a block, but may recur in others
        self._indices: list[Ints] = [np.empty(0, np.int32)]
        self._count = 0

    def add(self, block: Texts) -> None:
        is_first, index = _number(_hash_block(block))
        self._indices.append(index + self._count)
        self._blocks.append(block[is_first])
        self._count += len(self._blocks[-1])

    def finish(self) -> tuple[Sequence[str], Ints]:
        """The names in order of appearance, and each row's index. It empties the column, to save memory."""
        is_first, index = _number(hashes(PackedNames(self._blocks)))
        blocks, indices, self._blocks, self._indices = self._blocks, self._indices, [], []
        for place, kept in enumerate(np.split(is_first, np.cumsum([len(block) for block in blocks]))[:-1]):
            blocks[place] = blocks[place] if kept.all() else blocks[place][kept]
        return compact(blocks), index[np.concatenate(indices)]


def _number(keys: Ints) -> tuple[Bools, Ints]:
    """Which rows are the first with their key, and each row's key as a number from 0, in order of appearance."""
    order = keys.argsort().astype(np.int32)
    keys.sort()
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    del keys
    if starts.all():
        return starts, np.arange(len(starts), dtype=np.int32)
    firsts = np.minimum.reduceat(order, np.flatnonzero(starts))
    is_first = np.zeros(len(order), bool)
    is_first[firsts] = True
    index = np.empty_like(order)
    index[order] = (is_first.cumsum(dtype=np.int32)[firsts] - 1)[starts.cumsum(dtype=np.int32) - 1]
    return is_first, index
