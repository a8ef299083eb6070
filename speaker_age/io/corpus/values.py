"""The values in tables and manifests, as people type them. A parser gives None for "unknown"."""

import math
import re
from collections.abc import Callable

from speaker_age import limits
from speaker_age.checks import YEARS
from speaker_age.errors import DataError

UNKNOWN = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "unknown", "-", "?"})
GENDER_SPELLINGS = dict.fromkeys(("m", "male", "man"), "m") | dict.fromkeys(("f", "female", "woman"), "f")
COMMON_VOICE_GENDERS = {"male_masculine": "m", "female_feminine": "f"}
OTHER_GENDERS = re.compile(
    r"other|diverse|non.?binary|intersex|transgender|do.not.wish.to.say|prefer.not.to.say|unspecified|undisclosed"
)
AGE_BAND = re.compile(
    r"teens|(twen|thir|fou?r|fif|six|seven|eigh|nine)ties|\d0'?s|\d\d? ?(-|\u2013|to) ?\d\d|\d\d ?\+|[<>] ?\d\d",
    re.IGNORECASE,
)
ROLES = ("ageing", "impostor", "cohort", "background")
ROLE_SPELLINGS = {role: role for role in ROLES} | {"aging": "ageing", "imposter": "impostor"}
FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y"), True) | dict.fromkeys(("0", "0.0", "false", "no", "n"), False)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
CLOCK = re.compile(r"\d{1,4}(:[0-5]\d){1,2}([.,]\d{1,9})?", re.ASCII)  # 1:02:03.5, or 62:03.5


def is_unknown(text: str) -> bool:
    return text.lower() in UNKNOWN


def parse_number(text: str, what: str) -> float:
    """Read a number with a decimal point or a decimal comma. `what` names the expected value in the error."""
    if len(text) > 40 or not NUMBER.fullmatch(text) or not math.isfinite(number := float(text.replace(",", "."))):
        raise DataError(f"{text[:40]!r} is not {what}")
    return number


def format_number(number: float) -> str:
    return f"{number:.6f}".rstrip("0").rstrip(".")


def parse_age(text: str, years_each: float = 1) -> float | None:
    what = "an age in years" if years_each == 1 else "an age"
    age = 0 if is_unknown(text) else years_each * parse_number(text, f"{what} (an unknown age is NA)")
    if not 0 <= age <= limits.MAX_AGE:
        hint = "is it a year?" if int(age) in YEARS else "an unknown age is NA"
        raise DataError(f"the age {text} is not between 0 and {limits.MAX_AGE}; {hint}")
    return age or None


def parse_seconds(text: str, seconds_each: float = 1) -> float:
    """Seconds, from a number of units of `seconds_each`, or from a clock time such as 1:02:03.5."""
    if CLOCK.fullmatch(text):
        parts = reversed(text.replace(",", ".").split(":"))
        seconds = round(sum(float(part) * 60**place for place, part in enumerate(parts)), 9)
    elif seconds_each == 1:
        seconds = parse_number(text, "a time in seconds")
    else:
        seconds = round(seconds_each * parse_number(text, "a number"), 9)
    if not 0 <= seconds <= 3600 * limits.MAX_RECORDING_HOURS:
        raise DataError(f"the time {text} is not between 0 s and {limits.MAX_RECORDING_HOURS} hours")
    return seconds


def parse_times(
    start_text: str,
    end_text: str,
    parse_start: Callable[[str], float] = parse_seconds,
    parse_end: Callable[[str], float] = parse_seconds,
) -> tuple[float, float | None]:
    """A start and an end. As in Kaldi, an end of -1 is the end of the recording."""
    start = 0.0 if is_unknown(start_text) else parse_start(start_text)
    end = None if is_unknown(end_text) or re.fullmatch(r"-1([.,]0*)?", end_text) else parse_end(end_text)
    if end is not None and end <= start:
        raise DataError(f"the end, {end_text}, is not after the start, {start_text or 0}")
    return start, end


def parse_gender(text: str) -> str | None:
    gender = GENDER_SPELLINGS.get(text.lower()) or COMMON_VOICE_GENDERS.get(text.lower())
    if not gender and not is_unknown(text) and not OTHER_GENDERS.fullmatch(text.lower()):
        raise DataError(f"{text!r} is not a gender: write m, f, or NA for any other or none")
    return gender


def parse_role(text: str) -> str | None:
    if text.lower() not in ROLE_SPELLINGS and not is_unknown(text):
        raise DataError(f"{text!r} is not a role: write one of {', '.join(ROLES)}")
    return ROLE_SPELLINGS.get(text.lower())


def parse_flag(text: str) -> bool:
    if text.lower() not in FLAGS and not is_unknown(text):
        raise DataError(f"{text!r} is neither 1 nor 0")
    return FLAGS.get(text.lower(), False)


def parse_channel(text: str) -> str:
    """As "1", "2" and so on, or "mix"."""
    name = text.lower().removesuffix(".0")
    name = {"a": "1", "left": "1", "b": "2", "right": "2"}.get(name, name)
    if not re.fullmatch(r"mix|[1-9][0-9]{0,3}", name):
        raise DataError(f"{text!r} is not a channel: write A or B, a number from 1 up, or mix")
    return name


def parse_id(text: str) -> str:
    if len(text.split()) != 1:
        raise DataError(f"expected one id, without spaces, not {text[:80]!r}")
    if not text.isprintable() and re.search(r"[\x00-\x1f\u200b]", text):
        raise DataError(f"the id {text[:80]!r} holds an invisible character")
    if len(text.encode()) > limits.MAX_ID_BYTES:
        raise DataError(f"an id is longer than {limits.MAX_ID_BYTES} bytes")
    return text
