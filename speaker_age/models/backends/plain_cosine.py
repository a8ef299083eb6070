"""The cosine about a centre from which each pair's own speakers are left out, for all the folds at once.

Leaving the folds f and g out moves the centre by c = -(m_f + m_g) / (1 - s_f - s_g), where s is a fold's share of the
vectors, and m its share times its centred mean. Then
  (1) (x - c).(y - c) = x.y - x.c - y.c + c.c
needs only each vector's products with the folds' m, where other back ends transform it again for each pair of folds.
"""

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.models.backends.products import paired_products
from speaker_age.models.backends.transform import NONE_LEFT, TINY, TooFewSpeakers, Transform, unit_length


class PlainCosine:
    """Scores pairs of `vectors[U, P]`.

    `folds[U]` is each vector's fold, and `speaker_folds` each back-end speaker's. Fold 0 is never held out.
    """

    def __init__(self, transform: Transform, vectors: Floats, folds: Ints, speaker_folds: Ints) -> None:
        centre, parts = transform.centre.astype(np.float32), transform.centre_parts
        self._vectors, self._folds = np.subtract(vectors, centre, dtype=np.float32), folds
        self._moves = bool(parts and folds.any())
        if not parts or not self._moves:
            self._vectors = unit_length(self._vectors)
            return
        self._count, part_folds = int(speaker_folds.max()) + 1, speaker_folds[parts.owners]
        held = np.flatnonzero(part_folds)
        weights = parts.shares[held] * (np.arange(self._count)[:, None] == part_folds[held])  # [folds, speakers]
        moments = (weights @ (parts.means[held] - transform.centre)).astype(np.float32)
        self._products = (self._vectors @ moments.T).astype(np.float64)
        self._squares = np.einsum("up,up->u", self._vectors, self._vectors).astype(np.float64)

        # [f, g] each. The fold 0 has no m and no share, so it stands in for the second of a pair within one fold.
        shares, sizes, gram = weights.sum(1), np.count_nonzero(weights, 1), moments.astype(np.float64) @ moments.T
        self._leaves_none = sizes[:, None] + sizes >= len(parts.owners)
        self._factors = 1 / np.minimum(shares[:, None] + shares - 1, -TINY)
        self._shift_squares = self._factors**2 * (gram.diagonal()[:, None] + gram.diagonal() + 2 * gram)

    def score(self, left: Ints, right: Ints) -> Floats:
        products = paired_products(self._vectors, left, self._vectors, right)
        if not self._moves:
            return products
        first, second = self._folds[left], self._folds[right]
        second = np.where(first == second, 0, second)
        cells = first * self._count + second
        if self._leaves_none.take(cells).any():
            raise TooFewSpeakers(NONE_LEFT)
        factors, shift_squares = self._factors.take(cells), self._shift_squares.take(cells)
        along, lengths = [], []
        for rows in (left, right):
            starts = rows.astype(np.int64) * self._count
            along.append(factors * (self._products.take(starts + first) + self._products.take(starts + second)))
            lengths.append(np.sqrt(np.maximum(self._squares[rows] - 2 * along[-1] + shift_squares, 0)))
        cosines = (products - along[0] - along[1] + shift_squares) / (lengths[0] * lengths[1] + TINY)  # (1)
        return cosines.clip(-1, 1).astype(np.float32)
