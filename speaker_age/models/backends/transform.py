"""A back end's transform: centring, then whitening of unwanted variation, then LDA.

Whitening scales each eigen-direction of a scatter by (1 + eigenvalue / ridge)^-1/2, where the ridge is the mean
eigenvalue over the strength. That is the metric (I + scatter / ridge)^-1, which differs from the plain one only within
the scatter's span. So all the work is done in K coordinates of that span, where leaving a speaker out is a
subtraction. The `owners` arrays hold indices into Backend.speakers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError
from speaker_age.parallel import for_slices

NONE_LEFT = "too few training speakers are left once a trial's own speakers are held out. Train on more speakers"
TINY = 1e-30
MOST_SPANNED = 1500
MOST_INVERTED_WHOLE = 48
ROWS_AT_ONCE = 512
MANY_ROWS = 4  # times K: beyond it, work on the rows' scatter is cheaper than work on the rows
LEAST_SQUARE = 1e-12  # of the largest squared singular value: a direction below this is rounding error

Step = Callable[[Floats], Floats]  # on coordinates
Mapped = Callable[[Ints], Floats]  # from rows to their transformed vectors


class TooFewSpeakers(DataError):
    """Holding some speakers out leaves nothing to train on."""


@dataclass(frozen=True)
class CentreParts:
    """The speakers whose vectors make the centre."""

    means: Floats  # [M, P]
    shares: Floats  # [M]: each speaker's share of the vectors
    owners: Ints  # [M]


@dataclass(frozen=True)
class Whitening:
    basis: Floats  # [P, K], orthonormal
    scatter: Floats  # [K, K] of the unwanted variation
    rows: Floats  # [J, K]: the part of the scatter that can be left out, as rows.T @ rows
    owners: Ints  # [J]


@dataclass(frozen=True)
class Lda:
    speaker_means: Floats  # [S, K]: row i is the mean of the back end's speaker i
    dimensions: int


@dataclass(frozen=True)
class Transform:
    centre: Floats  # [P]
    centre_parts: CentreParts | None = None  # present if speakers can be left out of the centre
    whitening: Whitening | None = None
    lda: Lda | None = None


class _HeldOut(NamedTuple):
    """The held-out speakers' part of the scatter."""

    matrix: Floats  # the rows G [J, K] if they are few, and else G'G
    is_scatter: bool


