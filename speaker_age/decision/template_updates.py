"""Templates that follow a voice: what one scores, and which attempts join it. See docs/tracking.md.

A template is its enrolment and its latest updates, the members. Only the back end's scores of pairs are used, so any
back end serves.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.parallel import slices
from speaker_age.protocol.folds import group_rows
from speaker_age.protocol.visits import TARGET, Attempts, changes

KEPT_UPDATES = 10
PLACES = 1 + KEPT_UPDATES  # the enrolment is first, and never leaves
FIRST_MARGIN, LATER_MARGIN = 0.05, 0.2  # a first update comes more easily, since lock-outs start before it
FEWEST_PEOPLE = 10  # to measure a population on
OUTLYING = 7.5  # median absolute deviations, or 5 standard ones: such a pair is one person with two names
TRIALS_AT_ONCE = 1 << 16
UPDATES = ("accepted", "verified", "none")

PairScorer = Callable[[Ints, Ints], Floats]  # rows of vectors, [n] each -> [n] scores


@dataclass(frozen=True)
class ImpostorStatistics:
    """How different people score against each other. The default stretches no score, which is always safe."""

    mean: float = 0.0
    isotropy: float = 0.0  # 1 / (P var(cosine)): 1 if voices spread evenly over all P dimensions

    @classmethod
    def measure(cls, rows: Ints, score: PairScorer, dimensions: int) -> "ImpostorStatistics":
        """From one vector of each person."""
        if len(rows) < FEWEST_PEOPLE:
            return cls()
        left, right = np.triu_indices(len(rows), 1)
        scores = score(rows[left], rows[right])
        distances = np.abs(scores - np.median(scores))
        scores = scores[distances <= OUTLYING * np.median(distances)]
        perfect = np.mean(score(rows, rows)) - scores.mean()
        isotropy = min(perfect**2 / (dimensions * scores.var()), 1) if scores.var() else 0
        return cls(float(scores.mean()), float(isotropy))

    def stretch(self, mutual: Floats, count: Ints) -> Floats:
        """[n], from the [n, K, K] scores among each template's `count` members, which are 0 in empty places.

        The members' mean vector has lost the share 1 - a of their energy: what their sessions didn't have in common.
        Had it been spread evenly over the dimensions, it made (1 - a) / P of the variance of an impostor's cosine.
        It is seldom that even, and then made more. So (2) restores the impostors' variance, or less of it.
        """
        shared = mutual.sum(axis=(1, 2), dtype=float) / count**2 - self.mean
        energy = np.einsum("nkk->n", mutual, dtype=float) / count - self.mean
        agreement = np.divide(shared, energy, out=np.ones(len(count)), where=energy > 0).clip(1 / count, 1)  # (1) a
        return (1 - self.isotropy * (1 - agreement)) ** -0.5  # (2)

    def pool(self, scores: Floats, count: Ints, stretch: Floats) -> Floats:
        """[n] templates' scores, from the [n, K] of their members."""
        mean = scores.sum(axis=1) / count
        return mean + (stretch - 1) * (mean - self.mean)


@dataclass(frozen=True)
class UpdateRule:
    update: str = UPDATES[0]
    update_threshold: float | None = None
    second_check: float | None = None  # a rejected attempt that scores this much has its identity checked

    @property
    def reads_labels(self) -> bool:
        return self.update == "verified" or (self.update == "accepted" and self.second_check is not None)

    def least_score(self, threshold: Floats, chance: float, perfect: Floats, is_first: Bools) -> Floats:
        """For an update. The margin is a share of the threshold's distance from chance, or from a perfect score."""
        if self.update_threshold is not None:
            return np.maximum(threshold, self.update_threshold)
        room = np.minimum(np.abs(threshold - chance), np.abs(perfect - threshold))
        return threshold + np.where(is_first, FIRST_MARGIN, LATER_MARGIN) * room

    def checks(self, scores: Floats, threshold: Floats) -> Bools:
        """Which attempts have their identity checked by other means. No other attempt's label is read."""
        if self.update == "accepted" and self.second_check is not None:
            return (scores >= self.second_check) & (scores < threshold)
        return np.full(len(scores), self.update == "verified")


