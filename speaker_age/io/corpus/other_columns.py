"""Columns that a reader does not know, but that could change which audio, person or time is meant.

Nothing here chooses how to read a column. A column that shows these signs is refused until the user says what it is.
These signs are in the table itself; listed_audio.py has those that need the audio.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from speaker_age.errors import DataError
from speaker_age.io.audio.sources import RAW_FORMATS
from speaker_age.io.corpus import values
from speaker_age.io.corpus.dates import ORDERS, DateColumn
from speaker_age.io.formats.titles import SECONDS_IN, UNIT_WORDS, YEARS_IN, title_words

AUDIO_SUFFIXES = {
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".sph", ".nist", ".wv1", ".wv2"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64"),
    *(".m4a", ".aac", ".wma", ".amr", ".mp4", ".webm", ".3gp", ".3gpp", ".3ga", ".3g2", ".awb", ".m4b", ".mov"),
    *(".mka", ".mkv", ".weba", ".spx", ".mp2", ".ac3", ".wv", ".ape", ".dss"),
    *RAW_FORMATS,
}
CELLS_JUDGED = 200  # distinct cells of a column
FIRST_FIGURE = re.compile(r"\W*(pt|ca\W*|about |from )?\d", re.IGNORECASE)
STRETCH = re.compile(r"\W*\d[\d.,:]*( ?[-\u2013;>]+ ?| to |,? )\d.*")
YEAR = re.compile(r"(19|20)\d\d")
# Words that leave a title's meaning as it is: speaker_name, date2 and corrected_age are a speaker, a date and an age.
QUALIFIERS = (
    "id name no nr num number code label index of in at the corrected correct true actual real new old original orig "
    "alt other second final estimated rec recording recorded audio interview"
)
# A column of numbers with one of these words in its title is not a time within a recording.
NOT_OF_A_SPAN = f"dc utc tz timezone db hz khz freq date age front back {' '.join(YEARS_IN)}"
# The same holds for these words, unless the title also has a word for a start or an end.
OTHER_QUANTITY = (
    "snr noise level gain loudness rt f pitch rate bits bitrate bandwidth size channels score quality "
    "rating votes count id no nr num number catalogue studio room mic microphone tape reel disc track box shelf take"
)
ENROLMENT = re.compile("enrol|template")
NOT_OF_THE_RECORDING = re.compile(
    r"digiti[sz]|upload|download|modif|transcri|added|updated|processed|export|consent|catalog|interviewer"
)
GLUED = re.compile(  # words that count inside another, as in startpos
    r"start|beginn?(?!ing)|onset|offset|(end|stop)(?=time|pos|point|sec|ms|frame|sample)|[开開]始|结束|終了"
)


@dataclass(frozen=True)
class Column:
    place: int
    title: str
    cells: Sequence[str]


def _words(title: str) -> set[str]:
    return {part for word in title_words(title) for part in GLUED.sub(r" \g<0> ", word).split()}


def has_word(title: str, words: str) -> bool:
    return not _words(title).isdisjoint(words.split())


def has_only(title: str, words: str) -> bool:
    """Whether all of the title's meaningful words are among `words`: `signal to noise` does not match `to`."""
    rest = _words(title) - UNIT_WORDS - {*QUALIFIERS.split(), *words.split()}
    return has_word(title, words) and all(map(str.isdigit, rest))


def names_other_quantity(title: str) -> bool:
    """Whether the title names something other than a time in a recording. `tape` does, but `tape in` does not."""
    return has_word(title, NOT_OF_A_SPAN) or (has_word(title, OTHER_QUANTITY) and not has_word(title, "in out from to"))


def _is_date(text: str) -> bool:
    for order in ORDERS:
        with suppress(DataError):
            return DateColumn([], order).parse(text) is not None
    return False


