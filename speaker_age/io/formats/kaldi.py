"""Kaldi's ark and scp files: float and double matrices and vectors, binary, compressed or text.

Sizes are checked against the file before anything is allocated, and no entry is ever run as a command.
"""

import codecs
import math
import os
import re
import shutil
import struct
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, blame, examples, log
from speaker_age.io.digests import digest_of, file_digest, file_state
from speaker_age.io.formats.tables import read_table
from speaker_age.limits import MAX_ID_BYTES, MAX_LINE_BYTES

LOOK_AHEAD = MAX_ID_BYTES + 64
KEY = re.compile(rb"\s*([^\s\0]{1,%d})[ \t]" % MAX_ID_BYTES)
ARK_START = KEY.pattern + rb"(\0B|\s*\[)"
BINARY = re.compile(rb"\0B(FM|DM|FV|DV|CM|CM2|CM3) ")
TEXT = re.compile(rb"\s*\[")
BOM = re.compile(codecs.BOM_UTF8)
SPACE = re.compile(rb"\s+")
SCP_ENTRY = re.compile(r"(.*?)(?::(\d{1,18}))?(?:\[([^\[\]/]*)\])?")
RANGE = re.compile(r"(\d{1,18}):(\d{1,18})")
KEEP_ALL = "or keep every frame, with --no-vad"
ROWS_PAST_THE_END = 3  # Kaldi lets a range overshoot by this many rows, for frames lost at a segment's edges


