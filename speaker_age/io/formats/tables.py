"""Kaldi's text tables: a key, white space, and the rest of the line."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

from speaker_age import limits
from speaker_age.errors import DataError, examples, raise_problems
from speaker_age.io.formats.text import lines_of, read_lines, text_blocks


def _entries(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, str]]:
    """The number, key and rest of each line that isn't blank."""
    empty = True
    for number, line in lines:
        if fields := line.split(None, 1):
            if len(fields[0].encode()) > limits.MAX_ID_BYTES:
                raise DataError(f"{path}: line {number}: a key is longer than {limits.MAX_ID_BYTES} bytes")
            empty = False
            yield number, fields[0], fields[1].rstrip() if len(fields) > 1 else ""
    if empty:
        raise DataError(f"{path}: the table is empty")


def _plain_table(blocks: Iterable[tuple[int, str]]) -> dict[str, str] | None:
    """The fast path, with no Python loop over lines. None if a line lacks a value or is long, or a key is repeated."""
    table: dict[str, str] = {}
    expected = 0
    for _, block in blocks:
        lines = block.removesuffix("\n").split("\n")
        expected += len(lines)
        try:
            table.update(map(str.split, map(str.rstrip, lines), repeat(None), repeat(1)))  # type: ignore[arg-type]
        except ValueError:  # a line without two fields
            return None
        if len(table) < expected or 4 * max(map(len, lines)) > limits.MAX_ID_BYTES:  # a character has up to 4 bytes
            return None
    return table


def scan_table(path: Path, problems: list[str], blank_ok: bool = False) -> dict[str, str]:
    """What can be read of a table. What is wrong with it goes to `problems`."""
    table: dict[str, str] = {}
    repeated, blank = [], []
    try:
        blocks = list(text_blocks(path))
        if plain := _plain_table(blocks):
            return plain
        for number, key, value in _entries(path, lines_of(blocks)):
            if key in table:
                repeated.append(f"{key} (line {number})")
            elif value or blank_ok:
                table[key] = value
            else:
                blank.append(f"{key} (line {number})")
    except DataError as error:
        problems.append(str(error))
        return {}
    if repeated:
        problems.append(f"{path}: repeated keys: {examples(repeated)}")
    if blank:
        problems.append(f"{path}: a key needs a space or tab and then a value: {examples(blank)}")
    return table


def read_table(path: Path) -> dict[str, str]:
    problems: list[str] = []
    table = scan_table(path, problems)
    raise_problems(problems)
    return table


def read_lists(path: Path) -> dict[str, list[str]]:
    """A table such as spk2utt, whose values are lists of ids."""
    lists = {key: value.split() for key, value in read_table(path).items()}
    if repeating := [key for key, ids in lists.items() if len(set(ids)) < len(ids)]:
        raise DataError(f"{path}: an id is repeated in the list of {examples(repeating)}")
    return lists


def read_ids(path: Path) -> list[str]:
    """The first field of each line, each once, in the file's order."""
    return list(dict.fromkeys(key for _, key, _ in _entries(path, read_lines(path))))
