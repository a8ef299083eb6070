"""A verifier's log, with a row for each attempt, as arrays. See docs/logs.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from speaker_age import limits
from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.errors import DataError, log, raise_problems
from speaker_age.io.corpus import manifest, values
from speaker_age.io.corpus.covariates import covariate_values
from speaker_age.io.corpus.times_of_day import split_times
from speaker_age.io.corpus.user_table import Table
from speaker_age.io.formats.columns import Rows
from speaker_age.io.formats.grid import Grid, open_sheet
from speaker_age.io.formats.names import LONGEST_LIST, NameColumn
from speaker_age.io.formats.score_column import ScoreColumn
from speaker_age.io.formats.titles import Choices, Columns, places_of
from speaker_age.io.formats.trial_columns import LABEL_TITLES, SCORE_TITLES, names_distances
from speaker_age.io.formats.trial_lists import parse_labels
from speaker_age.protocol.clock import Day
from speaker_age.protocol.covariates import Covariate
from speaker_age.protocol.tries import TRY_NUMBER, VERSION, as_days, number_tries

VERSIONED = ("model", "engine", "verifier", "system", "algorithm", "vendor", "scorer", "software", "sdk")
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
    "version": " ".join(f"{word}_version" for word in VERSIONED),
    "try": "try_number try_no attempt_number attempt_no retry retry_number | attempt",
}
REQUIRED = ("user", "date", "enrolment_date", "score")
FACTS = ("gender", "birth_year")  # the columns on which all rows of one user must agree
LABEL_FORM = "write target or nontarget, for who really spoke; or leave the labels out with --column label="
ROUGH_DATES = 0.02  # in years; if all dates are further apart, they are only months or years, and cannot show retries


@dataclass(frozen=True)
class VerifierLog:
    """N attempts against E enrolments of U users, on D dates."""

    users: Sequence[str]  # [U]
    genders: Mapping[str, str]  # by user
    births: Floats  # [U], in years; NaN where unknown
    dates: Floats  # [D], in years
    is_day: Bools  # [D]: the date was given to the day
    models: Sequence[str]  # [E], as USER@YEAR
    owner: Ints  # [E], into `users`
    enrolment_date: Ints  # [E], into `dates`
    model: Ints  # [N], into `models`
    date: Ints  # [N], into `dates`
    scores: Floats  # [N]
    is_target: Bools | None  # [N]
    try_number: Ints  # [N]
    covariates: Mapping[str, Covariate]  # [N] each, with the try's number and any version


def _parse_column(
    cells: tuple[Sequence[str], Ints], parse: Callable[[str], Any], name: str, rows: Rows
) -> tuple[list[Any], Ints]:
    """Parse each distinct cell once. `cells` and the result are both (distinct values, each row's index into them)."""
    (texts, index), found, places = cells, dict[Any, int](), []
    for place, text in enumerate(texts):
        try:
            value = parse(text)
            if name in REQUIRED and not value:
                raise DataError("it is blank or unknown; fill it in, or remove the row")
        except DataError as error:
            raise rows.error(int((index == place).argmax()), f"{name}: {error}") from None
        places.append(found.setdefault(value, len(found)))
    return list(found), np.array(places, np.int32)[index]


class _Cells:
    """A log's `scores`, `is_target`, the `texts` of its other columns, and the attempts' `times` of day, in days."""

    def __init__(self, rows: Rows, columns: Columns) -> None:
        titles, known = rows.sheet.titles, columns.candidates(rows.sheet.titles)
        score_place, label_place = rows.sheet.places["score"], rows.sheet.places.get("label")
        names = {place: NameColumn() for place in rows.places if place not in (score_place, label_place)}
        scores, labels, times = ScoreColumn(rows, "", infinite=True), [], []
        for fields in rows:
            first_row = len(rows) - len(fields[0])
            if len(rows) > limits.MAX_MANIFEST_ROWS:
                raise DataError(f"{rows.path}: more rows than the limit of {limits.MAX_MANIFEST_ROWS}")
            scores.add(first_row, fields[score_place])
            if label_place is not None:
                labels.append(parse_labels(fields[label_place], rows, first_row, LABEL_FORM, is_sure=True))
            times.append(np.zeros(len(fields[0])))
            for _, place in known["date"]:  # the time may have a column of its own
                fields[place], time = split_times(fields[place])
                times[-1] = np.where(times[-1] > 0, times[-1], time)
            for _, place in known["enrolment_date"]:
                fields[place] = split_times(fields[place])[0]
            for place, column in names.items():
                column.add(fields[place])
        if not len(rows):
            raise DataError(f"{rows.path}: no rows below the header")
        self.scores, self.times = scores.finish(), np.concatenate(times)
        self.is_target = np.concatenate(labels) if labels else None
        self.distinct: dict[int, tuple[list[str], Ints]] = {}  # by column index: distinct cells, each row's index
        self.texts: list[list[str]] = [[] for _ in rows.places]
        wanted = {rows.sheet.places[name] for name in REQUIRED}
        wanted |= {place for title in columns.choices.covariates for place in places_of(title, titles)}
        for place, column in names.items():
            texts, index = column.finish()
            if place not in wanted and len(texts) > max(LONGEST_LIST, len(index) / 2) and _are_ids(texts[:100]):
                log.info("%s: leaving out the column %s, which only names each attempt", rows.path, titles[place])
            else:
                self.distinct[place] = list(texts), index
                self.texts[place] = np.array(self.distinct[place][0], object)[index].tolist()

    def coded(self, column: Sequence[str]) -> tuple[Sequence[str], Ints]:
        """A column's distinct cells, and each row's index into them. The column may be one that Table has merged."""
        for place, found in self.distinct.items():
            if self.texts[place] is column:
                return found
        places = {text: place for place, text in enumerate(dict.fromkeys(column))}
        return list(places), np.fromiter(map(places.__getitem__, column), np.int32)


def _are_ids(texts: Sequence[str]) -> bool:
    return not any(values.NUMBER.fullmatch(text) and not text.isdigit() for text in texts)


def _refuse_unchecked_distances(table: Table, is_target: Bools | None) -> None:
    """Refuse scores titled as distances, unless there are non-targets, by which later stages check the direction."""
    if names_distances(title := table.titles["score"]) and (is_target is None or is_target.all()):
        raise DataError(
            f"{table.path}: the column {title} holds distances, but a higher score must mean the same speaker. Give "
            "--negate, and give later stages the negative of the verifier's threshold"
        )


def _by_user(users: Sequence[str], user: Ints, stated: tuple[list[Any], Ints], name: str, rows: Rows) -> dict[str, Any]:
    found: dict[str, Any] = {}
    choices, index = stated
    for row in np.sort(np.unique(user.astype(np.int64) * len(choices) + index, return_index=True)[1]).tolist():
        own, value = users[user[row]], choices[index[row]]
        if value and found.setdefault(own, value) != value:
            raise rows.error(row, f"the user {own} has two {name}s: {value} here, and {found[own]} above")
    return found


def _stated_tries(cells: Sequence[str] | None, rows: Rows) -> Ints | None:
    """Each attempt's try number from 1, if the column counts the tries within a visit from 0 or 1. Otherwise None.

    A column that is titled `attempt` may just as well hold ids, or count all of a user's attempts.
    """
    if not cells or (numbers := Covariate.of(cells).numbers) is None or (is_blank := np.isnan(numbers)).all():
        return None
    known = numbers[~is_blank]
    if (first := known.min()) not in (0, 1) or np.mean(known == first) <= 0.5:
        log.info("the column of tries is not used: that needs most of its rows to be first tries, numbered 0 or 1")
        return None
    if is_blank.any():
        log.warning(
            "%s. A number is missing in %d of the rows, so the column is not used, and retries are found by the dates",
            rows.error(int(is_blank.argmax()), "the try has no number"),
            is_blank.sum(),
        )
        return None
    return (numbers - first + 1).astype(np.int32)


def read_verifier_log(path: Path, choices: Choices, date_order: str | None, negate: bool) -> VerifierLog:
    columns = Columns(TITLES, choices)
    sheet = open_sheet(path, columns, REQUIRED)
    sheet.refuse_more_rows(limits.MAX_MANIFEST_ROWS)
    rows = Rows(sheet, range(sheet.width), notes=set(range(sheet.width)) - set(sheet.places.values()))
    cells = _Cells(rows, columns)
    table = Table(Grid.of_sheet(sheet, cells.texts, rows.line), columns)
    if not negate:
        _refuse_unchecked_distances(table, cells.is_target)
    parsers = {"user": manifest.as_id, "gender": values.parse_gender, **table.parsers(date_order, [])}
    parsed = {
        name: _parse_column(cells.coded(own), parsers[name], name, rows)
        for name, own in table.cells.items()
        if name in parsers
    }
    if manifest.unclear_speakers([*cells.coded(table.cells["user"])[0]] * 2, int):  # quicker than a look at every row
        raise_problems([f"{path}: {problem}" for problem in manifest.unclear_speakers(table.cells["user"], rows.line)])

    (users, user), (attempted, date), (enrolled, enrolment_date) = (parsed[name] for name in REQUIRED[:3])
    dates, places = np.unique([*attempted, *enrolled], return_inverse=True)
    is_day = np.bincount(places, [isinstance(own, Day) for own in (*attempted, *enrolled)]) > 0
    date, enrolment_date = places.astype(np.int32)[date], places.astype(np.int32)[len(attempted) + enrolment_date]
    if (early := date < enrolment_date).any():
        raise rows.error(
            int(early.argmax()),
            f"the attempt is dated before its enrolment ({early.sum()} of {len(early)} are). Each row needs the date "
            "of the enrolment that it was scored against, not the user's latest",
        )
    keys, model = np.unique(user.astype(np.int64) * len(dates) + enrolment_date, return_inverse=True)
    model, (owner, model_date) = model.astype(np.int32), np.divmod(keys, len(dates))
    models = [f"{users[own]}@{values.format_number(dates[day])}" for own, day in zip(owner, model_date, strict=True)]

    genders, born = (_by_user(users, user, parsed[name], name, rows) if name in parsed else {} for name in FACTS)
    births = np.array([born.get(name, np.nan) for name in users])
    for ages in (dates[own] - births[user] for own in (enrolment_date, date) if born):
        if (wrong := (ages < 0) | (ages > limits.MAX_AGE)).any():
            row = int(wrong.argmax())
            raise rows.error(row, f"the dates of {users[user[row]]} give an age of {ages[row]:.3g}")

    covariates = {name: Covariate.of(value or "" for value in own) for name, own in table.covariates().items()}
    if versions := table.cells.get("version"):
        known = covariate_values(versions)
        covariates[VERSION] = Covariate.of(known.get(cell, "") for cell in versions)
    scores, times, is_target = -cells.scores if negate else cells.scores, cells.times, cells.is_target
    tries = _stated_tries(table.cells.get("try"), rows)
    del table, cells, parsed
    if tries is None:
        used = np.unique(date)
        is_rough = not is_day[used].any() and not (np.diff(dates[used]) < ROUGH_DATES).any()
        claim = model if is_target is None else 2 * model + is_target
        days = np.where(is_day, as_days(dates).round(), as_days(dates))
        tries = np.ones(len(model), np.int32) if is_rough else number_tries(claim, days[date] + times, scores)
    numbers, index = np.unique(tries, return_inverse=True)
    covariates[TRY_NUMBER] = Covariate(list(map(str, numbers)), index.astype(np.int32))
    return VerifierLog(
        users,
        genders,
        births,
        dates,
        is_day,
        models,
        owner,
        model_date,
        model,
        date,
        scores,
        is_target,
        tries,
        covariates,
    )