class Transformed:
    """Vectors [U, P], laid out to be transformed again and again, each time without some speakers."""

    def __init__(self, transform: Transform, vectors: Floats, references: Sequence[Floats], shorten: bool) -> None:
        """The rows of `references`, such as a cohort, follow those of `vectors`.

        With `shorten`, long vectors get fewer coordinates, which keep their lengths and dot products. The exception is
        the product of two rows of `vectors` when `rest` is set: the caller must correct that from `rest`.
        """
        self.transform = transform
        parts = [transform.centre_parts.means] if transform.centre_parts else []
        centred = np.concatenate([vectors, *references, *parts], dtype=np.float32)
        centred -= transform.centre.astype(np.float32)
        self.inside: Floats = centred[:, :0]  # the coordinates along the scatter's eigenvectors
        self.outside: Floats = centred  # the remainder, outside the scatter's span
        if whitening := transform.whitening:
            self.eigenvalues, self.axes = np.linalg.eigh(whitening.scatter)
            self._whitening, self._scatters = whitening, dict[bytes, Floats]()
            basis, axes = whitening.basis, self.axes.astype(np.float32)
            self.inside = np.linalg.multi_dot([centred, basis, axes])
            self.speaker_means = transform.lda.speaker_means @ self.axes if transform.lda else self.inside[:0]
            if self.inside.shape == centred.shape:
                self.outside = np.empty((len(centred), 0), np.float32)
            else:
                _subtract_product(self.outside, self.inside @ axes.T, basis.T)
        # [U, P]: unit directions of what shortening dropped; the last column of `outside` holds the lengths
        self.rest: Floats | None = None
        first = len(vectors) if len(centred) > MOST_SPANNED else 0  # finding a span is cubic in its vectors
        if shorten and 2 * (len(centred) - first) < self.outside.shape[1]:
            self._shorten_outside(first)

    def _shorten_outside(self, first: int) -> None:
        """Replace `outside` by coordinates in the span of the rows from `first` on, and the remainder's length."""
        span = principal_axes(self.outside[first:].astype(np.float64))[1].astype(np.float32)
        spanned, lengths = self.outside @ span.T, np.zeros(len(self.outside), np.float32)
        if first:
            self.rest = self.outside[:first]
            _subtract_product(self.rest, spanned[:first], span)
            lengths[:first] = _lengths(self.rest)
            self.rest /= lengths[:first, None] + np.float32(TINY)
        self.outside = np.column_stack([spanned, lengths])

    def without(self, *groups: Ints) -> Callable[[float, bool], Mapped]:
        """For each strength, with or without LDA's cut, the transform that never saw these groups of speakers.

        Callers hold the same groups out in many combinations, so each large group's scatter is cached.
        """
        speakers = np.concatenate([np.empty(0, int), *groups])
        held_out, between = cache(partial(self._held_out, groups)), cache(partial(self._between_speakers, speakers))
        centre = self._centre_without(speakers)

        @cache
        def whitener(strength: float) -> list[Step]:
            return [self._whitener(held_out(), strength)] if self.transform.whitening and strength else []

        def transformed(strength: float, cut: bool) -> Mapped:
            steps = list(whitener(strength))
            if (lda := self.transform.lda) and cut:
                count, means = between()
                kept = principal_axes(_through(steps, means))[1][: min(lda.dimensions, count - 1)].astype(np.float32)
                steps.append(lambda whitened: whitened @ kept.T)

            def mapped(inside: Floats, outside: Floats) -> Floats:
                parts = [part for part in (_through(steps, inside), outside) if part.shape[1]]
                return parts[0] if len(parts) == 1 else np.hstack(parts or [outside])

            shift = mapped(*centre) if centre else np.float32(0)
            return lambda rows: mapped(self.inside[rows], self.outside[rows]) - shift

        return transformed

    def _centre_without(self, speakers: Ints) -> tuple[Floats, Floats] | None:
        """The centre without these speakers, as one row of `inside` and one of `outside` coordinates."""
        if not (parts := self.transform.centre_parts):
            return None
        gone = np.flatnonzero(np.isin(parts.owners, speakers))
        if len(gone) == len(parts.owners):
            raise TooFewSpeakers(NONE_LEFT)
        # The centred means sum to 0 under their shares, so the rest have the mean -sum(gone) / (1 - their share).
        weights = (parts.shares[None, gone] / (parts.shares[gone].sum() - 1)).astype(np.float32)
        rows = len(self.inside) - len(parts.owners) + gone
        return weights @ self.inside[rows], weights @ self.outside[rows]

    @cached_property
    def _moments_of_means(self) -> tuple[Floats, Floats]:
        """The speakers' means about their own mean, and the scatter of those."""
        centred = self.speaker_means - self.speaker_means.mean(0)
        return centred, centred.T @ centred

    def _between_speakers(self, speakers: Ints) -> tuple[int, Floats]:
        """The number of the other speakers, and rows that have the scatter of their means."""
        gone = np.unique(speakers[speakers < len(self.speaker_means)])
        if (count := len(self.speaker_means) - len(gone)) < 2:
            raise TooFewSpeakers(NONE_LEFT)
        if count <= MANY_ROWS * self.speaker_means.shape[1]:
            means = np.delete(self.speaker_means, gone, 0)
            return count, means - means.mean(0)
        centred, scatter = self._moments_of_means
        own = centred[gone]
        squares, axes = np.linalg.eigh(scatter - own.T @ own - np.outer(own.sum(0), own.sum(0)) / count)
        return count, np.sqrt(squares.clip(0))[:, None] * axes.T

    @cached_property
    def _rows(self) -> Floats:
        return self._whitening.rows @ self.axes

    def _held_out(self, groups: Sequence[Ints]) -> _HeldOut:
        rows, owners = self._whitening.rows, self._whitening.owners
        is_gone, many = np.isin(owners, np.concatenate([owners[:0], *groups])), MANY_ROWS * rows.shape[1]
        if np.count_nonzero(is_gone) > many:
            apart = (reduce(np.setdiff1d, groups[:n], np.unique(group)) for n, group in enumerate(groups))
            return _HeldOut(reduce(np.add, map(self._scatter_of, apart)), True)
        gone = self._rows[is_gone]
        return _HeldOut(gone.T @ gone, True) if 2 * len(gone) > gone.shape[1] else _HeldOut(gone, False)

    def _scatter_of(self, speakers: Ints) -> Floats:
        if (scatter := self._scatters.get(key := speakers.astype(int).tobytes())) is None:
            rows = self._whitening.rows[np.isin(self._whitening.owners, speakers)].astype(np.float64)
            scatter = self.axes.T @ (rows.T @ rows) @ self.axes
            # The cache is no larger than the rows
            if (len(self._scatters) + 1) * scatter.nbytes <= self._whitening.rows.nbytes:
                self._scatters[key] = scatter
        return scatter

    def _whitener(self, gone: _HeldOut, strength: float) -> Step:
        """Along its own axes the whole metric's inverse D is diagonal. Without the rows G it is D - G'G.

        With y = x D^-1/2 and H = G D^-1/2, the metric on y is (I - H'H)^-1, and any root of it whitens:
        (1) y -> y L^-T, where L L' = I - H'H
        (2) y -> [y, y H' L^-T], where L L' = I - H H'. By Woodbury's identity, and less work for few rows
        Both are multiplied by sqrt(ridge), so that the coordinates outside the scatter's span need no scaling.
        """
        left = self.eigenvalues.sum() - (gone.matrix.trace() if gone.is_scatter else np.vdot(gone.matrix, gone.matrix))
        if left <= 1e-6 * self.eigenvalues.sum():
            raise TooFewSpeakers(NONE_LEFT)
        ridge = left / len(self.transform.centre) / strength
        scale = (self.eigenvalues + ridge) ** -0.5
        spared = scale * ridge**0.5
        if gone.is_scatter:
            root = _inverse_root(np.eye(len(scale)) - gone.matrix * np.outer(scale, scale))
            matrix = (spared[:, None] * root).astype(np.float32)
            return lambda coordinates: coordinates @ matrix  # (1)
        rows = gone.matrix * scale
        further = ((rows * spared).T @ _inverse_root(np.eye(len(rows)) - rows @ rows.T)).astype(np.float32)
        return lambda coordinates: np.hstack([coordinates * spared.astype(np.float32), coordinates @ further])  # (2)