def _is_numeric(text: str) -> bool:
    """Whether the text is mainly numbers, as 12, 1:30, 2.5 s, 3 to 5, [[1, 2]], PT1M30S and ca. 40 are."""
    words = set(title_words(text[:200])) - UNIT_WORDS - {"about", "from"}
    return (
        bool(FIRST_FIGURE.match(text))
        and not _is_audio_file(text)
        and all(word.isdigit() or len(word) <= 3 for word in words)
    )


def is_figure(text: str) -> bool:
    """Whether the text is a number, a time, a date, or several of these."""
    return _is_numeric(text) or _is_date(text)


def _is_time(text: str) -> bool:
    """Whether the text could be a time within a recording: numeric, but not a date or a Unix time."""
    return _is_numeric(text) and not _is_written_date(text) and not _is_unix_time(text)


def _is_unix_time(text: str) -> bool:
    return len(text.partition(".")[0]) >= 10 and _is_date(text)


def _is_written_date(text: str) -> bool:
    return not values.NUMBER.fullmatch(text) and _is_date(text)


def _is_flag(text: str) -> bool:
    return text.lower() in (*values.FLAGS, "x")


def _is_name(text: str) -> bool:
    return text.lower() not in ("yes", "no", "true", "false")


def _is_audio_file(text: str) -> bool:
    _, dot, suffix = text.rpartition(".")
    return dot + suffix.lower() in AUDIO_SUFFIXES


def kind_of(text: str) -> str:
    """Roughly what a cell holds, to tell a row from a heading."""
    return "audio" if _is_audio_file(text) else "figure" if is_figure(text) else "words"


def _is_bare_time(text: str) -> bool:
    """A time without a colon, which therefore is not a time of day."""
    return ":" not in text and _is_time(text)


def _is_age(text: str) -> bool:
    return _is_time(text) and not values.AGE_BAND.fullmatch(text)


def _holds_year(text: str) -> bool:
    return len(text) >= 4 and is_figure(text)


PERSON = "speaker spk spkr talker person participant subject user customer who sprecher locuteur hablante"
START = "start starts begin beg beginning onset offset stime btime anfang beginn début debut inicio início inizio"
END = "end ends stop finish until till etime ende einde slut fim"
# Each sign is the column that it suggests, a test of the title, the words for that test, and a test of the cells.
Sign = tuple[str, Callable[[str, str], bool], str, Callable[[str], object]]
SPAN_SIGNS: list[Sign] = [
    ("start", has_word, f"{START} начало 开始 開始", _is_time),
    ("end", has_word, f"{END} конец 结束 終了", _is_time),
    ("start", has_only, "from in t st tc timecode skip seek trim cut pos position ini von de desde van", _is_time),
    ("end", has_only, "to out et bis fin fine hasta tot", _is_time),
    ("start", has_only, "time timestamp zeit", _is_bare_time),
    ("start", has_word, "span spans segment segments interval vad time times timestamps excerpt", STRETCH.fullmatch),
]
SIGNS: list[Sign] = [
    *((name, has_only, PERSON, _is_name) for name in ("speaker", "user", "side")),
    ("session", has_only, "session sitting", bool),
    ("label", has_word, "impostor imposter fraud genuine target", _is_flag),
    ("birth_year", has_word, "birth born dob birthdate geburtsjahr geburtsdatum naissance nacimiento", _holds_year),
    ("age", has_word, "age ages aged alter âge edad età leeftijd", _is_age),
    ("age", has_only, "years months", _is_age),
    ("date", has_word, "time", _is_unix_time),
    ("date", has_word, "date dates year yr month recorded when timestamp datetime", _holds_year),
    ("date", has_word, "datum jahr aufnahme aufnahmedatum année fecha año", _holds_year),
]
ROW_FILTERS = "exclude excluded include included use keep skip ignore discard valid invalid"


def mostly(fits: Callable[[str], object], cells: Sequence[str]) -> bool:
    """Whether at least half of a column's known values fit."""
    known = list(islice((cell for cell in dict.fromkeys(cells) if not values.is_unknown(cell)), CELLS_JUDGED))
    return bool(known) and 2 * sum(bool(fits(cell)) for cell in known) >= len(known)


