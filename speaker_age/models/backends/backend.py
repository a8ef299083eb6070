"""A back end for embeddings and supervectors: a transform, a scorer and a normaliser."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.models.backends.plda import Plda
from speaker_age.models.backends.transform import Transform, unit_length
from speaker_age.protocol.folds import MOST_FOLDS


class Cosine:
    def sides(self, vectors: Floats, counts: Ints, kinds: Ints) -> tuple[Floats, Floats]:
        """Each transformed vector as a model row and as a test row. A score is the dot product of two such rows."""
        units = unit_length(vectors)
        return units, units


@dataclass(frozen=True)
class SNorm:
    cohort: Floats  # [n, P]
    owners: Ints  # [n]: indices into Backend.speakers
    top_n: int = 0


class Compensation(NamedTuple):
    """Which parts of a back end are used, and how strongly. The default uses none, and is the centred cosine."""

    strength: float = 0.0  # of the whitening, or of PLDA's covariances
    cut: bool = False  # whether to reduce to LDA's dimensions
    snorm: bool = False

    def __str__(self) -> str:
        parts = [f"compensation at strength {self.strength:g}"] if self.strength else []
        parts += ["fewer dimensions"] * self.cut
        return " and ".join((parts or ["the plain cosine"]) + ["S-norm"] * self.snorm)


@dataclass(frozen=True)
class Choices:
    """For each pair of speaker groups, the compensation that was chosen without those two groups.

    Group 0 holds the speakers who took no part in training.
    """

    groups: Ints  # [speakers + 1]: each speaker's group; the last entry is for an unknown speaker, index -1
    options: Sequence[Compensation]
    chosen: Ints  # [G + 1, G + 1]: indices into `options`
    factors: Floats  # [G + 1, G + 1]: multipliers that put the scores of all pairs of groups on one scale

    @classmethod
    def fixed(cls, compensation: Compensation, speakers: int = 0) -> "Choices":
        return cls(np.zeros(speakers + 1, np.int32), [compensation], np.zeros((1, 1), np.int32), np.ones((1, 1)))

    def cells(self, first: Ints, second: Ints, draws: Ints) -> tuple[Ints, Ints]:
        """The row and column of `chosen` for trials between the groups `first` and `second`.

        A trial within one group gets a second group at random, from `draws`. Otherwise the choice for a target trial
        would rest on more speakers than the choice for a non-target trial, and the label would leak into the score.
        """
        own, count = np.maximum(first, second), len(self.chosen) - 1
        is_single = (own > 0) & ((first == second) | (np.minimum(first, second) == 0))
        drawn = 1 + (own + draws % max(count - 1, 1)) % max(count, 1)
        return own, np.where(is_single, drawn, np.minimum(first, second))

    @property
    def overall(self) -> Compensation:
        """The compensation for speakers who took no part in training."""
        return self.options[self.chosen[0, 0]]


@dataclass(frozen=True)
class Backend:
    transform: Transform
    choices: Choices
    plda: Plda | None = None  # without it, the scorer is the cosine
    normaliser: SNorm | None = None
    speakers: Sequence[str] = ()  # the training speakers that can be held out; every `owners` array indexes these
    folds: int = MOST_FOLDS  # the number of folds in which those speakers are held out
    note: str = ""  # what was chosen, and why; empty if the settings left no choice
