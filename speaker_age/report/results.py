"""What a report is asked for, and the results that it finds, with their tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from speaker_age.metrics.conditions import ALL, QUALITY, SAME_SESSION, Condition, Group
from speaker_age.metrics.drift_summary import Drift
from speaker_age.metrics.evaluation import DECIDED, PERCENT, Settings
from speaker_age.metrics.figures import Figure
from speaker_age.metrics.intervals import FEWEST_TRIALS
from speaker_age.metrics.quality_differences import Account
from speaker_age.metrics.rivals import Rivals
from speaker_age.metrics.screening import Outliers
from speaker_age.metrics.summary import Comparison, Method, Summary
from speaker_age.metrics.voice_trends import VoiceChanges
from speaker_age.report import text
from speaker_age.report.audit_effect import AuditEffect
from speaker_age.report.claims import Claims
from speaker_age.report.papers import Paper
from speaker_age.report.table import Column, Marked, Table
from speaker_age.report.words import PEOPLE, band_years, measure_name, with_capital
from speaker_age.systems.audit.findings import Audit

SUSPECT_HTER = 25  # of the chance control, in percent, where no interval can judge it


@dataclass(frozen=True)
class Plan:
    """What a report is asked to show. Every field refers to systems by their names."""

    title: str
    plotted: Sequence[str]
    origin: str = ""
    notes: Sequence[str] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)
    pairs: Sequence[tuple[str, str]] = ()  # each system, and the one that it is compared with
    baseline: str | None = None  # the system that the user already has. Gains are claimed only over it, if it is known
    far: float | None = None  # at which systems are compared, if it was chosen
    compensations: Mapping[str, str | None] = field(default_factory=dict)  # each with its control for the channel
    detail: str | None = None  # the system whose errors by lapse, and whose drift, are printed
    chance_control: str | None = None  # the system that hears no voice, and should be at chance
    enlarged: Sequence[str] = ()  # the speakers to draw large, if not those who drift most
    settings: Settings = field(default_factory=Settings)
    audit: Audit | None = None  # of the data, before the trials were made
    labels: Mapping[str, str] = field(default_factory=dict)  # what sentences call a system, in a few plain words
    advice: Mapping[str, str] = field(default_factory=dict)  # what to do if a system turns out to help most
    controls: Collection[str] = ()  # systems that are only checks, besides those named above
    problems: Sequence[str] = ()  # of the data, that earlier stages found
    paper: Paper | None = None  # whose table the systems follow
    simulated: bool = False

    def is_control(self, name: str) -> bool:
        return name == self.chance_control or name in self.controls or name in self.compensations.values()

    def label(self, name: str) -> str:
        return self.labels.get(name, name)

    def phrase(self, name: str) -> str:
        """The label within a sentence, where a bare name such as `direct` would read as an ordinary word."""
        return self.labels.get(name, f'the method "{name}"')

    def subject(self, name: str) -> str:
        """The same phrase, for the start of a sentence."""
        return with_capital(self.phrase(name))

    def named(self, name: str) -> str:
        """The label, followed by the system's name in the files, as in `plain scoring (cosine)`."""
        return f"{self.labels[name]} ({name})" if name in self.labels else name


@dataclass(frozen=True)
class Results:
    plan: Plan
    systems: Mapping[str, Summary]
    comparisons: Mapping[tuple[str, str], Comparison]
    drift: Mapping[str, Drift]
    drift_left_out: Sequence[str]  # systems whose scores are infinite, or already hold the lapse
    method: Method
    odd_scores: Mapping[str, Sequence[Outliers]]  # by system
    odd_times: Sequence[Outliers]
    equipment: Account
    claims: Claims = field(default_factory=Claims)
    audit_effect: AuditEffect | None = None
    rivals: Rivals | None = None
    voice: VoiceChanges | None = None
    told_the_lapse: Sequence[str] = ()  # systems whose impostor trials were each given a lapse to be decided at

    @property
    def sound(self) -> list[str]:
        """The systems that can support a claim."""
        return [name for name, own in self.systems.items() if name != self.plan.chance_control and not own.flaws]

    @property
    def drifting_system(self) -> str | None:
        """The system whose drift the report quotes as the collection's."""
        names = (name for name in (self.plan.detail, self.plan.baseline, *self.drift) if name and name in self.drift)
        return next((name for name in names if not self.drift[name].flaws), None)

    @property
    def quoted_system(self) -> str | None:
        """The system whose error rate is quoted: the baseline, or else the first. Never one with optimistic errors."""
        return next((name for name in (self.plan.baseline, *self.sound) if name in self.sound), None)

    @property
    def short_of_impostors(self) -> list[str]:
        """The systems that lack a figure in a band, because few of their impostor trials were given such a lapse."""
        bands = {name: self.systems[name].split_by("lapse").values() for name in self.told_the_lapse}
        return [name for name in bands if any(own.nontargets < FEWEST_TRIALS <= own.targets for own in bands[name])]

    @property
    def where_chance_is_beaten(self) -> list[Condition]:
        """The conditions in which the system that hears no voice does better than chance."""
        control = self.systems.get(self.plan.chance_control or "")
        return [own for own in control.main_conditions if control.beats_chance(own)] if control else []

    @property
    def labels_leak(self) -> bool:
        """Whether facts other than the voices reveal which trials are impostors', or may do so."""
        if not (control := self.systems.get(self.plan.chance_control or "")):
            return False
        hter = control.overall.hter
        is_suspect = not hter.interval and hter.value is not None and hter.value <= SUSPECT_HTER
        return is_suspect or bool(self.where_chance_is_beaten)

    @property
    def first(self) -> Summary:
        return next(iter(self.systems.values()))

    @property
    def lead_figures(self) -> tuple[str, ...]:
        """The main table's figures: the FRR at a set FAR, the EER if no system has a threshold, or else the HTER."""
        decisions = [summary.decision for summary in self.systems.values()]
        if all(decision.operating_point for decision in decisions):
            return "frr", "far", "eer"
        return ("eer", "min_dcf", "hter") if all(decision.is_minimum for decision in decisions) else ("hter", "eer")

    def by_trial_counts(self) -> dict[tuple[int, int], list[str]]:
        """The systems, by their numbers of target and non-target trials."""
        names: dict[tuple[int, int], list[str]] = {}
        for name, summary in self.systems.items():
            names.setdefault((summary.overall.targets, summary.overall.nontargets), []).append(name)
        return names


