"""Two-covariance PLDA on vectors of unit length (Ioffe 2006), which scores as Kaldi's ivector-plda-scoring does.

A speaker's point is drawn from N(mean, B), and each of their vectors from N(that point, W). If speaker s has n(s)
vectors with the mean m(s), the moments give
  (1) W = sum (x - m(s)) (x - m(s))' / sum (n(s) - 1)
  (2) B = cov(m(s)) - W mean(1 / n(s))
If all n(s) are equal, these are the maximum-likelihood estimates that EM would reach. Each covariance C is then shrunk:
  (3) C <- (strength C + I trace(C) / P) / (strength + 1)
so strength 0 ranks trials as the cosine does. Along axes that turn W into I and B into diag(psi), a test t of a speaker
who enrolled n vectors with the mean u has the mean and variance
  (4) a = u n psi / (n psi + 1),  v = 1 + psi / (n psi + 1)
  (5) score = log N(t; a, v) - log N(t; 0, 1 + psi)
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.models.backends.transform import NONE_LEFT, TooFewSpeakers, unit_length
from speaker_age.parallel import slices

SPEAKERS_AT_ONCE = 256
LEAST_PSI = 1e-6  # (2) is negative along an axis on which the speakers differ less than chance would have it


@dataclass(frozen=True)
class Covariances:
    mean: Floats  # [P]
    within: Floats  # [P, P]
    between: Floats  # [P, P]


@dataclass(frozen=True)
class Plda:
    covariances: Covariances  # of all the training speakers, before shrinkage
    vectors: Floats  # [J, P]: the training vectors, kept only if speakers can be held out
    owners: Ints  # [J]: each vector's speaker, ascending


def estimate_covariances(centred: Callable[[Ints], Floats], rows: Ints, owners: Ints) -> Covariances:
    """Estimate from the vectors `centred(rows)`. Each speaker's rows must be consecutive."""
    _, starts, counts = np.unique(owners, return_index=True, return_counts=True)
    if len(counts) < 2:
        raise TooFewSpeakers(NONE_LEFT)
    bounds, means, scatter = np.append(starts, len(rows)), [], np.zeros(())
    for speakers in slices(len(counts), SPEAKERS_AT_ONCE):
        vectors = unit_length(centred(rows[bounds[speakers.start] : bounds[speakers.stop]]))
        sums = np.add.reduceat(vectors, starts[speakers] - starts[speakers.start], dtype=np.float64)
        means.append(sums / counts[speakers, None])
        deviations = vectors - np.repeat(means[-1], counts[speakers], axis=0)
        scatter = scatter + deviations.T @ deviations
    if np.trace(scatter) <= 1e-10 * len(rows):
        raise TooFewSpeakers(NONE_LEFT)
    points, within = np.concatenate(means), scatter / (counts - 1).sum()  # (1)
    spread = points - points.mean(0)
    return Covariances(points.mean(0), within, spread.T @ spread / len(points) - within * (1 / counts).mean())  # (2)


class PldaScorer:
    def __init__(self, covariances: Covariances, strength: float) -> None:
        within, between = (_shrunk(matrix, strength) for matrix in (covariances.within, covariances.between))
        whiten = np.linalg.inv(np.linalg.cholesky(within))
        psi, axes = np.linalg.eigh(whiten @ between @ whiten.T)
        self._psi, self._axes = np.maximum(psi, LEAST_PSI), (whiten.T @ axes).astype(np.float32)
        self._mean = covariances.mean.astype(np.float32)

    def sides(self, vectors: Floats, counts: Ints, kinds: Ints) -> tuple[Floats, Floats]:
        """The vectors as model rows and as test rows, whose dot product is the score.

        Vector i is the mean of counts[i] recordings, and `kinds` lists the possible counts in order. Equation (5) is t
        . a / v, plus a term that depends on the test and the count, plus a term that depends on the model alone.
        """
        psi, n, kind = self._psi, kinds[:, None], np.searchsorted(kinds, counts)
        points = (unit_length(vectors) - self._mean) @ self._axes
        enrolled, tested = _at_expected_length(points, (psi + 1 / n)[kind]), _at_expected_length(points, psi + 1)
        variances = 1 + psi / (n * psi + 1)  # (4)
        means = enrolled * (n * psi / (n * psi + 1)).astype(np.float32)[kind]
        slopes = means / variances.astype(np.float32)[kind]
        of_model = 0.5 * (np.log((1 + psi) / variances).sum(1)[kind] - np.einsum("up,up->u", means, slopes))
        of_test = np.square(tested) @ (0.5 / (1 + psi) - 0.5 / variances).astype(np.float32).T
        return (
            np.column_stack([slopes, kind[:, None] == np.arange(len(kinds)), of_model.astype(np.float32)]),
            np.column_stack([tested, of_test, np.ones(len(tested), np.float32)]),
        )


def _shrunk(matrix: Floats, strength: float) -> Floats:
    return (strength * matrix + np.eye(len(matrix)) * np.trace(matrix) / len(matrix)) / (strength + 1)  # (3)


def _at_expected_length(points: Floats, variances: Floats) -> Floats:
    """Scale each point to a squared Mahalanobis length of P. This undoes the unit-length scaling of a mean vector."""
    deviations = np.sqrt(variances, dtype=np.float32)
    return unit_length(points / deviations) * (deviations * points.shape[1] ** 0.5)
