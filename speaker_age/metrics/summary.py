"""Evaluations and their paired comparisons as plain values for strict JSON: what is undefined is None."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.metrics.conditions import ALL, Condition
from speaker_age.metrics.evaluation import FIGURES, Evaluation, Evaluator, Result
from speaker_age.metrics.intervals import FEWEST_SPEAKERS, interval

Summary = dict[str, Any]


def plain(value: float) -> float | None:
    # The last digits of a sum depend on the order of the lines.
    return round(float(f"{value:.11g}"), 12) + 0.0 if math.isfinite(value) else None


def _interval(values: Floats) -> list[float | None] | None:
    bounds = interval(values)
    return None if bounds is None else [plain(bound) for bound in bounds]


def _nest(by_condition: Mapping[Condition, Summary]) -> Summary:
    """All trials at the top, and the other conditions under by_gender, by_session, by_lapse and by_age."""
    nested = dict(by_condition[ALL])
    for condition, summary in by_condition.items():
        if condition.by:
            nested.setdefault(f"by_{condition.by}", {})[condition.name] = summary
    return nested


def flatten(summary: Summary) -> dict[Condition, Summary]:
    """The conditions of a nested summary, in the order of a table."""
    genders, sessions, lapses, ages = (
        {Condition(by, name): part for name, part in summary.get(f"by_{by}", {}).items()}
        for by in ("gender", "session", "lapse", "age")
    )
    return genders | {ALL: summary} | sessions | lapses | ages


def _summarise_result(result: Result) -> Summary:
    return {
        "targets": result.targets,
        "nontargets": result.nontargets,
        "speakers": result.speakers,
        **{name: plain(values[0]) for name, values in result.figures.items()},
        "intervals": {name: _interval(values) for name, values in result.figures.items()},
    }


def summarise(evaluation: Evaluation) -> Summary:
    parts = {condition: _summarise_result(result) for condition, result in evaluation.results.items()}
    parts[ALL] |= {
        "decision": evaluation.decision.description,
        "threshold": evaluation.decision.threshold,
        "hter_is_minimum": evaluation.decision.is_minimum,
        "calibrated": evaluation.calibrated,
        "flaws": list(evaluation.flaws),
    }
    if evaluation.infinite_errors:
        parts[ALL]["infinite_errors"] = evaluation.infinite_errors
    if point := evaluation.decision.operating_point:
        exceeded = [
            condition.name
            for condition, part in parts.items()
            if condition.by == "age" and (part["intervals"]["far"] or [0])[0] > 100 * point["far"]
        ]
        offered = {name: point["by_age"].get(name) for name in exceeded}  # None: too few trials to set one
        parts[ALL] |= {
            "threshold": point["threshold"],
            "operating_point": {
                **{k: v for k, v in vars(point).items() if k != "common_bands" or v is not None},
                "offered": offered,
            },
        }
    return _nest(parts)


def paired(ours: Floats, theirs: Floats) -> Summary:
    """[1 + B] each: a figure and its draws from the same resamples."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = ours / theirs
    ratio[1:][(ours[1:] == 0) & (theirs[1:] == 0)] = 1  # neither errs: a tie
    return {
        "difference": plain(ours[0] - theirs[0]),
        "ratio": plain(ratio[0]),
        "intervals": {
            "difference": _interval(ours - theirs),
            "ratio": _interval(ratio) if np.isfinite(ratio[0]) else None,
        },
    }


def compare(system: Evaluation, other: Evaluation) -> Summary:
    """`system` minus, and over, `other`, draw by draw. Both must come from one Evaluator."""
    same = {name: system.shares_source(other, name) for name in FIGURES}  # then they share their unseen errors too

    def contrast(condition: Condition, name: str) -> Summary:
        ours, rival = system.results[condition].figures[name], other.results[condition]
        theirs = (rival.figures if same[name] else rival.as_rival)[name]
        if len(ours) != len(theirs):  # a band's impostors depend on the system, and may be too few for draws
            ours, theirs = ours[:1], theirs[:1]
        return paired(ours, theirs)

    return _nest({condition: {name: contrast(condition, name) for name in FIGURES} for condition in system.results})


def beats_chance(summary: Summary) -> list[str]:
    """Of the genders and all trials, those whose interval excludes chance.

    The EER and the minimum HTER lie under 50% even for random scores, so without decisions the AUC is the test.
    """
    beaten = []
    for condition, part in flatten(summary).items():
        hter, auc = part["intervals"]["hter"], part["intervals"]["auc"]
        if condition.by in ("", "gender") and hter and (auc[0] > 0.5 if summary["hter_is_minimum"] else hter[1] < 50):
            beaten.append(condition.name)
    return beaten


def describe_method(evaluator: Evaluator) -> Summary:
    settings = evaluator.settings
    unit = "speaker" if evaluator.facts else "model"
    return {
        "costs": asdict(settings.costs),
        "bootstrap": {
            "unit": unit,
            "resamples": settings.resamples,
            "seed": settings.seed,
            "level": 95,
            "fewest_units": FEWEST_SPEAKERS,
        },
    }
