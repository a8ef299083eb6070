"""The key to an anonymised report's codes. It cannot be made again, so rows are only ever added to it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from speaker_age.errors import DataError, raise_problems
from speaker_age.io.atomic import replacing
from speaker_age.io.formats.sheets import Columns, Sheet, format_sheet

COLUMNS = Columns({"speaker": "", "code": ""}, is_header=lambda found, *_: len(found) == 2)
MEND_IT = "Nothing was replaced. Mend the file or, if it is not the key to a report's codes, move it."


class CodeKey:
    """A table with the columns `speaker` and `code`, and any others that its user has added."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.codes: dict[str, str] = {}  # by speaker
        self._titles = {"speaker": "speaker", "code": "code"}
        self._rows: list[dict[str, str]] = []
        if path.exists():
            self._read()

    def _read(self) -> None:
        sheet, problems, taken = Sheet(self.path, COLUMNS), list[str](), set[str]()
        if not sheet.places or sheet.doubts:
            raise DataError(f"{self.path}: needs one column called speaker, and one called code. {MEND_IT}")
        self._titles = sheet.found_titles()
        for block in sheet.blocks:
            for line, cells in sheet.records(*block, problems.append):
                speaker, code = cells[sheet.places["speaker"]], cells[sheet.places["code"]]
                if not speaker or not code:
                    problems.append(f"line {line}: needs both a speaker and a code")
                elif speaker in self.codes:
                    problems.append(f"line {line}: {speaker} already has a code")
                elif code in taken:
                    problems.append(f"line {line}: {code} is already another speaker's code")
                self.codes[speaker] = code
                taken.add(code)
                self._rows.append(dict(zip(sheet.titles, cells, strict=False)))
        raise_problems([f"{self.path}: {problem}" for problem in problems], MEND_IT)

    def add(self, new_codes: Mapping[str, str]) -> None:
        """Write the codes of speakers who have none yet."""
        if not new_codes:
            return
        self.codes |= new_codes
        self._rows += [
            {self._titles["speaker"]: speaker, self._titles["code"]: code} for speaker, code in new_codes.items()
        ]
        with replacing(self.path) as temporary:
            if self.path.exists():  # keep any permissions that the user has restricted
                shutil.copymode(self.path, temporary)
            temporary.write_bytes(format_sheet(self._rows).encode())
