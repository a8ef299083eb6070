"""Trial lists and score files as text. trial_columns.py lists their layouts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from speaker_age.arrays import Bools, Ints
from speaker_age.errors import DataError
from speaker_age.io.formats.columns import Rows, quote
from speaker_age.io.formats.names import NameColumn, Texts, compact
from speaker_age.io.formats.score_column import ScoreColumn
from speaker_age.io.formats.titles import list_titles
from speaker_age.io.formats.trial_columns import (
    ADD_HEADER,
    LABEL_WORDS,
    LABELS,
    SURE_LABELS,
    Block,
    TrialColumns,
    names_distances,
)
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import Trials

TRIAL_FORM = "a trial is `model test [target|nontarget]`"
SCORE_FORM = "a line is `model test score`"
LABEL_FORM = "write target or nontarget"
REJECTIONS_ONLY = "For rejection rates alone, as from a log, give eval-hter --threshold and --data"


def pair_keys(model_index: Ints, test_index: Ints) -> Ints:
    return (model_index.astype(np.int64) << 32) + test_index


def refuse_repeats(trials: Trials, rows: Rows) -> None:
    keys = pair_keys(trials.model_index, trials.test_index)
    keys.sort()
    repeated = keys[1:][keys[1:] == keys[:-1]]
    if len(repeated):
        first, again = np.flatnonzero(pair_keys(trials.model_index, trials.test_index) == repeated[0])[:2].tolist()
        raise rows.error(
            again,
            f"the trial {trials.name(again)} is repeated from line {rows.line(first)} "
            f"(repeated lines: {len(repeated)}); keep one line for each trial",
        )


class _TrialList:
    """Collects the models, tests and labels of a table, a block at a time."""

    def __init__(self, table: TrialColumns, form: str, reads_labels: bool = True) -> None:
        self.table, self.form = table, form
        self.models, self.tests = NameColumn(), NameColumn()
        self.labels: list[Bools] = []
        self.is_named = "test" in table.names
        # Labels must be read anyway if they confirm a guessed layout, or are all that a trial has.
        self.reads_labels = reads_labels or not table.has_header or not self.is_named

    def add(self, first_row: int, block: Block) -> None:
        rows = self.table.rows
        if self.is_named:
            self._add_names(first_row, block)
        if "label" in block and self.reads_labels:
            is_sure = self.table.has_header or "score" in block
            self.labels.append(parse_labels(block["label"], rows, first_row, self.form, is_sure))
        elif "claimed_id" in block and "real_id" in block:
            self.labels.append(block["claimed_id"] == block["real_id"])

    def _add_names(self, first_row: int, block: Block) -> None:
        rows = self.table.rows
        models, tests = block["model" if "model" in block else "claimed_id"], block["test"]
        if (blank := (models == b"") | (tests == b"")).any():
            row = int(blank.argmax())
            cause = f"only one field, {quote(models[row])}; {self.form}"
            raise rows.error(first_row + row, "the model or the test is blank" if self.table.has_header else cause)
        if "side" in block and (other := ~np.isin(block["side"], [b"", b"a", b"A"])).any():
            tests = np.where(other, tests + b"-" + np.strings.lower(block["side"]), tests)
        for column, names in ((self.models, models), (self.tests, tests)):
            column.add(names if rows.sheet.separator == " " else as_ids(names))

    def finish(self) -> Trials:
        table, is_target = self.table, np.concatenate(self.labels) if self.labels else None
        if not self.is_named:
            return _unnamed_trials(np.concatenate(self.labels))
        if "real_id" in table.names and not table.has_header and not any(map(np.any, self.labels)):
            raise DataError(
                f"{table.rows.path}: cannot tell what the columns are: as `{' '.join(table.names[:-1])}`, no trial "
                f"would be genuine; {ADD_HEADER}"
            )
        (models, model_index), (tests, test_index) = self.models.finish(), self.tests.finish()
        trials = Trials(models, tests, model_index, test_index, is_target)
        refuse_repeats(trials, table.rows)
        return trials


def _unnamed_trials(is_target: Bools) -> Trials:
    """Trials for a file of only scores and labels. The tests are called target-1, nontarget-1 and so on.

    All share one model, so that no confidence interval takes them for different speakers' trials.
    """
    numbers = np.where(is_target, is_target.cumsum(), (~is_target).cumsum()).astype(f"S{len(str(len(is_target)))}")
    tests = compact([np.where(is_target, b"target-", b"nontarget-") + numbers])
    index = np.arange(len(is_target), dtype=np.int32)
    return Trials(["unnamed"], tests, np.zeros_like(index), index, is_target)


def as_ids(names: Texts) -> Texts:
    """White space becomes an underscore, as in a manifest."""
    codes = names.view(np.uint8)
    if ((codes <= ord(" ")) & (codes > 0)).any():
        return np.array([b"_".join(name.split()) for name in names.tolist()])
    return names


def parse_labels(texts: Texts, rows: Rows, first_row: int, form: str, is_sure: bool) -> Bools:
    spellings = SURE_LABELS if is_sure else LABELS
    is_target, unread = np.zeros(len(texts), bool), np.ones(len(texts), bool)
    while unread.any():  # one pass for each distinct spelling, and there are few
        row = int(unread.argmax())
        if (label := spellings.get(texts[row].decode().lower())) is None:
            cause = f"{quote(texts[row])} is not a label; {form}"
            if not texts[row]:
                cause = "two fields, where other lines have more; is the file cut off?"
                cause = f"the label is blank. Unless the file is cut off, {form}" if is_sure else cause
            raise rows.error(first_row + row, cause)
        same = texts == texts[row]
        is_target[same], unread[same] = label, False
    return is_target


def _refuse_extras(table: TrialColumns, first_row: int, block: Block, allowed: Sequence[str] = ()) -> None:
    if "rest" in block and (block["rest"] != b"").any():
        stray = ~np.isin(np.strings.lower(block["rest"]), [b"", *map(str.encode, allowed)])
        if stray.any():
            row, layout = int(stray.argmax()), " ".join(table.names[:-1])
            cause = f"{quote(block['rest'][row])} follows the {table.names[-2]}, where other lines are `{layout}`"
            raise table.rows.error(first_row + row, cause)


def _require_labels(table: TrialColumns, trials: Trials) -> None:
    path, is_target = table.rows.path, trials.is_target
    if is_target is None:
        cure = "each line needs a third field, target or nontarget"
        if table.has_header:
            cure = f"no column is called label; {list_titles(table.rows.sheet.titles)}"
        elif "score" in table.names:
            cure = "this file holds only scores, so give a trial list too"
        raise DataError(f"{path}: the trials have no labels; {cure}. {REJECTIONS_ONLY}")
    if is_target.all():
        raise DataError(f"{path}: no nontarget trials; both kinds are needed. {REJECTIONS_ONLY}")
    if not is_target.any():
        raise DataError(f"{path}: no target trials; both kinds are needed")


def read_trials(path: Path, labelled: bool = False, may_be_empty: bool = False) -> Trials:
    """A trial list, or the trials of a score file. With `labelled`, it must have labels, of both kinds."""
    table = TrialColumns(path, scored=False)
    listed = _TrialList(table, LABEL_FORM if table.has_header else TRIAL_FORM)
    for first_row, block in table:
        listed.add(first_row, block)
        is_bare_score = "score" in block and not table.has_header and not listed.labels
        if is_bare_score and not re.search(rb"[.,]", block["score"].tobytes()):
            # Whole numbers here are probably labels with a typo, and not scores, so report the bad label.
            parse_labels(block["score"], table.rows, first_row, TRIAL_FORM, False)
        if table.names != ["model", "test", "label", "rest"]:
            _refuse_extras(table, first_row, block)
    if not len(table.rows):
        if may_be_empty:
            return Trials.of_pairs([])
        raise DataError(f"{path}: the trial list is empty")
    trials = listed.finish()
    if labelled:
        _require_labels(table, trials)
    return trials


def read_score_text(path: Path, infinite: bool = False, is_key: bool = False, labelled: bool = False) -> Scores:
    """Read a score file. Its labels are kept only with `is_key`, which means that it is also the trial list.

    `labelled` is as for read_trials.
    """
    table = TrialColumns(path, scored=True)
    if "score" not in table.names:
        raise DataError(f"{path}: no column is called score; {list_titles(table.rows.sheet.titles)}")
    listed = _TrialList(table, LABEL_FORM if table.has_header else SCORE_FORM, is_key)
    column = ScoreColumn(table.rows, SCORE_FORM, infinite)
    for first_row, block in table:
        column.add(first_row, block["score"])
        _refuse_extras(table, first_row, block, list(LABEL_WORDS))
        listed.add(first_row, block)
    if not len(table.rows):
        raise DataError(f"{path}: the score file is empty")
    values = column.finish()
    if table.names == ["score", "model", "test", "rest"] and np.isin(values, (0, 1)).all():
        raise DataError(
            f"{path}: this looks like a trial list, `label model test`, since each line starts with 0 or 1. "
            "If these are scores, write `score model test` as the first line"
        )
    trials = listed.finish()
    if labelled:
        _require_labels(table, trials)
    is_distance = names_distances(table.rows.sheet.found_titles().get("score", ""))
    return Scores(trials if is_key else replace(trials, is_target=None), values, is_distance=is_distance)


def format_trials(trials: Trials) -> str:
    ends = ["\n"] * len(trials)
    if trials.is_target is not None:
        ends = [" target\n" if target else " nontarget\n" for target in trials.is_target.tolist()]
    models, tests = list(trials.models), list(trials.tests)
    rows = zip(trials.model_index.tolist(), trials.test_index.tolist(), ends, strict=True)
    return "".join(f"{models[model]} {tests[test]}{end}" for model, test, end in rows)


def format_voxceleb_trials(trials: Trials) -> str:
    """As VoxCeleb's own lists: `1 model test` for a target, and 0 for a non-target."""
    models, tests = list(trials.models), list(trials.tests)
    rows = zip(trials.labels.tolist(), trials.model_index.tolist(), trials.test_index.tolist(), strict=True)
    return "".join(f"{is_target:d} {models[model]} {tests[test]}\n" for is_target, model, test in rows)
