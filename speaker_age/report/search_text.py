"""A search in words, tables and plots."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from speaker_age.metrics.figures import Figure, json_text
from speaker_age.metrics.identification import SearchFigures
from speaker_age.protocol.flaws import Flaw
from speaker_age.report.table import Column, Table, Worded
from speaker_age.report.words import counted, threshold_text, with_interval
from speaker_age.systems.search.false_alarms import Threshold
from speaker_age.systems.search.searching import SearchResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

A_LEAD = "A hit is a lead to check by other means. It is not evidence of who spoke."
SOURCES = {
    "strangers": "It was set on {} searches for the strangers whom you gave.",
    "labelled probes": "It was set on {} searches for the labelled probes, each with its own person taken out of the "
    "gallery.",
    "estimated": "It was estimated from {} searches, using the scores of candidates who cannot be the person sought.",
}
TERMS = (
    "The years apart are those from a probe to its person's nearest recording in the gallery, which is never the probe "
    "itself. A probe is missed unless its own person is ranked first and reaches the threshold. A false alarm is a hit "
    "in a search for somebody who is not in the gallery. Square brackets hold 95% intervals: the range in which the "
    "true value probably lies."
)


def hits_table(
    result: SearchResult, probes: Sequence[str], candidates: Sequence[str], speakers: Sequence[str]
) -> Table:
    """The table HITS.csv. `probes` names the result's rows, and `speakers` has each candidate's speaker, or ""."""
    rows = [
        [
            probe,
            rank,
            candidates[candidate],
            round(score, 6),
            int(is_hit) if result.threshold else None,
            speakers[candidate],
        ]
        for probe, *ranked in zip(probes, result.candidates.tolist(), result.scores.tolist(), result.hits, strict=True)
        for rank, (candidate, score, is_hit) in enumerate(zip(*ranked, strict=True), 1)
        if candidate >= 0
    ]
    return Table([*map(Column, ("probe", "rank", "candidate", "score", "hit", "candidate_speaker"))], rows)


def lapse_table(figures: SearchFigures) -> Table:
    columns = [Column("lapse", "years apart"), Column("probes"), Column("people")]
    columns += [Column("rank_1", "right person ranked first %", 1), Column("misses", "missed %", 1)]
    rows = [[name, *vars(found).values()] for name, found in ({"all": figures.overall} | figures.by_lapse).items()]
    return Table(columns, rows, "How often the search finds a person who is in the gallery")


def curve_table(figures: SearchFigures) -> Table:
    columns = [
        Column("false_alarms", "false alarms %"),
        Column("threshold"),
        Column("misses", "missed %", 1),
    ]
    rows = [
        [own.false_alarms, Worded(own.threshold, threshold_text(own.threshold)), own.misses] for own in figures.curve
    ]
    return Table(columns, rows, "What other thresholds would give")


def _threshold_words(threshold: Threshold) -> str:
    if threshold.false_alarms is None:
        return f"The threshold was given as {threshold.value:.10g}."
    return (
        f"The threshold is {threshold_text(threshold.value)}. With it, {100 * threshold.false_alarms:g}% of the "
        "searches for somebody who is not in the gallery should give a hit all the same. "
        + SOURCES[threshold.source].format(threshold.searches)
    )


def _paragraphs(result: SearchResult, candidates: int) -> Iterator[str]:
    probes, threshold = len(result.scores), result.threshold
    lines = [
        f"Searched for {counted(probes, 'voice')} (the probes) among {counted(candidates, 'candidate')} (the gallery).",
        "A candidate is one recording, or one enrolment that is made of several.",
    ]
    if threshold:
        hits = np.count_nonzero(result.hits.any(1))
        lines.append(f"Probes with a hit, which is a candidate that reaches the threshold: {hits}.")
        lines += [f"Probes that match nobody: {probes - hits}.", _threshold_words(threshold)]
    yield "\n".join(lines)
    if not (figures := result.figures):
        return
    if figures.overall.probes:
        yield lapse_table(figures).text()
    else:
        yield "Misses cannot be counted, because the gallery holds no other session of any labelled probe's person."
    if threshold and figures.false_alarms.value is not None:
        alarms = (
            f"When each of the {figures.searches} labelled probes is sought with its own person taken out of the "
            f"gallery, {with_interval(figures.false_alarms, 2, '%')} give a false alarm."
        )
        if threshold.source == "labelled probes":
            alarms += (
                f" That is bound to be close to the {100 * (threshold.false_alarms or 0):g}% that was aimed at, "
                "because these same probes set the threshold. The interval says what rate to expect for other people."
            )
        yield alarms
    if figures.curve:
        yield curve_table(figures).text()
    yield TERMS


def as_text(result: SearchResult, candidates: int, origin: str, flaws: Sequence[Flaw]) -> str:
    notes = [f"Data: {origin}."] * bool(origin) + [f"The figures are too optimistic, because {flaw}." for flaw in flaws]
    return "\n\n".join([*_paragraphs(result, candidates), "\n".join([*notes, A_LEAD])])


def as_json_text(result: SearchResult, candidates: int, origin: str, flaws: Sequence[Flaw]) -> str:
    hits = int(np.count_nonzero(result.hits.any(1))) if result.threshold else None
    counts = {"probes": len(result.scores), "candidates": candidates, "probes_with_a_hit": hits}
    return json_text(
        counts | {"threshold": result.threshold, "figures": result.figures, "origin": origin, "flaws": flaws}
    )


def figure_files(figures: SearchFigures, origin: str) -> dict[str, bytes]:
    from speaker_age.report.plots import draw_row  # matplotlib takes a second to load

    panels = [partial(_draw_curve, figures), *[partial(_draw_lapses, figures)] * bool(figures.by_lapse)]
    files = dict(zip(("search.pdf", "search.png"), draw_row(panels, origin), strict=True))
    tables = {"by_lapse.csv": lapse_table(figures), "curve.csv": curve_table(figures)}
    return files | {name: table.labelled({}, {"origin": origin}).csv() for name, table in tables.items()}


def _ends(rates: Sequence[Figure]) -> np.ndarray:
    """[3, n]: the values, and their intervals' lower and upper ends; NaN where there is none."""
    return np.array([[rate.value, *(rate.interval or (None, None))] for rate in rates], float).reshape(-1, 3).T


