"""The parts of the answer, put together for the page and for the terminal."""

from dataclasses import dataclass
from textwrap import TextWrapper
from typing import NamedTuple

from speaker_age.metrics.drift_summary import Drift, Verdict
from speaker_age.report import rival_text
from speaker_age.report.answer import ageing, data, methods
from speaker_age.report.results import Results
from speaker_age.report.table import Table, printable
from speaker_age.report.words import percent

MOST_PROBLEMS = 3
WIDTH = 116  # of a terminal's lines
SIMULATED = "Simulated data says nothing about real voices."


@dataclass(frozen=True)
class Answer:
    headline: str
    explanation: list[str]  # its paragraphs
    what_helps: list[str]
    problems: list[str]
    next_steps: list[str]

    @property
    def lists(self) -> dict[str, list[str]]:
        """The three lists by their headings. An empty list is left out."""
        parts = {
            "What helps": self.what_helps,
            "Problems in the data": self.problems,
            "What to do next": self.next_steps,
        }
        return {heading: lines for heading, lines in parts.items() if lines}


def answer(results: Results) -> Answer:
    name = results.drifting_system
    headline, found, basis, advice = _of_drift(results.drift[name]) if name else _without_drift(results)
    if name and len(results.systems) > 1 and basis and not results.rivals:
        basis.append(
            f"The figures are for {results.plan.phrase(name)}, which the other methods are compared with."
            if name == results.plan.baseline
            else f"The figures are for {results.plan.phrase(name)}."
        )
        if results.claims.gains and results.drift[name].verdict is Verdict.FALLS and advice:
            advice[0] = _if(f"you go on using {results.plan.phrase(name)}", advice[0])
    if paper := results.plan.paper:
        basis.append(f"The paper is from {paper.year}, by {paper.authors}. {paper.idea}")
    paragraphs = [found, basis]
    if rivals := results.rivals:
        first = next(iter(rivals.systems))
        rest = f'This paragraph, and the bars for ageing and equipment, are about the system "{first}" only.'
        paragraphs = [rival_text.brief(rivals), [rest, headline, *found, *basis]]
        headline = rival_text.headline(rivals)
        advice = [*rival_text.advice(rivals), *(_if(f'you use "{first}"', line) for line in advice)]
    problems = data.problems(results) or [data.all_clear(results)]
    if len(problems) > MOST_PROBLEMS + 1:
        more = f"There are {len(problems) - MOST_PROBLEMS} more, in the report's section on the data's problems."
        problems = [*problems[:MOST_PROBLEMS], more]
    steps = [*data.advice(results), *advice, *methods.advice(results)]
    return Answer(headline, [" ".join(own) for own in paragraphs if own], methods.sentences(results), problems, steps)


def _if(condition: str, advice: str) -> str:
    return f"If {condition}, {advice[0].lower()}{advice[1:]}"


class _OnAgeing(NamedTuple):
    headline: str
    found: list[str]
    basis: list[str]
    advice: list[str]


def _of_drift(drift: Drift) -> _OnAgeing:
    return _OnAgeing(ageing.headline(drift), *ageing.paragraphs(drift), ageing.advice(drift))


def _without_drift(results: Results) -> _OnAgeing:
    plan, rate = results.plan, []
    if name := results.quoted_system:
        rate = [
            f"With {plan.phrase(name)}, the equal error rate is {percent(results.systems[name].overall.eer.value)}: at "
            "one setting, that share of the right people is rejected, and the same share of impostors is accepted."
        ]
    if results.drift:
        return _OnAgeing("These results are too optimistic to show whether the voices age.", rate, [], [])
    if results.drift_left_out:
        why = "The scores are infinite, or were already corrected for the years between the recordings."
        cures = ["Add the system's raw scores."]
        return _OnAgeing("These scores cannot show whether the voices age.", [why, *rate], [], cures)
    why = "No person has two recordings with different dates or ages."
    cure = (
        "To measure ageing, give a date or an age for each recording, with recordings of each person in several years."
    )
    return _OnAgeing("This data cannot show whether the voices age.", [why, *rate], [], [] if plan.paper else [cure])


def small_table(results: Results) -> tuple[Table, list[str]]:
    """The one table that a recipe prints, and the notes under it."""
    if results.rivals:
        return rival_text.small_table(results.rivals), []
    if (paper := results.plan.paper) and (table := methods.paper_table(results, paper)):
        return table, [methods.paper_note(paper)]
    return methods.small_table(results), []


def origin_line(results: Results) -> str:
    plan = results.plan
    return " ".join([f"Data: {plan.origin.rstrip('.')}."] * bool(plan.origin) + [SIMULATED] * plan.simulated)


def as_text(results: Results) -> str:
    """One screen of a terminal."""
    found, (table, notes) = answer(results), small_table(results)
    blocks = [
        [results.plan.title, _wrapped(origin_line(results))],
        [_wrapped(found.headline), *map(_wrapped, found.explanation)],
        [table.text(), *map(_wrapped, notes)],
        [
            line
            for heading, items in found.lists.items()
            for line in (f"{heading}:", *(_wrapped(item, "  - ") for item in items))
        ],
    ]
    return "\n\n".join("\n".join(filter(None, lines)) for lines in blocks)


def _wrapped(words: str, bullet: str = "") -> str:
    wrapper = TextWrapper(WIDTH, bullet, " " * len(bullet), break_on_hyphens=False, break_long_words=False)
    return wrapper.fill(printable(words))
