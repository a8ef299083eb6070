"""Vectors as the rows of a table: CSV, plain text, or a workbook."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, examples
from speaker_age.io.formats.sheets import FLOAT, JSON_START, MINUS
from speaker_age.io.formats.text import read_lines, text_blocks
from speaker_age.io.formats.titles import column_name, list_titles

ID_TITLES = ("id", "utt", "uttid", "utterance", "utteranceid", "key", "filename", "file", "path", "name")  # best first
VECTOR_TITLES = {"embedding", "vector", "xvector"}  # of a column whose cells hold whole vectors
NUMBERED = re.compile(r"(\D*)(\d{1,9})\W*")  # the title of a dimension, such as 7 or emb_7
NOT_A_ROW = ("# ", "sep=")
GIVE_IDS = "give a list of their ids, in the order of the rows, with --ids"


@dataclass(frozen=True)
class _Layout:
    width: int
    id_place: int | None
    dimensions: Sequence[int]


def holds_rows(path: Path) -> bool:
    """Whether the file holds vectors: a line near the top has two numbers in a row, which no line of an scp has."""
    top = (line for _, line in islice(read_lines(path), 5) if not line.endswith("|") and not line.startswith(NOT_A_ROW))
    lines = (re.split(r'[\s,;\[\]"]+', line) for line in top)
    return any(all(map(FLOAT.fullmatch, pair)) for fields in lines for pair in pairwise(fields))


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    first = next(line for _, line in read_lines(path) if line.strip() and not line.startswith(NOT_A_ROW))
    if JSON_START.match(first):
        raise DataError(f"{path}: this is JSON; save it as CSV, with an id and its numbers on each row")
    separator = next((mark for mark in "\t;," if mark in first), " ")
    lines = (line for _, block in text_blocks(path) for line in io.StringIO(block))
    reader = csv.reader((line.strip(" \n") + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells) and not separator.join(cells).startswith(NOT_A_ROW):
                yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise DataError(f"{path}: line {reader.line_num}: {error}") from None


def _is_header(cells: Sequence[str]) -> bool:
    """A header holds no numbers, unless they count the columns, as pandas' titles do."""
    numbers = [cell for cell in cells if FLOAT.fullmatch(re.split(r"[\s,]+", cell.strip("[] \n"))[0])]
    return numbers in ([str(first + place) for place in range(len(numbers))] for first in (0, 1))


def _layout_by_titles(path: Path, titles: Sequence[str], has_labels: bool) -> _Layout:
    numbered: dict[str, list[tuple[int, int]]] = {}  # by stem, such as emb_: each title's number and index
    for place, title in enumerate(titles):
        if match := NUMBERED.fullmatch(title):
            numbered.setdefault(match[1], []).append((int(match[2]), place))
    names = [column_name(title) for title in titles]
    if numbered and VECTOR_TITLES.isdisjoint(names):
        longest_series = max(numbered.values(), key=len)
        dimensions = [place for _, place in sorted(longest_series)]
    else:
        dimensions = [place for place, name in enumerate(names) if name in VECTOR_TITLES][:1]
    if not dimensions:
        raise DataError(
            f"{path}: cannot tell which columns hold the vectors; {list_titles(titles)}. Write a first line that "
            "names the column id and numbers the dimensions, as in id,e1,e2"
        )
    others = [place for place in range(len(titles)) if place not in dimensions and (titles[place] or not place)]
    named = (names.index(name) for name in ID_TITLES if name in names)
    id_place = next(named, others[0] if len(others) == 1 else None)
    if (unused := [titles[place] for place in others if place != id_place and titles[place]]) and not has_labels:
        raise DataError(
            f"{path}: the columns {examples(unused)} are neither the id nor a dimension. Remove them, or make labels "
            "of them with prepare-data --no-audio, and give those with --data"
        )
    return _Layout(len(titles), id_place, dimensions)


def _layout_by_cells(path: Path, cells: Sequence[str], has_ids: bool) -> _Layout:
    """An id may be a whole number, as a row's index is, but not a fraction."""
    if re.search(r" -?\d*\.\d+(e[-+]?\d+)?$", cells[0]):
        raise DataError(f"{path}: {cells[0][:80]!r} looks like an id and a number; use one separator throughout")
    starts_with_id = not FLOAT.fullmatch(cells[0]) or (cells[0].isdigit() and not has_ids)
    return _Layout(len(cells), 0 if starts_with_id else None, range(starts_with_id, len(cells)))


def _without_labels(path: Path, vectors: Iterable[tuple[str, Floats]]) -> Iterator[tuple[str, Floats]]:
    """Yield the vectors, and then refuse a dimension that looks like a label, such as a speaker's number."""
    is_whole = is_zero = np.ones(1, bool)  # of each dimension, in every row so far
    for name, vector in vectors:
        yield name, vector  # before the check, so that the caller reports a vector of another length
        is_whole, is_zero = is_whole & (vector == vector.round()), is_zero & (vector == 0)
    if (labels := np.flatnonzero(is_whole & ~is_zero)).size and not is_whole.all():
        raise DataError(
            f"{path}: dimension {labels[0] + 1} is a whole number in every row, while the others are fractions, so it "
            "could be a label. Remove that column, or write a first line that numbers the dimensions, as in id,e1,e2"
        )


def _vector(cells: Sequence[str]) -> Floats:
    """One cell may hold a whole vector, as Python prints a list."""
    if len(cells) == 1:
        return np.array(re.findall(r"[^\s,\[\]]+", cells[0]), float)
    return np.array([cell.replace(",", ".").replace(MINUS, "-") for cell in cells], float)


def read_vector_rows(path: Path, ids: Sequence[str] | None, has_labels: bool) -> Iterator[tuple[str, Floats]]:
    """Each id, with its vector. `ids` names the rows if the file does not. `has_labels` allows extra columns."""
    rows = _rows(path)
    first = next(rows)
    if _is_header(first[1]):
        below = (row for row in rows if row[1] != first[1])  # joined files repeat the header
        return _vectors(path, below, _layout_by_titles(path, first[1], has_labels), ids)
    layout = _layout_by_cells(path, first[1], ids is not None)
    return _without_labels(path, _vectors(path, chain([first], rows), layout, ids))


def _vectors(
    path: Path, rows: Iterable[tuple[int, list[str]]], layout: _Layout, ids: Sequence[str] | None
) -> Iterator[tuple[str, Floats]]:
    if layout.id_place is None and ids is None:
        raise DataError(f"{path}: the rows have no ids. Start each row with its id, or {GIVE_IDS}")
    if layout.id_place is not None and ids is not None:
        raise DataError(f"{path}: column {layout.id_place + 1} names the rows; remove that column, or leave out --ids")
    count = 0
    for count, (line, cells) in enumerate(rows, 1):
        if len(cells) != layout.width:
            raise DataError(f"{path}: line {line}: has {len(cells)} cells, and the first line has {layout.width}")
        try:
            vector = _vector([cells[place] for place in layout.dimensions])
        except ValueError as error:
            raise DataError(f"{path}: line {line}: {str(error)[:120]}; a row is an id and its numbers") from None
        if layout.id_place is not None:
            yield cells[layout.id_place], vector
        elif ids and count <= len(ids):
            yield ids[count - 1], vector
    if ids is not None:
        check_id_count(path, count, ids)


def check_id_count(path: Path, rows: int, ids: Sequence[str]) -> None:
    if rows != len(ids):
        raise DataError(f"{path}: has {rows} rows, but --ids lists {len(ids)}: {examples(ids, 3)}")
