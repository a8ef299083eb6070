"""Splitting a long table into columns with array operations. Making a string for each field is 3 times slower."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NoReturn

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speaker_age.arrays import Bools, Ints
from speaker_age.errors import DataError
from speaker_age.io.formats.names import Texts
from speaker_age.io.formats.sheets import Sheet
from speaker_age.limits import MAX_ID_BYTES

WIDE_SPACES = "[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"  # str.split also splits at these

Fields = tuple[np.ndarray, Ints, Sequence[tuple[Ints, Ints]]]  # bytes, each row's line, each column's starts and sizes


class Rows:
    """Yields the columns with the indices `places`, a block of rows at a time.

    A field is b"" where its line has too few fields. Blank lines are skipped.
    """

    def __init__(self, sheet: Sheet, places: Sequence[int], notes: Collection[int] = ()) -> None:
        """`notes` are the indices of columns that may hold free text. There, an overlong field is read as blank."""
        self.sheet, self.places, self.notes, self.path = sheet, places, notes, sheet.path
        self.ends_in_space = True
        self._lines: list[range | Ints] = []  # the line numbers of each block's rows

    def __iter__(self) -> Iterator[list[Texts]]:
        for first_line, text in self.sheet.blocks:
            self.ends_in_space = text[-1:].isspace()
            text = text if text.isascii() else re.sub(WIDE_SPACES, " ", text)
            split = self._split_at_spaces if self.sheet.separator == " " else self._split_at_separators
            data, lines, columns = split(first_line, text) or self._split_by_row(first_line, text)
            if not len(lines):
                continue
            self._lines.append(range(lines[0], lines[-1] + 1) if lines[-1] - lines[0] < len(lines) else lines)
            for place, (_, sizes) in zip(self.places, columns, strict=True):
                if place in self.notes:
                    sizes[sizes.astype(int) > MAX_ID_BYTES] = 0
                elif sizes.max() > MAX_ID_BYTES:
                    raise self.block_error(sizes > MAX_ID_BYTES, f"a field is longer than {MAX_ID_BYTES} bytes")
            yield [_cut(data, starts, sizes) for starts, sizes in columns]

    def _split_at_spaces(self, first_line: int, text: str) -> Fields | None:
        if "#" in text and re.search("^# ", text, re.MULTILINE):  # a comment
            return None
        data = _framed(text)
        gaps = np.flatnonzero(data[:-MAX_ID_BYTES] <= ord(" "))
        lengths = np.diff(gaps) - 1
        filled = lengths > 0
        starts, lengths = gaps[:-1][filled] + 1, lengths[filled]
        lines = (data[gaps[:-1]] == ord("\n")).cumsum(dtype=np.int32)[filled] + (first_line - 1)
        heads = np.flatnonzero(np.diff(lines, prepend=0))
        counts = np.diff(heads, append=len(lines))
        if self.sheet.titles and ((counts != self.sheet.width).any() or self._repeats_header(text) or '"' in text):
            return None
        columns, most = [], counts.max(initial=0)
        for place in self.places:
            if place < most:
                fields = np.minimum(heads + place, len(starts) - 1)
                columns.append((starts[fields], lengths[fields] * (counts > place)))
            else:
                columns.append((heads, np.zeros(len(heads), np.int8)))
        return data, lines[heads], columns

    def _split_at_separators(self, first_line: int, text: str) -> Fields | None:
        """The fast path. None unless each line is a whole row, and quotation marks only enclose whole cells."""
        data, width = _framed(text), len(self.sheet.titles) or self.sheet.width
        is_end = data == ord("\n")
        gaps = np.flatnonzero(is_end | (data == ord(self.sheet.separator)))
        count = int(np.count_nonzero(is_end)) - 1
        if len(gaps) != count * width + 1 or not is_end[gaps[::width]].all() or self._repeats_header(text):
            return None
        starts, sizes = gaps[:-1] + 1, np.diff(gaps) - 1
        if '"' in text:
            quoted = (data[starts] == ord('"')) & (data[starts + sizes - 1] == ord('"')) & (sizes > 1)
            if text.count('"') != 2 * np.count_nonzero(quoted):
                return None
            starts, sizes = starts + quoted, sizes - 2 * quoted
        starts, sizes = starts.reshape(count, width), sizes.reshape(count, width)
        if sizes[:, self.sheet.width :].any() or not sizes[:, 1:].any(axis=1).all():  # stray cells, or an empty row
            return None
        columns = [(starts[:, min(n, width - 1)], sizes[:, min(n, width - 1)] * (n < width)) for n in self.places]
        for start, size in columns:  # give up on padding, or on an apostrophe that escapes a formula
            first, last = data[start], data[start + size - 1]
            if (((first <= ord(" ")) | (first == ord("'")) | (last <= ord(" "))) & (size > 0)).any():
                return None
        return data, np.arange(first_line, first_line + count), columns

    def _repeats_header(self, text: str) -> bool:
        return bool(self.sheet.titles) and all(title in text for title in self.sheet.titles)

    def _split_by_row(self, first_line: int, text: str) -> Fields:
        records = list(self.sheet.records(first_line, text, self._refuse))
        cells = [row[place].encode() if place < len(row) else b"" for place in self.places for _, row in records]
        sizes = np.fromiter(map(len, cells), np.int64, len(cells))
        starts, sizes = (array.reshape(len(self.places), -1) for array in (sizes.cumsum() - sizes, sizes))
        data = np.frombuffer(b"".join([*cells, bytes(MAX_ID_BYTES)]), np.uint8)
        return data, np.array([line for line, _ in records]), list(zip(starts, sizes, strict=True))

    def _refuse(self, problem: str) -> NoReturn:
        raise DataError(f"{self.path}: {problem}")

    def __len__(self) -> int:
        """Rows read so far."""
        return sum(map(len, self._lines))

    def line(self, row: int) -> int:
        for lines in self._lines:
            if row < len(lines):
                break
            row -= len(lines)
        return int(lines[row])

    def error(self, row: int, cause: str) -> DataError:
        return DataError(f"{self.path}: line {self.line(row)}: {cause}")

    def block_error(self, marked: Bools, cause: str) -> DataError:
        """An error that names the line of the first marked row in the latest block."""
        return self.error(len(self) - len(marked) + int(marked.argmax()), cause)


def _framed(text: str) -> np.ndarray:
    """The text as bytes, with a line feed at each end, and padding so that a window of any field's width fits."""
    end = b"" if text.endswith("\n") else b"\n"
    return np.frombuffer(b"".join([b"\n", text.encode(), end, bytes(MAX_ID_BYTES)]), np.uint8)


def _cut(data: np.ndarray, starts: Ints, sizes: Ints) -> Texts:
    if not (width := int(sizes.max())):
        return np.zeros(len(sizes), "S1")
    kind = f"S{width}"
    fields = sliding_window_view(data, width).view(kind)[:, 0][starts]
    if sizes.min() < width:
        masks = np.tri(width + 1, width, -1, np.uint8).view(kind)[:, 0]
        fields.view(np.uint8)[:] *= masks[sizes].view(np.uint8)
    return fields


def quote(field: bytes) -> str:
    return repr(field.decode()[:80])
