"""Files that say who speaks when: RTTM, Praat's TextGrid in its long and short forms, and Audacity's labels."""

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from speaker_age import limits
from speaker_age.errors import DataError, blame
from speaker_age.io.corpus.values import parse_number, parse_seconds

PAUSES = {"", "sil", "silent", "silence", "sp", "pause", "<sil>", "#", "_"}  # as Praat and the aligners label them
# Praat reads only the quoted texts and the free-standing numbers of a file. The rest, as in `xmin =`, is comment.
PRAAT_TOKEN = re.compile(r'"((?:[^"]|"")*)"|![^\n]*|(?<![^\s=])([-+]?\.?\d\S*)')
RTTM_LINE = re.compile(r"^\s*(SPEAKER|SPKR-INFO)\s", re.MULTILINE)


class Label(NamedTuple):
    start: float
    end: float
    text: str
    tier: str = ""  # in a TextGrid
    recording: str = ""  # in RTTM


def read_labels(path: Path) -> list[Label]:
    """The labelled stretches. The content tells the format."""
    with blame(path):
        if path.stat().st_size > limits.MAX_TABLE_BYTES:
            raise DataError(f"larger than the limit of {limits.MAX_TABLE_BYTES >> 30} GiB")
        content = path.read_bytes()
        if content.startswith(b"ooBinaryFile"):
            raise DataError("a binary Praat file; in Praat, choose Save as text file")
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # Praat saves any non-ASCII text so
        try:
            text = "\n".join(content.decode("utf-16" if is_utf16 else "utf-8-sig").splitlines())
        except UnicodeDecodeError:
            raise DataError("not text in UTF-8 or UTF-16; save it as UTF-8") from None
        read = _textgrid if "ooTextFile" in text[:100] else _rttm if RTTM_LINE.search(text) else _audacity
        if not (labels := [label for label in read(text) if label.end > label.start]):
            raise DataError("holds no labelled stretch of time")
    return labels


def _checked(label: Label) -> Label:
    if label.end < label.start:
        raise DataError(f"the stretch from {label.start:g} s ends before it starts, at {label.end:g} s")
    return label._replace(text=" ".join(label.text.split()))


def _rttm(text: str) -> Iterator[Label]:
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.split()
        with blame(f"line {number}"):
            if fields and "SPEAKER" in fields[0].upper() and not line.lstrip().startswith((";", "#")):
                if fields[0] != "SPEAKER" or len(fields) < 8 or fields[7] == "<NA>":
                    raise DataError("expected `SPEAKER recording 1 start duration <NA> <NA> talker <NA> <NA>`")
                start, seconds = parse_seconds(fields[3]), parse_seconds(fields[4])
                name = " ".join(fields[7 : max(len(fields) - 2, 8)]).partition(" <NA>")[0]  # it may hold spaces
                yield Label(start, round(start + seconds, 6), name, recording=fields[1])


def _audacity(text: str) -> Iterator[Label]:
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.split(None, 2)
        if fields and fields[0] != "\\":  # a line that starts with a backslash gives the last label's frequencies
            try:
                start, end = map(parse_seconds, fields[:2])
            except ValueError:
                raise DataError(
                    f"line {number}: {line[:60]!r} is not a start, an end and a label, as Audacity exports them, and "
                    "the file is neither RTTM nor a Praat TextGrid"
                ) from None
            with blame(f"line {number}"):
                yield _checked(Label(start, end, "".join(fields[2:]) or "unlabelled"))


def _textgrid(text: str) -> Iterator[Label]:
    tokens = (found for found in PRAAT_TOKEN.finditer(text) if found.lastindex)

    def take(group: int, what: str) -> str:
        if (found := next(tokens, None)) is None:
            raise DataError("the TextGrid is cut off")
        if found.lastindex != group:
            line = text.count("\n", 0, found.start()) + 1
            raise DataError(f"line {line}: the TextGrid has {found[0][:40]} where {what} should be")
        return found[group]

    def words() -> str:
        return take(1, "a quoted text").replace('""', '"')

    def number() -> float:
        return parse_number(take(2, "a number"), "a number")

    if (kind := (words(), words())[1]) != "TextGrid":
        raise DataError(f"a Praat file that holds a {kind}, not a TextGrid")
    _start, _end, tiers = number(), number(), number()
    for _ in range(int(tiers)):
        has_intervals, tier, _start, _end, count = words() == "IntervalTier", words(), number(), number(), number()
        for _ in range(int(count)):
            start = max(number(), 0)
            label = _checked(Label(start, number() if has_intervals else start, words(), tier.strip() or "unnamed"))
            if label.text.lower() not in PAUSES:
                yield label
    if next(tokens, None):
        raise DataError("the TextGrid holds more tiers or intervals than its sizes say")


def format_rttm(labels: Iterable[Label]) -> str:
    return "".join(
        f"SPEAKER {each.recording} 1 {each.start:.3f} {each.end - each.start:.3f} <NA> <NA> {each.text} <NA> <NA>\n"
        for each in labels
    )
