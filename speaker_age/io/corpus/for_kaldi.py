"""What Kaldi's utils/validate_data_dir.sh asks of a data directory, beyond what the toolkit does."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from speaker_age.errors import DataError, examples
from speaker_age.io.corpus.listed_audio import file_seconds
from speaker_age.io.corpus.manifest import Row


def _sort_alike(rows: Sequence[Row]) -> bool:
    speakers = [row.speaker for row in sorted(rows, key=lambda row: row.id)]
    return len({row.id for row in rows}) == len(rows) and speakers == sorted(speakers)


def with_kaldi_ids(rows: Sequence[Row]) -> list[Row]:
    """Start each id with its speaker, so that ids and speakers sort in the same order.

    A hyphen between them fails for speakers such as ann and ann-lee, so + and ! are tried next.
    """
    if joined := [name for name, count in Counter(row.id for row in rows).items() if count > 1]:
        raise DataError(
            f"Kaldi cannot join files into one utterance: {examples(joined)}. Keep the parts apart, as one session, "
            "with --column session=recording"
        )
    kept = [row if row.id.startswith(row.speaker) else replace(row, id=f"{row.speaker}-{row.id}") for row in rows]
    prefixed = ([replace(row, id=row.speaker + mark + row.id) for row in rows] for mark in "-+!")
    if renamed := kept if _sort_alike(kept) else next(filter(_sort_alike, prefixed), None):
        return renamed
    raise DataError(
        "Kaldi needs the ids to sort in the same order as their speakers, and no such ids can be made; take the ! "
        "out of the speakers' names"
    )


def with_known_ends(rows: Sequence[Row], problems: list[str]) -> list[Row]:
    """Fill in each open end from the file's length, since Kaldi refuses a segment that ends at -1.

    If no row is a segment, nothing changes. Unreadable audio goes to `problems`.
    """
    spans = [row.span for row in rows if row.span]
    if not any(span.start or span.end is not None for span in spans):
        return list(rows)
    ends = {}
    for source in dict.fromkeys(span.source for span in spans if span.end is None):
        try:
            ends[source] = file_seconds(source)
        except DataError as error:
            problems.append(str(error))
    ended = list(rows)
    for index, row in enumerate(rows):
        if (span := row.span) and span.end is None and span.source in ends:
            if span.start < ends[span.source]:
                ended[index] = replace(row, span=replace(span, end=ends[span.source]))
            else:
                problems.append(f"{span.source}: ends before {row.id} starts, at {span.start:g} s")
    return ended
