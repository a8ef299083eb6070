"""Manifests: a row per recording, with its speaker, age and role. See docs/inputs.md."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from speaker_age import limits
from speaker_age.errors import MAX_LISTED_PROBLEMS, DataError, log, raise_problems
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus import values
from speaker_age.io.corpus.covariates import shared_covariates
from speaker_age.io.corpus.dates import OrderUnknown, with_day_sessions
from speaker_age.io.corpus.json_lines import read_json_lines
from speaker_age.io.corpus.row_spans import SPAN_TITLES, SpanReader
from speaker_age.io.corpus.user_table import COVARIATE, Table
from speaker_age.io.formats.grid import Grid, MissingColumns, open_sheet, require_columns
from speaker_age.io.formats.titles import Choices, Columns, list_titles
from speaker_age.protocol.labels import DataDir

TITLES = {  # what else a column may be called
    **SPAN_TITLES,
    "speaker": "speaker_id spk | spk_id speaker_name client_id | name subject subject_id participant participant_id "
    "person person_id",
    "gender": "sex | speaker_gender speaker_sex",
    "role": "",
    "age": "| age_at_recording speaker_age age_years",
    "date": "| recording_date date_recorded date_of_recording session_date recorded recorded_on rec_date | year "
    "| recording_year year_of_recording year_recorded",
    "birth_year": "year_of_birth | dob date_of_birth birth_date birthday born yob",
    "session": "| session_id session_no session_number session_name",
    "turns_file": "rttm rttm_file rttm_path textgrid textgrid_file textgrid_path labels_file",
    **dict.fromkeys(("id", "control", "origin", "recording", "own_talker"), ""),
}
REQUIRED = ("speaker", "path or id")

Record = tuple[int, dict[str, str]]  # a line's number, and its cells by column


@dataclass(frozen=True)
class Row:
    line: int
    id: str  # of the utterance; rows that are joined share it
    speaker: str
    span: Span | None  # None in a manifest without audio
    joined: bool = False
    gender: str | None = None
    role: str | None = None
    age: float | None = None
    year: float | None = None
    birth_year: float | None = None
    control: bool = False
    origin: str = ""
    session: str = ""
    covariates: Mapping[str, str] = field(default_factory=dict)
    turns_file: str = ""  # an absolute path
    own_talker: str = ""


def as_id(name: str) -> str:
    """Kaldi's ids hold no white space, so each run of it becomes an underscore."""
    return name and values.parse_id("_".join(name.split()))


Parsers = dict[str, Callable[[str], Any]]
PARSERS: Parsers = {
    "speaker": as_id,
    "gender": values.parse_gender,
    "role": values.parse_role,
    "control": values.parse_flag,
    "session": lambda text: "" if values.is_unknown(text) else as_id(text),
    "origin": lambda text: " ".join(text.split()),
    "own_talker": lambda text: "" if values.is_unknown(text) else "all" if text.lower() == "all" else as_id(text),
}


def _name_after_files(records: Sequence[Record]) -> int:
    """Give each row without an id its file's name, preceded by as many folders as are needed to tell the files apart.

    Returns that number of folders. If several such rows are parts of one file, each id ends in its channel and start.
    """
    unnamed = [cells for _, cells in records if not cells.get("id") and values.is_unknown(cells.get("recording", ""))]
    paths = {text: PurePosixPath(text.replace("\\", "/")) for text in (cells.get("path", "") for cells in unnamed)}
    places = {text: (*(part for part in path.parts[:-1] if part != "/"), path.stem) for text, path in paths.items()}
    files = set(places.values())
    depth = next(depth for depth in count(1) if len({place[-depth:] for place in files}) == len(files))
    rows_of = Counter(cells.get("path", "") for cells in unnamed)
    for cells in unnamed:
        text = cells.get("path", "")
        part = [cells[name] for name in ("channel", "start") if cells.get(name) and rows_of[text] > 1]
        cells["id"] = "-".join([*places[text][-depth:], *part])
    return depth - 1


def _parse_row(
    line: int, cells: Mapping[str, str], spans: SpanReader | None, parsers: Parsers, covariates: Mapping[str, str]
) -> Row:
    """Without `spans`, the audio is left out."""
    fields, faults = {}, []
    for name, parse in parsers.items():
        try:
            fields["year" if name == "date" else name] = parse(cells.get(name, ""))
        except OrderUnknown:
            raise
        except DataError as error:
            faults.append(f"{name}: {error}")
    if fields.get("speaker") == "":
        faults.append("the speaker is blank")
    if faults:
        raise DataError("; ".join(faults))
    span, recording = spans.read(cells) if spans else None, cells.get("recording", "")
    if spans and not values.is_unknown(cells.get("turns_file", "")):
        fields["turns_file"] = spans.locate(cells["turns_file"])
    joined = not values.is_unknown(recording)
    name = as_id(recording if joined else cells["id"])
    if not name:
        raise DataError("the id is blank")
    return Row(line, name, span=span, joined=joined, covariates=covariates, **fields)


