"""The data directories that egs/casework uses to degrade a population's audio to a case's conditions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from speaker_age.errors import DataError, blame, examples, log
from speaker_age.io.audio.spans import Span, check_spans
from speaker_age.io.corpus.cases import Exhibit
from speaker_age.io.corpus.datadir import Utterance, audio_tables, label_tables, read_utterances
from speaker_age.io.corpus.degraded import CODEC, LIKE
from speaker_age.protocol.labels import DataDir
from speaker_age.systems.casework.case import KNOWN, SIDES, Case, Speech
from speaker_age.systems.casework.planning import AUDIO_PER_SPEECH, choose_sessions, piece_seconds
from speaker_age.systems.casework.population import CASE_SIDE

Tables = dict[str, dict[str, str]]
SPEECH_TABLE = "speech_seconds"
SPARE_SECONDS = 2.0


def recording_ids(case: Case) -> list[str]:
    """Such as known-1, known-2 and questioned-1."""
    return [f"{each.side}-{case.rows(each.side).index(row) + 1}" for row, each in enumerate(case.recordings)]


def case_tables(case: Case, exhibits: Sequence[Exhibit], speeches: Sequence[Speech]) -> Tables:
    """The case's own recordings, for degrade-audio --like."""
    names = recording_ids(case)
    utterances = [
        Utterance(name, exhibit.side, tuple(replace(exhibit.spans[0], start=a, end=b) for a, b in speech.own_spans()))
        for name, exhibit, speech in zip(names, exhibits, speeches, strict=True)
    ]
    codecs = {name: exhibit.codec for name, exhibit in zip(names, exhibits, strict=True) if exhibit.codec}
    return {"utt2spk": {each.id: each.speaker for each in utterances}, f"utt2{CODEC}": codecs} | audio_tables(
        utterances
    )


def _without_the_cases_people(data: DataDir, audio: Iterable[Utterance], exhibits: Iterable[Exhibit]) -> DataDir:
    """Drop the speakers who have a file in the case: training on that file would make the results optimistic."""
    files = {Path(exhibit.spans[0].source).resolve() for exhibit in exhibits}
    shared = {each.speaker for each in audio for span in each.spans if Path(span.source).resolve() in files}
    if shared:
        log.warning(
            "left out of the population, since the case has a recording of theirs: %s", examples(sorted(shared))
        )
    kept = [name for name, speaker in data.utt2spk.items() if speaker not in shared and name not in data.controls]
    if not kept:
        raise DataError(f"{data.path}: holds nobody but the case's own speakers")
    return data.subset(kept)


def population_tables(data: DataDir, exhibits: Sequence[Exhibit], case: Case, speeches: Sequence[Speech]) -> Tables:
    """Tables with a copy of each chosen session for each side of the case.

    For each copy, they name the case recording whose conditions it gets, and the seconds of speech that it needs.
    """
    audio = {each.id: each for each in read_utterances(data)}
    data = _without_the_cases_people(data, audio.values(), exhibits)
    with blame(data.path):
        sessions = choose_sessions(data.recordings, case.sessions(KNOWN))
    names, utterances, original = recording_ids(case), [], {}
    own: Tables = {f"utt2{CASE_SIDE}": {}, f"utt2{LIKE}": {}, SPEECH_TABLE: {}, "utt2session": {}}
    wanted = {side: piece_seconds([speeches[row].seconds for row in case.rows(side)]) for side in SIDES}
    for number, session in enumerate(sessions):
        first = audio[session[0]]
        spans = _with_ends([span for name in session for span in audio[name].spans], _audio_for(max(wanted.values())))
        for side in SIDES:
            name, rows = f"{first.id}-{side}", case.rows(side)
            utterances.append(Utterance(name, first.speaker, _middle(spans, _audio_for(wanted[side]))))
            original[name] = first.id
            values = side, names[rows[number % len(rows)]], f"{wanted[side]:.2f}", first.id
            for table, value in zip(own.values(), values, strict=True):
                table[name] = value
    labels = label_tables(replace(data, utt2dur={}, model2utt={}, spk2role={}))
    copied = {
        title: {name: table[old] for name, old in original.items() if old in table} if title[:3] == "utt" else table
        for title, table in labels.items()
    }
    return copied | own | audio_tables(utterances)


def _audio_for(speech_seconds: float) -> float:
    return AUDIO_PER_SPEECH * speech_seconds + SPARE_SECONDS


def _with_ends(spans: Iterable[Span], seconds: float) -> list[Span]:
    """The first spans of a session that together last at least `seconds`, each with its end filled in."""
    found = []
    for span in spans:
        (length,) = check_spans([replace(span, channel=span.channel or "1")], 1)
        if isinstance(length, DataError):
            raise length
        found.append(replace(span, end=round(span.start + length, 3)))
        if (seconds := seconds - length) <= 0:
            break
    return found


def _middle(spans: Sequence[Span], seconds: float) -> tuple[Span, ...]:
    """The middle `seconds` of the spans. The start of a recording often holds an introduction, or another person."""
    lengths = [(span.end or 0) - span.start for span in spans]
    start, kept = max(sum(lengths) - seconds, 0) / 2, []
    for span, length in zip(spans, lengths, strict=True):
        low, high = (round(span.start + min(max(time, 0), length), 3) for time in (start, start + seconds))
        kept += [replace(span, start=low, end=high)] * (high > low)
        start -= length
    return tuple(kept)
