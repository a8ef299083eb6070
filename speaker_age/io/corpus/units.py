"""Times and ages in the unit that their column's title gives."""

import re
from collections.abc import Callable
from functools import partial

from speaker_age.errors import DataError
from speaker_age.io.corpus.values import CLOCK, parse_age, parse_seconds
from speaker_age.io.formats.titles import SECONDS_IN, YEARS_IN

SAMPLE_RATE = re.compile(r"(?:samples? (?:at )?)?([1-9]\d{0,5}(?:\.\d+)?) ?(k?)hz")
WITH_UNIT = re.compile(r"([\d.]+) ?([a-z]+)")  # 2.5 s
CLOCK_FORM = re.compile(r"(h+:)?m+:s+([.,][smfx0]+)?|(?P<hours_and_minutes>h+:m+)")


def age_parser(unit: str) -> Callable[[str], float | None]:
    """A parser that converts ages in `unit` to years."""
    if unit and unit not in YEARS_IN:
        raise DataError(f"{unit!r} is not one of the units years, months, weeks and days")
    return partial(parse_age, years_each=YEARS_IN.get(unit, 1))


def time_parser(unit: str) -> Callable[[str], float]:
    """A parser that converts times in `unit` to seconds. A unit such as `16 kHz` counts samples at that rate."""
    rate, form = SAMPLE_RATE.fullmatch(unit), CLOCK_FORM.fullmatch(unit)
    if unit and unit not in SECONDS_IN and not rate and not form:
        raise DataError(f"{unit!r} is not one of the units s, ms, min, h, hh:mm:ss, and a rate of samples like 16 kHz")
    seconds_each = 1 / (float(rate[1]) * (1000 if rate[2] else 1)) if rate else SECONDS_IN.get(unit, 1)
    starts_with_hours = seconds_each == SECONDS_IN["h"] or bool(form and form["hours_and_minutes"])

    def parse(text: str) -> float:
        if not unit and (own := WITH_UNIT.fullmatch(text)) and own[2] in SECONDS_IN:
            return parse_seconds(own[1], SECONDS_IN[own[2]])
        if CLOCK.fullmatch(text) and seconds_each >= 1:
            return parse_seconds(f"{text}:00" if starts_with_hours and text.count(":") == 1 else text)
        if ":" in text or (form and text != "0"):
            raise DataError(f"{text[:40]!r} is not a time in {unit or 'seconds, or like 1:02:03.5'}")
        return parse_seconds(text, seconds_each)

    return parse


def last_digit(text: str, parse: Callable[[str], float]) -> float:
    """The seconds that a time's last digit is worth, and so how far the time may have been rounded."""
    zeros = re.sub(r"\d", "0", re.sub(r"(?i)e[-+]?\d+$", "", text))
    return parse("1".join(zeros.rsplit("0", 1)))
