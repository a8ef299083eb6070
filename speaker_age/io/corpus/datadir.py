"""Kaldi data directories: who speaks in each utterance, at what age, and where its audio is. See docs/inputs.md."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import compress, count, islice, repeat
from operator import is_not
from pathlib import Path
from typing import TypeVar

from speaker_age.errors import DataError, blame, examples, raise_problems
from speaker_age.io.audio.sources import resolve_sources
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus import values
from speaker_age.io.corpus.covariates import covariate_tables, read_covariates
from speaker_age.io.corpus.dates import ORDERS, DateColumn, OrderUnknown, with_day_sessions
from speaker_age.io.digests import digest_of, table_digest
from speaker_age.io.formats.sheets import Sheet
from speaker_age.io.formats.tables import read_table, scan_table
from speaker_age.io.formats.text import text_blocks
from speaker_age.io.formats.titles import Columns
from speaker_age.io.ownership import Ledger
from speaker_age.protocol.labels import DataDir, group_keys
from speaker_age.protocol.lookup import same_order

Value = TypeVar("Value")
SOME_GENDERS = "spk2gender.partial"  # Kaldi refuses a spk2gender that lacks a speaker


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str
    spans: tuple[Span, ...]  # joined in this order


def _scan_values(
    path: Path, parse: Callable[[str], Value | None], problems: list[str], keys: Collection[str] = ()
) -> dict[str, Value]:
    """The known values of an optional table, for `keys` if there are any."""
    return _parse_values(path, _scan_texts(path, problems, keys), parse, problems)


def _scan_texts(path: Path, problems: list[str], keys: Collection[str]) -> dict[str, str]:
    if not path.exists() and not path.is_symlink():
        return {}
    table = scan_table(path, problems, blank_ok=True)
    if not table or not keys or same_order(table, keys):
        return table
    wanted = {key: text for key, text in table.items() if key in keys}
    if not wanted:
        problems.append(
            f"{path}: shares no key with {path.with_name('utt2spk')}: it has {examples(table, 3)}, "
            f"not {examples(keys, 3)}"
        )
    return wanted


def _parse_values(
    path: Path, table: Mapping[str, str], parse: Callable[[str], Value | None], problems: list[str]
) -> dict[str, Value]:
    """Each distinct text is parsed once, so keys with the same text share one object."""
    parse = cache(parse)
    with suppress(DataError):  # the loop below names every key that is wrong
        found = list(map(parse, table.values()))
        return dict(compress(zip(table, found, strict=True), map(is_not, found, repeat(None))))  # type: ignore[arg-type]
    parsed = {}
    for key, text in table.items():
        try:
            if (value := parse(text)) is not None:
                parsed[key] = value
        except DataError as error:
            problems.append(f"{path}: {key}: {error}")
            if isinstance(error, OrderUnknown):
                break
    return parsed


def _read_words(path: Path) -> str:
    return " ".join(word for _, block in text_blocks(path) for word in block.split()) if path.exists() else ""


def _scan_dates(folder: Path, problems: list[str], keys: Collection[str]) -> dict[str, float]:
    path, order_path = folder / "utt2date", folder / "date_order"
    table, order = _scan_texts(path, problems, keys), _read_words(order_path)
    if order not in ("", *ORDERS):
        problems.append(f"{order_path}: {order[:80]!r} is neither {' nor '.join(ORDERS)}")
        return {}
    try:
        choose = f"choose with `echo {ORDERS[0]} > {shlex.quote(str(order_path))}`, or {ORDERS[1]}"
        column = DateColumn(dict.fromkeys(table.values()), order or None, choose)
    except DataError as error:
        problems.append(f"{path}: {error}")
        return {}
    return _parse_values(path, table, column.parse, problems)


def _scan_genders(folder: Path, problems: list[str], utt2spk: Mapping[str, str]) -> dict[str, str]:
    """Each speaker's gender. Without spk2gender, it comes from utt2gender, which Lhotse exports."""
    speakers, genders = dict.fromkeys(utt2spk.values()), dict[str, str]()
    for name in (SOME_GENDERS, "spk2gender"):
        genders |= _scan_values(folder / name, values.parse_gender, problems, speakers)
    if not genders and utt2spk:
        stated = _scan_values(folder / "utt2gender", values.parse_gender, problems, utt2spk)
        genders = {utt2spk[name]: gender for name, gender in stated.items()}
        if both := sorted({utt2spk[name] for name, gender in stated.items() if genders[utt2spk[name]] != gender}):
            problems.append(
                f"{folder / 'utt2gender'}: gives two genders for {examples(both)}; correct it, or add spk2gender"
            )
    return genders


