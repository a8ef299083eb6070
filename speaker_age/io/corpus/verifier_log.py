"""A verifier's log, with a row for each attempt, as scores, trials and labels. See docs/inputs.md."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from speaker_age import limits
from speaker_age.arrays import Bools, Floats
from speaker_age.errors import DataError, raise_problems
from speaker_age.io.corpus import manifest, values
from speaker_age.io.corpus.dates import with_day_sessions
from speaker_age.io.corpus.user_table import Table
from speaker_age.io.formats.columns import Rows
from speaker_age.io.formats.grid import Grid, open_sheet
from speaker_age.io.formats.names import NameColumn
from speaker_age.io.formats.score_column import ScoreColumn
from speaker_age.io.formats.titles import Choices, Columns
from speaker_age.io.formats.trial_columns import LABEL_TITLES, SCORE_TITLES, names_distances
from speaker_age.io.formats.trial_lists import parse_labels
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import Trials

ENROLMENT_TITLES = [
    *(f"{word} {word}_date {word}_time {word}_year date_of_{word}" for word in ("enrolment", "enrollment")),
    "enrol_date enroll_date enrol_time enroll_time enrolled enrolled_on enrolled_at enrolled_date date_enrolled",
]
TITLES = {  # what else a column may be called
    "user": "user_id claimed_id claimed_user | username customer customer_id account account_id speaker speaker_id "
    "client client_id subject subject_id | name",
    "date": "attempt_date test_date verification_date call_date | timestamp datetime attempt_time | time year",
    "enrolment_date": " ".join(ENROLMENT_TITLES),
    "score": SCORE_TITLES,
    "label": LABEL_TITLES,
    "gender": manifest.TITLES["gender"],
    "birth_year": manifest.TITLES["birth_year"],
}
REQUIRED = ("user", "date", "enrolment_date", "score")
LABEL_FORM = "write target or nontarget, for who really spoke; or leave the labels out with --column label="


def _parse_column(cells: Sequence[str], parse: Callable[[str], Any], name: str, rows: Rows) -> list[Any]:
    """Each distinct cell is parsed once."""
    parsed = dict.fromkeys(cells)
    for text in parsed:
        try:
            parsed[text] = parse(text)
            if name in REQUIRED and not parsed[text]:
                raise DataError("it is blank or unknown; fill it in, or remove the row")
        except DataError as error:
            raise rows.error(cells.index(text), f"{name}: {error}") from None
    return list(map(parsed.get, cells))


def _read_columns(rows: Rows) -> tuple[list[list[str]], Floats, Bools | None]:
    """The text of each column, the scores and the labels. The text of those last two is left empty."""
    score_place, label_place = rows.sheet.places["score"], rows.sheet.places.get("label")
    columns = {place: NameColumn() for place in rows.places if place not in (score_place, label_place)}
    scores, labels = ScoreColumn(rows, "", infinite=True), []
    for fields in rows:
        first_row = len(rows) - len(fields[0])
        if len(rows) > limits.MAX_MANIFEST_ROWS:
            raise DataError(f"{rows.path}: more rows than the limit of {limits.MAX_MANIFEST_ROWS}")
        scores.add(first_row, fields[score_place])
        if label_place is not None:
            labels.append(parse_labels(fields[label_place], rows, first_row, LABEL_FORM, is_sure=True))
        for place, column in columns.items():
            column.add(fields[place])
    if not len(rows):
        raise DataError(f"{rows.path}: no rows below the header")
    cells: list[list[str]] = [[] for _ in rows.places]
    for place, column in columns.items():
        texts, index = column.finish()
        cells[place] = list(map(list(texts).__getitem__, index.tolist()))
    return cells, scores.finish(), np.concatenate(labels) if labels else None


def _refuse_unchecked_distances(table: Table, is_target: Bools | None) -> None:
    """With targets and non-targets, the later stages see the direction for themselves."""
    if names_distances(title := table.titles["score"]) and (is_target is None or is_target.all()):
        raise DataError(
            f"{table.path}: the column {title} holds distances, but a higher score must mean the same speaker. Give "
            "--negate, and give later stages the negative of the verifier's threshold"
        )


def _by_user(users: Sequence[str], stated: Sequence[Any], name: str, rows: Rows) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for row, (user, value) in enumerate(zip(users, stated, strict=False)):
        if value and found.setdefault(user, value) != value:
            raise rows.error(row, f"the user {user} has two {name}s: {value} here, and {found[user]} above")
    return found


def read_verifier_log(path: Path, choices: Choices, date_order: str | None, negate: bool) -> tuple[Scores, DataDir]:
    """The model USER@YEAR is one enrolment. Labelled impostors are the speaker impostor@USER: no log says who."""
    columns = Columns(TITLES, choices)
    sheet = open_sheet(path, columns, REQUIRED)
    sheet.refuse_more_rows(limits.MAX_MANIFEST_ROWS)
    rows = Rows(sheet, range(sheet.width), notes=set(range(sheet.width)) - set(sheet.places.values()))
    texts, scores, is_target = _read_columns(rows)
    table = Table(Grid.of_sheet(sheet, texts, rows.line), columns)
    if not negate:
        _refuse_unchecked_distances(table, is_target)
    parsers = {"user": manifest.as_id, "gender": values.parse_gender, **table.parsers(date_order, [])}
    cells = {name: _parse_column(column, parsers[name], name, rows) for name, column in table.cells.items() if column}
    raise_problems([f"{path}: {problem}" for problem in manifest.unclear_speakers(table.cells["user"], rows.line)])
    users, dates, enrolled = cells["user"], cells["date"], cells["enrolment_date"]
    if (early := np.less(dates, enrolled)).any():
        raise rows.error(
            int(early.argmax()),
            f"the attempt is dated before its enrolment ({early.sum()} of {len(early)} are). Each row needs the date "
            "of the enrolment that it was scored against, not the user's latest",
        )
    genders, births = (_by_user(users, cells.get(name, ()), name, rows) for name in ("gender", "birth_year"))

    names = {
        key: f"{key[0]}@{values.format_number(key[1])}" for key in dict.fromkeys(zip(users, enrolled, strict=True))
    }
    tests = [f"attempt-{number:0{len(str(len(users)))}}" for number in range(1, len(users) + 1)]
    pairs = [(names[user, date], test) for user, date, test in zip(users, enrolled, tests, strict=True)]
    genuine = [True] * len(users) if is_target is None else is_target.tolist()
    utt2spk = {model: user for (user, _), model in names.items()}
    utt2spk |= {
        test: user if own else f"impostor@{user}" for test, user, own in zip(tests, users, genuine, strict=True)
    }
    utt2date = {model: date for (_, date), model in names.items()} | dict(zip(tests, dates, strict=True))
    utt2age = {name: utt2date[name] - births[user] for name, user in utt2spk.items() if user in births}
    for name, age in utt2age.items():
        if not 0 <= age <= limits.MAX_AGE:
            raise rows.error(users.index(utt2spk[name]), f"the dates of {utt2spk[name]} give an age of {age:.3g}")
    covariates = {
        name: {test: value for test, value in zip(tests, column, strict=True) if value}
        for name, column in table.covariates().items()
    }
    model2utt = {model: [model] for model in names.values()}
    sessions = with_day_sessions({}, utt2spk, utt2date)
    data = DataDir(
        utt2spk, genders, utt2age, utt2date, model2utt=model2utt, utt2session=sessions, covariates=covariates
    )
    return Scores(Trials.of_pairs(pairs, is_target), -scores if negate else scores), data
