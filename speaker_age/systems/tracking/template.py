"""One person's template, an attempt at a time, by the rules of track-speakers."""

import datetime
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from speaker_age.arrays import Floats
from speaker_age.checks import check_flag, check_number, check_type, checked_time
from speaker_age.decision.template_updates import ImpostorStatistics, UpdateRule, updates_in_use
from speaker_age.errors import DataError
from speaker_age.limits import MAX_AGE
from speaker_age.models.backends.backend import Backend
from speaker_age.systems.tracking.gallery import Vectors
from speaker_age.systems.tracking.policy import measure_population
from speaker_age.systems.vector_space import VectorSpace

MOST_YEARS_AHEAD = 20  # allows for a simulation, and not for a mistyped century
Date = float | datetime.date | np.datetime64  # a number is a year, such as 2024.5, or the speaker's age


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
        population: ArrayLike | ImpostorStatistics | None = None,
    ) -> None:
        check_number("threshold", threshold)
        if update_threshold is not None:
            check_number("update_threshold", update_threshold, threshold)
        vectors, self._space = VectorSpace.of(backend).take("enrolment", enrolment, None)
        self._backend, self._threshold, self._rule = backend, threshold, UpdateRule(update_threshold=update_threshold)
        self._enrolment = vectors.mean(0)
        self.population, self._updates = ImpostorStatistics(), list[Update]()
        if isinstance(population, ImpostorStatistics):
            self.population = population
        elif population is not None:
            people = self._space.take("population", population, None)[0]
            self.population = measure_population(backend, Vectors.nameless(people), np.arange(len(people)))

    @property
    def updates(self) -> tuple[Update, ...]:
        """All that have not been undone, oldest first. The best of each of the last ten dates is in use."""
        return tuple(self._updates)

    def score(self, embedding: ArrayLike, date: Date) -> float:
        """Against the template as it stood before that date. Nothing changes."""
        return self._judge(*self._checked(embedding, date))[0]

    def attempt(self, embedding: ArrayLike, date: Date, name: str = "", verified: bool | None = None) -> Attempt:
        """`verified` says that other means have confirmed the speaker, or refuted them, and then decides the update."""
        vector, years = self._checked(embedding, date)
        check_type("name", name, str, "text")
        if verified is not None:
            check_flag("verified", verified)
        if years > datetime.date.today().year + MOST_YEARS_AHEAD:
            raise DataError(
                f"date: {date} is more than {MOST_YEARS_AHEAD} years from now, and would block the template"
            )
        if self._updates and years < (last := self._updates[-1]).date:
            raise DataError(
                f"date: {date} is before the last update, {last.name!r} of {last.date}; if that date is wrong, undo it"
            )
        (score, least), update = self._judge(vector, years), None
        if score >= least if verified is None else verified:
            self._updates.append(update := Update(years, score, name, vector.copy()))
        return Attempt(score, bool(score >= self._threshold), update)

    def undo(self, update: Update, *, and_later: bool = False) -> None:
        """Take an update out. Later ones may have got in through it: `and_later` takes them out too."""
        check_flag("and_later", and_later)
        if not isinstance(update, Update) or update not in self._updates:
            raise DataError("update: it is not one of this template's, or is already undone")
        place = self._updates.index(update)
        del self._updates[place : None if and_later else place + 1]

    def _checked(self, embedding: ArrayLike, date: Date) -> tuple[Floats, float]:
        years = checked_time("date", date)
        if self._updates and (years <= MAX_AGE) != (self._updates[-1].date <= MAX_AGE):
            raise DataError(f"date: {date} and the last update's, {self._updates[-1].date}, are an age and a year")
        return self._space.take("embedding", embedding)[0], years

    def _judge(self, vector: Floats, date: float) -> tuple[float, float]:
        """The score, and the least that an update needs."""
        dates, scores = np.array([(update.date, update.score) for update in self._updates]).reshape(-1, 2).T
        members = [self._enrolment, *(self._updates[index].embedding for index in updates_in_use(dates, scores, date))]
        size, count = len(members), np.array([len(members)])
        score = Vectors.nameless(np.array([*members, vector])).scorer(self._backend, np.arange(size + 1))
        pairs = score(*np.indices((size, size + 1)).reshape(2, -1)).reshape(1, size, -1)
        pooled = self.population.pool(pairs[..., -1], count, self.population.stretch(pairs[..., :-1], count))
        least = self._rule.least_score(np.array([self._threshold]), self.population.mean, pairs[:, 0, 0], count == 1)
        return float(pooled[0]), float(least[0])
