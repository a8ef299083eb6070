"""The text of a table, from a plain file, gzip or a workbook. The content decides, since a pipe has no name."""

import datetime
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from speaker_age import limits
from speaker_age.errors import DataError, blame, examples

BLOCK_CHARACTERS = 1 << 21
SAVE_AS_UTF8 = (
    'save it as UTF-8 ("CSV UTF-8" in a spreadsheet), or convert it: `iconv -t UTF-8 -f UTF-16` or `-f WINDOWS-1252`'
)
GZIP = b"\x1f\x8b"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls
SERIAL_ZERO = datetime.date(1899, 12, 30)  # the day from which a spreadsheet counts, unless its workbook names another
PICKLE = (
    "a Python pickle, which is never loaded as it can run code. If you trust it, load it yourself and save it as CSV"
)
PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"(dp0\n", b"(lp0\n", b"}q\0", b"]q\0", b"cnumpy.")
NOT_TABLES = {
    **dict.fromkeys(PICKLE_STARTS, PICKLE),
    b"\x89HDF": "an HDF5 archive, where a table of text is needed",
    b"\xfd7zXZ": "packed with xz; unpack it with `unxz`",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it with `unzstd`",
    b"BZh91AY": "packed with bzip2; unpack it with `bunzip2`",
    b"\x93NUMPY": "a NumPy array, where a table of text is needed",
    b"PAR1\x15": "a Parquet file; save it as CSV",
}


@dataclass
class Source:
    """What reading a file shows of it, besides its text."""

    is_workbook: bool = False
    serial_zero: datetime.date = SERIAL_ZERO


def text_blocks(
    path: Path, is_wanted: Callable[[str], object] = bool, source: Source | None = None
) -> Iterator[tuple[int, str]]:
    """Yield the first line's number and the text of each block of whole lines, a few MB at a time.

    Any line end becomes a line feed. A workbook gives a line for each row, with tabs between the cells. If it has
    several sheets, `is_wanted` picks one by its text. `source` is filled in before the first block is yielded.
    """
    try:
        size = path.stat().st_size
        if size > limits.MAX_TABLE_BYTES:
            raise DataError(_too_large(path))
        with path.open("rb") as file:
            start = file.peek(8)
            if start.startswith(WORKBOOKS):
                yield from _decode(path, io.BytesIO(_sheet_text(path, file, is_wanted, source or Source()).encode()))
            elif start.startswith(GZIP):
                unpacked = gzip.GzipFile(fileobj=file)
                _refuse_other_formats(path, unpacked.peek(8))
                yield from _decode(path, unpacked, size)
            else:
                _refuse_other_formats(path, start)
                yield from _decode(path, file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path}: the gzip file is cut off or damaged: {error}") from None
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None


def _refuse_other_formats(path: Path, start: bytes) -> None:
    for signature, kind in NOT_TABLES.items():
        if start.startswith(signature):
            raise DataError(f"{path}: this is {kind}")


def _too_large(path: Path) -> str:
    return f"{path}: larger than the limit of {limits.MAX_TABLE_BYTES >> 30} GiB for a table"


def _sheet_text(path: Path, file: IO[bytes], is_wanted: Callable[[str], object], source: Source) -> str:
    from speaker_age.io.formats.workbooks import read_workbook

    with blame(path):
        sheets, serial_zero = read_workbook(file)
    source.is_workbook, source.serial_zero = True, serial_zero or SERIAL_ZERO
    wanted = [name for name, text in sheets.items() if is_wanted(text)] or list(sheets)
    if len(wanted) > 1:
        raise DataError(f"{path}: cannot tell which sheet holds the table: {examples(wanted)}; hide or delete the rest")
    return sheets[wanted[0]] if wanted else ""


def _decode(path: Path, stream: IO[bytes] | gzip.GzipFile, packed_size: int = 0) -> Iterator[tuple[int, str]]:
    with io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape") as file:
        number, size = 1, 0
        while block := file.read(BLOCK_CHARACTERS):
            block += file.readline(limits.MAX_LINE_BYTES)
            _check_text(path, number, block)
            size += len(block)
            if size > limits.MAX_TABLE_BYTES:  # a pipe states no size
                raise DataError(_too_large(path))
            if packed_size and size > max(packed_size * limits.MAX_GZIP_EXPANSION, 1 << 20):
                raise DataError(
                    f"{path}: unpacks to more than the limit of {limits.MAX_GZIP_EXPANSION} times its size; "
                    "if it is a real table, unpack it with `gunzip`"
                )
            yield number, block.replace("\N{BYTE ORDER MARK}", "")  # `cat` leaves one at each join
            number += block.count("\n")


def _check_text(path: Path, number: int, block: str) -> None:
    if number == 1 and block[257:262] == "ustar" and "\0" in block[:257]:
        raise DataError(f"{path}: this is a tar archive; unpack it with `tar xf`")
    position, cause = block.find("\0"), f"not UTF-8 text; if it is text, {SAVE_AS_UTF8}"
    if not block.isascii():
        try:
            block.encode()
        except UnicodeEncodeError as error:  # at a byte that did not decode
            position = error.start
    last_line = block.rfind("\n", 0, -1) + 1  # only the last line can be longer than BLOCK_CHARACTERS
    if position < 0 and len(block) - last_line > limits.MAX_LINE_BYTES:
        position, cause = last_line, f"longer than the limit of {limits.MAX_LINE_BYTES >> 20} MiB for a line"
    if position >= 0:
        line = number + block.count("\n", 0, position)
        raise DataError(f"{path}: line {line}: {cause}")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line's number and text."""
    return lines_of(text_blocks(path))


def lines_of(blocks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return chain.from_iterable(enumerate(block.split("\n"), first) for first, block in blocks)
