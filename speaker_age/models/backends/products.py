"""Dot products of listed pairs of rows."""

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.parallel import map_pieces, slices

PAIRS_FOR_A_TRIAL = 16
NUMBERS_AT_ONCE = 1 << 16  # gathered from each side at once: few enough to stay in the cache


def paired_products(models: Floats, left: Ints, tests: Floats, right: Ints) -> Floats:
    """models[left[i]] . tests[right[i]] for each i. If the list covers many of all the pairs, one matmul is faster."""
    (own_models, row), (own_tests, column) = renumbered(left, len(models)), renumbered(right, len(tests))
    if len(own_models) * len(own_tests) <= PAIRS_FOR_A_TRIAL * len(left):
        return (models[own_models] @ tests[own_tests].T)[row, column]
    pairs = slices(len(left), NUMBERS_AT_ONCE // models.shape[1] + 1)
    return np.hstack(
        list(
            map_pieces(
                lambda part: np.einsum("np,np->n", models.take(left[part], 0), tests.take(right[part], 0)), pairs
            )
        )
    )


def renumbered(rows: Ints, count: int) -> tuple[Ints, Ints]:
    """The distinct rows, and each row's place among them, without a sort."""
    used = np.zeros(count, bool)
    used[rows] = True
    return np.flatnonzero(used), (used.cumsum(dtype=np.int32) - 1)[rows]
