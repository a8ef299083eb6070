"""Dates as people and spreadsheets write them, as fractional years. A whole column tells how to read 01/02/2003."""

import calendar
import datetime
import re
import time
from collections.abc import Collection, Iterable, Mapping
from itertools import compress

import numpy as np

from speaker_age.arrays import Bools
from speaker_age.checks import YEARS, as_year
from speaker_age.errors import DataError
from speaker_age.io.corpus.values import NUMBER, is_unknown
from speaker_age.io.formats.text import SERIAL_ZERO
from speaker_age.protocol.clock import LAPSE_DECIMALS, Day
from speaker_age.protocol.lookup import look_up

DAY_FIRST, MONTH_FIRST = ORDERS = ("day-first", "month-first")
CHOOSE_BY_OPTION = f"give --date-order {DAY_FIRST} or --date-order {MONTH_FIRST}"
EXPECTED = "a year such as 1974 or 1974.5, or a date such as 1974-06-30"
MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:size]: month for month, name in enumerate(MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
SERIALS = range(YEARS.stop, 73_051)  # the day numbers in which spreadsheets store dates, 1906 to 2099
UNIX_ZERO, DAY_SECONDS = datetime.date(1970, 1, 1), 86_400

WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
TIME = r"(?:(?:t|,? |[_:]| at )\d\d?(?::\d\d|\.\d\d|\d{3}|h| ?[ap]m).*)?"
GAP = r"[-/., ]{0,2}"
DAY, MONTH, YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})", r"(?P<year>\d{4})"
ONE_WAY = [
    re.compile(WEEKDAY + form + TIME, re.ASCII)
    for form in (
        rf"{YEAR}[-/.:_] ?(?P<month>\d\d?)[-/.:_] ?{DAY}(?:\.|z|[t ]\d.*)?",
        rf"{YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\d{{6}}|\.0)?",
        rf"{YEAR}[-/](?P<month>0\d|1[0-2])",
        rf"(?P<month>\d\d?)[-/]{YEAR}",
        rf"(?:{DAY}(?: of)?{GAP})?{MONTH}{GAP}{YEAR}",
        rf"{MONTH}{GAP}{DAY}[-/., ]{{1,2}}{YEAR}",
        rf"{YEAR}{GAP}{MONTH}{GAP}{DAY}",
        rf"{MONTH} {DAY} \d\d:\d\d:\d\d (?:[a-z]{{3,4}} )?{YEAR}",  # the command `date`
    )
]
TWO_WAYS = re.compile(rf"{WEEKDAY}(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?{YEAR}{TIME}", re.ASCII)
ISO_DAY = re.compile(r"\d{4}-\d\d-(\d\d)")
FEWEST_CONVERTED = 3  # with fewer dates, every day may be 12 or under by chance, and not because of a swap
SHORT_YEAR = re.compile(rf"(?:\d\d?[-/. ])?(?:\d\d?[-/.]|[a-z]{{3,9}}[-/. ](?:\d\d?, )?)\d\d{TIME}", re.ASCII)


class OrderUnknown(DataError):
    """A column's dates could have the day or the month first. This is reported once, and not for every row."""


def end_of_today() -> float:
    """The end of today in UTC, as a fractional year. A date that is today in any time zone is not later."""
    return as_year(datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(1))


def parse_date(text: str) -> float:
    """Read a single date, such as an option's value, with no column to show the order of day and month."""
    if (year := DateColumn([text], choose="write it as 1974-06-30").parse(text)) is None:
        raise DataError(f"{text[:80]!r} is not {EXPECTED}")
    return year


def format_date(years: float) -> str:
    """Write a date as 1974-06-30 if it was given to the day, and otherwise in years, as 1974 or 1974.5."""
    return _nearest_day(years).isoformat() if _is_written_day(years) else f"{round(years, 2):g}"