def could_hold(name: str, cells: Sequence[str]) -> bool:
    """Whether any cell suits the column `name`: a column `from` may hold towns, and `recorded` a place."""
    distinct = dict.fromkeys(cells)
    if name in ("start", "end", "duration"):
        return any(re.search(r"\d", cell) and not (_is_written_date(cell) or _is_unix_time(cell)) for cell in distinct)
    if name == "path":
        return any("/" in cell or "\\" in cell or _is_audio_file(cell) for cell in distinct)
    return name != "date" or any(map(is_figure, distinct))


def chooses_rows(column: Column) -> bool:
    """Whether the column marks rows to keep or to drop, as a column `exclude` does."""
    return has_only(column.title, ROW_FILTERS) and len(set(column.cells)) > 1 and mostly(_is_flag, column.cells)


def gives_units(column: Column) -> bool:
    """Whether the column gives units, as `age_unit` does, and some row's unit is not the usual seconds or years."""
    return has_only(column.title, "unit units age time start end duration") and any(
        (SECONDS_IN | YEARS_IN).get(cell.lower()) != 1 for cell in set(column.cells) if cell.lower() in UNIT_WORDS
    )


def could_be(column: Column, found: Collection[str]) -> Iterator[str]:
    """The columns that an unknown one might be, in a table that has the columns `found`."""
    title, cells = column.title, column.cells
    if not has_word(title, NOT_OF_A_SPAN):
        yield from (name for name, has, words, fits in SPAN_SIGNS if has(title, words) and mostly(fits, cells))
    if mostly(_is_audio_file, cells):
        yield "path"
    if "enrolment_date" in found and ENROLMENT.search(title.lower()) and mostly(_is_written_date, cells):
        yield "enrolment_date"
    if NOT_OF_THE_RECORDING.search(title.lower()):
        return
    for name, has, words, fits in SIGNS:
        # Next to a column `age`, age_of_first_exposure is about something else, but corrected_age is a rival.
        if (has_only if name in found else has)(title, words) and mostly(fits, cells):
            yield name
    if "date" not in found and mostly(_is_written_date, cells):
        yield "date"
    if "date" not in found and "age" not in found and mostly(YEAR.fullmatch, cells):
        yield "date"


def first_disagreement(name: str, columns: Mapping[str, Sequence[str]], other: Sequence[str]) -> int | None:
    """The first row in which a second column for `name` says something that the column in use does not."""
    names_people = name in ("speaker", "user", "side", "session")
    theirs_of: dict[str, str] = {}
    ours_of: dict[str, str] = {}
    for row, (ours, theirs) in enumerate(zip(columns[name], other, strict=True)):
        if values.is_unknown(theirs):
            continue
        if name == "session" and "speaker" in columns:  # a session's name is unique only within its speaker
            ours, theirs = (f"{columns['speaker'][row]}\n{session}" for session in (ours, theirs))
        if names_people:  # two columns agree if they group the rows alike; one person may be on both sides
            agrees = theirs_of.setdefault(ours, theirs) == theirs
            agrees = agrees and (name == "side" or ours_of.setdefault(theirs, ours) == ours)
        elif name == "gender":
            agrees = ours[:1].lower() == theirs[:1].lower()
        elif name in ("start", "end", "duration"):
            agrees = ours == theirs
        elif name == "age":  # in whole years
            agrees = ours.partition(".")[0] == theirs.partition(".")[0]
        else:  # 2004 agrees with 25/12/2004, and a.wav with tapes/a.wav
            agrees = _spaced(theirs) in _spaced(ours) or (bool(ours) and _spaced(ours) in _spaced(theirs))
        if not agrees:
            return row
    return None


def _spaced(text: str) -> str:
    return f" {' '.join(title_words(text))} "
