"""Each person's course in one measure of the voice."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from speaker_age.frontend.voice.measures import MEASURES
from speaker_age.metrics.slopes import DECADE, visit_numbers
from speaker_age.metrics.voice_trends import EVERYONE, VoiceChanges
from speaker_age.protocol.trials import GENDERS
from speaker_age.report.voice_text import PEOPLE, WORDS

MOST_NAMED = 16  # people, who then each have a colour and a marker
CLEAR_LINES = 25  # more than these are drawn ever fainter, so that the plot shows where they crowd
FEW_LINES = 200  # more are drawn as pixels, and the axis leaves out their wildest values
GROUP_COLOURS = {"male": "C0", "female": "C4", EVERYONE: "C7"}
TREND_COLOURS = {"male": "#003a5c", "female": "#8a4b00", EVERYONE: "black"}


def draw_courses(axes: Axes, voice: VoiceChanges, measure: str) -> dict[str, Line2D]:
    """Draw each person's measures over the years, and return the entries of the legend."""
    courses, (name, unit, _) = voice.courses, WORDS[measure]
    by_age, known = np.isfinite(courses.age).all(), np.isfinite(courses.values[measure])
    visit = visit_numbers(courses.speaker[known], np.tile(courses.years[known], (2, 1)))[0]
    first, size = np.unique(visit, return_index=True, return_counts=True)[1:]
    times = courses.age if by_age else courses.years
    x, y = (np.bincount(visit, own[known]) / size for own in (times, courses.values[measure]))
    speaker, group = (
        courses.speaker[known][first],
        np.array([GENDERS.get(g, EVERYONE) for g in courses.gender[known][first]]),
    )
    people, starts = np.unique(speaker, return_index=True)
    lines, everybody, legend = np.split(np.c_[x, y], starts[1:]), courses.speakers, {}

    if len(everybody) <= MOST_NAMED:
        for place, line in zip(people, lines, strict=True):
            style = f"C{place % 6}{'os^'[place // 6]}-"
            legend[everybody[place]] = axes.plot(*line.T, style, markersize=3, linewidth=0.8)[0]
    else:
        colours, alpha = (
            [GROUP_COLOURS[own] for own in group[starts]],
            np.clip((CLEAR_LINES / len(people)) ** 0.7, 0.02, 0.8),
        )
        axes.add_collection(
            LineCollection(lines, colors=colours, linewidths=0.7, alpha=alpha, rasterized=len(people) > FEW_LINES)
        )
        axes.autoscale_view()
        if len(people) > FEW_LINES:
            axes.set_ylim(*np.quantile(y, (0.002, 0.998)))
        legend = {
            f"one of the {PEOPLE[own]}" if own != EVERYONE else "gender unknown": Line2D(
                [], [], color=GROUP_COLOURS[own], linewidth=0.7
            )
            for own in sorted(set(group))
        }

    trends = [trend for trend in voice.trends if trend.measure == measure and trend.per_decade.value is not None]
    for trend in [trend for trend in trends if trend.group != EVERYONE] or trends:
        own = (group == trend.group) | (trend.group == EVERYONE)
        ends = np.quantile(x[own], (0.05, 0.95))
        decades, change, level = (ends - x[own].mean()) / DECADE, trend.per_decade.value or 0, y[own].mean()
        fitted = level * (1 + change / 100) ** decades if MEASURES[measure].is_relative else level + change * decades
        colour = TREND_COLOURS[trend.group]
        axes.plot(ends, fitted, "-" if trend.established else "--", color=colour, linewidth=2.2)
        legend[f"trend of {PEOPLE[trend.group]}"] = Line2D([], [], color=colour, linewidth=2.2)
    axes.set(title=f"{name.capitalize()} ({unit})", xlabel="Age" if by_age else "Years since the first recording")
    axes.yaxis.set_major_locator(MaxNLocator(5))
    return legend
