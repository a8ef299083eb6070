"""Archives of a packed system, whose groups are whole archives."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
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
from speaker_age.io.ownership import toolkit_digest
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.gmm.posteriors import Mixture
from speaker_age.models.network import Network
from speaker_age.systems.casework.domain import Domain, Spread
from speaker_age.systems.casework.population import Population
from speaker_age.systems.casework.profiles import SUPERVECTORS, guard_of_cohort
from speaker_age.systems.casework.system import Scope, System
from speaker_age.systems.extractors import (
    CepstralExtractor,
    Extractor,
    FrameExtractor,
    IvectorExtractor,
    SupervectorExtractor,
)
from speaker_age.systems.neural import NeuralExtractor

SCOPE_DETAILS = ("speech_seconds", "sample_rates", "bandwidths", "genders", "judged_by")
DOMAIN_DETAILS = ("oddness_weights", "oddness_limit", "doubt_weights", "doubt_limit")


def frame_extractor_of(model: Archive, described: Mapping[str, Any]) -> FrameExtractor:
    """From a UBM or an extractor of i-vectors. `described` is a lineage's "extractor"."""
    if described["name"] == "ivector":
        return IvectorExtractor(Mixture(gmm_of(model)), Subspace(model.read("t")))
    return SupervectorExtractor(Mixture(gmm_of(model)), described["relevance"])


def cepstral_extractor_of(part: str, archive: Archive) -> CepstralExtractor:
    return CepstralExtractor(
        front_end_of(archive), frame_extractor_of(archive.part(part), archive.lineage["extractor"])
    )


def neural_extractor_of(archive: Archive) -> NeuralExtractor:
    stored = archive.lineage["extractor"]
    with blame(archive.path):
        if stored["name"] != "neural":
            raise DataError(f"holds no neural model: its extractor is {stored['name']}")
        network = Network(archive.read("onnx").tobytes())
        if network.sha256 != stored["sha256"]:
            raise DataError("its neural model is not the one that it was calibrated with, so it was edited")
        front_end = NeuralFrontEnd(**{field.name: stored[field.name] for field in fields(NeuralFrontEnd)})
        return NeuralExtractor(network, front_end, dimensions=stored["dimensions"])


# By the name in a lineage's "extractor": from the system's archive.
EXTRACTORS: dict[str, Callable[[Archive], Extractor]] = {
    "supervector": partial(cepstral_extractor_of, "ubm"),
    "ivector": partial(cepstral_extractor_of, "extractor"),
    "neural": neural_extractor_of,
}


def read_system(path: Path) -> System:
    archive = open_archive(path, "system")
    described = archive.lineage["extractor"]
    extractor, backend = EXTRACTORS[described["name"]](archive), backend_of(archive.part("backend"))
    archive.verify()  # the page vouches for this file
    model = {"sha256": described["sha256"]} if "sha256" in described else {"digest": archive.lineage["ubm"]}
    versions = {
        "toolkit": {"version": __version__, "digest": toolkit_digest()},
        "model": {"name": described["name"], **model},
        "system": {
            "name": path.name,
            "version": archive.header.version,
            "sha256": file_sha256(next(iter(archive.files))),
        },
    }
    scope = _scope_of(archive)
    if not scope.domain and backend.normaliser and described["name"] == "supervector":
        cohort = backend.normaliser
        domain = guard_of_cohort(cohort.cohort, cohort.owners, gmm_of(archive.part("ubm")))
        scope = replace(scope, judged_by=SUPERVECTORS, domain=domain)
    return System(extractor, backend, calibrations_of(archive.part("calibration")), scope, versions)


def put_scope(writer: Writer, scope: Scope) -> None:
    writer.details |= {name.replace("_", " "): getattr(scope, name) for name in SCOPE_DETAILS}
    if domain := scope.domain:
        writer.details["domain"] = {name: getattr(domain, name) for name in DOMAIN_DETAILS}
        for name, spread in [*enumerate(domain.spreads), ("within", domain.within)]:
            if spread:
                writer.put(f"domain_{name}_centre", spread.centre)
                writer.put(f"domain_{name}_axes", spread.axes)
    for name, array in vars(scope.population).items() if scope.population else ():
        writer.put(f"population_{name}", array)


def _scope_of(archive: Archive) -> Scope:
    details, members = archive.details, archive.members()
    stated: dict[str, Any] = {name: details.get(name.replace("_", " ")) for name in SCOPE_DETAILS}
    stated["sample_rates"] = stated["sample_rates"] or [front_end_of(archive).sample_rate] * 2

    def spread(name: object) -> Spread:
        return Spread(archive.read(f"domain_{name}_centre"), archive.read(f"domain_{name}_axes"))

    if numbers := details.get("domain"):
        spreads = list(map(spread, range(len(numbers["oddness_weights"]) - 1)))
        stated["domain"] = Domain(
            spreads, within=spread("within") if "domain_within_axes" in members else None, **numbers
        )
    if "population_scores" in members:
        stated["population"] = Population(*(archive.read(f"population_{field.name}") for field in fields(Population)))
    return Scope(**stated)
