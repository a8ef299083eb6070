"""Exact nearest neighbours by dot product, in little more memory than the vectors take.

A fast pass gives each pair an upper bound on its score. Only a pair whose bound reaches the query's kth best is scored
exactly, always by the same loop, so an answer does not depend on the block, thread or shard that its query was in.
The fast pass multiplies the vectors rounded to bytes, which takes a quarter more memory; or, for a small job or where
bytes are too coarse, the vectors themselves.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.parallel import for_slices

QUERIES_AT_ONCE, VECTORS_AT_ONCE = 512, 1024  # a block of scores stays in the processor's cache
MANY_QUERIES, MANY_VECTORS = 128, 8192  # from these sizes on, the pass over bytes saves time
MOST_DIMENSIONS_IN_BYTES = 1024  # longer vectors get codes so coarse that they exclude nothing
LOWEST = -1e300  # the compiled loops assume finite numbers

# A number for each query and for each vector, such as its session. A negative number means "unknown".
Groups = tuple[Ints, Ints]


class Neighbours(NamedTuple):
    """Best first, and the lower row first in a tie. Where a query has fewer than k, the rest are -1 and -inf."""

    rows: Ints  # [Q, k]
    scores: Floats  # [Q, k]


class Index:
    """Vectors [N, P] to search. They are not copied if they are contiguous float32."""

    def __init__(self, vectors: Floats) -> None:
        self.vectors = np.ascontiguousarray(vectors, np.float32)
        self._longest = np.sqrt(np.einsum("np,np->n", self.vectors, self.vectors).max(initial=0))
        self._searched = False

    def nearest(
        self,
        queries: Floats,
        k: int,
        apart: Sequence[Groups] = (),
        floor: float = LOWEST,
    ) -> Neighbours:
        """Each query's k highest scores above `floor`, without the vectors that share a group of `apart` with it."""
        from speaker_age.models.kernels import byte_products, searching  # numba takes a while to import

        queries = np.ascontiguousarray(queries, np.float32)
        rows, scores = np.full((len(queries), k), -1), np.full((len(queries), k), max(float(floor), LOWEST))
        of_queries = np.empty((len(queries), len(apart)), np.int64)
        of_vectors = np.empty((len(self.vectors), len(apart)), np.int64)
        for column, groups in enumerate(apart):
            of_queries[:, column], of_vectors[:, column] = groups
        lengths = np.linalg.norm(queries, axis=1)
        rounding = (queries.shape[1] + 8) * np.finfo(np.float32).eps * self._longest * lengths  # of a float32 product
        # Rounding the vectors to bytes costs as much as many queries, so a small first search does without.
        is_worth = len(self.vectors) >= MANY_VECTORS and (self._searched or len(queries) >= MANY_QUERIES)
        by_bytes = is_worth and byte_products.IS_FAST and queries.shape[1] <= MOST_DIMENSIONS_IN_BYTES
        vector_bytes, self._searched = self._bytes if by_bytes else None, True

        def search(part: slice) -> None:
            found, done = (queries[part], self.vectors, of_queries[part], of_vectors, rows[part], scores[part]), 0
            if vector_bytes:
                codes, steps, errors, _ = searching.round_to_bytes(queries[part])
                errors = errors[: len(found[0])]
                bounds = lengths[part] + errors, rounding[part] + errors * self._longest
                done = searching.scan_bytes(vector_bytes, searching.as_words(codes), steps, *bounds, *found)
            size = VECTORS_AT_ONCE * (QUERIES_AT_ONCE // len(found[0]))
            for first in range(done, len(self.vectors), size):
                products = queries[part] @ self.vectors[first : first + size].T
                searching.scan_products(products, first, rounding[part], *found)

        for_slices(search, len(queries) if k else 0, QUERIES_AT_ONCE)
        scores[rows < 0] = -np.inf
        return Neighbours(rows, scores)

    @cached_property
    def _bytes(self) -> tuple[Ints, Floats, Floats, Ints]:
        from speaker_age.models.kernels import searching

        return searching.round_to_bytes(self.vectors)
