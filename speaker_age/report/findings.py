"""What the results show, in a few plain sentences. A claim is made only where its 95% interval supports it."""

from collections.abc import Iterable

from speaker_age.metrics.conditions import ALL
from speaker_age.metrics.figures import Figure
from speaker_age.report import drift_text, text
from speaker_age.report.results import Results
from speaker_age.report.table import format_figure
from speaker_age.report.text import WORDS

WIDEST_QUOTED = 30  # points; a rate with a wider interval says nothing
SUSPECT_HTER = 25  # of the control, in percent, where no interval can judge it
VERDICTS = {
    "lower": "What helps: against {baseline}, the {figure} is lower for {systems}.",
    "higher": "What hurts: against {baseline}, the {figure} is higher for {systems}.",
    "same": "What changes nothing here: but for their scale, the scores of {baseline} are also those of {systems}.",
    "open": "Not established: any difference from {baseline} for {systems}.",
}


def findings(results: Results) -> list[str]:
    """How much the years cost, what helped, and what is not established. Flawed systems support no claim."""
    writer = _Findings(results)
    return writer.years() + writer.best_system() + writer.comparisons()


class _Findings:
    def __init__(self, results: Results) -> None:
        self.results, self.figure = results, results.lead_figures[0]
        self.sound = [
            name for name, summary in results.systems.items() if name != results.plan.control and not summary.flaws
        ]
        self._unsaid = dict(results.plan.descriptions)

    def named(self, name: str) -> str:
        """A system's name, with what it is where it first appears."""
        return f"{name} ({self._unsaid.pop(name)})" if name in self._unsaid else name

    def rate(self, name: str) -> Figure:
        return self.results.systems[name].overall.figure(self.figure)

    def years(self) -> list[str]:
        drifts = self.results.drift
        name = next(
            (name for name in (self.results.plan.detail, *drifts) if name in drifts and name in self.sound), None
        )
        if name is None:
            return []
        lines = drift_text.finding(drifts[name], self.named(name))
        summary = self.results.systems[name]
        quoted = [
            f"{format_figure(errors.frr, 1)}% at {band} years"
            for band, errors in summary.split_by("lapse").items()
            if errors.frr.high - errors.frr.low < WIDEST_QUOTED
        ]
        if len(quoted) > 1:
            lines.append(
                f"At the threshold of the tables, which accepts {summary.overall.far.value:.3g}% of impostors, "
                f"the false rejections of {self.named(name)} are {quoted[0]}, and {quoted[-1]}."
            )
        return lines

    def best_system(self) -> list[str]:
        """Among those on the first one's trials."""
        if not self.sound:
            return []
        alike = next(names for names in self.results.by_trial_counts().values() if self.sound[0] in names)
        rates = {name: rate for name in alike if name in self.sound and (rate := self.rate(name).value) is not None}
        if not (best := [name for name, rate in rates.items() if rate == min(rates.values())]):
            return []
        lowest = f"{format_figure(self.rate(best[0]), 1)}%"
        if len(rates) == 1:
            return [f"The {WORDS[self.figure]} of {self.named(best[0])} is {lowest}."]
        return [f"The lowest {WORDS[self.figure]} observed is {lowest}, that of {_in_a_row(map(self.named, best))}."]

    def comparisons(self) -> list[str]:
        verdicts: dict[str, dict[str, list[str]]] = {kind: {} for kind in VERDICTS}  # by the system compared against
        for (name, against), comparison in self.results.comparisons.items():
            if name in self.sound and against in self.sound:
                kind = _verdict(comparison.conditions[ALL][self.figure].difference)
                verdicts[kind].setdefault(against, []).append(name)

        def listed(names: list[str], kind: str) -> str:
            if kind in ("lower", "higher"):
                return _in_a_row(f"{self.named(name)} at {self.rate(name).value:.1f}%" for name in names)
            return _in_a_row(map(self.named, names))

        return [
            VERDICTS[kind].format(
                figure=WORDS[self.figure], systems=listed(names, kind), baseline=listed([against], kind)
            )
            for kind, groups in verdicts.items()
            for against, names in groups.items()
        ]


def _in_a_row(phrases: Iterable[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def _verdict(difference: Figure) -> str:
    if difference.high < 0:
        return "lower"
    if difference.low > 0:
        return "higher"
    return "same" if difference.low == difference.high else "open"


def warnings(results: Results) -> list[str]:
    """The systems' flaws, and whether the control does better than it should."""
    found = [f"! {note}" for name, summary in results.systems.items() for note in text.flaw_notes(summary.flaws, name)]
    if (name := results.plan.control) is None:
        return found
    control = results.systems[name]
    if beaten := [str(condition) for condition in control.main_conditions if control.beats_chance(condition)]:
        found.append(
            f"{name} beats chance ({', '.join(beaten)}) without seeing a score: side information gives the "
            "label away, so systems that use it look better than they are."
        )
    elif not (hter := control.overall.hter).interval and hter.value is not None and hter.value <= SUSPECT_HTER:
        found.append(
            f"{name} has an HTER of {hter.value:.1f}% without seeing a score. There are too few speakers "
            "for an interval, but side information may give the label away."
        )
    return found


def footnotes(results: Results) -> list[str]:
    """Of the main table."""
    notes = [text.figure_note(results.lead_figures), text.interval_note(results.method)]
    if len(results.first.split_by("gender")) > 1:
        notes.append("all: the genders pooled at the decision stage, not their mean.")
    if any(summary.decision.is_minimum for summary in results.systems.values()):
        notes.append(
            "* No threshold was set: one for all columns, of minimum HTER on these trials, which is optimistic."
        )
    for name, summary in results.systems.items():
        thresholds = [] if name == results.plan.control else text.threshold_notes(summary)
        notes += [f"{name}: {note}" for note in thresholds + text.infinity_notes(summary)]
    for (targets, nontargets), names in list(results.by_trial_counts().items())[1:]:
        notes.append(
            f"{', '.join(names)}: on other trials than the rows above, {targets} target and {nontargets} non-target."
        )
    return notes


def decision_notes(results: Results) -> list[str]:
    """Each system has one operating point, in every sentence, table and plot."""
    names: dict[str, list[str]] = {}
    for name, summary in results.systems.items():
        names.setdefault(summary.decision.description, []).append(name)
    return [f"Decisions of {_in_a_row(systems)}: {description}." for description, systems in names.items()]