def with_day_sessions(
    sessions: Mapping[str, str], utt2spk: Mapping[str, str], dates: Mapping[str, float]
) -> dict[str, str]:
    """Add sessions to `sessions`, so that a speaker's recordings of one day share a session.

    If those recordings name exactly one session, the others join it. Otherwise, the unnamed ones get the date as their
    session.
    """
    days: dict[tuple[str, float], list[str]] = {}
    for name, date in compress(dates.items(), _may_share_day(utt2spk, dates).tolist()):
        if isinstance(date, Day) and name in utt2spk:
            days.setdefault((utt2spk[name], date), []).append(name)
    found: dict[str, str] = {}
    for (_, date), names in days.items():
        if len(names) > 1:
            named = {sessions[name] for name in names if name in sessions}
            found |= dict.fromkeys(names, named.pop() if len(named) == 1 else _nearest_day(date).isoformat())
    return found | dict(sessions)


def _may_share_day(utt2spk: Mapping[str, str], dates: Mapping[str, float]) -> Bools:
    """Marks each date that its speaker has more than once. A clash of hashes may mark a few others too."""
    hashes = np.fromiter(map(hash, zip(look_up(utt2spk, dates, ""), dates.values(), strict=True)), np.int64, len(dates))
    ranked = np.sort(hashes)
    return np.isin(hashes, ranked[1:][ranked[1:] == ranked[:-1]])


def _nearest_day(years: float) -> datetime.date:
    year = int(years)
    return datetime.date(year, 1, 1) + datetime.timedelta(round((years - year) * (365 + calendar.isleap(year))))


def _is_written_day(years: float) -> bool:
    """Whether a fractional year such as 2004.497268 is an exact day. The 1st is not, as it may mean the whole month."""
    if round(years, 3) == years:
        return False
    day = _nearest_day(years)
    return day.day > 1 and abs(as_year(day) - years) < 10.0**-LAPSE_DECIMALS


def _plain(text: str) -> str:
    return " ".join(text[:80].lower().split())


def _number(text: str) -> float:
    """The text as a number, or 0 if it is not one."""
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else 0


def _orders_shown(texts: Iterable[str]) -> dict[str, str]:
    """For day-first and for month-first, a date that proves that order, as 25/12/2004 proves day-first."""
    shown: dict[str, str] = {}
    for text in texts:
        if match := TWO_WAYS.fullmatch(_plain(text)):
            first, second = int(match["first"]), int(match["second"])
            if min(first, second) <= 12 < max(first, second):
                shown.setdefault(DAY_FIRST if first > 12 else MONTH_FIRST, text)
    return shown


def _refuse_half_converted(texts: Iterable[str]) -> None:
    """Refuse dates that a month-first spreadsheet has mangled, or the reverse.

    Such a spreadsheet leaves 25/12/2004 as text, but converts 05/12/2004 to 2004-05-12, with the day and month swapped.
    """
    converted, left = [], []
    for text in texts:
        if iso := ISO_DAY.match(text):
            converted.append(text)
            if int(iso[1]) > 12:
                return
        elif match := TWO_WAYS.fullmatch(_plain(text)):
            left.append(text)
            if max(int(match["first"]), int(match["second"])) <= 12:
                return
    if left and len(converted) >= FEWEST_CONVERTED:
        raise DataError(
            f"all the dates that could have the day or the month first are written like {converted[0]}, and the "
            f"others like {left[0]}, so a spreadsheet may have swapped their day and month. Check them, and write "
            "them all as 1974-06-30"
        )