def _through(steps: Sequence[Step], coordinates: Floats) -> Floats:
    return reduce(lambda x, step: step(x), steps, coordinates)


def _inverse_root(matrix: Floats) -> Floats:
    """L^-T, where L L' = matrix, by block recursion. As fast as SciPy, whose import would double a short run's time."""
    if len(matrix) <= MOST_INVERTED_WHOLE:
        return np.linalg.inv(np.linalg.cholesky(matrix)).T
    half, root = len(matrix) // 2, np.zeros_like(matrix)
    first = root[:half, :half] = _inverse_root(matrix[:half, :half])
    across = first.T @ matrix[:half, half:]
    second = root[half:, half:] = _inverse_root(matrix[half:, half:] - across.T @ across)
    root[:half, half:] = -first @ across @ second
    return root


def unit_length(vectors: Floats) -> Floats:
    return vectors / (_lengths(vectors)[:, None] + np.float32(TINY))


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("up,up->u", vectors, vectors))


def _subtract_product(vectors: Floats, left: Floats, right: Floats) -> None:
    """vectors -= left @ right, without a copy of all the supervectors."""

    def subtract(rows: slice) -> None:
        vectors[rows] -= left[rows] @ right

    for_slices(subtract, len(vectors), ROWS_AT_ONCE)


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The squared singular values, largest first, and the right singular vectors as rows. Quicker than an SVD."""
    wide = len(rows) < rows.shape[1]
    squares, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = np.flatnonzero(squares > LEAST_SQUARE * squares.max(initial=0))[::-1]
    squares, vectors = squares[kept], vectors.T[kept]
    return squares, vectors @ rows / np.sqrt(squares)[:, None] if wide else vectors
