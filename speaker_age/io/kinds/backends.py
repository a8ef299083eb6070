"""Archives of back ends. A part that a back end lacks has no datasets, or empty ones."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.kinds.keyed import put_training_speakers, put_training_utt2spk, training_speakers, training_utt2spk
from speaker_age.models.backends.backend import Backend, Choices, Compensation, SNorm
from speaker_age.models.backends.plda import Covariances, Plda
from speaker_age.models.backends.transform import CentreParts, Lda, Transform, Whitening
from speaker_age.protocol.folds import MOST_FOLDS
from speaker_age.systems.vector_space import TrainedBackend, VectorSpace

DATASETS = {
    CentreParts: ("centre_means", "centre_shares", "centre_owners"),
    Whitening: ("basis", "scatter", "rows", "owners"),
    Covariances: ("plda_mean", "plda_within", "plda_between"),
    Lda: ("speaker_means",),
    SNorm: ("cohort", "cohort_owners"),
}


def scoring_lineage(backend: Archive) -> dict[str, Any]:
    """The lineage of scores that this back end gave, and that no later stage changed."""
    return scoring_lineage_of(identity_of(backend))


def scoring_lineage_of(identity: str) -> dict[str, Any]:
    return {"scoring": {"backend": identity}, "normalisation": "none"}


def identity_of(backend: Archive) -> str:
    """The archive's digest or, if it was rewritten and still scores the same, its original identity."""
    return str(backend.details.get("identity", backend.digest))


def put_trained_backend(writer: Writer, backend: TrainedBackend) -> None:
    put_backend(writer, backend)
    put_training_speakers(writer, backend.training_speakers)
    put_training_utt2spk(writer, backend.utt2spk)
    writer.details["identity"] = backend.identity
    put_lengths(writer, backend.space.lengths)


def put_lengths(writer: Writer, lengths: tuple[float, float]) -> None:
    """The embeddings' range of lengths, by which the API tells another model's vectors. A shortest of 0 is unknown."""
    if lengths[0]:
        writer.details["lengths"] = lengths


def trained_backend_of(archive: Archive) -> TrainedBackend:
    space = VectorSpace(archive.shape("centre")[0]).of_extractor_in(archive.lineage)
    return TrainedBackend(
        **vars(backend_of(archive)),
        space=replace(space, lengths=tuple(archive.details.get("lengths", space.lengths))),
        training_speakers=sorted(training_speakers(archive)),
        utt2spk=training_utt2spk(archive),
        archived_lineage=archive.lineage,
        archived_identity=identity_of(archive),
    )


def put_backend(writer: Writer, backend: Backend) -> None:
    transform = backend.transform
    writer.put("centre", transform.centre)
    if plda := backend.plda:
        writer.put("plda_vectors", plda.vectors)
        writer.put("plda_owners", plda.owners)
    parts = transform.centre_parts, transform.whitening, transform.lda, backend.normaliser, plda and plda.covariances
    for part in filter(None, parts):
        for name, array in zip(DATASETS[type(part)], vars(part).values(), strict=False):
            writer.put(name, array)
    for name, values in vars(backend.choices).items():
        writer.put(f"choice_{name}", np.asarray(values))
    writer.put_strings("speakers", backend.speakers)
    writer.details["folds"] = backend.folds
    writer.details["note"] = backend.note
    writer.details["leave-one-out"] = bool(backend.speakers)
    writer.details["lda dimensions"] = transform.lda.dimensions if transform.lda else 0
    writer.details["top-n"] = backend.normaliser.top_n if backend.normaliser else 0


def backend_of(archive: Archive) -> Backend:
    members, details = archive.members(), archive.details

    def part(kind: type, *numbers: int) -> Any:
        first, *_ = names = DATASETS[kind]
        return kind(*map(archive.read, names), *numbers) if first in members and all(archive.shape(first)) else None

    transform = Transform(
        archive.read("centre"), part(CentreParts), part(Whitening), part(Lda, details["lda dimensions"])
    )
    speakers = archive.strings("speakers") if details["leave-one-out"] else []
    normaliser = part(SNorm, details.get("top-n", 0))
    if "choice_options" in members:
        groups, options, chosen, factors = (archive.read(f"choice_{field.name}") for field in fields(Choices))
        listed = [Compensation(strength, bool(cut), bool(snorm)) for strength, cut, snorm in options.tolist()]
        choices = Choices(groups, listed, chosen, factors)
    else:  # an archive without choices uses all its parts
        whole = Compensation(float(bool(transform.whitening)), bool(transform.lda), bool(normaliser))
        choices = Choices.fixed(whole, len(speakers))
    folds, note = details.get("folds", MOST_FOLDS), details.get("note", "")
    covariances = part(Covariances)
    plda = covariances and Plda(covariances, archive.read("plda_vectors"), archive.read("plda_owners"))
    return Backend(transform, choices, plda, normaliser, speakers, folds, note)
