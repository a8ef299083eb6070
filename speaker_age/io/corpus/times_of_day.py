"""The time of day in a log's dates. A log has millions of different times, but few different days to parse."""

import re
from contextlib import suppress

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.io.corpus.dates import DAY_SECONDS, SERIALS
from speaker_age.io.formats.names import Texts

UNIX_SECONDS = 5e8  # a Unix time in 1985; only larger numbers are read as Unix time
DAY_AND_TIME = re.compile(
    rb"""^(?:
        (?:(.{6,40}?)(?:t|,?\ +|_|\ at\ ))? (\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?)(?:,\d+)?)? (?:\ ?([ap])\.?m\.?)?
        (?:\ ?(?:[a-z]{1,4}|[-+]\d\d:?\d\d|[-+]\d\d))?  # a time zone
        | (\d{8})t?(\d\d)(\d\d)(\d\d)z?
        | .*
    )$""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def split_times(cells: Texts) -> tuple[Texts, Floats]:
    """Each cell without its time of day, and that time in days; 0 where there is none. A bare time stays as it is."""
    with suppress(ValueError):
        numbers = cells.astype(float)
        for unit in (1, 1000):
            if (numbers > UNIX_SECONDS * unit).all() and (numbers < 10 * UNIX_SECONDS * unit).all():
                days, seconds = np.divmod(numbers / unit, DAY_SECONDS)
                return (days * DAY_SECONDS * unit).astype(int).astype("S13"), seconds / DAY_SECONDS
        if ((numbers >= SERIALS.start) & (numbers < SERIALS.stop)).all():
            return np.strings.partition(cells, b".")[0], numbers % 1
    text = b"\n".join(cells.tolist())
    if (b":" not in text and cells.itemsize < len("YYYYMMDDhhmmss")) or text.count(b"\n") >= len(cells):
        return cells, np.zeros(len(cells))
    day, hour, minute, second, half, *compact = map(np.array, zip(*DAY_AND_TIME.findall(text), strict=True))
    day, *clock = (usual + other for usual, other in zip((day, hour, minute, second), compact, strict=True))
    hours, minutes, seconds = ((b"0" + part).astype(float) for part in clock)
    hours = np.where(half == b"", hours, hours % 12 + 12 * (np.strings.lower(half) == b"p"))
    return np.where(day == b"", cells, day), np.minimum(
        3600 * hours + 60 * minutes + seconds, DAY_SECONDS
    ) / DAY_SECONDS