def _systems_table(results: Results, shown: Sequence[tuple[str, Condition]], is_short: bool = False) -> Table:
    """A row for each system, and a column for each figure shown. A star marks the best threshold, and ! a flaw."""

    def entry(summary: Summary, name: str, condition: Condition) -> Marked:
        errors, is_starred = summary.stated.get(condition), name in DECIDED and summary.decision.is_minimum
        return Marked(errors.figure(name) if errors else Figure(), "*" * is_starred + "!" * bool(summary.flaws))

    def heading(name: str, condition: Condition) -> str:
        if is_short:
            return f"{text.ABBREVIATIONS[name]}{' %' * (name in PERCENT)} {condition}"
        has_groups = any(own != ALL for _, own in shown)
        return text.HEADINGS[name] + f", {PEOPLE.get(str(condition))}" * has_groups

    columns = [Column(heading(*column), digits=1 if column[0] in PERCENT else 3) for column in shown]
    rows = [
        [system if is_short else results.plan.named(system), *(entry(summary, *column) for column in shown)]
        for system, summary in results.systems.items()
    ]
    return Table([Column("system"), *columns], rows)


def main_table(results: Results, is_short: bool = False) -> Table:
    """The main table. `is_short` abbreviates the headings and the systems, to fit a paper's page."""
    first, *others = results.lead_figures
    by_gender = [(first, condition) for condition in results.first.main_conditions]
    return _systems_table(results, by_gender + [(name, ALL) for name in others], is_short)


def cost_table(results: Results) -> Table:
    return _systems_table(results, [(name, ALL) for name in text.COSTS])


def years_table(results: Results) -> Table:
    """Each system's EER by lapse. Drifts cannot compare systems, since a poor system's scores have less far to fall.

    The FRR would not do, even at one FAR: a system that is told the lapse accepts more impostors at long lapses.
    """
    if len(bands := bands_with_figures(results.systems.values(), "lapse")) < 2 or len(results.systems) < 2:
        return Table([], [])
    table = _systems_table(results, [("eer", Condition("lapse", band)) for band in bands])
    columns = [table.columns[0], *(Column(band_years(band), digits=1) for band in bands)]
    return Table(columns, table.rows, "Equal error rate in percent, by the years between the two recordings")


def bands_with_figures(systems: Iterable[Summary], by: str) -> list[Group]:
    """The bands, in order, in which some system has enough target and non-target trials."""
    rows = (row for summary in systems for row in summary.split_by(by).items())
    return sorted({band for band, errors in rows if errors.eer.value is not None})


def gains_table(results: Results) -> Table:
    rows = [(*pair, found) for pair, found in results.claims.gains.items()]
    rows += [
        (name, f"its control, {found.control}", found.against_control)
        for name, found in results.claims.compensations.items()
        if found.against_control
    ]
    return text.equal_far_table((results.plan.named(name), other, found) for name, other, found in rows)


def comparisons_table(results: Results) -> Table:
    pairs = results.comparisons.items()
    rows = ((f"{name} against {other}", found.conditions[ALL]) for (name, other), found in pairs)
    return text.comparison_table(rows, f"Other error rates, compared in pairs. {text.HOW_TO_COMPARE}")


def lapse_table(results: Results, name: str) -> Table:
    rows = [row for row in results.systems[name].stated.items() if row[0] == SAME_SESSION or row[0].by == "lapse"]
    caption = f"Errors of {results.plan.named(name)}, by the years between the two recordings"
    return text.errors_table(rows, caption).only(*text.RATE_COLUMNS)


def quality_table(results: Results) -> Table:
    """The baseline's errors by the quality of the recordings. Each system's own table has such rows too."""
    name = results.plan.baseline or next(iter(results.systems))
    rows = [row for row in results.systems[name].stated.items() if row[0].by == QUALITY]
    caption = f"Errors of {results.plan.named(name)}, by the quality of the recordings"
    return text.errors_table(rows, caption).only(*text.RATE_COLUMNS)


def split_table(results: Results, by: str) -> Table:
    parts = (
        text.errors_table(summary.split_by(by).items())
        .only(*text.RATE_COLUMNS)
        .labelled({"system": name + " !" * bool(summary.flaws)}, {})
        for name, summary in results.systems.items()
    )
    what = f"the {measure_name(by)} of the test recording" if by in results.plan.settings.by_covariates else by
    return Table.stack(parts, f"Errors by {what}")