@dataclass(frozen=True)
class Templates:
    """M templates, which `join` changes in place."""

    members: Ints  # [M, PLACES] rows of vectors; -1 where empty
    mutual: Floats  # [M, PLACES, PLACES]: the members' scores against each other
    dates: Floats  # [M, PLACES]; NaN where empty
    updates: Ints  # [M], ever made

    @classmethod
    def enrolled(cls, rows: Ints, dates: Floats) -> "Templates":
        """`replay` fills in each enrolment's score against itself."""
        shape = (len(rows), PLACES)
        new = cls(
            np.full(shape, -1), np.zeros((*shape, PLACES), np.float32), np.full(shape, np.nan), np.zeros_like(rows)
        )
        new.members[:, 0], new.dates[:, 0] = rows, dates
        return new

    def select(self, chosen: Ints) -> "Templates":
        return replace(self, **{name: column[chosen] for name, column in vars(self).items()})

    def copy(self) -> "Templates":
        return self.select(np.arange(len(self.updates)))

    def put(self, chosen: Ints, others: "Templates") -> None:
        for name, column in vars(self).items():
            column[chosen] = getattr(others, name)

    def places_taken(self, updates: Ints) -> Bools:
        """[M, PLACES]: those that `join` fills on the way to these counts of updates."""
        joins_before = (np.arange(KEPT_UPDATES) - self.updates[:, None]) % KEPT_UPDATES
        return np.pad(joins_before < (updates - self.updates)[:, None], ((0, 0), (1, 0)))

    def join(self, models: Ints, tests: Ints, dates: Floats, scores: Floats, own_scores: Floats) -> None:
        """Each test takes the place of its model's oldest update, if none is free. No model may come twice."""
        places = 1 + self.updates[models] % KEPT_UPDATES
        scores[np.arange(len(models)), places] = own_scores
        self.members[models, places], self.dates[models, places] = tests, dates
        self.mutual[models, places], self.mutual[models, :, places] = scores, scores
        self.updates[models] += 1


class Outcome(NamedTuple):
    """[N] each, as found before the attempt's own update."""

    static: Floats  # against the enrolment alone
    tracked: Floats
    members: Ints  # the size of the template
    checked: Bools
    joined: Bools

    @classmethod
    def empty(cls, count: int) -> "Outcome":
        return cls(*(np.zeros(count, kind) for kind in (float, float, np.int8, bool, bool)))


def _best_of_visits(visit: Ints | Floats, scores: Floats) -> Ints:
    """The index of each visit's highest score, in order of visit. Only that attempt may join a template."""
    order = np.lexsort((-scores, visit))
    return order[changes(visit[order])]


def updates_in_use(dates: Floats, scores: Floats, date: float) -> Ints:
    """Of all the attempts that passed for an update of one template, those that are its members on `date`.

    These are the ones that `replay` would have left in it. A template whose updates can be undone finds them afresh.
    """
    earlier = np.flatnonzero(dates < date)
    return earlier[_best_of_visits(dates[earlier], scores[earlier])][-KEPT_UPDATES:]


def replay(
    templates: Templates,
    attempts: Attempts,
    visit: Ints,
    thresholds: Floats,
    score: PairScorer,
    rule: UpdateRule,
    population: ImpostorStatistics,
) -> Outcome:
    """Everyone's first visit, then everyone's second, and so on. Of each visit, the best attempt that may join does."""
    found, enrolments = Outcome.empty(len(attempts)), templates.members[:, 0]
    templates.mutual[:, 0, 0] = score(enrolments, enrolments)
    may_join = ~attempts.is_probe & (attempts.date >= templates.dates[attempts.model, 0]) & (rule.update != "none")
    members, stretch = np.empty((len(attempts), PLACES), int), np.empty(len(attempts))

    def score_members(trials: Ints) -> Floats:
        against, (trial, place) = np.zeros((len(trials), PLACES)), np.nonzero(members[trials] >= 0)
        if len(trials):
            against[trial, place] = score(members[trials[trial], place], attempts.test[trials[trial]])
        found.static[trials] = against[:, 0]
        found.tracked[trials] = population.pool(against, found.members[trials], stretch[trials])
        return against

    for due in group_rows(visit):
        present, index = np.unique(attempts.model[due], return_inverse=True)
        count = 1 + np.minimum(templates.updates[present], KEPT_UPDATES)
        members[due], found.members[due] = templates.members[present][index], count[index]
        stretch[due] = population.stretch(templates.mutual[present], count)[index]

        now = due[may_join[due]]
        against = score_members(now)
        scores, models, threshold = found.tracked[now], attempts.model[now], thresholds[now]
        least = rule.least_score(threshold, population.mean, templates.mutual[models, 0, 0], found.members[now] == 1)
        found.checked[now] = checked = rule.checks(scores, threshold)
        fit = np.flatnonzero(np.where(checked, attempts.label[now] == TARGET, scores >= least))
        if len(best := fit[_best_of_visits(models[fit], scores[fit])]):
            tests = attempts.test[now[best]]
            templates.join(models[best], tests, attempts.date[now[best]], against[best], score(tests, tests))
            found.joined[now[best]] = True
    # Nothing waits for the rest, and a back end that leaves speakers out is much quicker on many pairs at once.
    rest = np.flatnonzero(~may_join)
    for part in slices(len(rest), TRIALS_AT_ONCE):
        score_members(rest[part])
    return found
