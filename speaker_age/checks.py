"""Checks of the values that come from users, in options or in Python. The kernels check nothing themselves.

Nothing is converted by a guess: True is not a number, "1" is not a number, and "no" is not False.
"""

import calendar
import datetime
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from speaker_age.arrays import Bools, Floats
from speaker_age.errors import DataError
from speaker_age.limits import LARGEST_VALUE, MAX_AGE

YEARS = range(1800, 2200)  # the years that a date may have


def _is_number(kind: type, family: type = Real) -> bool:
    return issubclass(kind, family) and not issubclass(kind, bool | np.timedelta64)


def check_number(
    name: str,
    value: Any,
    least: float = -math.inf,
    most: float = math.inf,
    *,
    least_open: bool = False,
    most_open: bool = False,
) -> None:
    """With `least_open` or `most_open`, that limit itself is refused."""
    is_inside = _is_number(type(value)) and math.isfinite(value) and least <= value <= most
    if not is_inside or (least_open and value == least) or (most_open and value == most):
        ends = [f"above {least:g}" if least_open else f"of at least {least:g}"] * math.isfinite(least)
        ends += [f"below {most:g}" if most_open else f"at most {most:g}"] * math.isfinite(most)
        raise DataError(f"{name}: {value!r} is not a finite number {' and '.join(ends)}".rstrip())


def check_count(name: str, value: Any, least: int, most: float = math.inf) -> None:
    if not _is_number(type(value), Integral) or not least <= value <= most:
        end = f" to {most:g}" if math.isfinite(most) else ""
        raise DataError(f"{name}: {value!r} is not a whole number from {least}{end}")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise DataError(f"{name}: {value!r} is neither True nor False")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{name}: {value!r} is not one of {', '.join(map(repr, choices))}")


def check_type(name: str, value: Any, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise DataError(f"{name}: must be {wanted}, and is of the type {type(value).__name__}")


def check_fields(settings: Any) -> None:
    """Check each bool, int and float field of a dataclass. Numbers must not be negative."""
    for field in fields(settings):
        value = getattr(settings, field.name)
        if field.type is bool:
            check_flag(field.name, value)
        elif field.type is int:
            check_count(field.name, value, 0)
        elif field.type is float:
            check_number(field.name, value, 0)


def as_year(date: datetime.date) -> float:
    """The start of that day, as a fractional year."""
    return date.year + (date.timetuple().tm_yday - 1) / (365 + calendar.isleap(date.year))


def checked_time(name: str, value: Any) -> float:
    """A time in years, from a date of Python, NumPy or pandas, a fractional year, or an age."""
    day = value.astype("datetime64[D]").item() if isinstance(value, np.datetime64) else value
    if isinstance(day, datetime.date) and day.year in YEARS:  # the year of pandas' NaT is NaN
        return as_year(day)
    if _is_number(type(value)) and (0 <= value <= MAX_AGE or YEARS.start <= value < YEARS.stop):
        return float(value)
    raise DataError(
        f"{name}: {value!r} is not a date or a year from {YEARS.start} to {YEARS[-1]}, such as 2024.5, nor an age from "
        f"0 to {MAX_AGE}. For Unix time, give datetime.date.fromtimestamp(seconds)"
    )


def _as_array(name: str, values: Any) -> np.ndarray:
    if np.ma.is_masked(values):
        raise DataError(f"{name}: has masked entries; leave them out")
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name}: not an array of numbers: {error}") from None


def _check_shape(name: str, array: np.ndarray, *shape: int | None) -> None:
    fits = array.ndim == len(shape) and all(size in (None, own) for size, own in zip(shape, array.shape, strict=True))
    if not fits or not array.size:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise DataError(f"{name}: the shape is {list(array.shape)}, and must be [{wanted}] and not empty")


def checked_array(
    name: str,
    values: ArrayLike,
    *shape: int | None,
    dtype: type = np.float32,
    gaps: bool = False,
    infinite: bool = False,
) -> Floats:
    """None in `shape` allows any size. `gaps` allows NaN or None for an unknown value; `infinite` allows infinities."""
    array = _as_array(name, values)
    kinds = set(map(type, array.flat)) - {type(None)} if array.dtype == object else {array.dtype.type}
    if others := sorted(kind.__name__ for kind in kinds if not _is_number(kind)):
        raise DataError(f"{name}: not an array of numbers: it holds the type {others[0].rstrip('_')}")
    _check_shape(name, array, *shape)
    known = array = array.astype(float) if array.dtype == object else array
    known = np.where(np.isnan(known), 0, known) if gaps else known
    known = np.where(np.isinf(known), 0, known) if infinite else known
    if not -LARGEST_VALUE < float(known.min()) <= float(known.max()) < LARGEST_VALUE:
        raise DataError(f"{name}: holds a NaN, an infinity or a number above {LARGEST_VALUE:g}")
    return array.astype(dtype, copy=False)


