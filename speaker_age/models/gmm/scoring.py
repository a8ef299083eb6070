"""Log likelihood ratios, plain or after adaptation in a subspace (Kelly et al., equations 1 to 4)."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.gmm.mixture import uses_beam
from speaker_age.models.gmm.posteriors import FullTest, Mixture, PrunedTest, beam_ratios
from speaker_age.parallel import slices, thread_map
from speaker_age.protocol.folds import group_rows

MODELS_AT_ONCE = 64
MODEL_BYTES = 96 << 20  # of offsets in memory at once; more models than that take several passes over the tests


class Scorer:
    """Scores tests against the models `offsets[M, C, D]`, each adapted in its own entry of `subspaces`, if given.

    Equation 4 adapts only the speaker's model, so any test that lies along the subspace gains score, whoever speaks.
    `adapt_background` adapts the UBM to the test in the same subspace, which removes that gain.
    `top_n` is the number of components scored per frame: 0 is all, and None leaves it to `uses_beam`.
    """

    def __init__(
        self,
        mixture: Mixture,
        offsets: Floats,
        subspaces: Sequence[Subspace] = (),
        *,
        adapt_background: bool = True,
        passes: int = 3,
        top_n: int | None = None,
    ) -> None:
        self.mixture, self.subspaces = mixture, subspaces
        self.adapt_background, self.passes = adapt_background, passes
        self.in_beam = uses_beam(mixture.ubm, top_n, bool(subspaces))
        self.top_n = top_n if top_n and top_n < mixture.components else 0
        self.background = len(offsets)  # the UBM is one more model, with no offset
        self.offsets = np.concatenate([offsets, np.zeros((1, *offsets.shape[1:]))], dtype=np.float32)
        self.weights = mixture.model_weights(self.offsets)

    def score(self, frames: Floats, models: Ints) -> Floats:
        """The mean log likelihood ratio per frame, for each of `models`."""
        if self.in_beam:
            ratios = beam_ratios(self.mixture, frames, self.weights, models)
            if (far := np.isnan(ratios)).any():
                ratios[far] = self._plain_ratios(FullTest(self.mixture, frames), models[far])
            return ratios / len(frames)
        test = PrunedTest(self.mixture, frames, self.top_n) if self.top_n else FullTest(self.mixture, frames)
        if not self.subspaces:
            return self._plain_ratios(test, models) / len(frames)

        speakers = [(model, self.subspaces[model]) for model in models.tolist()]
        backgrounds = [(self.background, subspace) for _, subspace in speakers]
        jobs = list(dict.fromkeys(speakers + backgrounds * self.adapt_background))
        adapted: dict[tuple[int, Subspace], float] = {}
        for start in range(0, len(jobs), MODELS_AT_ONCE):
            batch = jobs[start : start + MODELS_AT_ONCE]
            adapted.update(zip(batch, self._adapted_likelihoods(test, batch), strict=True))
        if not self.adapt_background:
            adapted.update(dict.fromkeys(backgrounds, test.evaluate(self.weights, np.array([self.background]))[0]))
        ratios = np.array([adapted[speaker] - adapted[ubm] for speaker, ubm in zip(speakers, backgrounds, strict=True)])
        return ratios / len(frames)  # equation 4

    def _plain_ratios(self, test: FullTest | PrunedTest, models: Ints) -> Floats:
        likelihoods = test.evaluate(self.weights, np.append(models, self.background))
        return likelihoods[:-1] - likelihoods[-1]

    def _adapted_likelihoods(self, test: FullTest | PrunedTest, jobs: Sequence[tuple[int, Subspace]]) -> Floats:
        models = np.array([model for model, _ in jobs])
        enrolled = self.offsets[models]
        # The first pass starts from the enrolled means, so a model under several subspaces needs it only once.
        rows, row_of_job = np.unique(models, return_inverse=True)
        weights, adapted = self.weights, np.empty_like(enrolled)
        for _ in range(self.passes):
            sums = np.zeros((len(rows), *weights.shape[1:]), np.float32)
            test.evaluate(weights, rows, sums)
            # Each pass solves for the whole offset from the enrolled means, under the last pass's posteriors.
            statistics = self.mixture.centred_statistics(sums[row_of_job], enrolled)
            start = 0
            for subspace, run in groupby(subspace for _, subspace in jobs):
                same = slice(start, start := start + len(list(run)))
                np.add(enrolled[same], subspace.project(statistics[same]), out=adapted[same])  # equation 1
            weights = self.mixture.model_weights(adapted)
            rows = row_of_job = np.arange(len(jobs))
        return test.evaluate(weights, rows)


Batch = Sequence[tuple[int, Sequence[Floats]]]  # a few tests' rows, each with its pieces of frames


def score_trials(
    mixture: Mixture,
    model_rows: Ints,
    test_rows: Ints,
    read_models: Callable[[list[int]], tuple[Floats, Sequence[Subspace]]],
    read_tests: Callable[[list[int]], Iterable[Batch]],
    **options: Any,
) -> Iterator[tuple[Ints, Floats]]:
    """(trials, their scores), a test at a time; a test's pieces are averaged. `options` are those of Scorer."""
    used = np.unique(model_rows).tolist()
    for part in slices(len(used), max(1, MODEL_BYTES // (4 * mixture.means.size))):
        rows = used[part]
        chosen = np.flatnonzero((model_rows >= rows[0]) & (model_rows <= rows[-1]))
        trials_of = {int(test_rows[chosen[own[0]]]): chosen[own] for own in group_rows(test_rows[chosen])}
        scorer = Scorer(mixture, *read_models(rows), **options)
        score = partial(_score_batch, scorer, trials_of, np.searchsorted(rows, model_rows))
        yield from chain.from_iterable(thread_map(score, read_tests(list(trials_of))))


def _score_batch(
    scorer: Scorer, trials_of: Mapping[int, Ints], models: Ints, batch: Batch
) -> list[tuple[Ints, Floats]]:
    return [
        (trials_of[row], np.mean([scorer.score(piece, models[trials_of[row]]) for piece in pieces], 0))
        for row, pieces in batch
    ]
