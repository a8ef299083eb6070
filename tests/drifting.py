"""Simulated scores with a known drift, in deviations of the non-targets. Sessions and speakers differ."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from speaker_age.metrics.drift import DriftSettings, measure_drift
from speaker_age.metrics.figures import as_json
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import TrialFacts, Trials

LEVEL, NEW_SESSION, THRESHOLD = 4.5, -1.5, 2.5
SPEAKER, VISIT, NOISE = 0.6, 0.4, 0.6  # deviations


@dataclass
class Drifting:
    scores: Scores
    facts: TrialFacts
    rates: np.ndarray  # each speaker's true change a decade

    def measure(self, **settings):
        return as_json(self.drift(**settings))

    def drift(self, **settings):
        return measure_drift(self.scores, self.facts, DriftSettings(**settings))


def true_frr(lapse, per_decade=-0.6, spread=0.3):
    deviation = np.sqrt(SPEAKER**2 + 2 * VISIT**2 + NOISE**2 + (spread * lapse / 10) ** 2)
    return 100 * NormalDist(LEVEL + per_decade * lapse / 10, deviation).cdf(THRESHOLD)


def drifting(speakers, seed=0, per_decade=-0.6, spread=0.3, all_pairs=True, visits=(4, 10), years=(10, 30), repeats=3):
    """Speakers differ in their number of visits, and in the years that those span. The first visit enrols, or each."""
    rng = np.random.default_rng(seed)
    rates, levels = rng.normal(per_decade, spread, speakers), rng.normal(LEVEL, SPEAKER, speakers)
    columns = []
    for speaker in range(speakers):
        count = rng.integers(*visits)
        ages = rng.uniform(20, 50) + np.sort(rng.uniform(0, rng.uniform(*years), count))
        first, second = np.triu_indices(count) if all_pairs else (np.zeros(count, int), np.arange(count))
        first, second, luck = first.repeat(repeats), second.repeat(repeats), rng.normal(0, VISIT, count)
        lapse, same = ages[second] - ages[first], first == second
        change = np.where(same, -NEW_SESSION, rates[speaker] * lapse / 10 + luck[first] + luck[second])
        who = np.full(len(same), speaker)
        columns.append([levels[speaker] + change + rng.normal(0, NOISE, len(same)), who, who, ages[first], lapse, same])
    model = np.arange(speakers).repeat(60)
    test = (model + rng.integers(1, max(speakers, 2), len(model))) % max(speakers, 2)
    likeness, unknown = rng.normal(0, 0.3, speakers + 1), np.full(len(model), np.nan)
    impostors = likeness[model] + likeness[test] + rng.normal(0, np.sqrt(1 - 2 * 0.3**2), len(model))
    columns.append([impostors, model, test, unknown, unknown, model < 0])
    values, model, test, age, lapse, same = map(np.concatenate, zip(*columns, strict=True))
    names, gender = [f"s{number:04}" for number in range(max(speakers, 2))], np.array(["m", "f"])[model % 2]
    facts = TrialFacts.given(names, model, test, gender=gender, enrolment_age=age, lapse=lapse, same_session=same)
    return Drifting(Scores(Trials(names, names, model, test, model == test), values), facts, rates)


def only(study, chosen):
    arrays = {name: value[chosen] for name, value in vars(study.facts).items() if isinstance(value, np.ndarray)}
    return replace(study, scores=study.scores.select(chosen), facts=replace(study.facts, **arrays))


def with_values(study, values):
    return replace(study, scores=replace(study.scores, values=values))
