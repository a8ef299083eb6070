"""A linked collection in words, and as a page with each person's timeline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.metrics.figures import json_text
from speaker_age.metrics.identification import BCubed
from speaker_age.protocol.folds import group_rows
from speaker_age.report import render_page
from speaker_age.report.case_page import ticks
from speaker_age.report.words import threshold_text, with_interval
from speaker_age.systems.search.linking import Linking

A_LEAD = "A link is a lead to check by listening. It is not evidence of who spoke."


@dataclass(frozen=True)
class Entry:
    """A recording on the page."""

    name: str
    time: float  # NaN if unknown
    score: float


def person_names(linking: Linking) -> list[str]:
    """A name for each recording's person, such as person-07. The zeros make the names sort as numbers."""
    digits = len(str(linking.people.max() + 1))
    return [f"person-{number + 1:0{digits}}" for number in linking.people.tolist()]


def as_text(linking: Linking, figures: BCubed | None, origin: str) -> str:
    sizes = np.bincount(linking.people)
    lines = [
        f"By their voices, the {sizes.sum()} recordings seem to be of {len(sizes)} people. Of these, "
        f"{np.count_nonzero(sizes > 1)} have more than one recording, and the most recorded person has {sizes[0]}.",
        "Two groups of recordings were linked as one person if the mean score between them, which says how alike the "
        f"voices are, reached {threshold_text(linking.threshold)}.",
    ]
    if figures:
        precision, recall, f = (with_interval(figure, 3) for figure in (figures.precision, figures.recall, figures.f))
        lines += [
            f"The links were checked against the known names of {figures.recordings} recordings of {figures.people} "
            "people, by the B-cubed measures, for which 1 is perfect.",
            f"Precision, the share of a recording's group that really is the same person, is {precision}.",
            f"Recall, the share of a person's recordings that are in one group, is {recall}.",
            f"F, which combines the two, is {f}.",
        ]
    return "\n".join([*lines, *[f"Data: {origin}."] * bool(origin), A_LEAD])


def as_json_text(linking: Linking, figures: BCubed | None, origin: str) -> str:
    counts = {"recordings": len(linking.people), "people": int(linking.people.max()) + 1}
    return json_text(counts | {"threshold": linking.threshold, "b_cubed": figures, "origin": origin})


def timelines_page(linking: Linking, names: Sequence[str], dates: Floats, ages: Floats, summary: str) -> str:
    """The page of timelines. Everybody shares one axis: the dates, or the ages if more recordings have those."""
    by_age = np.isfinite(ages).sum() > np.isfinite(dates).sum()
    times, labels = ages if by_age else dates, person_names(linking)
    known = times[np.isfinite(times)]
    start, end = (math.floor(known.min()), math.floor(known.max()) + 1) if len(known) else (0, 1)
    people = {
        labels[rows[0]]: [
            Entry(names[row], times[row], linking.scores[row]) for row in rows[times[rows].argsort(kind="stable")]
        ]
        for rows in group_rows(linking.people)
    }
    return render_page(
        "people.html",
        summary=summary.splitlines(),
        people=people,
        clock="age" if by_age else "year",
        ticks=[tick for tick in ticks(start, end, 10) if tick % 1 == 0] if len(known) else [],
        place=lambda time: f"{3 + 94 * (time - start) / (end - start):.1f}%",
        is_known=math.isfinite,
    )
