"""The manifest that link-recordings writes: each recording under its linked person, with its other known labels."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from speaker_age.errors import examples, log
from speaker_age.io.audio.sources import is_command
from speaker_age.io.audio.spans import Span
from speaker_age.io.corpus.datadir import scan_utterances
from speaker_age.io.corpus.dates import format_date
from speaker_age.io.corpus.manifest import Row, row_cells
from speaker_age.io.corpus.values import format_number
from speaker_age.io.formats.sheets import format_sheet
from speaker_age.protocol.clock import Day, set_clocks
from speaker_age.protocol.labels import DataDir, group_keys

# Every report of a study shows this: a voice that changed too much to be linked is missing from its errors.
ORIGIN = "people who were linked by their voices, which flatters error rates and understates ageing"
FIRST_COLUMNS = ("id", "speaker", "path", "date")


def linked_manifest(utt2person: Mapping[str, str], data: DataDir, named: Collection[str]) -> str:
    """The manifest's text, by person and then by time. Old speakers in `named` go into the covariate labelled_as."""
    spans, contradicted = _spans(utt2person, data), _with_contradicting_ages(utt2person, data)
    sheet = []
    for person, names in group_keys(utt2person).items():
        votes = Counter(filter(None, (data.spk2gender.get(data.utt2spk.get(name, "")) for name in names)))
        gender = None if votes["m"] == votes["f"] else votes.most_common(1)[0][0]
        for name in sorted(names, key=lambda name: (data.utt2date.get(name, 0), data.utt2age.get(name, 0))):
            covariates = {title: table[name] for title, table in data.covariates.items() if name in table}
            if data.utt2spk.get(name) in named:
                covariates["labelled_as"] = data.utt2spk[name]
            for span in (parts := spans.get(name, [None])):
                row = Row(
                    *(0, name, person, span, len(parts) > 1, gender),
                    age=None if person in contradicted else data.utt2age.get(name),
                    control=name in data.controls,
                    origin="; ".join(filter(None, [data.origin, ORIGIN])),
                    session=data.utt2session.get(name, ""),
                    covariates=covariates,
                )
                cells = row_cells(row)
                if date := data.utt2date.get(name):
                    cells["date"] = format_date(date) if isinstance(date, Day) else format_number(date)
                sheet.append({title: cells[title] for title in FIRST_COLUMNS if title in cells} | cells)
    return format_sheet(sheet)


def _spans(names: Collection[str], data: DataDir) -> Mapping[str, Collection[Span | None]]:
    """Each recording's spans. Empty unless every recording has a file, since a manifest gives paths for all or none."""
    utterances = scan_utterances(data, []) if (data.path / "wav.scp").is_file() else []
    spans = {each.id: each.spans for each in utterances if not any(is_command(span.source) for span in each.spans)}
    if lacking := [name for name in names if name not in spans]:
        log.warning(
            "no audio file is known for %s, so the manifest has no paths: egs/embeddings takes it, and egs/study does "
            "not. If you have a data directory with the files, give it with --data",
            examples(lacking, 3),
        )
    return {} if lacking else spans


def _with_contradicting_ages(utt2person: Mapping[str, str], data: DataDir) -> set[str]:
    """People whose ages and dates imply different years of birth. A study might refuse a manifest with those ages."""
    people, person = np.unique(list(utt2person.values()), return_inverse=True)
    dates, ages = (
        np.array([table.get(name, np.nan) for name in utt2person]) for table in (data.utt2date, data.utt2age)
    )
    if clashing := people[set_clocks(person, dates, ages).clashing].tolist():
        log.warning(
            "the ages and dates of %s imply different years of birth, so each may be two people. The manifest leaves "
            "their ages out",
            examples(clashing),
        )
    return set(clashing)
