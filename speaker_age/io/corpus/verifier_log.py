"""A verifier's log, with a row for each attempt, as scores, trials and labels. See docs/inputs.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from speaker_age import limits
from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.errors import DataError, blame
from speaker_age.io.corpus import manifest, values
from speaker_age.io.corpus.dates import date_columns
from speaker_age.io.formats.columns import Rows
from speaker_age.io.formats.names import NameColumn
from speaker_age.io.formats.score_column import ScoreColumn
from speaker_age.io.formats.sheets import open_sheet
from speaker_age.io.formats.trial_columns import LABEL_TITLES, SCORE_TITLES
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
DATES = ("date", "enrolment_date", "birth_year")
LABEL_FORM = "write target or nontarget, for who really spoke; or leave the labels out with --column label="


@dataclass(frozen=True)
class _Column:
    """Each distinct cell is parsed once."""

    texts: Sequence[str]
    index: Ints  # [N], into `texts`

    def parse(self, parse: Callable[[str], Any], name: str, rows: Rows, required: bool = False) -> list[Any]:
        parsed = []
        for number, text in enumerate(self.texts):
            try:
                parsed.append(parse(text))
                if required and not parsed[-1]:
                    raise DataError("it is blank or unknown; fill it in, or remove the row")
            except DataError as error:
                raise rows.error(int((self.index == number).argmax()), f"{name}: {error}") from None
        return [parsed[number] for number in self.index.tolist()]


def _read_columns(rows: Rows) -> tuple[dict[str, _Column], Floats, Bools | None]:
    names = list(rows.sheet.places)
    columns = {name: NameColumn() for name in names if name not in ("score", "label")}
    scores, labels = ScoreColumn(rows, "", infinite=True), []
    for fields in rows:
        block, first_row = dict(zip(names, fields, strict=True)), len(rows) - len(fields[0])
        if len(rows) > limits.MAX_MANIFEST_ROWS:
            raise DataError(f"{rows.path}: more rows than the limit of {limits.MAX_MANIFEST_ROWS}")
        scores.add(first_row, block["score"])
        if "label" in block:
            labels.append(parse_labels(block["label"], rows, first_row, LABEL_FORM, is_sure=True))
        for name, column in columns.items():
            column.add(block[name])
    if not len(rows):
        raise DataError(f"{rows.path}: no rows below the header")
    read = {name: _Column(*column.finish()) for name, column in columns.items()}
    return read, scores.finish(), np.concatenate(labels) if labels else None


def _by_user(users: Sequence[str], stated: Sequence[Any], name: str, rows: Rows) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for row, (user, value) in enumerate(zip(users, stated, strict=False)):
        if value and found.setdefault(user, value) != value:
            raise rows.error(row, f"the user {user} has two {name}s: {value} here, and {found[user]} above")
    return found


def read_verifier_log(
    path: Path, chosen: Mapping[str, str], date_order: str | None, note: Callable[[str], object]
) -> tuple[Scores, DataDir]:
    """The model USER@YEAR is one enrolment. Labelled impostors are the speaker impostor@USER: no log says who."""
    sheet = open_sheet(path, TITLES, REQUIRED, chosen, note)
    rows = Rows(sheet, list(sheet.places.values()))
    columns, scores, is_target = _read_columns(rows)
    with blame(path):
        dated = {name: columns[name].texts for name in DATES if name in columns}
        readers = date_columns(dated, sheet.found_titles(), date_order)
    parsers: dict[str, Callable[[str], Any]] = {"user": manifest.as_id, "gender": values.parse_gender}
    parsers |= {name: reader.parse for name, reader in readers.items()}
    cells = {name: column.parse(parsers[name], name, rows, name in REQUIRED) for name, column in columns.items()}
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
    data = DataDir(utt2spk, genders, utt2age, utt2date, model2utt={model: [model] for model in names.values()})
    return Scores(Trials.of_pairs(pairs, is_target), scores), data
