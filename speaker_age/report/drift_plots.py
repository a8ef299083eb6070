"""The panels of the drift's plot."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from speaker_age.metrics.drift_summary import BandRejections, Drift, PredictedRejections
from speaker_age.metrics.figures import Figure
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, FEWEST_TRIALS
from speaker_age.report.drift_text import in_unit, short_unit

RECORDED, LIKE, SAME_SESSION, EQUIPMENT = "C0", "C1", "C2", "C7"  # of the report's colours


def drift_panels(drift: Drift) -> list[Callable[[Axes, Drift], None]]:
    """The panels of the drift plot that there is data for."""
    has_parts = drift.equipment and drift.score_per_decade_unadjusted.value is not None
    panels = {
        _mean_scores: True,
        _rejections: drift.operating_point,
        _parts: has_parts,
        _own_rates: drift.speaker_rates,
    }
    return [draw for draw, has_data in panels.items() if has_data]


def _bands(axes: Axes, drift: Drift, figures_of: Callable[[BandRejections], tuple[Figure, Figure]]) -> None:
    """Draw each band at its mean lapse, as recorded and with unchanged equipment. A band of few people is hollow."""
    for band in (band for band in drift.by_lapse.values() if band.trials >= FEWEST_TRIALS):
        recorded, like = figures_of(band)
        if band.lapse is None:
            _point(axes, 0, recorded, color=SAME_SESSION, marker="s", label="same session")
            continue
        hollow = {}
        if band.speakers < FEWEST_SPEAKERS or band.lapse > drift.supported_lapse:
            hollow = {"markerfacecolor": "white", "label": "too few people to rely on"}
        label = "as recorded" if drift.equipment else "different sessions"
        _point(axes, band.lapse, recorded, **{"color": RECORDED, "marker": "o", "label": label} | hollow)
        if like.value is not None:
            _point(
                axes, band.lapse, like, **{"color": LIKE, "marker": "D", "label": "with unchanged equipment"} | hollow
            )
    axes.set_xlabel("Years between the recordings")


def _point(axes: Axes, years: float, shown: Figure, **style: Any) -> None:
    axes.plot(years, np.array(shown.value, float), linestyle="", markersize=5, clip_on=False, zorder=3, **style)
    if shown.interval:
        axes.vlines(years, shown.low, shown.high, color=style["color"], linewidth=0.8)


def _mean_scores(axes: Axes, drift: Drift) -> None:
    _bands(axes, drift, lambda band: (Figure(band.mean_score), Figure(band.like_mean_score)))
    if drift.operating_point:
        axes.axhline(drift.operating_point.threshold, color="black", linewidth=0.9, label="threshold")
    axes.set_ylabel("Mean same-person score")
    axes.yaxis.set_major_locator(MaxNLocator(5))


def _rejections(axes: Axes, drift: Drift) -> None:
    assert drift.operating_point
    _bands(axes, drift, lambda band: (band.frr, band.like_frr))
    if drift.curve_unadjusted and drift.re_enrol_unadjusted:
        _curve(axes, drift.curve_unadjusted, RECORDED, "predicted")
        axes.axhline(
            drift.re_enrol_unadjusted.max_frr, color="black", linewidth=0.9, linestyle=":", label="limit on rejections"
        )
    if drift.equipment and drift.curve:
        _curve(axes, drift.curve, LIKE, "predicted, unchanged equipment")
    far = drift.operating_point.asked_far or drift.operating_point.far.value
    axes.set(
        ylabel="False rejections (%)" + ("" if far is None else f"\nwith {far:.2g}% of impostors accepted"),
        ylim=(0, None),
    )


def _curve(axes: Axes, curve: PredictedRejections, colour: str, label: str) -> None:
    lapse, rate, low, high = np.array([curve.lapse, curve.frr, curve.frr_low, curve.frr_high], float)
    axes.plot(lapse, rate, color=colour, label=label)
    axes.fill_between(lapse, low, high, color=colour, alpha=0.15, linewidth=0)


def _parts(axes: Axes, drift: Drift) -> None:
    assert drift.equipment
    parts = {
        "ageing": (LIKE, drift.per_decade, drift.score_per_decade),
        "equipment": (EQUIPMENT, drift.equipment.per_decade, drift.equipment.score_per_decade),
        "both together": (RECORDED, drift.per_decade_unadjusted, drift.score_per_decade_unadjusted),
    }
    for place, (colour, *changes) in enumerate(parts.values()):
        if (change := in_unit(drift, *changes)).value is None:
            axes.text(place, 0.5, "cannot be\ntold apart", ha="center", transform=axes.get_xaxis_transform())
            continue
        axes.bar(place, change.value, 0.6, color=colour)
        if change.interval:
            axes.vlines(place, change.low, change.high, color="black", linewidth=0.9)
    axes.axhline(0, color="black", linewidth=0.7)
    axes.set_xticks(range(len(parts)), list(parts))
    axes.set(xlim=(-0.6, len(parts) - 0.4), ylabel=f"Change in ten years\n({short_unit(drift)})")


def _own_rates(axes: Axes, drift: Drift) -> None:
    assert drift.speaker_rates
    rates = [own.shrunk for own in drift.speaker_rates.speakers]
    reach = 0.1 * max(map(abs, rates)) or 1
    limits = min(*rates, 0) - reach, max(*rates, 0) + reach
    axes.hist(rates, 30, range=limits, color=LIKE if drift.equipment else RECORDED)
    axes.axvline(0, color="black", linewidth=0.7)
    axes.set(xlabel=f"Each person's change in ten years\n({short_unit(drift)})", ylabel="People")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
