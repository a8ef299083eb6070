"""What the results show, with their intervals. A claim is made only where its 95% interval supports it."""

from speaker_age.listing import in_a_row
from speaker_age.metrics.equal_far import Effect
from speaker_age.report import (
    audit_effect,
    audit_text,
    bridging,
    drift_text,
    quality_text,
    rival_text,
    text,
    voice_text,
)
from speaker_age.report.claims import Compensation, Doubt
from speaker_age.report.results import Results
from speaker_age.report.words import PEOPLE, counted, with_interval

RATES = (
    "with {far:g}% of impostors accepted, {baseline} rejects the right person in {frr:.1f}% of trials, while {systems}."
)
EFFECTS = {
    Effect.GAIN: f"What helps: {RATES}",
    Effect.LOSS: f"What hurts: {RATES}",
    Effect.SAME: "No difference at all: {systems} made exactly the same errors as {baseline}.",
    Effect.NOT_ESTABLISHED: "No clear difference from {baseline}, with {far:g}% of impostors accepted: {systems}.",
}
DOUBTS = {
    Doubt.NO_CONTROL: "it was not compared with a control that learns only changes of equipment",
    Doubt.FLAWED: "its errors, or those of its control {control}, are too optimistic to be compared",
    Doubt.EQUIPMENT_UNKNOWN: "nothing is known about the equipment, so ageing cannot be told from it",
    Doubt.NO_AGEING: "this data shows no clear ageing once the equipment is allowed for",
    Doubt.NO_BASELINE: "it was not compared with a baseline on the same trials, so it is not shown to reduce errors",
    Doubt.NO_GAIN: "it does not clearly reduce the false rejections when the same share of impostors is accepted",
    Doubt.CONTROL_UNBEATEN: "it does not clearly beat its control {control}, which learns only changes of equipment",
}


def findings(results: Results) -> list[str]:
    """The findings of every section. Systems whose errors are optimistic support no claim."""
    name, audit, effect = results.drifting_system, results.plan.audit, results.audit_effect
    return [
        *(rival_text.findings(results.rivals) if results.rivals else []),
        *(drift_text.finding(results.drift[name], results.plan.named(name)) if name else []),
        *quality_text.finding(results.equipment),
        *error_rate(results),
        *(voice_text.findings(results.voice) if results.voice else []),
        *([" ".join(audit_text.summary(audit))] if audit else []),
        *([audit_effect.finding(effect)] if effect else []),
        *gains(results),
    ]


def descriptions(results: Results) -> dict[str, str]:
    """The key of the tables: what each system is, and what a compensation has been shown to compensate."""
    key = dict(results.plan.descriptions)
    for name, found in results.claims.compensations.items():
        key[name] = ". ".join(filter(None, [key.get(name), f"It counts as {_compensation(found)}"]))
    return key


def _compensation(found: Compensation) -> str:
    if found.doubt:
        reason = DOUBTS[found.doubt].format(control=found.control)
        return f"channel compensation (for equipment) at most, and not as compensation for ageing, because {reason}"
    return f"ageing compensation, because it beats its control {found.control}, which learns only changes of equipment"


def error_rate(results: Results) -> list[str]:
    """The EER of the user's own system. The lowest of several rates would be no finding: one has to be the lowest."""
    if (name := results.quoted_system) is None:
        return []
    rate = with_interval(results.systems[name].overall.eer, 1, "%")
    return [f"The equal error rate of {results.plan.named(name)} is {rate}."]


def gains(results: Results) -> list[str]:
    """Each system against the one that it tries to beat; then what a gain is owed to."""
    plan, claims, lines = results.plan, results.claims, []
    for effect, sentence in EFFECTS.items():
        pairs = [pair for pair, found in claims.gains.items() if found.effect is effect]
        # A control that does as its compensation does is no news. The table has it.
        controls = {(plan.compensations.get(name), other) for name, other in pairs}
        pairs = [pair for pair in pairs if pair not in controls and pair[0] not in plan.controls]
        for other in dict.fromkeys(other for _, other in pairs):
            own = {name: claims.gains[name, other] for name, against in pairs if against == other}
            first, rate = next(iter(own.values())), " rejects {:.1f}%" * (effect in (Effect.GAIN, Effect.LOSS))
            systems = in_a_row(plan.named(name) + rate.format(found.frr.value) for name, found in own.items())
            lines.append(
                sentence.format(far=first.far, baseline=plan.named(other), frr=first.other_frr.value, systems=systems)
            )
    gained = {name for (name, _), found in claims.gains.items() if found.effect is Effect.GAIN}
    lines += [
        f"The gain of {plan.named(name)} counts as {_compensation(found)}."
        for name, found in claims.compensations.items()
        if name in gained or not found.doubt
    ]
    return lines + [bridging.finding(plan.named(name), found) for name, found in claims.bridging.items()]


