"""Columns that a reader does not know, but that could change which audio, person or time is meant.

Nothing here chooses how to read a column. A column that shows these signs is refused until the user says what it is.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from speaker_age.errors import DataError
from speaker_age.io.audio.sources import RAW_FORMATS
from speaker_age.io.corpus import values
from speaker_age.io.corpus.dates import DAY_FIRST, MONTH_FIRST, DateColumn
from speaker_age.io.formats.titles import UNIT_WORDS, YEARS_IN, title_words

AUDIO_SUFFIXES = {
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".sph", ".nist", ".wv1", ".wv2"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64"),
    *(".m4a", ".aac", ".wma", ".amr", ".mp4", ".webm", ".3gp", ".3gpp", ".3ga", ".3g2", ".awb", ".m4b", ".mov"),
    *(".mka", ".mkv", ".weba", ".spx", ".mp2", ".ac3", ".wv", ".ape", ".dss"),
    *RAW_FORMATS,
}
CELLS_JUDGED = 200  # distinct ones
FIRST_FIGURE = re.compile(r"\W*(pt|ca\W*|about )?\d", re.IGNORECASE)
STRETCH = re.compile(r"\W*\d[\d.,:]*( ?[-\u2013;>]+ ?| to |,? )\d.*")
CHANNEL = re.compile(r"(ch(annel)? ?)?(\d\d?(\.0)?|[ablr]|left|right|mix)", re.IGNORECASE)
# Words that leave a title's meaning as it is: speaker_name, date2 and corrected_age are a speaker, a date and an age.
QUALIFIERS = (
    "id name no nr num number code label index of in at the corrected correct true actual real new old original orig "
    "alt other second final estimated rec recording recorded audio"
)
NOT_OF_A_SPAN = {"dc", "utc", "tz", "timezone", "db", "hz", "freq", "date", "age", *YEARS_IN}
ENROLMENT = re.compile("enrol|template")
NOT_OF_THE_RECORDING = re.compile(r"digiti[sz]|upload|download|modif|transcri|added|updated|processed|export|consent")


@dataclass(frozen=True)
class Sign:
    """Words of a title, with the cells that go with them, that suggest the column `name`."""

    name: str
    words: str
    fits: Callable[[str], object]
    is_whole_title: bool = False  # the words are common in harmless titles too, as in `signal to noise`

    def is_in(self, words: Collection[str]) -> bool:
        return not set(self.words.split()).isdisjoint(words)

    def is_all_of(self, words: Collection[str]) -> bool:
        rest = {word for word in words if not word.isdigit()} - UNIT_WORDS - {*QUALIFIERS.split(), *self.words.split()}
        return self.is_in(words) and not rest


def is_date(text: str) -> bool:
    for order in (DAY_FIRST, MONTH_FIRST):
        try:
            return DateColumn([], order).parse(text) is not None
        except DataError:
            continue
    return False


def _is_numeric(text: str) -> bool:
    """As 12, 1:30, 2.5 s, 3 to 5, [[1, 2]], PT1M30S and ca. 40 are."""
    words = set(title_words(text[:200])) - UNIT_WORDS - {"about"}
    return (
        bool(FIRST_FIGURE.match(text))
        and not _is_audio_file(text)
        and all(word.isdigit() or len(word) <= 3 for word in words)
    )


def is_figure(text: str) -> bool:
    """A number, a time, a date, or several of these."""
    return _is_numeric(text) or is_date(text)


def is_time(text: str) -> bool:
    """As a place in a recording would be written."""
    return _is_numeric(text) and not _is_written_date(text) and not _is_unix_time(text)


def _is_unix_time(text: str) -> bool:
    return len(text.partition(".")[0]) >= 10 and is_date(text)


def _is_written_date(text: str) -> bool:
    return not values.NUMBER.fullmatch(text) and is_date(text)


def _is_flag(text: str) -> bool:
    return text.lower() in (*values.FLAGS, "x")


def _is_name(text: str) -> bool:
    return text.lower() not in ("yes", "no", "true", "false")


def _is_audio_file(text: str) -> bool:
    return "." + text.rpartition(".")[2].lower() in AUDIO_SUFFIXES


def kind_of(text: str) -> str:
    """Roughly what a cell holds, to tell a row from a heading."""
    return "audio" if _is_audio_file(text) else "figure" if is_figure(text) else "words"


def _is_elapsed_time(text: str) -> bool:
    """And so no time of day."""
    return is_time(text) and (":" not in text or text.startswith(("0:", "00:")))


PERSON = "speaker spk spkr talker person participant subject user customer who sprecher locuteur hablante"
START = (
    "start starts begin beg beginning onset offset stime btime anfang beginn début debut inicio início inizio начало"
)
END = "end ends stop finish until till etime ende einde slut fim конец"
GLUED = re.compile(
    r"start|beginn?(?!ing)|onset|offset|(end|stop)(?=time|pos|point|sec|ms|frame|sample)|[开開]始|结束|終了"
)
SPAN_SIGNS = (
    Sign("start", f"{START} 开始 開始", is_time),
    Sign("end", f"{END} 结束 終了", is_time),
    Sign(
        "start",
        "from in t st tc timecode skip seek trim cut pos position ini von de desde van",
        is_time,
        is_whole_title=True,
    ),
    Sign("end", "to out e et bis fin fine hasta tot", is_time, is_whole_title=True),
    Sign("start", "time timestamp zeit", _is_elapsed_time, is_whole_title=True),
    Sign("start", "span spans segment segments interval vad time times timestamps excerpt", STRETCH.fullmatch),
    Sign("duration", "duration dur tdur len length dauer durée duración", is_time, is_whole_title=True),
)
SIGNS = (
    Sign("channel", "channel chan ch track side leg kanal canal", CHANNEL.fullmatch),
    Sign("path", "folder directory dir", bool, is_whole_title=True),
    Sign("speaker", PERSON, _is_name, is_whole_title=True),
    Sign("user", PERSON, _is_name, is_whole_title=True),
    Sign("side", PERSON, _is_name, is_whole_title=True),
    Sign("session", "session sitting", bool, is_whole_title=True),
    Sign("label", "impostor imposter fraud genuine target", _is_flag),
    Sign("birth_year", "birth born dob birthdate geburtsjahr geburtsdatum naissance nacimiento", is_figure),
    Sign("age", "age ages aged alter âge edad età leeftijd", is_time),
    Sign("date", "time", _is_unix_time),
    Sign("date", "date dates year yr month recorded when timestamp datetime datum jahr année fecha año", is_figure),
)
ROW_FILTER = Sign("", "exclude excluded include included use keep skip ignore discard valid invalid", _is_flag, True)
TIME_OF_DAY = Sign("", "time timestamp hour clock local call duration dur length total", bool)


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


def chooses_rows(title: str, cells: Sequence[str]) -> bool:
    """As a column `exclude` does."""
    return ROW_FILTER.is_all_of(title_words(title)) and len(set(cells)) > 1 and mostly(_is_flag, cells)


def could_be(title: str, cells: Sequence[str], found: Collection[str]) -> Iterator[str]:
    """The columns that an unknown one might be, in a table that has the columns `found`."""
    words = [part for word in title_words(title) for part in GLUED.sub(r" \g<0> ", word).split()]
    if NOT_OF_A_SPAN.isdisjoint(words):
        for sign in SPAN_SIGNS:
            if (sign.is_all_of if sign.is_whole_title else sign.is_in)(words) and mostly(sign.fits, cells):
                yield sign.name
        if not TIME_OF_DAY.is_in(words) and mostly(values.CLOCK.fullmatch, cells):
            yield "end" if "start" in found else "start"
    if mostly(_is_audio_file, cells):
        yield "path"
    if "enrolment_date" in found and ENROLMENT.search(title.lower()) and mostly(_is_written_date, cells):
        yield "enrolment_date"
    if NOT_OF_THE_RECORDING.search(title.lower()):
        return
    for sign in SIGNS:
        # Next to a column `age`, age_of_first_exposure is about something else, but corrected_age is a rival.
        is_named = sign.is_all_of if sign.is_whole_title or sign.name in found else sign.is_in
        if is_named(words) and mostly(sign.fits, cells):
            yield sign.name
    if "date" not in found and mostly(_is_written_date, cells):
        yield "date"


def first_disagreement(name: str, columns: Mapping[str, Sequence[str]], other: Sequence[str]) -> int | None:
    """The first row in which a second column for `name` says something that the column in use does not."""
    names_people = name in ("speaker", "user", "side", "session")
    theirs_of: dict[str, str] = {}
    ours_of: dict[str, str] = {}
    for row, (ours, theirs) in enumerate(zip(columns[name], other, strict=True)):
        if values.is_unknown(theirs):
            continue
        if name == "session" and "speaker" in columns:  # its name counts within the speaker
            ours, theirs = (f"{columns['speaker'][row]}\n{session}" for session in (ours, theirs))
        if names_people:  # two ways to name them agree if they group the rows alike; both sides may be one person
            agrees = theirs_of.setdefault(ours, theirs) == theirs
            agrees = agrees and (name == "side" or ours_of.setdefault(theirs, ours) == ours)
        elif name == "gender":
            agrees = ours[:1].lower() == theirs[:1].lower()
        elif name in ("start", "end", "duration"):
            agrees = ours == theirs
        else:  # 2004 agrees with 25/12/2004, and a.wav with tapes/a.wav
            agrees = _spaced(theirs) in _spaced(ours) or (bool(ours) and _spaced(ours) in _spaced(theirs))
        if not agrees:
            return row
    return None


def _spaced(text: str) -> str:
    return f" {' '.join(title_words(text))} "
