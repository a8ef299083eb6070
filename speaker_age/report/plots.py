"""The report's plots. Margins are fixed, in inches: automatic layout would draw each figure twice."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from speaker_age.arrays import Floats
from speaker_age.metrics import figures
from speaker_age.metrics.conditions import Group
from speaker_age.metrics.drift_summary import Drift
from speaker_age.metrics.summary import Summary
from speaker_age.metrics.voice_trends import VoiceChanges
from speaker_age.report.answer.pictures import pictures
from speaker_age.report.content import AgePool, Curve, Panel, Report
from speaker_age.report.drift_plots import drift_panels
from speaker_age.report.results import bands_with_figures
from speaker_age.report.table import printable
from speaker_age.report.text import WORDS
from speaker_age.report.voice_plots import draw_courses

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")  # colour-blind safe
DASHES = ("-", "--", "-.", ":") * 2
MARKERS = "osD^v<>P"
TARGET, IMPOSTOR = COLOURS[:2]
GENDER_COLOURS = {"male": COLOURS[0], "female": COLOURS[4], "unknown": COLOURS[7]}
WIDTH = 10.0
UNDATED: Any = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}  # so that a rerun gives equal files
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "text.parse_math": False,  # a name with dollar signs is not a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "speaker-age",
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Plot:
    pdf: bytes
    svg: bytes


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(matplotlib.rcParamsDefault | STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page uses the browser's fonts
        yield


def draw_plots(report: Report) -> dict[str, Plot]:
    """The plots that the report has data for, by name."""
    with _style():
        return {name: Plot(*_save(figure, origin, "pdf", "svg")) for name, figure, origin in _figures(report)}


def draw_drift(drift: Drift, origin: str) -> list[bytes]:
    """The plot of a drift, as PDF and PNG."""
    with _style():
        return _save(_drift(drift), origin, "pdf", "png")


def draw_row(panels: Sequence[Callable[[Axes], object]], origin: str) -> list[bytes]:
    """Panels side by side, each drawn by its function, as PDF and PNG."""
    with _style():
        figure, row = _grid(len(panels), len(panels), 3.2, width=WIDTH * len(panels) / 2)
        for draw, axes in zip(panels, row, strict=True):
            draw(axes)
        return _save(figure, origin, "pdf", "png")


def _figures(report: Report) -> Iterator[tuple[str, Figure, str]]:
    origin = report.results.plan.origin
    for name, draw in pictures(report.results).items():
        figure = Figure((5.8, 2.75))
        below = 0.24 if origin else 0.18
        draw(figure.add_axes((0.1, below, 0.88, 0.9 - below)))
        yield name, figure, origin
    yield "det", _det(report.curves), origin
    if report.panels:
        large = {name: {who: panels[who] for who in report.enlarged} for name, panels in report.panels.items()}
        yield "speakers", _speakers(large), origin
        if len(next(iter(report.panels.values()))) > len(report.enlarged):
            yield "every-speaker", _every_speaker(report.panels), origin
    systems = {name: report.results.systems[name] for name in report.curves}
    for name, label in {"lapse": "Years between the two recordings", "age": "Age at enrolment"}.items():
        if len(bands := bands_with_figures(systems.values(), name)) > 1:
            yield name, _by_band(systems, name, bands, label), origin
    if drifts := report.results.drift:
        name = report.results.drifting_system or next(iter(drifts))
        yield "drift", _drift(drifts[name], name), origin
    if (voice := report.results.voice) and voice.courses.values:
        yield "voice", _voice(voice), origin
    yield "tippett", _tippett(report.tippett_curves), origin
    if report.age_pools:
        origins = dict.fromkeys(pool.origin for pool in report.age_pools.values() if pool.origin)
        yield "ages", _ages(report.age_pools), "; ".join(origins)


def _save(figure: Figure, origin: str, *formats: str) -> list[bytes]:
    if origin:
        caption = textwrap.fill(printable(f"Data: {origin}"), int(14 * figure.get_figwidth()))
        figure.text(0.01, 0.06 / figure.get_figheight(), caption, va="bottom", color="#555555")
    files = {name: io.BytesIO() for name in formats}
    for name, file in files.items():
        figure.savefig(file, format=name, metadata=UNDATED[name])
    return [file.getvalue() for file in files.values()]


def _short(name: str, most: int = 28) -> str:
    return printable(name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}")


def _grid(
    count: int, columns: int, row_height: float, width: float = WIDTH, gap: float = 0.7, above: float = 0
) -> tuple[Figure, list]:
    rows = -(-count // columns)
    height = rows * (row_height + gap) - gap + 1.55 + above
    figure = Figure((width, height))
    panel_width = (width - 0.95 + gap) / columns - gap
    axes = []
    for place in range(count):
        row, column = divmod(place, columns)
        left, top = 0.8 + column * (panel_width + gap), height - 0.7 - above - row * (row_height + gap)
        box = (left / width, (top - row_height) / height, panel_width / width, row_height / height)
        axes.append(figure.add_axes(box))
    return figure, axes


def _labels(names: Iterable[str]) -> list[str]:
    return [f" {_short(name, 36)}" for name in names]  # a label that starts with an underscore would be hidden


def _legend(figure: Figure, handles: Sequence[Any], names: Iterable[str]) -> None:
    labels = _labels(names)
    columns = max(1, int(14 * figure.get_figwidth()) // (max(map(len, labels)) + 8))
    figure.legend(handles, labels, loc="upper center", ncols=columns)


def _voice(voice: VoiceChanges) -> Figure:
    figure, panels = _grid(len(voice.courses.values), 3, 2.2, above=0.6)  # for a legend of many names
    legend: dict[str, Any] = {}
    for axes, measure in zip(panels, voice.courses.values, strict=True):
        legend |= draw_courses(axes, voice, measure)
    _legend(figure, list(legend.values()), legend)
    return figure


def _probit(rates: Floats) -> list[float]:
    return list(map(NormalDist().inv_cdf, np.clip(rates, 1e-12, 1 - 1e-12).tolist()))


def _det(curves: Mapping[str, Curve]) -> Figure:
    figure, (axes,) = _grid(1, 1, 5, width=5.95)
    lines = [
        axes.plot(_probit(curve.far), _probit(curve.frr), color=colour, linestyle=dashes)[0]
        for curve, colour, dashes in zip(curves.values(), COLOURS, DASHES, strict=False)
    ]
    least = min(rates[rates > 0].min() for curve in curves.values() for rates in (curve.far, curve.frr))
    percents = np.array([0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80])
    percents = percents[min(max(int(percents.searchsorted(100 * least, "right")) - 1, 0), 3) :]
    ticks, labels = _probit(percents / 100), [f"{percent:g}" for percent in percents]
    limits = ticks[0], ticks[-1]
    axes.plot(limits, limits, color="#bbbbbb", linewidth=0.7, zorder=1)
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=limits, ylim=limits, xlabel="False acceptance rate (%)", ylabel="False rejection rate (%)")
    axes.grid()
    names = [name + " (no errors)" * bool((curve.far + curve.frr == 0).any()) for name, curve in curves.items()]
    axes.legend(lines, _labels(names), loc="upper right", frameon=True, framealpha=0.9, edgecolor="none")
    return figure


def _speakers(panels: Mapping[str, Mapping[str, Panel]]) -> Figure:
    speakers = list(next(iter(panels.values())))
    width = min(WIDTH, 1 + 3 * len(speakers) + 2)
    figure, axes = _grid(len(panels) * len(speakers), len(speakers), 1.45, width, gap=0.22)
    lapses = np.concatenate([panel.lapse for panel in next(iter(panels.values())).values()])
    first, last = np.nanmin(lapses, initial=0), np.nanmax(lapses, initial=1)
    undated = first - 0.15 * (last - first)
    ticks = [tick for tick in MaxNLocator(3, steps=[1, 2, 5]).tick_values(first, last) if first <= tick <= last]
    labels = [f"{tick:g}" for tick in ticks]
    if np.isnan(lapses).any():
        ticks, labels, first = [undated, *ticks], ["?", *labels], undated
    for row, (system, by_speaker) in enumerate(panels.items()):
        values = np.concatenate([np.r_[panel.values, panel.thresholds] for panel in by_speaker.values()])
        span = np.ptp(values) or 1
        for column, (speaker, panel) in enumerate(by_speaker.items()):
            box = axes[row * len(speakers) + column]
            handles = _draw_panel(box, panel, undated)
            box.set_xlim(first - 0.07 * (last - first), last + 0.07 * (last - first))
            box.set_ylim(values.min() - 0.06 * span, values.max() + 0.2 * span)
            box.set_xticks(*((ticks, labels) if row == len(panels) - 1 else ([], [])))
            if row == 0:
                box.set_title(_short(speaker, 110 // max(len(speakers), 2)))
            if column == 0:
                box.yaxis.set_major_locator(MaxNLocator(4))
                box.set_ylabel(f"{_short(system, 20)}\n{panel.quantity}")
            else:
                box.set_yticks([])
    unknown = " (?: unknown)" if np.isnan(lapses).any() else ""
    figure.text(0.53, 0.42 / figure.get_figheight(), f"Years between the two recordings{unknown}", ha="center")
    _legend(figure, handles, ["same person", "impostor", "threshold"])
    return figure


def _draw_panel(axes: Axes, panel: Panel, undated: float) -> list[Any]:
    years, genuine = np.nan_to_num(panel.lapse, nan=undated), panel.is_target
    (impostors,) = axes.plot(years[~genuine], panel.values[~genuine], "x", color=IMPOSTOR, markersize=4, alpha=0.7)
    (targets,) = axes.plot(years[genuine], panel.values[genuine], "o", color=TARGET, markersize=4)
    line = axes.axhline(float(np.median(panel.thresholds)), color="black", linewidth=0.9)
    axes.axhspan(panel.thresholds.min(), panel.thresholds.max(), color="black", alpha=0.12, linewidth=0)
    if math.isfinite(panel.hter):
        axes.text(1, 0.98, f"HTER {panel.hter:.1f}%", transform=axes.transAxes, ha="right", va="top", fontsize=8)
    return [targets, impostors, line]


def _every_speaker(panels: Mapping[str, Mapping[str, Panel]]) -> Figure:
    """A strip for each speaker, with undated trials at its left edge. It draws much faster than a grid."""
    figure, axes = _grid(len(panels), 1, 1.6, gap=0.3)
    for box, (system, by_speaker) in zip(axes, panels.items(), strict=True):
        strips, places = list(by_speaker.values()), np.arange(len(by_speaker))
        lapse, values, genuine = (
            np.concatenate([getattr(strip, name) for strip in strips]) for name in ("lapse", "values", "is_target")
        )
        first, last = np.nanmin(lapse, initial=0), np.nanmax(lapse, initial=1)
        x = np.repeat(places, [len(strip.values) for strip in strips]) + np.nan_to_num(
            0.3 + 0.6 * (lapse - first) / (last - first), nan=0.12
        )
        handles: list[Any] = box.plot(x[genuine], values[genuine], "o", color=TARGET, markersize=2.5)
        handles += box.plot(x[~genuine], values[~genuine], "x", color=IMPOSTOR, markersize=2.5, alpha=0.7)
        handles.append(
            box.hlines([np.median(strip.thresholds) for strip in strips], places, places + 1, "black", linewidth=0.9)
        )
        box.vlines(places + 1, 0, 1, "#e4e4e4", transform=box.get_xaxis_transform(), linewidth=0.7, zorder=0)
        box.set(xlim=(0, len(strips)), xticks=[], ylabel=f"{_short(system, 20)}\n{strips[0].quantity}")
        box.yaxis.set_major_locator(MaxNLocator(4))
    box.set_xticks(places + 0.5, [_short(speaker, 9) for speaker in by_speaker], rotation=90, fontsize=7)
    _legend(figure, handles, [f"same person, {first:.3g} to {last:.3g} years apart", "impostor", "threshold"])
    return figure


def _by_band(systems: Mapping[str, Summary], key: str, every: Sequence[Group], label: str) -> Figure:
    figure, axes = _grid(2, 2, 3)
    for box, name in zip(axes, ("hter", "eer"), strict=True):
        lines = []
        for place, summary in enumerate(systems.values()):
            bands, colour, marker = summary.split_by(key), COLOURS[place], MARKERS[place]
            found = [bands[band].figure(name) if band in bands else figures.Figure() for band in every]
            x = np.arange(len(every)) + 0.4 * ((place + 0.5) / len(systems) - 0.5)
            rates, low, high = np.array([(own.value, *(own.interval or (None, None))) for own in found], float).T
            box.vlines(x, low, high, color=colour, linewidth=0.8, alpha=0.6)
            style = {"color": colour, "marker": marker, "markersize": 4, "clip_on": False}
            lines += box.plot(x, rates, linestyle=DASHES[place], **style)
            box.plot(x, np.where(np.isnan(low), rates, np.nan), linestyle="", markerfacecolor="white", **style)
        step = len(every) // 10 + 1
        box.set_xticks(range(0, len(every), step), list(map(str, every[::step])))
        box.set(xlabel=label, ylabel=f"{WORDS[name].capitalize()} (%)", ylim=(0, None))
        box.grid(axis="y")
    _legend(
        figure, lines, (name + " (best threshold)" * summary.decision.is_minimum for name, summary in systems.items())
    )
    return figure


def _drift(drift: Drift, system: str = "") -> Figure:
    panels = drift_panels(drift)
    columns = 2 if len(panels) == 4 else len(panels)
    figure, axes = _grid(len(panels), columns, 2.8, min(WIDTH, 2.5 + 3.5 * columns), gap=0.75)
    for box, draw in zip(axes, panels, strict=True):
        draw(box, drift)
        box.grid(axis="y")
        box.set_axisbelow(True)
    labelled = {line.get_label(): line for box in axes for line in box.get_legend_handles_labels()[0]}
    _legend(figure, list(labelled.values()), labelled)
    axes[0].set_title(_short(system), loc="left")
    return figure


def _tippett(curves: Mapping[str, Curve]) -> Figure:
    columns = len(curves) if len(curves) <= 4 else -(-len(curves) // 2)
    figure, axes = _grid(len(curves), columns, 2.2, min(WIDTH, 2.5 + 3.5 * columns), gap=0.75)
    for box, (name, curve) in zip(axes, curves.items(), strict=True):
        x = curve.thresholds / (math.log(10) if curve.calibrated else 1)
        lines = box.step(x, 100 * (1 - curve.frr), color=TARGET) + box.step(x, 100 * curve.far, "--", color=IMPOSTOR)
        if curve.calibrated:
            box.axvline(0, color="black", linewidth=0.7)
        box.set(title=_short(name), xlabel="log10 likelihood ratio" if curve.calibrated else "Uncalibrated score")
        box.xaxis.set_major_locator(MaxNLocator(4))
        box.set_yticks([0, 50, 100])
    for box in axes[::columns]:
        box.set_ylabel("Trials at or above (%)")
    _legend(figure, lines, ["same person", "impostor"])
    return figure


def _ages(pools: Mapping[str, AgePool]) -> Figure:
    columns = min(len(pools), 3)
    figure, axes = _grid(len(pools), columns, 2.2, min(WIDTH, 2.5 + 3.5 * columns), gap=0.8)
    handles = {}
    for box, (name, pool) in zip(axes, pools.items(), strict=True):
        edges, base = np.r_[pool.years, pool.years[-1] + 1], np.zeros(len(pool.years))
        for gender, count in pool.speakers.items():
            handles[gender] = box.stairs(base + count, edges, baseline=base, fill=True, color=GENDER_COLOURS[gender])
            base = base + count
        box.set(title=_short(name), xlabel="Age (years)", ylabel="People", xlim=(edges[0] - 2, edges[-1] + 2))
        box.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5]))
        box.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    _legend(figure, list(handles.values()), handles)
    return figure