def _parse_ids(text: str) -> list[str]:
    if not text:
        raise DataError("the list is empty")
    return text.split()


def _parse_session(text: str) -> str | None:
    return None if values.is_unknown(text) else text


def _file_sessions(path: Path, utterances: Collection[str]) -> dict[str, str]:
    """The segments of one recording are one session. Faults in these tables are left for scan_utterances to report."""
    recordings, parts = (_scan_values(path / name, _parse_ids, []) for name in ("segments", "utt2parts"))
    firsts = ((name, parts.get(name, [name])[0]) for name in (utterances if recordings else ()))
    return {name: recordings[first][0] for name, first in firsts if first in recordings}


def scan_data_dir(path: Path, problems: list[str]) -> DataDir:
    """What can be read of a data directory. What is wrong with it goes to `problems`."""
    if not (path / "utt2spk").exists():
        cause = "it has no utt2spk" if path.is_dir() else "it is a file" if path.exists() else "it does not exist"
        raise DataError(f"{path}: not a data directory: {cause}. prepare-data makes one from a manifest or a folder")
    utt2spk = _scan_values(path / "utt2spk", values.parse_id, problems)
    speakers = dict.fromkeys(utt2spk.values())
    spk2age = _scan_values(path / "spk2age", values.parse_age, problems, speakers)
    utt2age = _scan_values(path / "utt2age", values.parse_age, problems, utt2spk)
    if spk2age:
        utt2age = {name: spk2age[speaker] for name, speaker in utt2spk.items() if speaker in spk2age} | utt2age
    spk2gender = _scan_genders(path, problems, utt2spk)
    utt2date = _scan_dates(path, problems, utt2spk)
    spk2role = _scan_values(path / "spk2role", values.parse_role, problems, speakers)
    utt2dur = _scan_values(path / "utt2dur", values.parse_seconds, problems, utt2spk)
    model2utt = _scan_values(path / "model2utt", _parse_ids, problems)
    flags = _scan_values(path / "utt2control", values.parse_flag, problems, utt2spk)
    controls = sorted(utterance for utterance, flag in flags.items() if flag)
    origin = _read_words(path / "origin")
    stated = _scan_values(path / "utt2session", _parse_session, problems, utt2spk)
    utt2session = _file_sessions(path, utt2spk) | with_day_sessions(stated, utt2spk, utt2date)
    tables = (utt2spk, spk2gender, utt2age, utt2date, spk2role, utt2dur, model2utt, utt2session)
    covariates = read_covariates(path, utt2spk)
    spk2voice = _scan_values(path / "spk2voice", values.parse_id, problems, speakers)
    every_table: list[Mapping[str, object]] = [*tables, spk2voice, *covariates.values()]
    digest = digest_of([list(map(table_digest, every_table)), list(covariates), controls, origin])
    return DataDir(*tables, frozenset(controls), origin, path, digest, covariates, spk2voice)


def read_data_dir(path: Path) -> DataDir:
    problems: list[str] = []
    data = scan_data_dir(path, problems)
    raise_problems(problems)
    return data


