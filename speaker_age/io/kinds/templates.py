"""Archives of templates: each model's members, and the policy by which they were updated."""

import numpy as np

from speaker_age.decision.operating_point import PairThresholds
from speaker_age.decision.template_updates import ImpostorStatistics, Templates, UpdateRule
from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.writing import Writer
from speaker_age.metrics.lockouts import Streaks
from speaker_age.parallel import slices
from speaker_age.systems.tracking.gallery import Gallery, Vectors
from speaker_age.systems.tracking.policy import Policy

ROWS_AT_ONCE = 4096


def put_gallery(writer: Writer, gallery: Gallery, policy: Policy) -> None:
    templates, vectors = gallery.templates, gallery.vectors
    filled = templates.members >= 0
    rows, members = templates.members[filled], np.full(filled.shape, -1, np.int32)
    members[filled] = np.arange(len(rows))
    writer.put_strings("models", gallery.models)
    writer.put("members", members)
    writer.put("member_scores", templates.mutual)
    writer.put("member_dates", templates.dates)
    writer.put("updates", templates.updates)
    writer.put("by_age", gallery.by_age)
    writer.put("last_visit", gallery.last_visit)
    writer.put("rejected_visits", np.transpose([streaks.visits for streaks in gallery.streaks]))
    writer.put("rejected_since", np.transpose([streaks.since for streaks in gallery.streaks]))
    # As text, since fixed-length strings would all be as long as the longest enrolment's list.
    writer.put_text("utterances", "\n".join(map(vectors.names.__getitem__, rows)))
    writer.put_strings("speakers", vectors.speakers[rows].tolist())
    for part in slices(len(rows), ROWS_AT_ONCE):
        writer.append("vectors", vectors.read(rows[part]))
    writer.put("thresholds", policy.thresholds.table)
    writer.put_strings("threshold_speakers", list(policy.thresholds.folds))
    writer.put("threshold_folds", np.array(list(policy.thresholds.folds.values()), np.int8))
    writer.details |= {"far": policy.thresholds.far, "rule": vars(policy.rule), "population": vars(policy.population)}


def gallery_of(archive: Archive, with_vectors: bool = True) -> tuple[Gallery, Policy]:
    read, details = archive.read, archive.details
    speakers = np.array(archive.strings("speakers"), object)
    static, tracked = map(Streaks, read("rejected_visits").T, read("rejected_since").T)
    gallery = Gallery(
        archive.strings("models"),
        Vectors(archive.text("utterances").split("\n"), speakers, [read("vectors")] if with_vectors else []),
        Templates(read("members").astype(int), read("member_scores"), read("member_dates"), read("updates")),
        read("by_age"),
        read("last_visit"),
        (static, tracked),
    )
    folds = dict(zip(archive.strings("threshold_speakers"), read("threshold_folds").tolist(), strict=True))
    thresholds = PairThresholds(read("thresholds"), folds, details["far"])
    return gallery, Policy(thresholds, UpdateRule(**details["rule"]), ImpostorStatistics(**details["population"]))
