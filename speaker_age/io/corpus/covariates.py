"""Covariates: any further property of each recording, such as its medium, which the table utt2medium holds."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from speaker_age.errors import log
from speaker_age.io.corpus.values import NUMBER, is_unknown
from speaker_age.io.formats.sheets import MINUS, THOUSANDS
from speaker_age.io.formats.tables import scan_table

PREFIX = "utt2"
# Tables with a meaning of their own, to this toolkit or to Kaldi.
OWN_TABLES = {"spk", "age", "date", "dur", "gender", "session", "control", "parts", "num_frames", "uniq", "warp"}
BUILT_IN_TERMS = {"lapse", "age", "duration", "gender", "session", "date", "score"}
SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")  # such as #DIV/0!
LONGEST_NAME = 50  # characters of up to 4 bytes, so that the table's name fits a file system's 255


def safe_name(title: str) -> str:
    letters = unicodedata.normalize("NFC", title).lower()
    words = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in letters).split()
    return "_".join(words)[:LONGEST_NAME].rstrip("_")


def covariate_name(title: str, taken: Collection[str]) -> str:
    """`Tape Speed` is tape_speed. A name that the toolkit uses gets a prefix, so `Duration` is column_duration."""
    stem = safe_name(title) or "column"
    if stem in OWN_TABLES | BUILT_IN_TERMS:
        stem = f"column_{stem}"
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def covariate_values(cells: Collection[str], decimal_comma: bool = False) -> dict[str, str]:
    """Map each known cell of a column to its value. Numbers are spelled so that float() reads them.

    If nothing shows whether the comma in 1,234 marks thousands or decimals, the column stays as it was typed. Words
    that differ only in case take their commonest spelling.
    """
    counts = Counter(cells)
    texts = {
        cell: " ".join(unicodedata.normalize("NFKC", cell).split())
        for cell in counts
        if not SHEET_ERROR.fullmatch(cell)
    }
    numbers = {cell: text.replace(MINUS, "-") for cell, text in texts.items() if not is_unknown(text)}
    if all(map(NUMBER.fullmatch, numbers.values())):
        decimal_comma = decimal_comma or any("," in text and not THOUSANDS.fullmatch(text) for text in numbers.values())
        return {cell: text.replace(",", ".") if decimal_comma else text for cell, text in numbers.items()}
    # Among words, `none` is a category, as in the columns noise and codec.
    words = {cell: text for cell, text in texts.items() if cell in numbers or text.lower() == "none"}
    commonest = {words[cell].casefold(): words[cell] for cell in sorted(words, key=lambda cell: (counts[cell], cell))}
    return {cell: commonest[text.casefold()] for cell, text in words.items()}


def read_covariates(folder: Path, utterances: Collection[str]) -> dict[str, dict[str, str]]:
    """Read the utt2* tables. Other programs keep utt2* files here too, so a malformed one gives only a warning."""
    covariates: dict[str, dict[str, str]] = {}
    for path in sorted(folder.glob(f"{PREFIX}?*")):
        title = path.name.removeprefix(PREFIX)
        is_backup = "." in title or title.endswith("~")
        if title in OWN_TABLES or is_backup or not path.is_file() or not path.stat().st_size:
            continue
        problems: list[str] = []
        table = {name: text for name, text in scan_table(path, problems, blank_ok=True).items() if name in utterances}
        if problems:
            log.warning("%s; so this table is not a covariate", problems[0])
        elif known := covariate_values(table.values()):
            covariates[covariate_name(title, covariates)] = {
                name: known[text] for name, text in table.items() if text in known
            }
    return covariates


def shared_covariates(parts: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The covariates of a joined utterance: those on which all its parts that have a value agree."""
    stated: dict[str, set[str]] = {}
    for name, value in (item for part in parts for item in part.items()):
        stated.setdefault(name, set()).add(value)
    return {name: min(found) for name, found in stated.items() if len(found) == 1}


def covariate_tables(covariates: Mapping[str, Mapping[str, str]]) -> dict[str, dict[str, str]]:
    return {PREFIX + name: dict(table) for name, table in covariates.items()}
