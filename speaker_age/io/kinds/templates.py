"""Archives of templates: each model's members, and the policy by which they were updated."""

from pathlib import Path

import numpy as np

from speaker_age.decision.operating_point import PairThresholds
from speaker_age.decision.rejected_voices import RejectedVoices
from speaker_age.decision.template_updates import ImpostorStatistics, Templates, UpdateRule
from speaker_age.errors import DataError, examples
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.metrics.lockouts import Streaks
from speaker_age.parallel import slices
from speaker_age.systems.tracking.gallery import Gallery, Vectors
from speaker_age.systems.tracking.policy import Policy
from speaker_age.systems.tracking.succession import outrun_models

ROWS_AT_ONCE = 4096
VOICE_DATASETS = ("rejected_voices", "voice_repeats", "voice_refuted")  # absent from the archives of release 0.4


def put_gallery(writer: Writer, gallery: Gallery, policy: Policy) -> None:
    templates, vectors = gallery.templates, gallery.vectors
    rows = templates.used_rows
    templates = templates.with_rows(np.arange(len(rows)))
    writer.put_strings("models", gallery.models)
    writer.put("members", templates.members.astype(np.int32))
    writer.put("member_scores", templates.mutual)
    writer.put("member_dates", templates.dates)
    writer.put("updates", templates.updates)
    for name, column in zip(VOICE_DATASETS, templates.rejected, strict=True):
        writer.put(name, column)
    writer.put("by_age", gallery.by_age)
    writer.put("last_visit", gallery.last_visit)
    writer.put("rejected_visits", np.transpose([streaks.visits for streaks in gallery.streaks]))
    writer.put("rejected_since", np.transpose([streaks.since for streaks in gallery.streaks]))
    # As text, since fixed-length strings would all be as long as the longest enrolment's list.
    writer.put_text("utterances", "\n".join(map(vectors.names.__getitem__, rows)))
    writer.put_strings("speakers", vectors.speakers[rows].tolist())
    writer.append("vectors", vectors.read(rows[:0]))  # everyone may have been erased
    for part in slices(len(rows), ROWS_AT_ONCE):
        writer.append("vectors", vectors.read(rows[part]))
    writer.put("thresholds", policy.thresholds.table)
    writer.put_strings("threshold_speakers", list(policy.thresholds.folds))
    writer.put("threshold_folds", np.array(list(policy.thresholds.folds.values()), np.int8))
    writer.details |= {"far": policy.thresholds.far, "rule": vars(policy.rule), "population": vars(policy.population)}


def gallery_of(archive: Archive, with_vectors: bool = True) -> tuple[Gallery, Policy]:
    read, details = archive.read, archive.details
    speakers = np.array(archive.strings("speakers"), object)
    names = archive.text("utterances").split("\n")[: len(speakers)]
    static, tracked = map(Streaks, read("rejected_visits").T, read("rejected_since").T)
    models, has_voices = archive.strings("models"), VOICE_DATASETS[0] in archive.members()
    voices = RejectedVoices(*map(read, VOICE_DATASETS)) if has_voices else RejectedVoices.none(len(models))
    gallery = Gallery(
        models,
        Vectors(names, speakers, [read("vectors")] if with_vectors else []),
        Templates(read("members").astype(int), read("member_scores"), read("member_dates"), read("updates"), *voices),
        read("by_age"),
        read("last_visit"),
        (static, tracked),
    )
    folds = dict(zip(archive.strings("threshold_speakers"), read("threshold_folds").tolist(), strict=True))
    thresholds = PairThresholds(read("thresholds"), folds, details["far"])
    return gallery, Policy(thresholds, UpdateRule(**details["rule"]), ImpostorStatistics(**details["population"]))


def refuse_outrun(path: Path, gallery: Gallery, way_out: str) -> None:
    """Refuse to overwrite stored templates that have people or later visits which `gallery` lacks."""
    if not path.exists() or not path.stat().st_size:
        return
    if lost := outrun_models(gallery_of(open_archive(path), with_vectors=False)[0], gallery):
        raise DataError(
            f"{path}: holds people or later visits that the new templates lack: {examples(lost)}. Nothing was written. "
            f"{way_out}"
        )
