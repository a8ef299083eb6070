"""A column of scores, with decimal points or decimal commas."""

import math
from contextlib import suppress

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.io.formats.columns import Rows
from speaker_age.io.formats.names import Texts
from speaker_age.io.formats.sheets import MINUS, THOUSANDS

LARGEST_SCORE = 1e100  # larger scores could overflow in later arithmetic


class ScoreColumn:
    def __init__(self, rows: Rows, form: str, infinite: bool) -> None:
        """`form` tells the user what a line should hold, if the file has no header. `infinite` allows inf and -inf."""
        self.rows, self.form, self.infinite = rows, form, infinite
        self._values: list[Floats] = []
        self._last: list[str] = []
        self._marks: dict[bytes, tuple[int, str]] = {}  # for "." and ",": the first row with that mark, and its score
        self._comma_is_decimal = rows.sheet.separator == ";"

    def add(self, first_row: int, numbers: Texts) -> None:
        if MINUS.encode() in numbers.tobytes():
            numbers = np.strings.replace(numbers, MINUS.encode(), b"-")
        self._last = (self._last + [number.decode() for number in numbers[-20:]])[-20:]
        content = numbers.tobytes()
        for mark in (b".", b","):
            if mark not in self._marks and (place := content.find(mark)) >= 0:
                row = place // numbers.itemsize
                self._marks[mark] = first_row + row, numbers[row].decode()
        texts = numbers.tolist()
        if b"," in content:
            self._comma_is_decimal = self._comma_is_decimal or any(
                b"," in text and not THOUSANDS.fullmatch(text.decode()) for text in texts
            )
            texts = [text.replace(b",", b".") for text in texts]
        with suppress(ValueError):
            values = np.fromiter(map(float, texts), float, len(texts))
            beyond = set(numbers[~(abs(values) <= LARGEST_SCORE)].tolist())
            if not any(self._fault(text.decode()) for text in beyond) and b"_" not in content:  # float reads 1_2 as 12
                self._values.append(values)
                return
        faults = (self._fault(number.decode()) for number in numbers.tolist())
        raise self.rows.error(*next((row, fault) for row, fault in enumerate(faults, first_row) if fault))

    def _fault(self, number: str) -> str:
        if not number:
            if self.rows.sheet.places:
                return "the score is blank. Unless the file is cut off, fill it in or remove the row"
            return f"fewer than three fields; {self.form}. Is the file cut off?"
        try:
            value = float(number.replace("_", "?").replace(",", ".").encode())
        except ValueError:
            return f"the score {number[:80]!r} is not a number" + ("" if self.rows.sheet.places else f"; {self.form}")
        if math.isnan(value):
            return f"the score {number!r} is not a finite number"
        if "inf" in number.lower():
            return "" if self.infinite else f"the score {number!r} is infinite, which only eval-hter and report take"
        return f"the score {number!r} is beyond the limit of {LARGEST_SCORE:g}" if abs(value) > LARGEST_SCORE else ""

    def finish(self) -> Floats:
        self._refuse_cut()
        if b"," in self._marks and (b"." in self._marks or not self._comma_is_decimal):
            row, number = self._marks[b","]
            raise self.rows.error(
                row, f"the comma in {number!r} could mark decimals or thousands; write decimals with a point"
            )
        values, self._values = self._values, []
        return np.concatenate(values)

    def _refuse_cut(self) -> None:
        *others, last = (len(number.replace(",", ".").partition(".")[2]) for number in self._last)
        is_open = not self.rows.ends_in_space and "inf" not in self._last[-1].lower()
        if is_open and len(others) > 2 and min(others) == max(others) > max(last, 2):
            raise self.rows.error(
                len(self.rows) - 1,
                f"the file looks cut off: {self._last[-1]!r} has fewer decimals than the scores before it, and no "
                "line break follows. If the file is whole, end it with one",
            )
