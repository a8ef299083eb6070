"""Lists as they stand in a sentence."""

from collections.abc import Iterable


def in_a_row(phrases: Iterable[str], word: str = "and") -> str:
    """As `a, b and c`."""
    *others, last = phrases
    return f"{', '.join(others)} {word} {last}" if others else last