class _Cursor:
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.end = os.fstat(file.fileno()).st_size

    def match(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        start = self.file.tell()
        found = pattern.match(self.file.read(LOOK_AHEAD))
        self.file.seek(start + (found.end() if found else 0))
        return found

    def numbers(self, dtype: str, *shape: int) -> np.ndarray:
        start, size = self.file.tell(), np.dtype(dtype).itemsize * math.prod(shape)
        if min(shape) < 0 or start + size > self.end:
            claim = " x ".join(map(str, shape))
            raise DataError(
                f"truncated or damaged: the file doesn't hold the {claim} numbers that should start at byte {start}"
            )
        return np.frombuffer(self.file.read(size), dtype).reshape(shape)

    def size(self) -> int:
        width, size = struct.unpack("<bi", self.numbers("u1", 5).tobytes())
        if width != 4:
            raise DataError(f"damaged: no size at byte {self.file.tell() - 5}")
        return size

    def array(self) -> Floats:
        if self.match(TEXT):
            return self._text()
        if not (binary := self.match(BINARY)):
            raise DataError(f"no Kaldi matrix or vector of floats at byte {self.file.tell()}")
        form = binary[1]
        if form.startswith(b"C"):
            with np.errstate(all="ignore"):  # values that are not finite are reported later
                return self._compressed(form)
        shape = [self.size() for _ in range(2 if form.endswith(b"M") else 1)]
        return self.numbers("<f4" if form.startswith(b"F") else "<f8", *shape)

    def _text(self) -> Floats:
        """A vector stands on one line, and a matrix has a line for each row."""
        lines: list[Floats] = []
        closed = b""
        try:
            while not closed and (line := self.file.readline(MAX_LINE_BYTES)):
                numbers, closed, rest = line.partition(b"]")
                self.file.seek(-len(rest), os.SEEK_CUR)
                lines.append(np.array(numbers.split(), np.float64))
            if closed:
                return lines[0] if len(lines) == 1 else np.array([row for row in lines if len(row)])
        except ValueError:
            raise DataError("the text holds rows of different lengths, or something that is not a number") from None
        raise DataError("truncated: the file ends before the closing ]")

    def _compressed(self, form: bytes) -> Floats:
        least, span = self.numbers("<f4", 2)
        rows, columns = self.numbers("<i4", 2).tolist()
        if form != b"CM":
            codes = self.numbers("<u2" if form == b"CM2" else "u1", rows, columns)
            return least + span / np.iinfo(codes.dtype).max * codes
        # One byte for each value, column by column. The codes 0, 64, 192 and 255 stand for the column's minimum, lower
        # quartile, upper quartile and maximum, and the codes between them are interpolated.
        corners = least + span / 65535 * self.numbers("<u2", columns, 4)
        codes = self.numbers("u1", columns, rows)
        decoded = np.empty((rows, columns), np.float32)
        for column, corner in enumerate(corners):
            decoded[:, column] = np.interp(codes[column], [0, 64, 192, 255], corner)
        return decoded


class Rereadable:
    """The `path` of a Kaldi specifier, and a `file` that can be read twice: the same path, or a copy of a pipe."""

    def __init__(self, specifier: Path) -> None:
        name = re.sub(r"^(ark|scp)(,\w+)*:", "", str(specifier))
        self.path = self.file = Path("/dev/stdin" if name == "-" else name)
        if not self.path.is_file():
            with self.path.open("rb") as pipe:
                self._copy = tempfile.NamedTemporaryFile(prefix="kaldi-table-")  # noqa: SIM115 (must outlive the call)
                shutil.copyfileobj(pipe, self._copy)
            self._copy.flush()
            self.file = Path(self._copy.name)

    @contextmanager
    def naming_path(self) -> Iterator[None]:
        """Messages name the pipe, and not its copy."""
        try:
            yield
        except DataError as error:
            raise DataError(str(error).replace(str(self.file), str(self.path))) from None


def is_ark(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(ARK_START, file.read(2 * LOOK_AHEAD).removeprefix(codecs.BOM_UTF8)))


class KaldiTable(Rereadable):
    """An ark or an scp, told apart by content. Kaldi's `ark:` and `scp:` prefixes, and `-` for stdin, are allowed."""

    def __init__(self, specifier: Path) -> None:
        super().__init__(specifier)
        with self.naming_path():
            self._entries = {} if is_ark(self.file) else read_table(self.file)
        if commands := [key for key, entry in self._entries.items() if entry.endswith("|")]:
            raise DataError(f"{self.path}: {commands[0]}: commands are not run; write an ark first, with copy-feats")

    @property
    def arks(self) -> list[Path]:
        """The ark files that an scp names. Empty for an ark."""
        arks = [Path(name) for name in dict.fromkeys(_place(entry)[0] for entry in self._entries.values())]
        if missing := [ark for ark in arks if not os.path.isfile(ark)]:  # noqa: PTH113 (Path's raises for a long name)
            raise DataError(f"{self.path}: names files that don't exist (from {Path.cwd()}): {examples(missing)}")
        return arks

    @cached_property
    def digest(self) -> str:
        """Of the table itself, and of the state of each ark that an scp names."""
        return digest_of([file_digest(self.file), *map(file_state, self.arks)])

    def __iter__(self) -> Iterator[tuple[str, Floats]]:
        return self._read_scp() if self._entries else self._read_ark()

    def _read_ark(self) -> Iterator[tuple[str, Floats]]:
        seen: set[str] = set()
        with self.file.open("rb") as file:
            cursor = _Cursor(file)
            cursor.match(BOM)
            while file.tell() < cursor.end:
                if cursor.match(SPACE):
                    continue
                start, found = file.tell(), cursor.match(KEY)
                key = found[1].decode(errors="replace") if found else ""
                if not key.isprintable() or not key or "\N{REPLACEMENT CHARACTER}" in key:
                    raise DataError(f"{self.path}: truncated or damaged: no key in UTF-8 at byte {start}")
                if key in seen:
                    raise DataError(f"{self.path}: the key {key} is repeated")
                seen.add(key)
                with blame(f"{self.path}: {key}"):
                    array = cursor.array()
                yield key, array

    def _read_scp(self) -> Iterator[tuple[str, Floats]]:
        array_at = lru_cache(1)(_array_at)  # a recording's segments are ranges of one matrix
        for key, entry in self._entries.items():
            file, offset, ranges = _place(entry)
            with blame(f"{self.path}: {key}: {file}"):
                array = array_at(file, int(offset or 0))
                if ranges is not None:
                    array = _cut(array, ranges)
            yield key, array


def _place(entry: str) -> tuple[str, ...]:
    """An scp entry's file, offset and ranges."""
    parts = SCP_ENTRY.fullmatch(entry)
    assert parts  # the pattern's first group matches any line
    return parts.groups()


def _array_at(name: str, offset: int) -> Floats:
    with Path(name).open("rb") as file:
        cursor = _Cursor(file)
        if offset >= cursor.end:
            raise DataError(f"truncated, or not the ark of this scp: it ends before byte {offset}")
        file.seek(offset)
        return cursor.array()


def _cut(array: Floats, ranges: str) -> Floats:
    """`first:last` rows, and perhaps `,first:last` columns. Both ends are included, and `:` is everything."""
    misfit = DataError(f"[{ranges}] is not a range within its {' x '.join(map(str, array.shape))} numbers")
    texts, parts = ranges.split(","), []
    if len(texts) > array.ndim:
        raise misfit
    for text, size, spare in zip(texts, array.shape, (ROWS_PAST_THE_END, 0), strict=False):
        ends = RANGE.fullmatch(f"0:{size - 1}" if text == ":" else text)
        if not ends or not (int(ends[1]) <= int(ends[2]) < size + spare and int(ends[1]) < size):
            raise misfit
        parts.append(slice(int(ends[1]), int(ends[2]) + 1))
    return array[tuple(parts)].copy()


def ark_entry(key: str, array: Floats, as_text: bool = False) -> bytes:
    """A float32 matrix or vector as Kaldi writes it, after its key and a space."""
    array = np.asarray(array, "<f4")
    if as_text:
        rows = [" ".join(f"{value:.9g}" for value in row) for row in np.atleast_2d(array).tolist()]
        body = "".join(f"\n  {row}" for row in rows) if array.ndim == 2 else f" {rows[0]}"
        return f"{key}  [{body} ]\n".encode()
    sizes = b"".join(struct.pack("<bi", 4, size) for size in array.shape)
    return f"{key} \0B{'FM' if array.ndim == 2 else 'FV'} ".encode() + sizes + array.tobytes()


def voiced_frames(features: Iterable[tuple[str, Floats]], vad: KaldiTable) -> Iterator[tuple[str, Floats]]:
    """As Kaldi's select-voiced-frames, which leaves out an utterance without speech. A mismatch is an error here.

    `vad` has a vector for each utterance, with 1 for a frame of speech and 0 for any other.
    """
    marks = {}
    for key, vector in vad:
        if vector.ndim != 1 or not np.isin(vector, (0, 1)).all():
            raise DataError(f"{vad.path}: {key}: is not a vector of 0 and 1; give compute-vad's output, {KEEP_ALL}")
        marks[key] = vector.astype(bool)
    silent, kept, total = [], 0, 0
    for key, frames in features:
        if key not in marks:
            raise DataError(f"{vad.path}: has no entry for {key}; run compute-vad on these features, {KEEP_ALL}")
        if len(frames) != len(voiced := marks[key]):
            cure = "the silence seems to be gone already, so give --no-vad"
            cure = cure if len(frames) == voiced.sum() else f"run compute-vad on these features, {KEEP_ALL}"
            raise DataError(f"{vad.path}: {key}: marks {len(voiced)} frames, but it has {len(frames)}; {cure}")
        kept, total = kept + int(voiced.sum()), total + len(voiced)
        if voiced.any():
            yield key, frames[voiced]
        else:
            silent.append(key)
    if not kept:
        raise DataError(f"{vad.path}: marks no frame as speech; mend it, {KEEP_ALL}")
    if silent:
        log.warning("%s: marks no speech in these utterances, which are left out: %s", vad.path, examples(silent))
    log.info("%s keeps %d of %d frames", vad.path, kept, total)
