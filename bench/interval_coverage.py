"""How often eval-hter's 95% intervals hold the truth, and their mean width, on simulated scores.

Usage: python bench/interval_coverage.py [RUNS [PART OF A DESIGN'S NAME]]

Scores are normal, so the true rates are known. A second system errs half as often again, for the paired differences.
"""

import sys
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from speaker_age.metrics.conditions import ALL
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.summary import compare, summarise
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import TrialFacts, Trials
from speaker_age.report.table import Column, Table

RATES = ("eer", "hter", "far", "frr")
COLUMNS = (*RATES, *(f"{name} difference" for name in RATES))


@dataclass(frozen=True)
class Design:
    error: float
    speakers: int = 14
    targets: int = 5  # trials for each speaker
    nontargets: int = 20
    effects: float = 0.25  # the share of the scores' variance that is the speakers'
    impostors: int = 20  # with 0, the enrolled speakers are each other's
    genders: int = 1
    unequal: bool = False  # some speakers have many times the trials of others
    target_spread: float = 1
    correlation: float = 0.8  # of the two systems
    data: bool = True
    margins: bool = False


VARIANTS: dict[str, dict] = {
    "14 speakers": {},
    "no speaker effects": {"effects": 0},
    "strong effects": {"effects": 0.5},
    "strong, 10 x the trials": {"effects": 0.5, "targets": 50, "nontargets": 200},
    "each other's impostors": {"impostors": 0, "genders": 2},
    "the same, no --data": {"impostors": 0, "genders": 2, "data": False},
    "unequal counts": {"unequal": True},
    "unequal, margins": {"unequal": True, "margins": True},
    "targets spread twice as wide": {"target_spread": 2},
    "systems correlate 0.99": {"correlation": 0.99},
    "systems correlate 0.2": {"correlation": 0.2},
    "5 speakers": {"speakers": 5},
    "200 speakers": {"speakers": 200, "impostors": 200, "targets": 10},
}
DESIGNS = [(name, Design(error, **changes)) for name, changes in VARIANTS.items() for error in (0.01, 0.07)]
DESIGNS += [("14 speakers", Design(error)) for error in (0.001, 0.025, 0.25, 0.5)]
DESIGNS += [("200 speakers", Design(error, **VARIANTS["200 speakers"])) for error in (0.001, 0.25)]


def make_trials(design: Design, random: np.random.Generator) -> tuple[Trials, TrialFacts]:
    count = design.speakers
    pool = np.arange(count, count + design.impostors) if design.impostors else np.arange(count)
    sizes = random.lognormal(-0.32, 0.8, count) if design.unequal else np.ones(count)
    rows = []
    for model, size in enumerate(sizes):
        targets, nontargets = (max(round(size * n), 1) for n in (design.targets, design.nontargets))
        others = random.permutation(pool[(pool != model) & (pool % design.genders == model % design.genders)])
        rows += [(model, model, take) for take in range(targets)]
        rows += [(model, others[n % len(others)], n // len(others)) for n in range(nontargets)]
    model, test, _ = np.array(rows).T
    trials = Trials.of_pairs([(f"s{m}", f"s{t}-{take}") for m, t, take in rows], model == test)
    names = [f"s{n}" for n in range(count + design.impostors)]
    # Genders shape the list, but their own rows would only slow the simulation.
    return trials, TrialFacts.given(names, model, test)


def make_noise(design: Design, facts: TrialFacts, random: np.random.Generator) -> np.ndarray:
    """Of variance 1: a speaker's effect on their targets, or a model's and an impostor's, and the trial's own."""
    genuine, model, impostor = random.normal(size=(3, len(facts.speakers)))
    ours, theirs = facts.model_speaker, facts.test_speaker
    effect = np.where(ours == theirs, genuine[ours], (model[ours] + impostor[theirs]) / np.sqrt(2))
    return np.sqrt(design.effects) * effect + np.sqrt(1 - design.effects) * random.normal(size=len(ours))


def simulate(design: Design, runs: int, seed: int = 0) -> dict[str, tuple[float, float]]:
    """For each column: the percentage of the intervals that hold the truth, and their mean width in points."""
    random, errors = np.random.default_rng(seed), (design.error, min(1.5 * design.error, 0.5))
    truths = np.repeat([100 * errors[0], 100 * (errors[0] - errors[1])], len(RATES))
    bounds = []
    for run in range(runs):
        if run % 20 == 0:
            trials, facts = make_trials(design, random)
            evaluator = Evaluator(trials, facts if design.data else None, Settings(seed=run))
        first, fresh = (make_noise(design, facts, random) for _ in range(2))
        second = design.correlation * first + np.sqrt(1 - design.correlation**2) * fresh
        pair = []
        for noise, error in zip((first, second), errors, strict=True):
            distance = -NormalDist().inv_cdf(error)
            values = np.where(trials.labels, design.target_spread * (noise + distance), noise - distance)
            scores = Scores(trials, values, margins=values[None] if design.margins else None)
            pair.append(evaluator.evaluate(scores, None if design.margins else 0))
        own, paired = summarise(pair[0]).overall, compare(*pair).conditions[ALL]
        bounds.append(
            [own.figure(name).interval for name in RATES] + [paired[name].difference.interval for name in RATES]
        )
    low, high = np.array(bounds, float).transpose(2, 0, 1)
    held = 100 * ((low <= truths) & (truths <= high)).mean(axis=0)
    return dict(zip(COLUMNS, zip(held, (high - low).mean(axis=0), strict=True), strict=True))


def main(runs: str = "400", chosen: str = "") -> None:
    rows = []
    for name, design in DESIGNS:
        if chosen in name:
            cells = simulate(design, int(runs)).values()
            rows.append([name, f"{100 * design.error:g}", *(f"{held:.0f} ({width:.1f})" for held, width in cells)])
    print(Table(list(map(Column, ["design", "error %", *COLUMNS])), rows).text())


if __name__ == "__main__":
    main(*sys.argv[1:])
