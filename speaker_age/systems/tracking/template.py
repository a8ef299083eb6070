"""One person's template, an attempt at a time, by the rules of track-speakers."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from speaker_age.arrays import Floats
from speaker_age.checks import check_number, checked_array
from speaker_age.decision.template_updates import (
    KEPT_UPDATES,
    PLACES,
    ImpostorStatistics,
    Outcome,
    Templates,
    UpdateRule,
    best_of_visits,
    replay,
)
from speaker_age.errors import DataError
from speaker_age.models.backends.backend import Backend
from speaker_age.protocol.visits import NONTARGET, TARGET, UNLABELLED, Attempts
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
        population: ArrayLike | ImpostorStatistics | None = None,
    ) -> None:
        check_number("threshold", threshold)
        if update_threshold is not None:
            check_number("update_threshold", update_threshold, threshold)
        dimensions = len(backend.transform.centre)
        self._backend, self._threshold, self._rule = backend, threshold, UpdateRule(update_threshold=update_threshold)
        self._enrolment = checked_array("enrolment", enrolment, None, dimensions).mean(0)
        self.population, self._updates = ImpostorStatistics(), list[Update]()
        if isinstance(population, ImpostorStatistics):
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
        return float(self._judge(*self._checked(embedding, date)).tracked[0])

    def attempt(self, embedding: ArrayLike, date: float, name: str = "", verified: bool | None = None) -> Attempt:
        """`verified` says that other means have confirmed the speaker, or refuted them, and then decides the update."""
        vector, date = self._checked(embedding, date)
        if self._updates and date < (last := self._updates[-1]).date:
            raise DataError(
                f"date: {date} is before the last update, {last.name!r} of {last.date}; if that date is wrong, undo it"
            )
        outcome, update = self._judge(vector, date, verified), None
        score = float(outcome.tracked[0])
        if outcome.joined[0]:
            self._updates.append(update := Update(date, score, name, vector.copy()))
        return Attempt(score, bool(score >= self._threshold), update)

    def undo(self, update: Update, *, and_later: bool = False) -> None:
        """Take an update out. Later ones may have got in through it: `and_later` takes them out too."""
        if update not in self._updates:
            raise DataError("update: it is not one of this template's, or is already undone")
        place = self._updates.index(update)
        del self._updates[place : None if and_later else place + 1]

    def _checked(self, embedding: ArrayLike, date: float) -> tuple[Floats, float]:
        check_number("date", date)
        return checked_array("embedding", embedding, len(self._enrolment)), date

    def _judge(self, vector: Floats, date: float, verified: bool | None = None) -> Outcome:
        """Replay one attempt against the template that the updates before its date have made."""
        earlier = [update for update in self._updates if update.date < date]
        best = best_of_visits(np.array([each.date for each in earlier]), np.array([each.score for each in earlier]))
        kept = [earlier[index] for index in best[-KEPT_UPDATES:]]
        vectors = np.array([self._enrolment, *(update.embedding for update in kept), vector])
        rows, model = np.arange(len(vectors)), np.zeros(1, int)
        left, right = np.triu_indices(len(rows))
        mutual = np.zeros((PLACES + 1, PLACES + 1))
        mutual[left, right] = mutual[right, left] = Vectors.nameless(vectors).scorer(self._backend, rows)(left, right)

        templates = Templates.enrolled(rows[:1], np.array([-np.inf]))
        for row, update in enumerate(kept, 1):
            against = mutual[row, templates.members] * (templates.members >= 0)
            templates.join(model, rows[[row]], np.array([update.date]), against, mutual[row, row])
        label = UNLABELLED if verified is None else TARGET if verified else NONTARGET
        attempt = Attempts(model, rows[-1:], np.array([date]), np.array([label]), np.zeros(1, bool))
        rule, thresholds = self._rule if verified is None else UpdateRule("verified"), np.array([self._threshold])
        return replay(templates, attempt, model, thresholds, lambda *pairs: mutual[pairs], rule, self.population)
