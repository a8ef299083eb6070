"""The one low-rank solver, for ageing, channel and speaker factors alike.

With offsets V x and statistics (N, F), the factors solve (p I + sum_c N_c V_c' V_c) x = V' F. A prior precision p of
0 gives the maximum likelihood of Kelly et al. (equations 2 and 3); 1 gives the posterior under a standard normal prior.
"""

from functools import cached_property

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.models.gmm.mixture import Statistics
from speaker_age.models.kernels import packed
from speaker_age.parallel import for_slices

# A short test may have no frames in the components that a direction affects. Adding this share of the matrix's mean
# diagonal leaves such a factor at 0, and moves the others by no more than rounding does.
RIDGE = 1e-7
# Above this rank, the products over components run in float32. That needs a prior: the ridge is smaller than
# float32's rounding, which would leave a singular matrix indefinite.
MOST_DOUBLE_RANK = 64
# The Cholesky factorisations run in float32 too, unless second moments are wanted or trace / prior precision, which
# bounds the condition number, exceeds this.
MOST_SINGLE_CONDITION = 5e4
COMPONENTS_AT_ONCE = 32
COLUMNS_AT_ONCE = 4096
SOLVES_AT_ONCE = 64


class Subspace:
    def __init__(self, basis: Floats, prior_precision: float = 1.0) -> None:
        self.basis = np.ascontiguousarray(basis, np.float32)  # V: [C, D, R], in the UBM's standard deviations
        self.prior_precision = prior_precision
        self.rank = basis.shape[-1]
        self.matrix = self.basis.reshape(basis.shape[0] * basis.shape[1], self.rank)  # [CD, R]
        self.product_type = np.float32 if self.rank > MOST_DOUBLE_RANK and prior_precision else np.float64

    @cached_property
    def grams(self) -> Floats:
        """[C, packed R x R]: V_c' V_c."""
        grams = np.zeros((len(self.basis), packed.size(self.rank)), self.product_type)

        def fill(components: slice) -> None:
            for gram, block in zip(grams[components], self.basis[components].astype(grams.dtype), strict=True):
                packed.add_gram(gram, block)

        for_slices(fill, len(grams), COMPONENTS_AT_ONCE)
        return grams

    def posterior(self, statistics: Statistics, second_moments: bool = False) -> tuple[Floats, Floats, Floats]:
        """For M sets of statistics: factors [M, R], log evidences [M], and on request E[x x'] as [M, packed R x R]."""
        count, grams, diagonal = len(statistics), self.grams, packed.diagonal(self.rank)
        zeroth = statistics.zeroth.astype(grams.dtype)
        first = statistics.first.reshape(count, len(self.matrix)).astype(np.float32, copy=False)
        matrices = np.empty((count, grams.shape[1]), grams.dtype)
        factors, evidence = np.empty((count, self.rank)), np.empty(count)

        def multiply(columns: slice) -> None:
            np.matmul(zeroth, grams[:, columns], out=matrices[:, columns])  # equation 3

        def solve(rows: slice) -> None:
            for row, projection in zip(range(count)[rows], first[rows] @ self.matrix, strict=True):
                matrix = matrices[row]
                if second_moments or matrix[diagonal].sum() > MOST_SINGLE_CONDITION * self.prior_precision:
                    matrix = matrix.astype(np.float64)
                factor = projection[None].astype(matrix.dtype)
                matrix[diagonal] += self.prior_precision or RIDGE * matrix[diagonal].mean() + 1e-30
                packed.solve(matrix, factor)  # equation 2
                factors[row] = factor
                evidence[row] = 0.5 * factors[row] @ projection - np.log(matrix[diagonal], dtype=float).sum()
                if second_moments:
                    packed.invert_factor(matrix, self.rank)
                    packed.add_gram(matrix, factor)
                    matrices[row] = matrix

        for_slices(multiply, grams.shape[1], COLUMNS_AT_ONCE)
        for_slices(solve, count, SOLVES_AT_ONCE)
        return factors, evidence, matrices

    def factors(self, statistics: Statistics) -> Floats:
        return self.posterior(statistics)[0] if self.rank else np.empty((len(statistics), 0))

    def offsets(self, factors: Floats) -> Floats:
        """[M, C, D]: V x."""
        return (factors.astype(np.float32) @ self.matrix.T).reshape(len(factors), *self.basis.shape[:2])

    def project(self, statistics: Statistics) -> Floats:
        """The offsets within the subspace that best explain the statistics."""
        return self.offsets(self.factors(statistics))
