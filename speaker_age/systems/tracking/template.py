"""One person's template, an attempt at a time, by the rules of track-speakers."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from speaker_age.arrays import Floats
from speaker_age.checks import check_number, checked_array
from speaker_age.decision.templates import KEPT_UPDATES, Population, UpdateRule
from speaker_age.errors import DataError
from speaker_age.models.backends.backend import Backend
from speaker_age.systems.tracking.gallery import Vectors
from speaker_age.systems.tracking.policy import measure_population


@dataclass(frozen=True, eq=False)
class Update:
    date: float
    score: float  # before it joined
    name: str
    embedding: Floats = field(repr=False)


class Attempt(NamedTuple):
    score: float
    accepted: bool
    update: Update | None


class Template:
    """From the [U, P] embeddings of an enrolment. `population` holds one embedding of each of ten people or more.

    Without a population, scores fall as the template grows, which is safe but rejects more. Measuring one
    takes as long as 30 attempts, so further templates can take this one's `population` in its place.
    """

    def __init__(
        self,
        backend: Backend,
        enrolment: ArrayLike,
        threshold: float,
        update_threshold: float | None = None,
        population: ArrayLike | Population | None = None,
    ) -> None:
        check_number("threshold", threshold)
        if update_threshold is not None:
            check_number("update_threshold", update_threshold, threshold)
        dimensions = len(backend.transform.centre)
        self._backend, self._threshold, self._rule = backend, threshold, UpdateRule(update_threshold=update_threshold)
        self._enrolment = checked_array("enrolment", enrolment, None, dimensions).mean(0)
        self.population, self._updates = Population(), list[Update]()
        if isinstance(population, Population):
            self.population = population
        elif population is not None:
            people = checked_array("population", population, None, dimensions)
            self.population = measure_population(backend, Vectors.nameless(people), np.arange(len(people)))

    @property
    def updates(self) -> tuple[Update, ...]:
        """All that have not been undone, oldest first. The best of each of the last ten dates is in use."""
        return tuple(self._updates)

    def score(self, embedding: ArrayLike, date: float) -> float:
        """Against the template as it stood before that date, in years. Nothing changes."""
        return self._judge(embedding, date)[0]

    def attempt(self, embedding: ArrayLike, date: float, name: str = "", verified: bool | None = None) -> Attempt:
        """`verified` says that other means have confirmed the speaker, or refuted them, and then decides the update."""
        score, least, vector = self._judge(embedding, date)
        if self._updates and date < (last := self._updates[-1]).date:
            raise DataError(
                f"date: {date} is before the last update, {last.name!r} of {last.date}; if that date is wrong, undo it"
            )
        update = None
        if score >= least if verified is None else verified:
            self._updates.append(update := Update(date, score, name, vector.copy()))
        return Attempt(score, bool(score >= self._threshold), update)

    def undo(self, update: Update, *, and_later: bool = False) -> None:
        """Take an update out. Later ones may have got in through it: `and_later` takes them out too."""
        if update not in self._updates:
            raise DataError("update: it is not one of this template's, or is already undone")
        place = self._updates.index(update)
        del self._updates[place : None if and_later else place + 1]

    def _members(self, date: float) -> list[Floats]:
        best: dict[float, Update] = {}
        for update in reversed(self._updates):
            if len(best) == KEPT_UPDATES and update.date not in best:
                break
            if update.date < date and update.score >= best.get(update.date, update).score:
                best[update.date] = update
        return [self._enrolment, *(update.embedding for update in best.values())]

    def _judge(self, embedding: ArrayLike, date: float) -> tuple[float, float, Floats]:
        """The score, the least for an update, and the checked embedding."""
        check_number("date", date)
        vector, members = checked_array("embedding", embedding, len(self._enrolment)), self._members(date)
        size, count = len(members), np.array([len(members)])
        score = Vectors.nameless(np.array([*members, vector])).scorer(self._backend, np.arange(size + 1))
        scores = score(*np.indices((size, size + 1)).reshape(2, -1)).reshape(1, size, -1)
        pooled = self.population.pool(scores[..., -1], count, self.population.stretch(scores[..., :-1], count))
        least = self._rule.least_score(np.array([self._threshold]), self.population.mean, scores[:, 0, 0], count == 1)
        return float(pooled[0]), float(least[0]), vector
