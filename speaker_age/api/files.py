"""Saving and loading back ends, calibrations and templates, in the same archives that the stages use."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace as changed
from os import PathLike
from pathlib import Path
from typing import Any

from speaker_age.api.arguments import checked_path
from speaker_age.api.calibration import TrainedCalibration
from speaker_age.checks import check_flag, check_type
from speaker_age.errors import DataError, blame
from speaker_age.io.archive.header import Header
from speaker_age.io.archive.output import Output
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.atomic import refuse_unwritable, scratch_beside
from speaker_age.io.kinds.backends import put_trained_backend, scoring_lineage_of, trained_backend_of
from speaker_age.io.kinds.calibrations import calibrations_of, put_calibrations
from speaker_age.io.kinds.keyed import put_training_speakers, training_speakers
from speaker_age.io.kinds.templates import gallery_of, put_gallery, refuse_outrun
from speaker_age.io.ownership import fingerprint_of, places_of
from speaker_age.models.backends.backend import Backend
from speaker_age.systems.tracking.exchange import gallery_of_states, states_of
from speaker_age.systems.tracking.gallery import utterance_id
from speaker_age.systems.tracking.template import Template
from speaker_age.systems.vector_space import TrainedBackend

WRITER = "api.save"  # recorded in an archive's header where a stage would put its name
Saved = Backend | TrainedCalibration | Template | Mapping[str, Template]


def save(item: Saved, path: str | PathLike[str], *, replace: bool = False) -> None:
    """Write a back end, a calibration, a template, or a dict from each model's name to its template.

    An existing file is replaced only if it is an archive of the same kind. A file of templates is not replaced if it
    has people or later visits that `item` lacks, unless `replace` is True.
    """
    file = checked_path("path", path)
    check_flag("replace", replace)
    wanted = "a back end, a calibration, a Template or a dict of Templates"
    check_type("item", item, Backend | TrainedCalibration | Template | Mapping, wanted)
    if isinstance(item, Backend):
        _save_backend(TrainedBackend.of(item), file)
    elif isinstance(item, TrainedCalibration):
        with _output(file, "calibration").write(item.lineage) as writer:
            put_calibrations(writer, item.calibrations)
            put_training_speakers(writer, item.speakers)
    elif isinstance(item, Template):
        _save_templates({utterance_id(file.stem): item}, file, replace, is_single=True)
    else:
        _save_templates(item, file, replace, is_single=False)


def load(path: str | PathLike[str], backend: Backend | None = None) -> Any:
    """Read an archive that `save`, train-backend, train-calibration or track-speakers --write-templates wrote.

    Templates are returned as a dict from each model's name to its template, unless a single Template was saved. Give
    their `backend` if its file has moved since a stage wrote them, or to let the templates of many files share one back
    end in memory.
    """
    archive = open_archive(checked_path("path", path))
    if archive.kind not in ("backend", "calibration", "templates"):
        advice = "; open it with api.System" if archive.kind == "system" else ""
        raise DataError(f"{path}: holds {archive.kind}, and not a back end, a calibration or templates{advice}")
    archive.verify()
    if archive.kind == "templates":
        return _load_templates(archive, _backend_behind(archive) if backend is None else TrainedBackend.of(backend))
    if backend is not None:
        raise DataError(f"backend: only templates take one, and {path} holds a {archive.kind}")
    if archive.kind == "backend":
        return trained_backend_of(archive)
    return TrainedCalibration.of(calibrations_of(archive), archive.lineage, sorted(training_speakers(archive)))


def _output(path: Path, kind: str) -> Output:
    output = Output(path, Header(kind, WRITER, fingerprint=fingerprint_of(WRITER)))
    output.check_replaceable()
    output.check_unedited(path)
    refuse_unwritable(path)
    return output


def _save_backend(backend: TrainedBackend, path: Path) -> None:
    with _output(path, "backend").write(backend.lineage) as writer:
        put_trained_backend(writer, backend)


def _save_templates(templates: Mapping[str, Template], path: Path, replaces: bool, is_single: bool) -> None:
    if not templates:
        raise DataError("item: the dict of templates is empty")
    for name, template in templates.items():
        if not isinstance(name, str) or name.split() != [name]:
            raise DataError(f"item: a model's name is text without white space, as in a list of trials, not {name!r}")
        check_type(f"item[{name!r}]", template, Template, "a Template")
    backend = next(iter(templates.values())).backend
    extractors = {template.state.space.extractor for template in templates.values()} - {""}
    if len(extractors) > 1 or any(template.backend.digest != backend.digest for template in templates.values()):
        raise DataError("item: these templates have different back ends or extractors; save them in separate files")
    with blame("item"):
        gallery, policy = gallery_of_states(backend, {name: template.state for name, template in templates.items()})
    output = _output(path, "templates")
    if not replaces:
        refuse_outrun(path, gallery, "Give another path or, to discard the stored templates, give replace=True")
    lineage = backend.lineage | scoring_lineage_of(backend.identity)
    if extractors:
        lineage |= changed(backend.space, extractor=extractors.pop()).lineage
    with scratch_beside(path) as part, output.write(lineage) as writer:
        put_gallery(writer, gallery, policy)
        writer.details["single"] = is_single
        _save_backend(backend, part)
        writer.embed("backend", open_archive(part))


def _backend_behind(templates: Archive) -> TrainedBackend:
    """Find the templates' back end. `save` stores it inside their archive, and a stage records its path."""
    source = templates.header.inputs.get("backend")
    for path in places_of(source, templates.path) if source else [templates.path]:
        with suppress(DataError):
            (archive := open_archive(path, "backend")).verify()
            if (backend := trained_backend_of(archive)).identity == templates.lineage["scoring"]["backend"]:
                return backend
    raise DataError(
        f"{templates.path}: the back end of these templates has moved or changed since they were written. Give it, as "
        'in api.load(path, backend=api.load("backend.h5"))'
    )


def _load_templates(archive: Archive, backend: TrainedBackend) -> Template | dict[str, Template]:
    if archive.lineage["scoring"]["backend"] not in (backend.identity, backend.digest):
        raise DataError(
            f"{archive.path}: these templates and their thresholds were made with another back end. Give that back "
            "end, or move the templates to this one with the stage rebuild-templates"
        )
    space = backend.space.of_extractor_in(archive.lineage)
    with blame(archive.path):
        templates = {name: Template.of_state(backend, state) for name, state in states_of(*gallery_of(archive), space)}
    return next(iter(templates.values())) if archive.details.get("single") else templates