class DateColumn:
    """Reads the dates of one column. `choose` tells the user how to give `order`."""

    def __init__(
        self,
        texts: Collection[str],
        order: str | None = None,
        choose: str = CHOOSE_BY_OPTION,
        serial_zero: datetime.date = SERIAL_ZERO,
    ) -> None:
        _refuse_half_converted(texts)
        shown = {} if order else _orders_shown(texts)
        if len(shown) > 1:
            raise DataError(
                f"{shown[DAY_FIRST]} has the day first, and {shown[MONTH_FIRST]} the month; write them all one way, "
                "best as 1974-06-30"
            )
        self.order, self._choose = order or next(iter(shown), None), choose
        self._serial_zero = serial_zero
        self.marks = {match["mark"] for text in texts if (match := TWO_WAYS.fullmatch(_plain(text)))}
        # In a column of years, 19744 is a typo, and not a spreadsheet's day number.
        self._has_years = any(YEARS.start <= _number(text) < YEARS.stop for text in texts)

    def parse(self, text: str) -> float | None:
        """The date as a fractional year, or None if it is unknown. The result is a Day if the text gives the day."""
        if is_unknown(text) or text in ("0", "0.0"):
            return None
        if YEARS.start <= (number := _number(text)) < YEARS.stop:
            return Day(number) if _is_written_day(number) else number
        try:
            date, has_day = self._date(text, number)
        except (KeyError, ValueError) as error:
            if isinstance(error, DataError):
                raise
            order = f", written {self.order}" if self.order and TWO_WAYS.fullmatch(_plain(text)) else ""
            raise DataError(f"{text[:80]!r} is not {EXPECTED}{order}") from None
        return Day(as_year(date)) if has_day else as_year(date)

    def _date(self, text: str, number: float) -> tuple[datetime.date, bool]:
        """The date, and whether the text gives the day."""
        plain, has_day = _plain(text), True
        if SERIALS.start <= number < SERIALS.stop and not self._has_years and text[0] != "0":  # 041225 is no serial
            return self._serial_zero + datetime.timedelta(int(number)), True
        for seconds in (number, number / 1000):
            if 5e8 < seconds < time.time() + DAY_SECONDS:  # Unix time, from 1985
                return UNIX_ZERO + datetime.timedelta(seconds // DAY_SECONDS), True
        if match := TWO_WAYS.fullmatch(plain):
            day, month = int(match["first"]), int(match["second"])
            if self.order == MONTH_FIRST:
                day, month = month, day
            elif not self.order and match["mark"] != "." and 1 <= min(day, month) < max(day, month) <= 12:
                raise OrderUnknown(
                    f"{text} could have the day or the month first, and no other date shows which; {self._choose}"
                )
        elif match := next(filter(None, (form.fullmatch(plain) for form in ONE_WAY)), None):
            has_day = bool(match.groupdict().get("day"))
            day = int(match["day"]) if has_day else 1
            month = int(match["month"]) if match["month"].isdigit() else MONTHS[match["month"]]
        elif SHORT_YEAR.fullmatch(plain) and not number:
            raise DataError(f"{text[:80]!r} does not say its century; save the dates with years of four digits")
        if not match or int(match["year"]) not in YEARS:
            raise ValueError
        return datetime.date(int(match["year"]), month, day), has_day


def date_columns(
    columns: Mapping[str, Collection[str]],
    titles: Mapping[str, str],
    order: str | None = None,
    serial_zero: datetime.date = SERIAL_ZERO,
) -> dict[str, DateColumn]:
    """A reader for each date column of one table.

    If a column's dates do not show whether the day comes first, its title may, as in (DD/MM/YYYY). So may another
    column that is written with the same separators.
    """
    readers = {}
    for name, texts in columns.items():
        try:
            readers[name] = DateColumn(texts, order, serial_zero=serial_zero)
        except DataError as error:
            raise DataError(f"the column {titles[name]}: {error}") from None
        if not readers[name].order and (form := re.search(r"(dd\W?mm|mm\W?dd)\W?yy", titles[name].lower())):
            readers[name].order = DAY_FIRST if form[0].startswith("d") else MONTH_FIRST
    settled = [reader for reader in readers.values() if reader.order]
    for reader in readers.values():
        if len(orders := {other.order for other in settled if other.marks & reader.marks}) == 1:
            reader.order = orders.pop()
    return readers
