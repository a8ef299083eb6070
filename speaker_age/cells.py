"""Escaping users' text, so that a spreadsheet does not run it as a formula."""

import re
from pathlib import Path

FORMULA = re.compile(r"['\s]*[=+\-@]")  # a spreadsheet would run such a cell, unless an apostrophe comes first


def as_text_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str | Path) and FORMULA.match(str(value)) else value
