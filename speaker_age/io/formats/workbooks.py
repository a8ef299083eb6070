"""Workbooks (.xlsx, .ods, .xls) as text with tabs between the cells.

calamine holds a sheet as a full grid and aborts when memory runs out. Two far corners or a repeated cell make a few
kilobytes ask for terabytes, so it runs in a child process whose memory and time are limited.
"""

import datetime
import io
import json
import re
import resource
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any
from xml.etree import ElementTree

from speaker_age import limits
from speaker_age.errors import DataError

TOO_LARGE = (
    f"the workbook is beyond the limits ({limits.MAX_WORKBOOK_BYTES >> 20} MiB unpacked, "
    f"{limits.MAX_WORKBOOK_CELLS:,} cells up to the last one in use); save the table as CSV"
)
CHILD_LIMITS = {resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CPU: 60, resource.RLIMIT_CORE: 0}
UNREADABLE = 3  # the child process's exit status for a file that calamine cannot read
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
MAC_SERIAL_ZERO = "1904-01-01"

Merge = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first cell, and of its last


def read_workbook(file: IO[bytes]) -> tuple[dict[str, str], datetime.date | None]:
    """The text of each visible sheet that isn't empty, by name; and day 0 of serial dates, or None for the usual one.

    Line numbers are row numbers. Each of a group of merged cells holds the group's value.
    """
    content = file.read(limits.MAX_WORKBOOK_BYTES + 1)
    unpacked = len(content)
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = max(unpacked, sum(member.file_size for member in archive.infolist()))
    if unpacked > limits.MAX_WORKBOOK_BYTES:
        raise DataError(TOO_LARGE)
    child = subprocess.run([sys.executable, "-P", "-m", __name__], input=content, capture_output=True, check=False)
    last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if child.returncode < 0 or last_words.startswith(("MemoryError", "Cell limit")):
        raise DataError(TOO_LARGE)
    if child.returncode == UNREADABLE:
        raise DataError(
            f"not a workbook that can be read ({last_words}). If it is a zip archive, unpack it; "
            "if it has a password, save it without one"
        )
    if child.returncode:
        raise DataError(f"cannot read the workbook: {last_words}")
    sheets, serial_zero = json.loads(child.stdout)
    return sheets, datetime.date.fromisoformat(serial_zero) if serial_zero else None


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return " ".join(str(getattr(cell, "value", cell)).splitlines()).replace("\t", " ")  # an error's value is #REF!


def _member(content: bytes, name: str) -> bytes:
    """One file from a workbook that is a zip archive. Empty if the workbook is not a zip, or lacks that file."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return archive.read(name)
    return b""


def _serial_zero(content: bytes, ods_content: bytes) -> str:
    """Day 0 of the workbook's serial dates, or "" for the usual one. calamine uses that day, but does not expose it."""
    if ods_content:
        stated = re.search(rb"<table:null-date[^>]*date-value=.(\d{4}-\d\d-\d\d)", ods_content)
        return stated[1].decode() if stated else ""
    if settings := _member(content, "xl/workbook.xml"):
        return MAC_SERIAL_ZERO if re.search(rb"date1904\s*=\s*.(1|true)", settings) else ""
    # In .xls, the record Date1904 (type 0x22, of 2 bytes) follows the BOF record (0x809) that opens the workbook.
    record = re.search(rb"\x09\x08..\x00[\x05\x06]\x05\x00.*?\x22\x00\x02\x00([\x00\x01])\x00", content, re.DOTALL)
    return MAC_SERIAL_ZERO if record and record[1] == b"\x01" else ""


def _ods_merges(ods_content: bytes) -> dict[str, list[Merge]]:
    """The merged cells of an .ods file, by sheet. calamine lists them only for Excel's formats."""
    merges: dict[str, list[Merge]] = {}
    if b"-spanned" not in ods_content:
        return merges

    def number(element: ElementTree.Element, of: str) -> int:
        return int(element.get(f"{ODS_TABLE}number-{of}", 1))

    row, found = 0, list[Merge]()
    for _, element in ElementTree.iterparse(io.BytesIO(ods_content)):
        if element.tag == f"{ODS_TABLE}table":
            merges[element.get(f"{ODS_TABLE}name", "")], row, found = found, 0, []
        elif element.tag == f"{ODS_TABLE}table-row":
            column, repeats = 0, number(element, "rows-repeated")
            for cell in element:
                height, width = number(cell, "rows-spanned"), number(cell, "columns-spanned")
                if height * width > 1:
                    found += [
                        ((top, column), (top + height - 1, column + width - 1)) for top in range(row, row + repeats)
                    ]
                column += number(cell, "columns-repeated")
            row += repeats
            element.clear()
    return merges


def _fill_merged(rows: list[list[Any]], merges: Iterable[Merge]) -> None:
    for (top, left), (bottom, right) in merges:
        if top < len(rows) and left < len(rows[top]):
            value = rows[top][left]
            is_comment = left == 0 and str(value).startswith("# ")  # a comment must stay alone in its row
            for row in () if is_comment else rows[top : bottom + 1]:
                row[left : right + 1] = [value] * len(row[left : right + 1])


def _print_sheets() -> None:
    import python_calamine as calamine

    for kind, most in CHILD_LIMITS.items():
        with suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(kind, (most, most))
    texts, cells, size = {}, 0, 0
    content = sys.stdin.buffer.read()
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        ods_content = _member(content, "content.xml")
        ods_merges = _ods_merges(ods_content)
        for entry in book.sheets_metadata:
            if entry.visible != calamine.SheetVisibleEnum.Visible or entry.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            sheet = book.get_sheet_by_name(entry.name)
            cells += (sheet.end[0] + 1) * (sheet.end[1] + 1) if sheet.end else 0
            if cells > limits.MAX_WORKBOOK_CELLS:
                raise MemoryError
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            _fill_merged(rows, ods_merges.get(entry.name, []) if ods_content else sheet.merged_cell_ranges)
            text = "".join("\t".join(map(_cell_text, row)) + "\n" for row in rows)
            if (size := size + len(text)) > limits.MAX_WORKBOOK_BYTES:
                raise MemoryError
            if text.strip():
                texts[entry.name] = text
    except calamine.CalamineError as error:
        print(error, file=sys.stderr)
        sys.exit(UNREADABLE)
    json.dump([texts, _serial_zero(content, ods_content)], sys.stdout)


if __name__ == "__main__":
    _print_sheets()