def _parse_segment(text: str) -> tuple[str, float, float | None, str | None]:
    fields = text.split()
    if len(fields) not in (3, 4) or any(map(values.is_unknown, fields[1:3])):
        raise DataError(f"expected a recording, a start, an end and perhaps a channel, not {text[:80]!r}")
    channel = None
    if len(fields) == 4:  # Kaldi counts this field from 0
        channel = values.parse_channel(str(int(fields[3]) + 1) if fields[3] in set("0123456789") else fields[3])
    return fields[0], *values.parse_times(fields[1], fields[2]), channel


def _scan_spans(path: Path, problems: list[str]) -> tuple[dict[str, Span], Path]:
    """The spans by id, and the table that lists these ids."""
    sources = resolve_sources(scan_table(path / "wav.scp", problems), path / "wav.scp", problems)
    channels = _scan_values(path / "reco2channel", values.parse_channel, problems)
    if sources and (strangers := [key for key in channels if key not in sources]):
        problems.append(f"{path / 'reco2channel'}: recordings that are not in wav.scp: {examples(strangers)}")
    if not (path / "segments").exists():
        return {key: Span(source, channel=channels.get(key)) for key, source in sources.items()}, path / "wav.scp"
    segments = _scan_values(path / "segments", _parse_segment, problems)
    if sources and (missing := sorted({segment[0] for segment in segments.values()} - sources.keys())):
        problems.append(f"{path / 'segments'}: recordings that are not in wav.scp: {examples(missing)}")
    spans = {
        key: Span(sources[recording], start, end, channel or channels.get(recording))
        for key, (recording, start, end, channel) in segments.items()
        if recording in sources
    }
    return spans, path / "segments"


def scan_utterances(data: DataDir, problems: list[str]) -> list[Utterance]:
    """The utterances whose audio the tables locate. What is wrong with the others goes to `problems`."""
    spans, table = _scan_spans(data.path, problems)
    joined = _scan_values(data.path / "utt2parts", _parse_ids, problems, data.utt2spk)
    parts = {utterance: joined.get(utterance, [utterance]) for utterance in sorted(data.utt2spk)}
    wanted = {part for ids in parts.values() for part in ids}
    missing, spare, utt2spk = sorted(wanted - spans.keys()), sorted(spans.keys() - wanted), data.path / "utt2spk"
    if wanted and spans and len(missing) == len(wanted):
        problems.append(
            f"{utt2spk} and {table} share no key: one has {examples(missing, 3)}, the other {examples(spare, 3)}"
        )
    elif wanted and spans:
        if missing:
            problems.append(f"{table}: no usable entry for these utterances of utt2spk: {examples(missing)}")
        if spare:
            problems.append(f"{utt2spk}: no speaker for these utterances of {table.name}: {examples(spare)}")
    return [
        Utterance(utterance, data.utt2spk[utterance], tuple(spans[part] for part in ids))
        for utterance, ids in parts.items()
        if all(part in spans for part in ids)
    ]


def read_utterances(data: DataDir) -> list[Utterance]:
    """Sorted by id. No audio is opened and no command is run."""
    problems: list[str] = []
    utterances = scan_utterances(data, problems)
    raise_problems(problems)
    return utterances


def label_tables(data: DataDir) -> dict[str, dict[str, str]]:
    """The tables from which read_data_dir gives these labels again."""
    numbers = {"utt2age": data.utt2age, "utt2date": data.utt2date, "utt2dur": data.utt2dur}
    return {
        "utt2spk": data.utt2spk,
        "spk2gender": data.spk2gender,
        "spk2role": data.spk2role,
        "spk2voice": data.spk2voice,
        "utt2session": data.utt2session,
        "utt2control": dict.fromkeys(data.controls, "1"),
        "model2utt": {model: " ".join(names) for model, names in data.model2utt.items()},
        **covariate_tables(data.covariates),
    } | {name: {key: values.format_number(x) for key, x in table.items()} for name, table in numbers.items()}


