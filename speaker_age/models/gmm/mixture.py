"""A diagonal Gaussian mixture, Baum-Welch statistics, and MAP adaptation of the means.

A speaker model is an array of offsets [C, D]: its means minus the UBM's, in the UBM's standard deviations. Flattened,
that is the supervector of Kelly et al., section 3, less the UBM's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats

VARIANCE_FLOOR = 0.01  # of the data's variance
FEW_COMPONENTS = 128  # up to this many, scoring every component is as fast as pruning


@dataclass(frozen=True)
class Gmm:
    weights: Floats  # [C]
    means: Floats  # [C, D]
    variances: Floats  # [C, D]


@dataclass(frozen=True)
class Statistics:
    """Baum-Welch statistics of one recording or speaker, or of several along a leading axis."""

    zeroth: Floats  # [..., C]
    first: Floats  # [..., C, D], centred on the UBM's means and divided by its standard deviations

    def __len__(self) -> int:
        return len(self.zeroth)

    def __getitem__(self, index: int | slice | np.ndarray | None) -> "Statistics":
        return Statistics(self.zeroth[index], self.first[index])

    @classmethod
    def join(cls, parts: Sequence["Statistics"]) -> "Statistics":
        return cls(np.concatenate([part.zeroth for part in parts]), np.concatenate([part.first for part in parts]))

    def total(self) -> "Statistics":
        return Statistics(self.zeroth.sum(0, dtype=np.float64), self.first.sum(0, dtype=np.float64))

    def centred_on(self, offsets: Floats) -> "Statistics":
        """Centred on means that are moved by `offsets` (Lei and Hansen, equation 8)."""
        return Statistics(self.zeroth, self.first - self.zeroth[..., None] * offsets)


def map_offsets(statistics: Statistics, relevance: float = 16.0) -> Floats:
    """Relevance MAP of the means (Reynolds et al. 2000)."""
    return statistics.first / (statistics.zeroth[..., None] + relevance)


def uses_beam(ubm: Gmm, top_n: int | None, has_subspace: bool) -> bool:
    """Whether scoring leaves out the components that are far below a frame's best, as plain scoring does by default."""
    return top_n is None and not has_subspace and len(ubm.weights) > FEW_COMPONENTS


def wnorm(ubm: Gmm, offsets: Floats) -> Floats:
    """sqrt(sum_c w_c |offset_c|^2): a reconstruction of Wnorm, which Kelly et al. use but don't define."""
    return np.sqrt(np.square(offsets, dtype=np.float64).sum(-1) @ ubm.weights)