def checked_samples(name: str, samples: ArrayLike) -> Floats:
    array = _as_array(name, samples)
    if array.dtype.kind in "iu":
        raise DataError(f"{name}: holds integers; scale them to lie between -1 and 1, as int16 samples / 32768")
    if array.ndim != 1:
        raise DataError(f"{name}: the shape is {list(array.shape)}, and must be that of one channel, [samples]")
    return checked_array(name, array, None)


def checked_lapses(lapses: ArrayLike, count: int, gaps: bool = True) -> Floats:
    years = checked_array("lapses", lapses, count, dtype=float, gaps=gaps)
    if (longest := np.nan_to_num(np.abs(years)).max()) > len(YEARS):
        raise DataError(f"lapses: {longest:g} is more than {len(YEARS)} years; are they in days or in seconds?")
    return years


def checked_ages(ages: ArrayLike | None, count: int) -> Floats:
    """The ages in years, with NaN where unknown. As in a table, an age of 0 is unknown."""
    years = np.zeros(count) if ages is None else checked_array("ages", ages, count, dtype=float, gaps=True)
    if len(wrong := years[(years < 0) | (years > MAX_AGE)]):
        raise DataError(f"ages: {wrong[0]:g} is not between 0 and {MAX_AGE}; an unknown age is NaN")
    return np.where(years > 0, years, np.nan)


def checked_sides(name: str, sides: Any, count: int) -> list[list[str]]:
    """Numbers or categories as text, for the enrolment and for the test of each trial. None and NaN become ""."""
    if (values := np.array(sides, object)).shape != (2, count):
        raise DataError(f"{name}: give two lists of {count} values, for the enrolments and for the tests")
    return [["" if value is None or value != value else str(value) for value in side] for side in values]


def check_list(name: str, items: Any) -> None:
    if isinstance(items, str | bytes | Mapping) or not hasattr(items, "__getitem__") or getattr(items, "ndim", 1) == 0:
        raise DataError(f"{name}: must be a list, and is of the type {type(items).__name__}")
    if not len(items):
        raise DataError(f"{name}: the list is empty")


def checked_frames(name: str, recordings: Sequence[ArrayLike], dim: int | None) -> list[Floats]:
    check_list(name, recordings)
    dim = dim or checked_array(f"{name}[0]", next(iter(recordings)), None, None).shape[1]
    return [checked_array(f"{name}[{index}]", frames, None, dim) for index, frames in enumerate(recordings)]


def checked_names(name: str, names: Sequence[str], count: int | None, gaps: bool = False) -> np.ndarray:
    """Text or whole numbers, as text. With `gaps`, "" is an unknown value."""
    check_list(name, names)
    array = names if isinstance(names, np.ndarray) else np.array(names, object)  # else NaN would become "nan"
    _check_shape(name, array, count)
    for kind in set(map(type, array)) if array.dtype == object else {array.dtype.type}:
        if not issubclass(kind, str) and not _is_number(kind, Integral):
            raise DataError(f"{name}: must hold text or whole numbers, and holds the type {kind.__name__}")
    texts = array.astype(str, copy=False)
    if not gaps and (texts == "").any():
        raise DataError(f"{name}[{(texts == '').argmax()}]: is blank")
    return texts


def checked_flags(name: str, values: ArrayLike, count: int) -> Bools:
    """As in a table, 1 and 0 stand for True and False."""
    array = _as_array(name, values)
    _check_shape(name, array, count)
    if array.dtype == object and all(isinstance(value, Real | np.bool_) for value in array):
        array = array.astype(float)
    if array.dtype.kind not in "biuf" or not np.isin(array, (0, 1)).all():
        raise DataError(f"{name}: must hold True and False, or 1 and 0, and nothing else")
    return array == 1


def checked_labels(is_target: ArrayLike, count: int) -> Bools:
    labels = checked_flags("is_target", is_target, count)
    if labels.all() or not labels.any():
        raise DataError("is_target: must hold both True and False")
    return labels
