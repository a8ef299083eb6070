"""The data directory of a verifier's log, written and read as arrays: as dicts, five million attempts take 4 GB."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.io.corpus.covariates import OWN_TABLES, PREFIX
from speaker_age.io.corpus.values import format_number
from speaker_age.io.corpus.verifier_log import VerifierLog
from speaker_age.io.digests import digest_of, file_digest
from speaker_age.io.formats.names import NameColumn, PackedNames, Texts, hashes, locate
from speaker_age.io.formats.text import text_blocks
from speaker_age.io.ownership import LEDGER, Ledger
from speaker_age.parallel import slices
from speaker_age.protocol.clock import Times, lapse
from speaker_age.protocol.covariates import Covariate, TrialCovariate
from speaker_age.protocol.trial_facts import as_log
from speaker_age.protocol.trials import TrialFacts, Trials
from speaker_age.protocol.tries import TRY_NUMBER, VERSION, day_text, grouped
from speaker_age.protocol.visits import changes

LABELS = np.array([b" nontarget", b" target"])
BLOCK_ATTEMPTS = 1 << 16


def _table_names(folder: Path) -> list[str]:
    """The names of the files in `folder` that hold labels of the recordings."""
    patterns = ("utt2*", "spk2*", "model2utt", "segments", "origin", "date_order")
    return sorted(file.name for pattern in patterns for file in folder.glob(pattern))


def write_log_dir(path: Path, log: VerifierLog, source: Path) -> bool:
    """Write the tables, the scores and the trials. Return whether anything changed, as write_data_dir does."""
    ledger = Ledger(path, key_file="utt2spk", source=source)
    with ledger.staging() as staging:
        for name, blocks in _Tables(log).files():
            with (staging / name).open("wb") as file:
                file.writelines(blocks)
            if not (staging / name).stat().st_size:
                (staging / name).unlink()
        return ledger.commit(staging, digest_of(_table_names(staging)))


def _joined(*columns: Texts | bytes) -> bytes:
    """The columns side by side, row after row, without the zeros that pad them."""
    table = np.hstack([own.copy()[:, None].view(np.uint8) for own in np.broadcast_arrays(*columns)])
    return table[table != 0].tobytes()


def _encoded(texts: Iterable[str]) -> Texts:
    """The texts as an array of bytes, with a blank added at the end, so that the index -1 means no value."""
    return np.array([*map(str.encode, texts), b""])


class _Tables:
    """The utterances are the E enrolments and then the N attempts. A labelled impostor's speaker is impostor@USER."""

    def __init__(self, log: VerifierLog) -> None:
        self._log, self._count, self._models = log, len(log.models), _encoded(log.models)
        self._speakers = _encoded([*log.users, *(f"impostor@{user}" for user in log.users)])
        claimed = log.owner[log.model] + (0 if log.is_target is None else len(log.users) * ~log.is_target)
        self._speaker = np.r_[log.owner, claimed].astype(np.int32)
        models = self._models[:-1].argsort()
        early = np.count_nonzero(self._models[:-1] < self._names(np.array([self._count])))
        self._sorted = np.r_[models[:early], self._count : len(self._speaker), models[early:]].astype(np.int32)

    def files(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        log, speaker = self._log, self._speaker
        yield "utt2spk", self._lines(lambda rows: self._speakers[speaker[rows]])
        yield "spk2utt", self._lists()
        yield "model2utt", (f"{model} {model}\n".encode() for model in sorted(log.models))
        yield "spk2gender", (f"{user} {gender}\n".encode() for user, gender in sorted(log.genders.items()))
        day = np.r_[log.enrolment_date, log.date].astype(np.int32)
        yield "utt2date", self._labels(Covariate([format_number(date) for date in log.dates.tolist()], day))
        yield "utt2session", self._labels(self._sessions(day))
        if not np.isnan(log.births).all():
            births = np.r_[log.births, np.full(len(log.users), np.nan)]
            yield "utt2age", self._lines(lambda rows: _ages(log.dates[day[rows]] - births[speaker[rows]]))
        for name, values in log.covariates.items():
            index = np.r_[np.full(self._count, -1, np.int32), values.index]
            yield PREFIX + name, self._labels(Covariate(values.labels, index))
        yield "scores", self._trials(lambda block: b" " + log.scores[block].astype("S"))
        labels = log.is_target
        yield "trials", self._trials(lambda block: b"" if labels is None else LABELS[1 * labels[block]])

    def _names(self, rows: Ints) -> Texts:
        """An attempt is named after its row of the log."""
        places = 10 ** np.arange(len(str(len(self._log.scores))), dtype=np.int32)[::-1]
        digits = ((rows - self._count + 1).astype(np.int32)[:, None] // places % 10 + ord("0")).astype(np.uint8)
        attempts = b"attempt-" + digits.view(f"S{len(places)}")[:, 0]
        return np.where(rows < self._count, self._models[np.minimum(rows, self._count)], attempts)

    def _lines(self, values_of: Callable[[Ints], Texts]) -> Iterator[bytes]:
        """A table's lines, sorted by utterance. Utterances whose value is blank are left out."""
        for block in slices(len(self._sorted), BLOCK_ATTEMPTS):
            values = values_of(self._sorted[block])
            is_known = values != b""
            yield _joined(self._names(self._sorted[block][is_known]), b" ", values[is_known], b"\n")

    def _labels(self, values: Covariate) -> Iterator[bytes]:
        labels = _encoded(values.labels)
        return self._lines(lambda rows: labels[values.index[rows]])

    def _lists(self) -> Iterator[bytes]:
        order = grouped(self._sorted, self._speakers.argsort().argsort()[self._speaker])
        is_first = np.append(changes(self._speaker[order]), True)
        for block in slices(len(order), BLOCK_ATTEMPTS):
            speakers = self._speakers[np.where(is_first[block], self._speaker[order[block]], -1)]
            yield _joined(speakers, b" ", self._names(order[block]), np.where(is_first[1:][block], b"\n", b""))

    def _sessions(self, day: Ints) -> Covariate:
        """A session for the utterances that share a speaker and a day, as dates.with_day_sessions would give."""
        log = self._log
        order = grouped(grouped(self._sorted, day), self._speaker)
        is_first, session = (
            np.append(changes(self._speaker[order], day[order]), True),
            np.where(log.is_day[day], day, -1),
        )
        session[order[is_first[:-1] & is_first[1:]]] = -1
        labels = [day_text(date) if is_day else "" for date, is_day in zip(log.dates, log.is_day, strict=True)]
        return Covariate(labels, session)

    def _trials(self, ending: Callable[[slice], Texts | bytes]) -> Iterator[bytes]:
        for block in slices(len(self._log.scores), BLOCK_ATTEMPTS):
            tests = self._names(np.arange(block.start, block.stop) + self._count)
            yield _joined(self._models[self._log.model[block]], b" ", tests, ending(block), b"\n")


def _ages(years: Floats) -> Texts:
    different, index = np.unique(years, return_inverse=True)
    return _encoded("" if math.isnan(age) else format_number(age) for age in different.tolist())[index]


class LogDir:
    """A directory that is exactly as import-log wrote it, so that its tables need no checks."""

    origin = ""

    def __init__(self, path: Path) -> None:
        self.path, self._tables = path, _table_names(path)
        titles = (name.removeprefix(PREFIX) for name in self._tables if name.startswith(PREFIX))
        self.covariates = [title for title in titles if title not in OWN_TABLES]

    @classmethod
    def open(cls, path: Path) -> "LogDir | None":
        """None if the directory is not from import-log, or if its tables were edited or added to."""
        is_log = (path / f"{PREFIX}{TRY_NUMBER}").is_file() and (path / LEDGER).is_file()
        return cls(path) if is_log and Ledger(path).is_current(digest_of(_table_names(path))) else None

    @property
    def digest(self) -> str:
        return digest_of([(name, file_digest(self.path / name)) for name in self._tables])

    def _read(self, name: str, keys: Ints) -> Covariate:
        """A table's value for each name whose hash is in `keys`. The labels are in the table's order."""
        if name not in self._tables:
            return Covariate([], np.full(len(keys), -1, np.int32))
        found, values = [], NameColumn()
        for _, text in text_blocks(self.path / name):
            own, _, rest = np.strings.partition(np.array(text.encode().splitlines()), b" ")
            found.append(hashes(PackedNames([own])))
            values.add(rest)
        labels, index = values.finish()
        return Covariate(labels, np.append(index, np.int32(-1))[locate(keys, np.concatenate(found))])

    def _numbers(self, name: str, keys: Ints) -> Floats:
        table = self._read(name, keys)
        return np.append(np.fromiter(map(float, table.labels), float), np.nan)[table.index]

    def facts(self, trials: Trials, covariates: Sequence[str]) -> TrialFacts | None:
        """The same result as trial_facts, or None if the trials are not this log's."""
        keys = np.r_[hashes(trials.models), hashes(trials.tests)]
        models, tests = trials.model_index, trials.test_index + len(trials.models)

        def sides(name: str) -> tuple[Covariate, Covariate]:
            table = self._read(name, keys)
            if name != "utt2session":
                order = Covariate.of(table.labels)
                table = Covariate(order.labels, np.append(order.index, np.int32(-1))[table.index])
            return table[models], table[tests]

        owner, speaker = sides("utt2spk")
        is_own = owner.index == speaker.index
        labels_agree = trials.is_target is None or (is_own == trials.is_target).all()
        if not (owner.is_known.all() and speaker.is_known.all() and labels_agree):
            return None
        is_used = np.zeros(len(owner.labels), bool)
        is_used[owner.index] = is_used[speaker.index] = True
        speakers, number = list(compress(owner.labels, is_used)), is_used.cumsum(dtype=np.int32) - 1
        model_speaker, test_speaker = number[owner.index], number[speaker.index]

        dates = self._numbers("utt2date", keys)
        lapses = lapse(Times(dates[models]), Times(dates[tests])).astype(np.float32)
        first, second = sides("utt2session")
        sessions_known = first.is_known & second.is_known
        same_session = is_own & sessions_known & (first.index == second.index)
        facts = TrialFacts.given(
            speakers,
            model_speaker,
            test_speaker,
            gender=self._read("spk2gender", hashes(speakers)).texts().astype("U1")[model_speaker],
            enrolment_age=self._numbers("utt2age", keys[: len(trials.models)]).astype(np.float32)[models],
            lapse=lapses,
            same_session=same_session,
            maybe_same_session=is_own & (lapses == 0) & ~sessions_known,
            enrolment_time=dates.astype(np.float32)[models],
            covariates={name: TrialCovariate(*sides(PREFIX + name)) for name in covariates},
        )
        version = sides(PREFIX + VERSION)[1] if VERSION in self.covariates else None
        return as_log(facts, sides(PREFIX + TRY_NUMBER)[1], version)
