"""Archives of a packed system. Its parts, such as the back end, are whole archives stored as HDF5 groups."""

import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from speaker_age import __version__
from speaker_age.errors import DataError, blame
from speaker_age.frontend.neural import NeuralFrontEnd
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.digests import file_sha256
from speaker_age.io.kinds.backends import backend_of
from speaker_age.io.kinds.calibrations import calibrations_of
from speaker_age.io.kinds.features import front_end_of
from speaker_age.io.kinds.statistics import gmm_of
from speaker_age.io.network_cache import open_network
from speaker_age.io.ownership import toolkit_digest
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.gmm.posteriors import Mixture
from speaker_age.systems.casework.domain import Domain, Spread
from speaker_age.systems.casework.population import ReferencePopulation
from speaker_age.systems.casework.system import Scope, System
from speaker_age.systems.extractors import CepstralExtractor, IvectorExtractor, SupervectorExtractor
from speaker_age.systems.neural import NeuralExtractor

SCOPE_DETAILS = ("speech_seconds", "sample_rates", "bandwidths", "genders", "simulated")
DOMAIN_DETAILS = ("oddness_weights", "oddness_limit", "doubt_weights", "doubt_limit")
# An extractor's name in the lineage -> the kind of archive that holds its model.
CEPSTRAL_MODELS = {"supervector": "ubm", "ivector": "extractor"}


def cepstral_extractor_of(archive: Archive, model: Archive | None = None) -> CepstralExtractor:
    """The extractor that `archive` was made with. Give `model` unless `archive` is a system, which holds its own."""
    described, front_end = archive.lineage["extractor"], front_end_of(archive)
    model = model or archive.part(CEPSTRAL_MODELS[described["name"]])
    mixture = Mixture(gmm_of(model))
    if described["name"] == "ivector":
        return CepstralExtractor(front_end, IvectorExtractor(mixture, Subspace(model.read("t"))))
    return CepstralExtractor(front_end, SupervectorExtractor(mixture, described["relevance"]))


def neural_extractor_of(archive: Archive) -> NeuralExtractor:
    stored = archive.lineage["extractor"]
    with blame(archive.path):
        if stored["name"] != "neural":
            raise DataError(f"holds no neural model: its extractor is {stored['name']}")
        network = open_network(archive.read("onnx").tobytes())
        if network.sha256 != stored["sha256"]:
            raise DataError("its neural model is not the one that it was calibrated with, so it was edited")
        front_end = NeuralFrontEnd.of_description(stored)
        return NeuralExtractor(network, front_end, dimensions=stored["dimensions"])


def read_system(path: Path) -> System:
    archive = open_archive(path, "system")
    if "domain" not in archive.details:
        raise DataError(
            f"{path}: packed by speaker-age {archive.header.version}, which kept nothing of the calibration's "
            "recordings, so a case cannot be checked against them. Pack it again from its own parts:\n"
            f"  speaker-age pack-system --data DATA {shlex.join([str(path)] * 3)} ENROL TESTS new-system.h5\n"
            "ENROL and TESTS are the features that the calibration's trials enrolled on and tested, and DATA is the "
            "data directory of those trials."
        )
    described = archive.lineage["extractor"]
    extractor = cepstral_extractor_of(archive) if described["name"] in CEPSTRAL_MODELS else neural_extractor_of(archive)
    backend = backend_of(archive.part("backend"))
    archive.verify()  # a case's report cites this file's checksum, so the file must be intact
    model = {"sha256": described["sha256"]} if "sha256" in described else {"digest": archive.lineage["ubm"]}
    if title := archive.details.get("model name"):
        model["title"] = title
    versions = {
        "toolkit": {"version": __version__, "digest": toolkit_digest()},
        "model": {"name": described["name"], **model},
        "system": {
            "name": path.name,
            "version": archive.header.version,
            "sha256": file_sha256(next(iter(archive.files))),
        },
    }
    return System(extractor, backend, calibrations_of(archive.part("calibration")), _scope_of(archive), versions, path)


def put_scope(writer: Writer, scope: Scope) -> None:
    writer.details |= {name.replace("_", " "): getattr(scope, name) for name in SCOPE_DETAILS}
    writer.details["domain"] = {name: getattr(scope.domain, name) for name in DOMAIN_DETAILS}
    for name, spread in [*enumerate(scope.domain.spreads), ("within", scope.domain.within)]:
        if spread:
            writer.put(f"domain_{name}_centre", spread.centre)
            writer.put(f"domain_{name}_axes", spread.axes)
    for column, array in vars(scope.population).items() if scope.population else ():
        if array is not None:
            writer.put(f"population_{column}", array)


def _scope_of(archive: Archive) -> Scope:
    details, members = archive.details, archive.members()
    stated: dict[str, Any] = {name: details.get(name.replace("_", " ")) for name in SCOPE_DETAILS}

    def spread(name: object) -> Spread:
        return Spread(archive.read(f"domain_{name}_centre"), archive.read(f"domain_{name}_axes"))

    spreads = list(map(spread, range(len(details["domain"]["oddness_weights"]) - 1)))
    within = spread("within") if "domain_within_axes" in members else None
    if "population_scores" in members:
        stored = {field.name for field in fields(ReferencePopulation) if f"population_{field.name}" in members}
        stated["population"] = ReferencePopulation(**{name: archive.read(f"population_{name}") for name in stored})
    return Scope(domain=Domain(spreads, within=within, **details["domain"]), **stated)