def _share(rows: list[Row], owner: str, names: Sequence[str], problems: list[str]) -> list[Row]:
    """Copy the fields `names` among the rows with the same `owner` ("speaker" or "id"). Stated values must agree."""
    for name in names:
        stating: dict[str, Row] = {}
        conflicts: dict[str, str] = {}
        for row in rows:
            if value := getattr(row, name):
                key = getattr(row, owner)
                first = stating.setdefault(key, row)
                if value != getattr(first, name):
                    conflicts.setdefault(
                        key,
                        f"line {row.line}: {'recording' if owner == 'id' else owner} {key} has two {name}s: "
                        f"{value} here and {getattr(first, name)} on line {first.line}",
                    )
        problems += conflicts.values()
        rows = [
            replace(row, **{name: getattr(stating[key], name)})
            if not getattr(row, name) and (key := getattr(row, owner)) in stating
            else row
            for row in rows
        ]
    return rows


def _drop_repeats(rows: Sequence[Row], problems: list[str]) -> list[Row]:
    first_of_id: dict[str, Row] = {}
    first_of_part: dict[tuple[str, Span], Row] = {}
    kept = []
    for row in rows:
        first = first_of_id.setdefault(row.id, row)
        if first is not row and not (first.joined and row.joined):
            problems.append(
                f"line {row.line}: the id {row.id} is also on line {first.line}; give each row its own in an id "
                "column. If that column names something else, leave it out with --column id="
            )
        elif row.span and (twin := first_of_part.setdefault((row.id, row.span), row)) is not row:
            problems.append(f"line {row.line}: repeats line {twin.line}")
        else:
            kept.append(row)
    return kept


def _with_age(row: Row, has_roles: bool) -> Row:
    if has_roles and not row.role:
        raise DataError(f"speaker {row.speaker} has no role; write one of {', '.join(values.ROLES)}")
    if row.year and row.birth_year:
        age = row.year - row.birth_year
        if not 0 <= age <= limits.MAX_AGE or abs((row.age or age) - age) >= 2:  # both years may be rounded
            stated = f", but the age is {row.age:g}" if row.age else ""
            raise DataError(f"year {row.year:g} and birth_year {row.birth_year:g} give an age of {age:g}{stated}")
        row = replace(row, age=row.age or age or None)
    if row.role == "ageing" and row.age is None and row.year is None:
        raise DataError(f"speaker {row.speaker} has the role ageing, which needs an age or a date")
    return row


def unclear_speakers(names: Sequence[str], line: Callable[[int], int]) -> list[str]:
    """Problems for names that may or may not be one person's: Ann and ann, 007 and 7, or `unknown` on several rows."""
    spellings: dict[str, str] = {}
    problems = []
    for name, rows in Counter(names).items():
        spaced = " ".join(name.split())
        loosely = unicodedata.normalize("NFKC", spaced).casefold().replace("_", " ").lstrip("0")
        if name and rows > 1 and values.is_unknown(name) and name not in ("Na", "Nan"):  # these two are names
            problems.append(
                f"line {line(names.index(name))}: the speaker is {name!r} on {rows} rows, which would all count as "
                "one person's recordings; give each person a name of their own, or remove the rows"
            )
        elif name and (first := spellings.setdefault(loosely, spaced)) != spaced:
            problems.append(
                f"line {line(names.index(name))}: the speakers {spaced!r} and {first!r} differ only in spelling; "
                "spell them alike if they are one person, and otherwise rename one"
            )
        if len(problems) == MAX_LISTED_PROBLEMS:
            break
    return problems


def _audio_folder(grid: Grid, first_path: str) -> Path:
    """Common Voice, whose speaker is a client_id, keeps its audio under clips/."""
    folder = grid.path.parent.resolve()
    if "client_id" in grid.titles and (folder / "clips").is_dir() and not os.path.lexists(folder / first_path):
        return folder / "clips"
    return folder


def _refuse_unused_ids(path: Path, records: Sequence[Record]) -> None:
    for line, cells in records:
        name, recording = cells.get("id", ""), cells.get("recording", "")
        if name and name != recording and not values.is_unknown(recording):
            raise DataError(
                f"{path}: line {line}: the column recording joins rows into the utterance {recording}, so the id "
                f"{name} would name nothing. Keep the rows apart with --column session=recording, or join them with "
                "--column id="
            )


def _read_table(path: Path, audio: bool, choices: Choices, problems: list[str], labelled: bool) -> Table:
    columns, required = Columns(TITLES, choices), REQUIRED if labelled else REQUIRED[1:]
    try:
        sheet = open_sheet(path, columns, required, json_ok=True)
    except MissingColumns as error:
        if error.names != ["speaker"]:
            raise
        raise DataError(f"{error}. If you do not know who speaks, give prepare-data --unlabelled") from None
    sheet.refuse_more_rows(limits.MAX_MANIFEST_ROWS)
    if sheet.is_json:
        grid = read_json_lines(path, sheet.blocks, audio)
        require_columns(path, grid.titles, columns, required)
    else:
        grid = Grid.read(sheet, limits.MAX_MANIFEST_ROWS, problems)
    if not audio:
        return Table(grid, columns)
    if not (places := columns.find(grid.titles).get("path")):
        raise DataError(
            f"{path}: no column is called path; {list_titles(grid.titles)}. Say which it is, with --column "
            "path=TITLE, or give --no-audio if the rows only label embeddings"
        )
    return Table(grid, columns, _audio_folder(grid, grid.cells[places[0]][0]))


