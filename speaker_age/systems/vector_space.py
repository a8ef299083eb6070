"""Telling one model's embeddings from another's in Python, where no archive states their lineage."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike

from speaker_age.arrays import Floats
from speaker_age.checks import check_type, checked_array
from speaker_age.errors import DataError
from speaker_age.models.backends.backend import Backend

# One model's lengths span a factor of about two (docs/python.md), and a mean of n vectors is up to sqrt(n) shorter.
MOST_LENGTH_RATIO = 10
UNKNOWN = "unknown"  # in a lineage, the name of an extractor whose vectors came from Python as plain arrays


def length_range(vectors: Floats) -> tuple[float, float]:
    """The lengths of the shortest and the longest of the vectors [..., P]."""
    lengths = np.sqrt(np.einsum("...p,...p", vectors, vectors))
    return float(lengths.min()), float(lengths.max())


class Extracted(np.ndarray):
    """Embeddings that know their extractor. Slices and copies know it too, and arithmetic gives plain arrays."""

    extractor = ""  # what a lineage would say of it, as JSON

    @classmethod
    def by(cls, extractor: Mapping[str, Any], vectors: Floats) -> Floats:
        marked = vectors.view(cls)
        marked.extractor = json.dumps(extractor, sort_keys=True)
        return marked

    def __array_finalize__(self, source: Any) -> None:
        self.extractor = getattr(source, "extractor", "")

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(np.ndarray).__reduce_ex__(protocol)  # so that a pickle opens without this package


@dataclass(frozen=True)
class VectorSpace:
    """What is known about the embeddings that belong with a back end.

    The first vectors that it takes fill in the rest.
    """

    dimensions: int | None = None
    extractor: str = ""
    lengths: tuple[float, float] = (0, math.inf)  # the shortest and the longest

    @classmethod
    def of(cls, backend: Backend) -> "VectorSpace":
        return TrainedBackend.of(backend).space

    def of_extractor_in(self, lineage: Mapping[str, Any]) -> "VectorSpace":
        """This space with the lineage's extractor, if that extractor marks its vectors in Python.

        Imported ones have no mark.
        """
        described = lineage.get("extractor", {})
        is_marking = described.get("name") == "neural" or "digest" in described
        return replace(self, extractor=json.dumps(described, sort_keys=True) if is_marking else "")

    @property
    def lineage(self) -> dict[str, Any]:
        unknown = {"name": UNKNOWN, "dimensions": self.dimensions}
        return {"extractor": json.loads(self.extractor) if self.extractor else unknown}

    def take(self, name: str, values: ArrayLike, *rows: int | None) -> tuple[Floats, "VectorSpace"]:
        """Check vectors of the shape [*rows, P]. Returns them, and this space updated with what they show."""
        vectors = checked_array(name, values, *rows, self.dimensions)
        parts = values if rows and isinstance(values, list | tuple) else [values]
        extractors = {self.extractor, *(getattr(part, "extractor", "") for part in parts)} - {""}
        if len(extractors) > 1:
            raise DataError(
                f"{name}: embeddings of different extractors don't belong together. Use one model, with the same "
                'settings; what release 0.4 made needs vad_method="voice"'
            )
        own = length_range(vectors)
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
    """A back end that remembers the embeddings and the people that trained it, as its archive does."""

    space: VectorSpace = field(default_factory=VectorSpace)
    training_speakers: Sequence[str] = ()
    utt2spk: Mapping[str, str] = field(default_factory=dict)
    archived_lineage: Mapping[str, Any] = field(default_factory=dict)  # these two are of the archive that it came from
    archived_identity: str = ""

    @classmethod
    def of(cls, backend: Backend) -> "TrainedBackend":
        check_type("backend", backend, Backend, "a back end from train_backend or load")
        if isinstance(backend, TrainedBackend):
            return backend
        return cls(**vars(backend), space=VectorSpace(len(backend.transform.centre)))

    @property
    def lineage(self) -> dict[str, Any]:
        return dict(self.archived_lineage or self.space.lineage)

    @property
    def identity(self) -> str:
        """The name of this back end in the lineage of scores, calibrations and templates."""
        return self.archived_identity or self.digest

    @cached_property
    def digest(self) -> str:
        """A digest of all that it scores new speakers with. Stored templates hold this, so it must never change."""
        transform, whitening, lda = self.transform, self.transform.whitening, self.transform.lda
        parts: list[Any] = [transform.centre, self.choices.overall, self.choices.factors[0, 0]]
        parts += [whitening.basis, whitening.scatter] if whitening else []
        parts += [lda.speaker_means, lda.dimensions] if lda else []
        parts += astuple(self.plda.covariances) if self.plda else []
        parts += [self.normaliser.cohort, self.normaliser.top_n] if self.normaliser else []
        return xxhash.xxh3_128_hexdigest(b"".join(np.asarray(part, "<f8").tobytes() for part in parts))