def warnings(results: Results) -> list[str]:
    """The systems' flaws, what cannot be right, and whether the control does better than it should."""
    found = [f"! {note}" for name, summary in results.systems.items() for note in text.flaw_notes(summary.flaws, name)]
    found += text.odd_time_notes(results.odd_times)
    found += [
        f"{name}: {text.outlier_words(own)} The error rates count such a score as the nearest ordinary score. "
        "The drift and the plots leave it out."
        for name, outliers in results.odd_scores.items()
        for own in outliers
    ]
    if not results.labels_leak or (name := results.plan.chance_control) is None:
        return found
    if beaten := [PEOPLE[str(condition)] for condition in results.where_chance_is_beaten]:
        return [
            *found,
            f"{name} beats chance for {in_a_row(beaten)}, though it never compares the voices. So facts such as the "
            "dates or the lengths of the recordings reveal which trials are impostors', and systems that use those "
            "facts look better than they are.",
        ]
    return [
        *found,
        f"{name} has a half total error rate of {results.systems[name].overall.hter.value:.1f}%, where chance is 50%, "
        "though it never compares the voices. There are too few people to be sure, but facts such as the dates or the "
        "lengths of the recordings may reveal which trials are impostors'.",
    ]


def footnotes(results: Results) -> list[str]:
    """The notes under the main table."""
    notes = [text.figure_note(results.lead_figures), text.interval_note(results.method)]
    has_genders = len(results.first.split_by("gender")) > 1
    if has_genders and any(summary.decision.by_speaker for summary in results.systems.values()):
        notes.append(
            "Where a system's threshold, calibration or classifier is trained, it is trained three times: on the men "
            "for the men's figure, on the women for the women's, and on both for everyone's. So the figure for "
            "everyone need not lie between the other two."
        )
    elif has_genders:
        notes.append(
            "The figures for everyone come from all the trials together. So a figure that depends on a threshold of "
            "its own, such as the equal error rate, need not lie between the men's and the women's."
        )
    points = [summary.decision.operating_point for summary in results.systems.values()]
    if len(points) > 1 and not all(point and points[0] and point.far == points[0].far for point in points):
        notes.append(
            "The systems' thresholds accept different shares of impostors, so a lower rate here need not mean a better "
            "system."
        )
    if any(summary.decision.is_minimum for summary in results.systems.values()):
        notes.append(
            "* No threshold was given, so the one with the minimum half total error rate on these very trials is used. "
            "That makes the figure optimistic."
        )
    if any(summary.flaws for summary in results.systems.values()):
        notes.append("! This figure is too optimistic; a warning says why.")
    notes += [f"{name}: {note}" for name, own in results.systems.items() for note in text.infinity_notes(own)]
    lists = list(results.by_trial_counts().items())
    others = "The other rows were" if len(lists) == 2 and len(lists[0][1]) > 1 else "The first row was"
    for (targets, nontargets), names in lists[1:]:
        notes.append(
            f"These rows were tested on {counted(targets, 'same-person trial')} and "
            f"{counted(nontargets, 'impostor trial')}: {in_a_row(names)}. {others} tested on another list, of "
            f"{results.first.overall.targets:,} and {results.first.overall.nontargets:,}."
        )
    return notes


def threshold_notes(results: Results) -> list[str]:
    systems = (item for item in results.systems.items() if item[0] != results.plan.chance_control)
    return [f"{name}: {note}" for name, summary in systems for note in text.threshold_notes(summary)]


def decision_notes(results: Results) -> list[str]:
    """Each system has one operating point, in every sentence, table and plot."""
    names: dict[str, list[str]] = {}
    for name, summary in results.systems.items():
        names.setdefault(summary.decision.description, []).append(name)
    return [f"{in_a_row(systems)}: trials are decided by {description}." for description, systems in names.items()]