def read_manifest(
    path: Path,
    audio: bool = True,
    note: Callable[[str], object] = lambda _: None,
    choices: Choices | None = None,
    date_order: str | None = None,
    labelled: bool = True,
) -> list[Row]:
    """The checked rows, in the file's order. `note` is called with a message for what is accepted but may be a mistake.

    Unless `labelled`, a recording without a speaker is its own speaker, which is Kaldi's way to say "unknown".
    """
    problems: list[str] = []
    table = _read_table(path, audio, choices or Choices(), problems, labelled)
    records, covariates = list(table.records()), table.covariates()
    _refuse_unused_ids(path, records)
    if _name_after_files(records):
        log.info("%s: files share a name, so the ids start with the files' folders", path)
    if bands := list(filter(values.AGE_BAND.fullmatch, table.cells.get("age", ()))):
        note(
            f"{path}: a band such as {bands[0]} is too wide to give the years between two recordings, so {len(bands)} "
            "ages count as unknown"
        )
        covariates.setdefault(
            "age_band", [text if values.AGE_BAND.fullmatch(text) else None for text in table.cells["age"]]
        )
    names = table.cells.get("speaker", [""] * len(records))
    if not labelled:
        names = ["" if values.is_unknown(name) else name for name in names]
        for name, (_, cells) in zip(names, records, strict=True):
            cells["speaker"] = name or cells["id" if values.is_unknown(cells.get("recording", "")) else "recording"]
    problems += unclear_speakers(names, table.grid.line)
    by_column = table.parsers(date_order, problems)
    parsers = PARSERS | {name: by_column[name] for name in ("date", "birth_year")}
    parsers["age"] = lambda text: None if values.AGE_BAND.fullmatch(text) else by_column["age"](text)
    spans = SpanReader(table, by_column) if audio else None
    rows = []
    for index, (line, cells) in enumerate(records):
        known = {name: value for name, column in covariates.items() if (value := column[index])}
        try:
            rows.append(_parse_row(line, cells, spans, parsers, known))
        except OrderUnknown as error:
            raise DataError(f"{path}: line {line}: {error}") from None
        except DataError as error:
            problems.append(f"line {line}: {error}")
    rows = _share(_drop_repeats(rows, problems), "id", ("speaker", "age", "year", "control", "session"), problems)
    rows = _share(rows, "speaker", ("gender", "role", "birth_year"), problems)
    has_roles = any(row.role for row in rows)
    for index, row in enumerate(rows):
        try:
            rows[index] = _with_age(row, has_roles)
        except DataError as error:
            problems.append(f"line {row.line}: {error}")
    raise_problems([f"{path}: {problem}" for problem in problems])
    return rows


def labels_of(rows: Sequence[Row]) -> DataDir:
    """What the rows say of their utterances and speakers, apart from the audio."""
    parts: dict[str, list[Mapping[str, str]]] = {}
    for row in rows:
        if row.covariates:
            parts.setdefault(row.id, []).append(row.covariates)
    covariates: dict[str, dict[str, str]] = {}
    for utterance, own in parts.items():
        for name, value in shared_covariates(own).items():
            covariates.setdefault(name, {})[utterance] = value
    utt2spk, utt2date = {row.id: row.speaker for row in rows}, {row.id: row.year for row in rows if row.year}
    return DataDir(
        utt2spk=utt2spk,
        spk2gender={row.speaker: row.gender for row in rows if row.gender},
        spk2role={row.speaker: row.role for row in rows if row.role},
        utt2age={row.id: row.age for row in rows if row.age},
        utt2date=utt2date,
        utt2session=with_day_sessions({row.id: row.session for row in rows if row.session}, utt2spk, utt2date),
        controls=frozenset(row.id for row in rows if row.control),
        origin="; ".join(sorted({row.origin for row in rows if row.origin})),
        covariates=covariates,
    )


def covariate_cells(covariates: Mapping[str, str]) -> dict[str, str]:
    """A row's covariates as cells of a manifest. The titles get a prefix, so none is taken for a built-in column."""
    return {COVARIATE + name: value for name, value in covariates.items()}


def row_cells(row: Row) -> dict[str, object]:
    """The cells from which read_manifest gives this row again, wherever the manifest lies."""
    cells = {name: getattr(row, name) for name in (*PARSERS, "age", "year", "birth_year", "turns_file")}
    cells["recording" if row.joined else "id"] = row.id
    cells |= covariate_cells(row.covariates)
    if span := row.span:
        cells |= {"path": span.source, "start": span.start, "end": span.end, "channel": span.channel}
    return {name: value for name, value in cells.items() if value}
