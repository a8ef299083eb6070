"""The pictures of the first screen. Each draws on one pair of axes, and carries its own title and key."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from textwrap import shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from speaker_age.metrics.drift_summary import Drift, Verdict
from speaker_age.metrics.figures import Figure
from speaker_age.metrics.intervals import FEWEST_SPEAKERS
from speaker_age.metrics.rivals import Rivals
from speaker_age.protocol.bands import Band
from speaker_age.report.answer.ageing import quoted_bands
from speaker_age.report.results import Results
from speaker_age.report.table import printable
from speaker_age.report.words import percent

AGEING, EQUIPMENT, RECORDED = "C1", "C7", "C0"  # of the report's colours
MOST_BARS = 8
DESCRIPTIONS = {  # by the name of the file, for readers who cannot see the pictures
    "summary": "The errors of this study",
    "summary-causes": "The shares of ageing and of the equipment in the fall of the scores",
}
UNSURE = "In the plots, a thin line through a point or a bar shows the range in which the true value probably lies."


def pictures(results: Results) -> dict[str, Callable[[Axes], None]]:
    """The one or two pictures of the first screen, by the names of their files."""
    drift = results.drift[name] if (name := results.drifting_system) else None
    if results.rivals and len(results.rivals.by_lapse) > 1:
        found: dict[str, Callable[[Axes], None]] = {"summary": partial(_rivals, results.rivals)}
    elif drift and len(quoted_bands(drift)) > 1:
        found = {"summary": partial(_rejections, drift)}
    else:
        found = {"summary": partial(_methods, results)}
    if drift and drift.score_per_decade_unadjusted.interval and drift.verdict not in (Verdict.CLIPPED, Verdict.JUMPS):
        found["summary-causes"] = partial(_causes, drift)
    return found


def _series(axes: Axes, rates: Sequence[Figure], shift: float, **style: object) -> None:
    values, low, high = np.array([(own.value, *(own.interval or (None, None))) for own in rates], float).T
    places = np.arange(len(rates)) + shift
    (line,) = axes.plot(places, values, markersize=5, clip_on=False, zorder=3, **style)  # type: ignore[arg-type]
    axes.vlines(places, low, high, color=line.get_color(), linewidth=0.8, alpha=0.6)


def _by_years(axes: Axes, bands: Sequence[Band], title: str, label: str) -> None:
    step = len(bands) // 10 + 1
    axes.set_xticks(range(0, len(bands), step), [str(band) for band in bands[::step]])
    axes.set(xlabel="Years between the two recordings", ylabel=label, xlim=(-0.7, len(bands) - 0.5))
    axes.set_ylim(0, top := 1.25 * min(axes.get_ylim()[1], 100))  # with room for the key
    axes.set_title(title, loc="left", fontweight="bold")
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, top)
    axes.set_yticks([tick for tick in ticks if tick <= min(top, 100)])
    axes.grid(axis="y")
    axes.set_axisbelow(True)


def _rejections(drift: Drift, axes: Axes) -> None:
    bands = quoted_bands(drift)
    _series(axes, [own.frr for own in bands.values()], 0, color=RECORDED, marker="o", label="as recorded")
    halo = [withStroke(linewidth=3, foreground="white")]  # keeps a label legible where a line crosses it
    for place, own in enumerate(bands.values()):
        label = axes.annotate(percent(own.frr.value), (place, own.frr.value or 0), (-4, 5), textcoords="offset points")
        label.set(ha="right", color=RECORDED, zorder=4, path_effects=halo)
    if any(own.like_frr.value is not None for own in bands.values()):
        like = [own.like_frr for own in bands.values()]
        _series(axes, like, 0.1, color=AGEING, marker="D", linestyle="--", label="if the equipment had not varied")
        axes.legend(loc="upper left", ncols=2, borderaxespad=0, columnspacing=1)
    _by_years(axes, list(bands), "How often the right person is rejected", "False rejections, %")


def _rivals(rivals: Rivals, axes: Axes) -> None:
    bands = [band for band, size in rivals.by_lapse.items() if size.speakers >= FEWEST_SPEAKERS] or [*rivals.by_lapse]
    for place, (name, own) in enumerate(rivals.systems.items()):
        shift, marker = 0.3 * ((place + 0.5) / len(rivals.systems) - 0.5), "osD^v<>P"[place % 8]
        _series(axes, [own.by_lapse[band] for band in bands], shift, marker=marker, label=f" {printable(name)[:24]}")
    axes.legend(loc="upper left", ncols=3, borderaxespad=0, columnspacing=1)
    _by_years(axes, bands, "Each system's errors; lower is better", "Equal error rate, %")


def _bars(axes: Axes, bars: Mapping[str, Figure | str], colours: Sequence[str], sign: int = 1) -> None:
    """Draw bars from the top down, each with its name above it. Words stand in for a bar that is not known."""
    for place, ((name, bar), colour) in enumerate(zip(bars.items(), colours, strict=True)):
        left = axes.get_yaxis_transform()
        axes.text(0.01, place - 0.24, name, va="bottom", transform=left, bbox={"color": "white", "pad": 0.5})
        if isinstance(bar, str):
            axes.text(0.5, place, bar, ha="center", va="center", style="italic", color="#555555", transform=left)
        elif bar.value is not None:
            axes.barh(place, sign * bar.value, 0.36, color=colour)
            if bar.interval:
                axes.hlines(place, sign * bar.low, sign * bar.high, color="black", linewidth=0.9)
    axes.axvline(0, color="black", linewidth=0.7, zorder=0)
    axes.set(yticks=[], ylim=(len(bars) - 0.6, -0.75))
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _causes(drift: Drift, axes: Axes) -> None:
    """Draw the fall in scores and its two parts. In the score's own units, the parts add up to the whole."""
    unknown = "cannot be told apart" if drift.equipment else "not known"
    ageing: Figure | str = unknown
    equipment: Figure | str = unknown
    if drift.equipment and drift.score_per_decade.value is not None:
        ageing, equipment = drift.score_per_decade, drift.equipment.score_per_decade
    bars = {"Ageing and equipment together": drift.score_per_decade_unadjusted, "Ageing alone": ageing}
    _bars(axes, bars | {"Change of equipment alone": equipment}, (RECORDED, AGEING, EQUIPMENT), sign=-1)
    axes.set_xlabel("Fall in ten years, in the score's own units; 0 means no change")
    axes.set_title("What makes the scores fall with the years", loc="left", fontweight="bold")


def _methods(results: Results, axes: Axes) -> None:
    plan = results.plan
    names = ([name for name in results.systems if not plan.is_control(name)] or list(results.systems))[:MOST_BARS]
    bars = {shorten(printable(plan.label(name)), 70) or name: results.systems[name].overall.eer for name in names}
    _bars(axes, bars, [RECORDED] * len(bars))
    axes.set(xlabel="Equal error rate, %", xlim=(0, None))
    axes.set_title("Each method's errors; lower is better", loc="left", fontweight="bold")
