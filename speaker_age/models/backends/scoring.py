"""Scoring embeddings with a back end, from which each trial's speakers are left out."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property, partial
from itertools import repeat

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.decision.normalisation import cohort_moments, normalise
from speaker_age.models.backends.backend import Backend, Compensation, Cosine
from speaker_age.models.backends.plain_cosine import PlainCosine
from speaker_age.models.backends.plda import PldaScorer, estimate_covariances
from speaker_age.models.backends.products import paired_products, renumbered
from speaker_age.models.backends.transform import TINY, TooFewSpeakers, Transformed, unit_length
from speaker_age.parallel import map_pieces, slices, thread_map
from speaker_age.protocol.folds import Folds, group_rows

NUMBERS_AT_ONCE = 1 << 22
DRAW_DIMENSIONS = 24
NESTED_FOLDS = 6  # where a nested run would otherwise train a back end for each of hundreds of pairs of speakers


class EmbeddingScorer:
    """Scores pairs of `vectors[U, P]`. Vector i is the mean of counts[i] recordings of speakers[i] ("" if unknown)."""

    def __init__(self, backend: Backend, vectors: Floats, speakers: Sequence[str], counts: Ints | None = None) -> None:
        self.backend = backend
        self._number = {speaker: number for number, speaker in enumerate(backend.speakers)}
        self._counts = np.ones(len(vectors), int) if counts is None else counts
        self._kinds = np.union1d(self._counts, 1)
        learnt, normaliser = backend.transform.whitening or backend.plda, backend.normaliser
        # A cohort speaker who is in no trial joins no fold, and so stays in the cohort.
        trained = [backend.speakers[owner] for owner in np.unique(learnt.owners)] if learnt else []
        self._folded = sorted(self._number.keys() & {*speakers, *trained})
        self._folds = cache(partial(Folds, self._folded))
        place = {speaker: index for index, speaker in enumerate(self._folded)}
        self._speaker = np.fromiter(map(place.get, speakers, repeat(-1)), np.int32, len(speakers))
        self._owner = np.array([self._number[speaker] for speaker in self._folded], int)
        self._group = backend.choices.groups[np.append(self._owner, -1)[self._speaker]]
        self._given, self._first_of_plda = vectors, len(vectors) + (len(normaliser.cohort) if normaliser else 0)

    @cached_property
    def _vectors(self) -> Transformed:
        backend, repeatedly = self.backend, bool((self._speaker >= 0).any())
        references = [backend.normaliser.cohort] if backend.normaliser else []
        references += [backend.plda.vectors] if backend.plda and repeatedly else []
        return Transformed(backend.transform, self._given, references, shorten=repeatedly and not backend.plda)

    @cached_property
    def _plain_cosine(self) -> PlainCosine:
        folds, speaker_folds = self._folds(self.backend.folds), np.zeros(len(self._number), np.int32)
        speaker_folds[self._owner] = folds.of(np.arange(len(self._owner)))
        return PlainCosine(self.backend.transform, self._given, folds.of(self._speaker), speaker_folds)

    @cached_property
    def _draws(self) -> Ints:
        """A pseudo-random number for each vector, made from its values, so the same in any trial list or shard."""
        return np.floor(100 * unit_length(self._given[:, :DRAW_DIMENSIONS])).sum(1).astype(int)

    def chosen(self, models: Ints, tests: Ints) -> Ints:
        """For each pair of rows, the option that was chosen without its speakers."""
        return self.backend.choices.chosen[self._cells(models, tests)]

    def _cells(self, models: Ints, tests: Ints) -> tuple[Ints, Ints]:
        draws = self._draws[models] + self._draws[tests]
        return self.backend.choices.cells(self._group[models], self._group[tests], draws)

    def score(self, models: Ints, tests: Ints, rescale: bool = True) -> Floats:
        """A score for each pair of rows, by a back end that was trained and chosen without its speakers."""
        choices = self.backend.choices
        if choices.chosen.size == 1 and len(models):
            return self.score_with(choices.overall, models, tests) * (choices.factors[0, 0] if rescale else 1)
        chosen, scores = self.chosen(models, tests), np.empty(len(models))
        for trials in group_rows(chosen):
            scores[trials] = self.score_with(choices.options[chosen[trials[0]]], models[trials], tests[trials])
        return scores * choices.factors[self._cells(models, tests)] if rescale else scores

    def score_with(
        self, compensation: Compensation, models: Ints, tests: Ints, without: Collection[str] = ()
    ) -> Floats:
        """With one compensation, trained on neither a pair's speakers nor those of `without`."""
        others = np.array([self._number[speaker] for speaker in set(without) if speaker in self._number], int)
        if compensation == Compensation() and not self.backend.plda and not len(others):
            return self._plain_cosine.score(models, tests).astype(np.float64)
        sides, folds = (self._speaker[models], self._speaker[tests]), self._folds(self.backend.folds)
        splits = list(folds.split(*sides))
        if len(others) and len(splits) > self.backend.folds + 1:
            folds = self._folds(NESTED_FOLDS)
            splits = list(folds.split(*sides))

        def score_split(split: tuple[Ints, Ints]) -> Floats:
            trials, held_out = split
            gone = [others, *(self._owner[fold] for fold in folds.apart(held_out))]
            try:
                return self.score_each([compensation], models[trials], tests[trials], gone)[0]
            except TooFewSpeakers:
                if len(options := self.backend.choices.options) == 1:
                    raise
                # Fall back on the plainest option
                return self.score_each(options[:1], models[trials], tests[trials], gone)[0]

        scores, _ = np.empty(len(models)), self._vectors  # computed once, before the threads start
        for (trials, _), values in zip(splits, map_pieces(score_split, splits), strict=True):
            scores[trials] = values
        return scores

    def score_each(self, options: Sequence[Compensation], models: Ints, tests: Ints, groups: Sequence[Ints]) -> Floats:
        """[options, pairs], trained without these groups of the back end's speakers, and with all the others."""
        without = np.concatenate(groups)
        rows, index = renumbered(np.concatenate([models, tests]), len(self._speaker))
        (left, right), scorer_at, scores = index.reshape(2, -1), self._scorers(without), {}
        transform_at, rest = self._vectors.without(*groups), self._vectors.rest
        rest_cosines = None if rest is None else paired_products(rest, models, rest, tests)
        for strength, cut in {option[:2] for option in options}:
            transformed, scorer = transform_at(strength, cut), scorer_at(strength)
            as_models, as_tests = scorer.sides(transformed(rows), self._counts[rows], self._kinds)
            plain = scores[strength, cut, False] = paired_products(as_models, left, as_tests, right)
            if rest_cosines is not None:  # the product above took the two rests as parallel
                plain += as_models[left, -1] * as_tests[right, -1] * (rest_cosines - 1)
            if (snorm := self.backend.normaliser) and (strength, cut, True) in options:
                members = len(self._speaker) + np.flatnonzero(~np.isin(snorm.owners, without))
                _, cohort = scorer.sides(transformed(members), np.ones(len(members), int), self._kinds)
                # These moments serve for the test side too, since the score of two single vectors is symmetric.
                moments = moments_against(as_models, cohort, snorm.top_n)
                scores[strength, cut, True] = normalise(plain, (moments, left), (moments, right))
        return np.array([scores[option] for option in options])

    def _scorers(self, without: Ints) -> Callable[[float], Cosine | PldaScorer]:
        """A function from strength to scorer. PLDA is trained again, since every unit vector moves with the centre."""
        if not (plda := self.backend.plda):
            return lambda strength: Cosine()
        covariances = plda.covariances
        if len(without):
            kept, centred = np.flatnonzero(~np.isin(plda.owners, without)), self._vectors.without(without)(0, False)
            covariances = estimate_covariances(centred, self._first_of_plda + kept, plda.owners[kept])
        return lambda strength: PldaScorer(covariances, strength)


def moments_against(rows: Floats, cohort: Floats, top_n: int) -> Floats:
    if len(cohort) < 2:
        raise TooFewSpeakers(
            "S-norm needs a cohort of two or more, besides a trial's own speakers. Train on more speakers, or with "
            "--no-snorm"
        )
    # The cohort's mean and covariance give the moments of its scores
    if not top_n and cohort.shape[1] < min(len(cohort), len(rows)):
        centred = cohort - cohort.mean(0)
        variances = np.einsum("up,up->u", rows @ (centred.T @ centred / len(cohort)), rows)
        moments = np.array([rows @ cohort.mean(0), np.sqrt(np.maximum(variances, 0))])
    else:
        blocks = slices(len(rows), NUMBERS_AT_ONCE // len(cohort) + 1)
        moments = np.hstack(list(thread_map(lambda part: cohort_moments(rows[part] @ cohort.T, top_n), blocks)))
    moments[1] += TINY
    return moments
