"""What the results show, in a few plain sentences. A claim is made only where its 95% interval supports it."""

import math
from collections.abc import Iterable, Mapping

from speaker_age.metrics.summary import Summary
from speaker_age.report import drift_text
from speaker_age.report.text import CONTROL, WORDS, cell

WIDEST_QUOTED = 30  # points; a rate with a wider interval says nothing
VERDICTS = {
    "lower": "What helps: against {baseline}, the {figure} is lower for {systems}.",
    "higher": "What hurts: against {baseline}, the {figure} is higher for {systems}.",
    "same": "What changes nothing here: the scores of {baseline} are also those of {systems}.",
    "open": "Not established: any difference from {baseline} for {systems}.",
}


def lead_figures(results: Summary) -> tuple[str, ...]:
    """The HTER, as in Kelly et al.; where no system has a threshold, the EER, as in NIST's evaluations."""
    systems = [groups["all"] for groups in results["systems"].values()]
    if all("operating_point" in system for system in systems):
        return "frr", "far", "eer"
    return ("eer", "min_dcf", "hter") if all(system["hter_is_minimum"] for system in systems) else ("hter", "eer")


class _Names:
    """A system's name, with what it is where it first appears."""

    def __init__(self, descriptions: Mapping[str, str]) -> None:
        self._unsaid = dict(descriptions)

    def __call__(self, name: str) -> str:
        return f"{name} ({self._unsaid.pop(name)})" if name in self._unsaid else name


def _in_a_row(phrases: Iterable[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def findings(results: Summary) -> list[str]:
    """How much the years cost, what helped, and what is not established. Flawed systems support no claim."""
    sound = [name for name, groups in results["systems"].items() if name != CONTROL and not groups["all"]["flaws"]]
    named = _Names(results["descriptions"])
    return _years(results, sound, named) + _best_system(results, sound, named) + _comparisons(results, sound, named)


def _best_system(results: Summary, sound: list[str], named: _Names) -> list[str]:
    """Among those on the first one's trials."""
    figure, systems = lead_figures(results)[0], {name: results["systems"][name]["all"] for name in sound}
    sizes = [(system["targets"], system["nontargets"]) for system in systems.values()]
    rivals = [name for name, size in zip(sound, sizes, strict=True) if size == sizes[0]]
    if not rivals:
        return []
    least = min(systems[name][figure] for name in rivals)
    best = [name for name in rivals if systems[name][figure] == least]
    rate = f"{cell(systems[best[0]], figure)}%"
    if len(rivals) == 1:
        return [f"The {WORDS[figure]} of {named(best[0])} is {rate}."]
    return [f"The lowest {WORDS[figure]} observed is {rate}, that of {_in_a_row(map(named, best))}."]


def _years(results: Summary, sound: list[str], named: _Names) -> list[str]:
    drifts = results.get("drift", {})
    name = next((name for name in (results["detail"], *drifts) if name in drifts and name in sound), None)
    if name is None:
        return []
    drift, lines = drifts[name], []
    bounds = drift["intervals"]["score_per_decade"]
    if drift["score_per_decade"] is None or not bounds:
        lines.append("How fast voices drift is not established: too few people have recordings at several lapses.")
    else:
        unit = "standard deviations of impostors' scores" if drift["nontarget_deviation"] else drift_text.unit(drift)
        change = f"{drift_text.change(drift, drift, 'per_decade')} {unit} a decade"
        change += f", scaled up from {drift['supported_lapse']:.1f} years" * drift["extrapolated"]
        lines.append(
            f"With {named(name)}, a person's scores {'fall' if bounds[1] < 0 else 'rise'} with the years: {change}."
            if bounds[1] < 0 or bounds[0] > 0
            else f"With {named(name)}, no drift with the years is established: {change}."
        )
    bands = [(key, band) for key, band in drift["by_lapse"].items() if band["lapse"] is not None]
    bands = [(key, band) for key, band in bands if _width(band["intervals"]["frr"]) < WIDEST_QUOTED]
    if len(bands) > 1:
        first, last = (f"{cell(band, 'frr')}% at {key} years" for key, band in (bands[0], bands[-1]))
        far = drift["operating_point"]["asked_far"]
        lines.append(f"At {far:g}% false accepts, the false rejections of {named(name)} are {first}, and {last}.")
    return lines


def _width(bounds: list[float] | None) -> float:
    return bounds[1] - bounds[0] if bounds else math.inf


def _comparisons(results: Summary, sound: list[str], named: _Names) -> list[str]:
    figure = lead_figures(results)[0]
    verdicts: dict[str, dict[str, list[str]]] = {kind: {} for kind in VERDICTS}  # by the system compared against
    for pair in results["comparisons"]:
        if pair["system"] in sound and pair["against"] in sound:
            kind = _verdict(pair["all"][figure]["intervals"]["difference"])
            verdicts[kind].setdefault(pair["against"], []).append(pair["system"])

    def listed(names: list[str], with_rates: bool) -> str:
        rates = (f" at {results['systems'][name]['all'][figure]:.1f}%" * with_rates for name in names)
        return _in_a_row(named(name) + rate for name, rate in zip(names, rates, strict=True))

    return [
        VERDICTS[kind].format(
            figure=WORDS[figure],
            systems=listed(systems, kind in ("lower", "higher")),
            baseline=listed([against], kind in ("lower", "higher")),
        )
        for kind, groups in verdicts.items()
        for against, systems in groups.items()
    ]


def _verdict(difference: list[float] | None) -> str:
    if not difference:
        return "open"
    low, high = difference
    return "lower" if high < 0 else "higher" if low > 0 else "same" if low == high else "open"
