"""The error that bad input raises, the log, and the wording that they share."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

MAX_LISTED_PROBLEMS = 100

log = logging.getLogger("speaker_age")


class DataError(ValueError):
    """Bad input. The message names the file, the place and the cause; a stage prints it and exits with 1."""

    def bare(self, place: object = None) -> "DataError":
        """Copy the error without its traceback, which would keep the audio in memory, and with any `place` in front.

        A NoSpeech stays a NoSpeech. Any other subclass becomes a plain DataError.
        """
        kind = NoSpeech if isinstance(self, NoSpeech) else DataError
        return kind(str(self) if place is None else f"{place}: {self}")


class FileError(DataError):
    """A file cannot be read or written. The message already names the file, so `blame` leaves it alone."""


class NoSpeech(DataError):
    """The audio can be read, but holds no speech, or too little to use."""


class Examples(str):
    """Text that names the first few of `items`.

    It keeps them all, so that a recipe's file of warnings can list them.
    """

    items: Collection[object]


def examples(items: Collection[object], most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    shown = ", ".join(str(item) for item in islice(items, most))
    words = Examples(shown if len(items) <= most else f"{shown} and {len(items) - most} more")
    words.items = items
    return words


def raise_problems(problems: Sequence[str], advice: str = "") -> None:
    """Raise one error that lists the problems, if there are any, so that one run shows them all."""
    if not problems:
        return
    lines = list(problems[:MAX_LISTED_PROBLEMS])
    if len(problems) > len(lines):
        lines.append(f"and {len(problems) - len(lines)} more")
    message = lines[0] if len(problems) == 1 else "\n  ".join([f"{len(problems)} problems:", *lines])
    raise DataError(f"{message}\n{advice}".rstrip())


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Put a file or key in front of an error from code that knows only arrays."""
    try:
        yield
    except FileError:
        raise
    except DataError as error:
        raise error.bare(place) from None