def _draw_curve(figures: SearchFigures, axes: "Axes") -> None:
    alarms, (misses, low, high) = (
        [point.false_alarms for point in figures.curve],
        _ends([p.misses for p in figures.curve]),
    )
    axes.plot(alarms, misses, marker="o", markersize=3)
    axes.fill_between(alarms, low, high, alpha=0.2, linewidth=0)
    axes.set(xscale="log", ylim=(0, None), xlabel="False alarms, % of searches for a stranger", ylabel="Misses %")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_title("Misses against false alarms, with a 95% interval")


def _draw_lapses(figures: SearchFigures, axes: "Axes") -> None:
    places, found = np.arange(len(figures.by_lapse)), figures.by_lapse.values()
    wrong = 100 - _ends([band.rank_1 for band in found])[[0, 2, 1]]
    series = {"Missed at the threshold": _ends([band.misses for band in found]), "Not ranked first": wrong}
    for shift, (name, (rates, low, high)) in zip((-0.08, 0.08), series.items(), strict=True):
        axes.errorbar(places + shift, rates, np.maximum([rates - low, high - rates], 0), fmt="o", label=name)
    axes.set_xticks(places, list(figures.by_lapse))
    axes.set(xlim=(-0.5, len(places) - 0.5), ylim=(0, 1.15 * axes.get_ylim()[1]))  # with room for the legend
    axes.set(xlabel="Years to the person's nearest recording in the gallery", ylabel="% of probes")
    axes.set_title("Errors by the years apart, with 95% intervals")
    axes.legend(loc="upper center", ncols=2)
