"""Which of a report's systems help, in a few sentences and one small table."""

from speaker_age.listing import in_a_row
from speaker_age.metrics.conditions import ALL, Condition
from speaker_age.metrics.equal_far import AtEqualFar, Effect, Pair
from speaker_age.metrics.figures import Figure
from speaker_age.report import text
from speaker_age.report.papers import Paper
from speaker_age.report.results import Results
from speaker_age.report.table import Column, Table
from speaker_age.report.words import PEOPLE, counted, percent

MOST_QUOTED = 2  # gains
MOST_ROWS = 8


def _gains(results: Results) -> dict[Pair, AtEqualFar]:
    """The gains, with the largest share of rejections saved first. Controls, which nobody would use, are left out."""
    found = {pair: own for pair, own in results.claims.gains.items() if not results.plan.is_control(pair[0])}
    return dict(sorted(found.items(), key=lambda item: (item[1].frr.value or 0) / (item[1].other_frr.value or 1)))


def sentences(results: Results) -> list[str]:
    plan, gains = results.plan, _gains(results)
    helping = [(pair, found) for pair, found in gains.items() if found.effect is Effect.GAIN]
    if not gains:
        return []
    if not helping:
        others = in_a_row(dict.fromkeys(plan.phrase(other) for _, other in gains))
        if len(gains) == 1:
            return [f"{plan.subject(next(iter(gains))[0])} is not clearly better than {others}."]
        return [f"{len(gains)} other methods were tried, and none is clearly better than {others}."]
    lines: list[str] = []
    for (name, other), found in helping[:MOST_QUOTED]:
        line = f"{plan.subject(name)} cuts false rejections to {percent(found.frr.value)}"
        if lines and other == helping[0][0][1]:
            lines.append(f"{line}.{_credit(results, name)}")
            continue
        lines.append(
            f"{line}, from {percent(found.other_frr.value)} with {plan.phrase(other)}. Both figures are over all "
            f"years, with each method set to accept {found.far:g}% of impostors{_stricter(results, found.far)}."
            f"{_credit(results, name)}"
        )
    if more := len(helping[MOST_QUOTED:]):
        lines[-1] += f" {counted(more, 'more method helps', 'more methods help')} too."
    return lines


def _stricter(results: Results, far: float) -> str:
    """The sentences on ageing may use a much looser threshold, so that the same system shows two rates."""
    point = results.drift[name].operating_point if (name := results.drifting_system) else None
    return ", which is a stricter threshold than above" * bool(point and (point.far.value or 0) > 2 * far)


def _credit(results: Results, name: str) -> str:
    if not (found := results.claims.compensations.get(name)):
        return ""
    return (
        " The gain is not shown to come from undoing ageing."
        if found.doubt
        else " Some of the gain is from undoing ageing."
    )


def advice(results: Results) -> list[str]:
    """No method is advised where the trials give their labels away."""
    helping = [name for (name, _), found in _gains(results).items() if found.effect is Effect.GAIN]
    if not helping or results.labels_leak:
        is_unjudged = len(results.sound) > 1 and not (results.plan.baseline or results.plan.pairs)
        return ["To learn which systems are better than yours, name yours with --baseline."] * is_unjudged
    return [results.plan.advice.get(helping[0]) or f"Try {results.plan.phrase(helping[0])}, which gained most here."]


def small_table(results: Results) -> Table:
    """The methods' errors, with the baseline first. False rejections are at equal false acceptances."""
    plan, gains = results.plan, _gains(results)
    names = [name for name in results.systems if not plan.is_control(name)] or list(results.systems)
    against = {name: found for (name, other), found in gains.items() if other == plan.baseline}
    names.sort(key=lambda name: (name != plan.baseline, name not in against or against[name].effect is not Effect.GAIN))
    columns = [Column("method"), Column("eer", "equal error rate %", 1)]
    rows: list[list[object]] = [[plan.label(name), results.systems[name].overall.eer.value] for name in names]
    caption = "Errors over all years; lower is better"
    if against:
        first = next(iter(against.values()))
        columns += [Column("frr", "false rejections %", 1), Column("effect", "compared with the first row")]
        caption += f". False rejections are with {first.far:g}% of impostors accepted"
        for name, row in zip(names, rows, strict=True):
            found = against.get(name)
            row += [found.frr.value, text.EFFECTS[found.effect]] if found else [None, "not compared"]
        rows[0][2:] = [first.other_frr.value, ""]
    for name, row in zip(names, rows, strict=True):
        row[0] = f"{row[0]}{', too optimistic' * bool(results.systems[name].flaws)}"
    if len(rows) > MOST_ROWS:
        caption += f". The report has {len(rows) - MOST_ROWS} more"
    return Table(columns, rows[:MOST_ROWS], caption)


def paper_table(results: Results, paper: Paper) -> Table:
    """This run's rates beside the paper's. If the paper has only men and this run has none, everyone's rate is used."""
    stated = {str(condition): condition for condition in results.first.main_conditions}
    ours: list[Condition] = [stated[group] for group in paper.groups if group in stated] or [ALL]
    digits = 1 if paper.figure == "hter" else 2
    columns = [Column("method"), *(Column(f"this run: {PEOPLE[str(own)]}", digits=digits) for own in ours)]
    columns += [Column(f"the paper: {PEOPLE[group]}", digits=digits) for group in paper.groups]

    def rate(name: str, condition: Condition) -> float | None:
        errors = results.systems[name].stated.get(condition)
        return (errors.figure(paper.figure) if errors else Figure()).value

    rows = [
        [
            results.plan.label(name) + ", too optimistic here" * bool(results.systems[name].flaws),
            *(rate(name, condition) for condition in ours),
            *published,
        ]
        for name, published in paper.rates.items()
        if name in results.systems
    ]
    meaning = ", which is the mean of false rejections and false acceptances," * (paper.figure == "hter")
    return Table(columns, rows, f"{text.WORDS[paper.figure].capitalize()}{meaning} in percent; lower is better")


def paper_note(paper: Paper) -> str:
    return (
        f"Only the methods that the paper tested are shown. Its figures are quoted from {paper.authors} "
        f"({paper.year}): {paper.source}. They were not measured here, and figures from different data cannot be "
        f"compared directly. {paper.caveat}"
    ).strip()