def audio_tables(utterances: Sequence[Utterance]) -> dict[str, dict[str, str]]:
    """The fewest tables from which read_utterances gives these utterances again."""
    tables: dict[str, dict[str, str]] = {"wav.scp": {}, "segments": {}, "reco2channel": {}, "utt2parts": {}}
    taken = {utterance.id for utterance in utterances}
    spans: dict[str, Span] = {}
    whole = {}  # first part's id -> utterance id, which then names that part's file in wav.scp
    for utterance in utterances:
        parts = [utterance.id]
        if len(utterance.spans) > 1:
            names = (f"{utterance.id}-part{number}" for number in count(1))
            parts = list(islice((name for name in names if name not in taken), len(utterance.spans)))
            tables["utt2parts"][utterance.id] = " ".join(parts)
            whole[parts[0]] = utterance.id
        spans.update(zip(parts, utterance.spans, strict=True))
    segmented = any(span.start or span.end is not None for span in spans.values())
    recordings: dict[tuple[str, str | None], str] = {}
    for name, span in spans.items():
        recording = recordings.setdefault((span.source, span.channel), whole.get(name, name)) if segmented else name
        tables["wav.scp"][recording] = span.source
        if span.channel:
            tables["reco2channel"][recording] = span.channel
        if segmented:
            tables["segments"][name] = f"{recording} {span.start} {span.end or -1}"
    return tables


def write_data_dir(
    path: Path,
    tables: Mapping[str, Mapping[str, str]],
    origin: str = "",
    texts: Mapping[str, str] | None = None,
    source: Path | None = None,
) -> bool:
    """Write the tables that aren't empty, and spk2utt, and return whether anything changed. Other files stay.

    If the existing tables were made from a file that is gone, such as a rotated log, they are the only copy of its
    data, and are not replaced. `source` is the file that the new tables are made from.
    """
    spk2utt = {speaker: " ".join(ids) for speaker, ids in group_keys(tables["utt2spk"]).items()}
    contents = {
        name: "".join(f"{key} {table[key]}\n" for key in sorted(table)).encode()
        for name, table in {"utt2spk": tables["utt2spk"], **tables, "spk2utt": spk2utt}.items()
        if table
    }
    contents |= {name: text.encode() for name, text in (texts or {}).items()}
    if origin:
        contents["origin"] = f"{origin}\n".encode()
    return Ledger(path, key_file="utt2spk", source=source).write(contents)


def read_times(path: Path) -> dict[str, tuple[float, float]]:
    """A table of `utterance start end`, in seconds."""
    times = {}
    for name, text in read_table(path).items():
        with blame(f"{path}: {name}"):
            if len(words := text.split()) != 2:
                raise DataError(f"{text!r} is not a start and an end in seconds")
            times[name] = values.parse_seconds(words[0]), values.parse_seconds(words[1])
    return times


def read_genders(path: Path) -> dict[str, str]:
    """From spk2gender, or from a table with a column gender, such as vox1_meta.csv. Unknown genders have no entry.

    The speakers are in a column called speaker or id, or in the first of two columns.
    """
    titles = {"speaker": "speaker_id spk spk_id voxceleb1_id voxceleb2_id | id", "gender": "sex"}
    sheet = Sheet(path, Columns(titles, is_header=lambda found, *_: "gender" in found))
    problems = [f"more than one column could be the {name}: {examples(both)}" for name, both in sheet.doubts.items()]
    if "speaker" not in sheet.places and (sheet.width != 2 or sheet.places.get("gender") == 0):
        raise DataError(
            f"{path}: needs lines such as `id10001 m`, or a header that names the columns speaker and gender"
        )
    stated: dict[str, str | None] = {}
    for block in sheet.blocks:
        for line, cells in sheet.records(*block, problems.append):
            speaker = "_".join(cells[sheet.places.get("speaker", 0)].split())
            with blame(f"{path}: line {line}"):
                gender = values.parse_gender(cells[sheet.places.get("gender", 1)])
            if stated.setdefault(speaker, gender) != gender:
                problems.append(f"line {line}: {speaker} has another gender above")
    raise_problems([f"{path}: {problem}" for problem in problems])
    return {speaker: gender for speaker, gender in stated.items() if gender}
