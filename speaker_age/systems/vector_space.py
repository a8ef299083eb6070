"""Telling one model's embeddings from another's in Python, where no archive states their lineage."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from speaker_age.arrays import Floats
from speaker_age.checks import check_type, checked_array
from speaker_age.errors import DataError
from speaker_age.models.backends.backend import Backend

# One model's lengths span a factor of about two (docs/python.md), and a mean of n vectors is up to sqrt(n) shorter.
MOST_LENGTH_RATIO = 10


class Extracted(np.ndarray):
    """Embeddings that know their extractor. Slices and copies know it too, and arithmetic gives plain arrays."""

    extractor = ""

    @classmethod
    def by(cls, extractor: str, vectors: Floats) -> Floats:
        marked = vectors.view(cls)
        marked.extractor = extractor
        return marked

    def __array_finalize__(self, source: Any) -> None:
        self.extractor = getattr(source, "extractor", "")

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(np.ndarray).__reduce_ex__(protocol)  # so that a pickle opens without this package


@dataclass(frozen=True)
class VectorSpace:
    """What is known of the embeddings that belong with a back end. The first vectors that it takes tell the rest."""

    dimensions: int | None = None
    extractor: str = ""
    lengths: tuple[float, float] = (0, math.inf)  # the shortest and the longest

    @classmethod
    def of(cls, backend: Backend) -> "VectorSpace":
        check_type("backend", backend, Backend, "a back end from train_backend")
        return backend.space if isinstance(backend, TrainedBackend) else cls(len(backend.transform.centre))

    def take(self, name: str, values: ArrayLike, *rows: int | None) -> tuple[Floats, "VectorSpace"]:
        """The checked vectors, of the shape [*rows, P], and the space with what they add to it."""
        vectors = checked_array(name, values, *rows, self.dimensions)
        parts = values if rows and isinstance(values, list | tuple) else [values]
        extractors = {self.extractor, *(getattr(part, "extractor", "") for part in parts)} - {""}
        if len(extractors) > 1:
            raise DataError(f"{name}: embeddings of different extractors don't belong together")
        lengths = np.sqrt(np.einsum("...p,...p", vectors, vectors))
        own = float(lengths.min()), float(lengths.max())
        if not own[0]:
            raise DataError(f"{name}: a vector is all zeros, as some extractors write when they find no speech")
        shortest, longest = self.lengths
        if odd := [length for length in own if not shortest / MOST_LENGTH_RATIO < length < longest * MOST_LENGTH_RATIO]:
            raise DataError(
                f"{name}: a vector has the length {odd[0]:.3g}, and those that it is used with {shortest:.3g} to "
                f"{longest:.3g}. Is it from another model, or normalised in another way?"
            )
        known = replace(self, dimensions=vectors.shape[-1], extractor=max(extractors, default=""))
        return vectors, known if shortest else replace(known, lengths=own)


@dataclass(frozen=True)
class TrainedBackend(Backend):
    """A back end that remembers the embeddings that trained it."""

    space: VectorSpace = field(default_factory=VectorSpace)
