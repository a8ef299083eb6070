"""The files of an audit: the vectors that it reads, where its recordings can be heard, and its audit.json."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from speaker_age.errors import DataError
from speaker_age.io.corpus.datadir import Utterance, scan_utterances
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.protocol.labels import DataDir
from speaker_age.systems.audit.checking import Vectors
from speaker_age.systems.audit.findings import Action, Audit, Excerpt, Finding, Kind, Scale, Unchecked
from speaker_age.systems.talkers.findings import Reason

AUDIT_FILE = "audit.json"
MOST_EXCERPTS = 3


def read_vectors(embeddings: Embeddings, data: DataDir) -> Vectors:
    """The embeddings of the recordings in `data` that were not skipped. Imported embeddings have no bandwidths."""
    names = [name for name in data.utt2spk if name not in embeddings.skipped]
    rows, archive = embeddings.rows(names, data.path / "utt2spk"), embeddings.archive
    bandwidths = archive.read("bandwidths")[rows] if "bandwidths" in archive.members() else None
    return Vectors(names, embeddings.vectors[rows], bandwidths)


def with_excerpts(audit: Audit, data: DataDir) -> Audit:
    """Give each finding that lacks excerpts some from its most typical recordings, if the data has audio."""
    if not audit.findings or not (data.path / "wav.scp").exists():
        return audit
    utterances = {each.id: each for each in scan_utterances(data, [])}
    findings = [
        replace(
            found,
            listen=found.listen or _excerpts(found.recordings[:MOST_EXCERPTS], utterances),
            compare_with=found.compare_with
            or _excerpts([*found.other_recordings[:1], *found.own_recordings[:1]], utterances),
        )
        for found in audit.findings
    ]
    return replace(audit, findings=findings)


def _excerpts(names: Sequence[str], utterances: Mapping[str, Utterance]) -> list[Excerpt]:
    """The longest stretch of each recording."""
    spans = (
        max(utterances[name].spans, key=lambda span: (span.end or float("inf")) - span.start)
        for name in names
        if name in utterances
    )
    return [Excerpt(span.source, span.start, span.end, span.channel) for span in spans]


def read_audit(folder: Path) -> Audit:
    path = folder / AUDIT_FILE
    if not path.is_file():
        raise DataError(f"{folder}: holds no {AUDIT_FILE}. Give the folder that audit-data wrote as its OUT_DATA")
    try:
        stated = json.loads(path.read_bytes())
        return Audit(
            stated["recordings"],
            stated["speakers"],
            stated["scale"] and Scale(**stated["scale"]),
            list(map(Unchecked, stated["unchecked"])),
            list(map(_finding, stated["findings"])),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"{path}: is not as audit-data wrote it ({error}). Delete it and run audit-data again"
        ) from None


def _finding(stated: dict[str, Any]) -> Finding:
    stated |= {name: [Excerpt(**each) for each in stated[name]] for name in ("listen", "compare_with")}
    stated |= {"kind": Kind(stated["kind"]), "action": Action(stated["action"])}
    stated["talker_reason"] = stated["talker_reason"] and Reason(stated["talker_reason"])
    return Finding(**stated)
