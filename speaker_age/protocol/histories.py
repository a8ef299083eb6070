"""The attempts that a collection's people could have made between an enrolment and its tests."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError, examples
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.trials import Trials
from speaker_age.protocol.visits import Utterances

NEAREST = 20  # recordings in time, of which the impostor's is drawn


def list_attempts(data: DataDir, trials: Trials, seed: int) -> Trials:
    """For each model, a recording of each later sitting of its speaker, and an impostor's of about the same time.

    A history ends with the model's latest test. The trials' labels are not read.
    """
    names, rng = sorted(data.utt2spk), np.random.default_rng(seed)
    row_of = {name: row for row, name in enumerate(names)}
    known = Utterances.of(data, names, [data.utt2spk[name] for name in names])
    enrolments = [data.model2utt.get(model, [model]) for model in trials.models]
    if lacking := [name for own in (*enrolments, trials.tests) for name in own if name not in row_of]:
        raise DataError(f"these models and tests are neither in utt2spk nor in model2utt: {examples(lacking)}")
    groups = [[row_of[name] for name in own] for own in enrolments]
    by_age, enrolled = known.enrolment_times(groups, names)
    tested = np.array([row_of[name] for name in trials.tests])[trials.test_index]
    times, last = known.times[by_age[trials.model_index].astype(int), tested], np.full(len(groups), -np.inf)
    is_own = known.speakers[tested] == known.speakers[[rows[0] for rows in groups]][trials.model_index]
    if undated := dict.fromkeys(names[row] for row in tested[is_own & np.isnan(times)]):
        raise DataError(f"no date or age for these tests: {examples(undated)}")
    np.fmax.at(last, trials.model_index, times)

    rows_of = {who: np.array([row_of[name] for name in own]) for who, own in data.spk2utt("ageing", "impostor").items()}
    visits = _visits(data, names, known, rows_of, rng)
    labels: dict[tuple[str, str], bool] = {}
    for model, rows in enumerate(groups):
        clock, sittings = known.times[int(by_age[model])], {data.session(names[row]) for row in rows}
        for genuine, impostor in visits.get(known.speakers[rows[0]], ()):
            if enrolled[model] < clock[genuine] <= last[model] and data.session(names[genuine]) not in sittings:
                labels[trials.models[model], names[genuine]] = True
                if impostor >= 0:
                    labels[trials.models[model], names[impostor]] = False
    if not labels:
        raise DataError("no model's speaker has a later sitting with a date or an age")
    pairs = sorted(labels)
    return Trials.of_pairs(pairs, np.array([labels[pair] for pair in pairs]))


class _Impostors:
    """The recordings of one gender that have a time on one clock, in its order."""

    def __init__(self, rows: Ints, clock: Floats) -> None:
        timed = rows[~np.isnan(clock[rows])]
        self._clock, self._rows = clock, timed[clock[timed].argsort(kind="stable")]
        self._times, self._place = clock[self._rows], np.full(len(clock), -1)
        self._place[self._rows] = np.arange(len(self._rows))

    def draw(self, visits: Ints, own: Ints, rng: np.random.Generator) -> Ints:
        """For each visit, a row that is not among the speaker's `own`; or -1. Those are stepped over, for speed."""
        skipped = np.sort(self._place[own])
        skipped = skipped[skipped >= 0]
        others, starts = len(self._rows) - len(skipped), self._times.searchsorted(self._clock[visits])
        # From the visit on where there are such, as an impostor who comes before the enrolment could never join.
        starts = np.minimum(starts - skipped.searchsorted(starts), max(others - 1, 0))
        picks = starts + (rng.random(len(starts)) * np.minimum(NEAREST, others - starts)).astype(int)
        if not others:
            return np.full(len(visits), -1)
        return self._rows[picks + (skipped - np.arange(len(skipped))).searchsorted(picks, side="right")]


def _visits(
    data: DataDir, names: list[str], known: Utterances, rows_of: Mapping[str, Ints], rng: np.random.Generator
) -> dict[str, list[tuple[int, int]]]:
    """For each speaker, a row from each of their sittings, with an impostor's or -1."""
    everyone, visits = rng.permutation(np.concatenate([np.empty(0, int), *rows_of.values()])), {}

    @cache
    def impostors(gender: str, by_age: int) -> _Impostors:
        return _Impostors(everyone[known.genders[everyone] == gender], known.times[by_age])

    for speaker, rows in rows_of.items():
        own, by_age = rng.permutation(rows), int(known.by_age[rows[0]])
        timed = own[~np.isnan(known.times[by_age, own])]
        sittings = np.array(list({data.session(names[row]): row for row in timed}.values()), int)
        drawn = impostors(known.genders[own[0]], by_age).draw(sittings, own, rng)
        visits[speaker] = list(zip(sittings.tolist(), drawn.tolist(), strict=True))
    return visits
