"""One person's template, which is updated one attempt at a time by the rules of track-speakers."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from speaker_age.arrays import Floats
from speaker_age.checks import check_count, check_flag, check_number, check_type, checked_names, checked_time
from speaker_age.decision.rejected_voices import VOICES, Heard
from speaker_age.decision.template_updates import SAME_VOICE_MARGIN, ImpostorStatistics, UpdateRule
from speaker_age.errors import DataError
from speaker_age.limits import MAX_AGE
from speaker_age.models.backends.backend import Backend
from speaker_age.models.backends.scoring import EmbeddingScorer
from speaker_age.protocol.visits import UNLABELLED
from speaker_age.systems.tracking.gallery import Vectors, enrolment_name, utterance_id
from speaker_age.systems.tracking.policy import measure_population
from speaker_age.systems.tracking.state import ONLY, TemplateState, Update, Visit
from speaker_age.systems.tracking.state_bytes import state_as_bytes, state_of_bytes
from speaker_age.systems.vector_space import TrainedBackend

MOST_YEARS_AHEAD = 20  # allows for a simulation, and not for a mistyped century
Date = float | datetime.date | np.datetime64  # a number is a year, such as 2024.5, or the speaker's age


class Attempt(NamedTuple):
    """The result of Template.attempt. `update` is None unless the attempt joined the template."""

    score: float
    accepted: bool
    update: Update | None
    needs_check: bool  # check the caller's identity by other means, and give the attempt again with `verified`


class _Scores(NamedTuple):
    """The scores of one attempt."""

    static: float
    tracked: float
    least: float  # that an update needs
    room: float  # above the threshold
    likeness: Floats  # [1, VOICES], to the rejected voices


class Template:
    """One person's stored voice, which accepted attempts can join so that it follows the voice as it ages.

    `enrolment[U, P]` holds the embeddings of the enrolment, and `date` is its date. `names` are the ids of those
    recordings, by which rebuild-templates finds them. An attempt is accepted if it scores `threshold` or more. It joins
    the template at `update_threshold`, which by default lies a margin above that. With `check_after=2`, the second
    rejected visit in the same voice asks for an identity check.

    `population` holds one embedding from each of ten or more people. Without it, scores fall as the template grows,
    which is safe but rejects more. Measuring a population takes as long as 30 attempts, so give further templates this
    template's attribute `population`.
    """

    def __init__(
        self,
        backend: Backend,
        enrolment: ArrayLike,
        threshold: float,
        update_threshold: float | None = None,
        population: ArrayLike | ImpostorStatistics | None = None,
        *,
        check_after: int = 0,
        date: Date | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        check_number("threshold", threshold)
        if update_threshold is not None:
            check_number("update_threshold", update_threshold, threshold)
            update_threshold = float(update_threshold)
        check_count("check_after", check_after, 0)
        self.backend = TrainedBackend.of(backend)
        vectors, space = self.backend.space.take("enrolment", enrolment, None)
        if population is None:
            population = ImpostorStatistics()
        elif not isinstance(population, ImpostorStatistics):
            people = space.take("population", population, None)[0]
            population = measure_population(backend, Vectors.nameless(people), np.arange(len(people)))
        listed = [] if names is None else checked_names("names", names, len(vectors)).tolist()
        name = enrolment_name(map(utterance_id, listed))
        enrolled = Update(math.nan if date is None else _past_time(date), math.nan, name, vectors.mean(0))
        rule = UpdateRule(update_threshold=update_threshold, check_after=int(check_after))
        self.state = TemplateState(float(threshold), rule, population, space, enrolled)

    @classmethod
    def of_state(cls, backend: TrainedBackend, state: TemplateState) -> "Template":
        template = cls.__new__(cls)
        template.backend, template.state = backend, state
        return template

    def to_bytes(self) -> bytes:
        """Return the template as bytes, to store in a database.

        The bytes hold all that later attempts depend on, but not the old updates that are no longer in use.
        """
        return state_as_bytes(self.state.trimmed(), self.backend.digest)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview, backend: Backend) -> "Template":
        """Restore a template from `to_bytes`. Raises DataError for damaged bytes, or for another back end."""
        check_type("data", data, bytes | bytearray | memoryview, "bytes from to_bytes")
        trained = TrainedBackend.of(backend)
        return cls.of_state(trained, state_of_bytes(bytes(data), trained.digest))

    @property
    def population(self) -> ImpostorStatistics:
        return self.state.population

    @property
    def updates(self) -> tuple[Update, ...]:
        """All the updates that have not been undone, oldest first. The best of each of the last ten dates is in use."""
        return self.state.updates

    def score(self, embedding: ArrayLike, date: Date) -> float:
        """Score an embedding against the template as it stood before that date. The template does not change."""
        years = self._on_clock(checked_time("date", date))
        return self._judge(self.state, self.state.space.take("embedding", embedding)[0], years).tracked

    def attempt(self, embedding: ArrayLike, date: Date, name: str = "", verified: bool | None = None) -> Attempt:
        """Score an attempt, accept or reject it, and let it join the template if it scores high enough.

        If you have checked the caller's identity by other means, give the answer as `verified`. That answer then
        decides whether the attempt joins, in place of its score. `accepted` still follows the score alone, so let the
        caller in or not by the check's answer.
        """
        state, years = self.state, self._on_clock(_past_time(date))
        vector = state.space.take("embedding", embedding)[0]
        check_type("name", name, str, "text")
        if verified is not None:
            check_flag("verified", verified)
        if state.updates and years < (last := state.updates[-1]).date:
            raise DataError(
                f"date: {date} is before the last update, {last.name!r} of {last.date}; if that date is wrong, undo it"
            )
        if years < state.enrolment.date:
            raise DataError(f"date: {date} is before the enrolment, of {state.enrolment.date}")
        if state.visit and state.visit.date != years:
            state = state.after_visit()

        rule, found, visit = state.rule, self._judge(state, vector, years), state.visit or Visit(years, (False, False))
        accepted, passes = found.tracked >= state.threshold, found.tracked >= found.least and rule.update == "accepted"
        needs_check = bool(rule.checks(np.array([found.tracked]), np.array([state.threshold]))[0])
        places = int(rule.places(np.array([not accepted]))[0])
        made = Update(years, found.tracked, name, vector.copy(), state.enrolment.speaker, places)
        if rule.remembers_voices:
            voices, is_alike = state.rejected_voices(), found.likeness >= state.threshold
            passes &= not voices.bars(ONLY, is_alike, found.likeness > found.tracked)[0]
            if not accepted and not (visit.heard and visit.heard.verdict[0] != UNLABELLED):
                is_same = found.likeness >= state.threshold + SAME_VOICE_MARGIN * found.room
                needs_check |= bool(voices.need_check(ONLY, is_alike, is_same, rule.check_after)[0])
            verdict = UNLABELLED if verified is None else int(verified)
            visit = visit.hearing(made, Heard(ONLY, np.array([not accepted]), is_alike, np.array([verdict])))
        update = made if (passes if verified is None else verified) else None
        any_accepted = visit.accepted[0] or found.static >= state.threshold, visit.accepted[1] or accepted
        updates = (*state.updates, update) if update else state.updates
        self.state = replace(state, updates=updates, visit=visit._replace(accepted=any_accepted))
        return Attempt(found.tracked, accepted, update, needs_check and verified is None)

    def undo(self, update: Update, *, and_later: bool = False) -> None:
        """Take an update out of the template.

        A wrong update may have helped later attempts to join. Give `and_later=True` to take all the later updates out
        too.
        """
        check_flag("and_later", and_later)
        if not isinstance(update, Update) or update not in self.updates:
            raise DataError("update: it is not one of this template's, or is already undone")
        place = self.updates.index(update)
        later = () if and_later else self.updates[place + 1 :]
        self.state = replace(self.state, updates=self.updates[:place] + later)

    def _on_clock(self, years: float) -> float:
        last = (self.state.enrolment, *self.updates[-1:])[-1].date
        if not math.isnan(last) and (years <= MAX_AGE) != (last <= MAX_AGE):
            raise DataError(
                f"date: {years:g} and the template's latest date, {last:g}, cannot be compared, since one is an age "
                "and the other a year"
            )
        return years

    def _judge(self, state: TemplateState, vector: Floats, date: float) -> _Scores:
        members = [state.enrolment, *state.in_use(date)]
        held = [*members, *(voice.attempt for voice in state.voices)]
        size, count = len(members), np.array([len(members)])
        speakers = [*(each.speaker for each in held), state.enrolment.speaker]
        score = EmbeddingScorer(self.backend, np.array([*(each.embedding for each in held), vector]), speakers).score
        pairs = score(*np.indices((len(held), len(speakers))).reshape(2, -1)).reshape(1, len(held), -1)
        against, likeness = pairs[:, :size, -1], np.full((1, VOICES), -np.inf)
        likeness[:, : len(state.voices)] = pairs[:, size:, -1]
        pooled = state.population.pool(against, count, state.population.stretch(pairs[:, :size, :size], count))
        room = state.population.room(threshold := np.array([state.threshold]), pairs[:, 0, 0])
        least = state.rule.least_score(threshold, room, count == 1)
        return _Scores(float(against[0, 0]), float(pooled[0]), float(least[0]), float(room[0]), likeness)


def _past_time(date: Date) -> float:
    if (years := checked_time("date", date)) > datetime.date.today().year + MOST_YEARS_AHEAD:
        raise DataError(
            f"date: {date} is more than {MOST_YEARS_AHEAD} years from now. The template could then take no attempt "
            "from before that date, so check the date"
        )
    return years
