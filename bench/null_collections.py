"""How often a drift is found in collections where nobody ages, but the old recordings are worse.

Usage: python bench/null_collections.py POOL [VOICES] [RUNS]

POOL is from spoilt_pool.py. VOICES is `readers`, whose results docs/drift.md reports, or `tuning`, on whom the
constants of the adjustment are chosen. A second table gives the drift that is left of simulated ageing.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import log
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.quality import with_measures
from speaker_age.metrics.drift import DriftSettings, measure_drift
from speaker_age.metrics.drift_summary import Drift, Verdict
from speaker_age.protocol.equipment import equipment_names
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.study import plan_study
from speaker_age.protocol.trial_facts import trial_facts

FIRST_YEAR, LAST_YEAR, STEP_YEAR = 1975, 2015, 1995
CLIPS = 6
YEARS_BETWEEN_AGED_CLIPS = 8
MOST_TRIALS = 8000

# How bad each of one person's recordings is, from 0 to 1, given their years.
Shape = Callable[[Floats, np.random.Generator], Floats]
SHAPES: dict[str, Shape] = {
    "step": lambda years, _: 1.0 * (years < STEP_YEAR),
    "own step": lambda years, random: 1.0 * (years < random.normal(STEP_YEAR, 7)),
    "gradual": lambda years, _: (LAST_YEAR - years) / (LAST_YEAR - FIRST_YEAR),
    "lockstep": lambda years, random: SHAPES["gradual"](years, random),  # and `draw` leaves one year to each level
    "scattered": lambda years, random: SHAPES["gradual"](years, random) + random.normal(0, 0.3, len(years)),
}


class Design(NamedTuple):
    shape: str
    conditions: tuple[str, ...]  # of the pool, from the newest recordings' to the oldest ones'
    uneven: bool = False  # people have 2 to 6 recordings, over spans of their own

    def __str__(self) -> str:
        return f"{' '.join(self.conditions[1:]) or 'clean'}, {self.shape}{', uneven' * self.uneven}"


KINDS = ("band", "noise", "room", "mp3", "length", "tape")
LADDERS = [("clean", *(f"{kind}{level}" for level in levels)) for kind in KINDS for levels in ((2, 4), (1, 2, 3, 4))]
STEPS = (
    "web1",
    "phone1",
    "gsm1",
    "opus1",
    "clipping1",
    "room1",
    "mp31",
    *(f"{kind}{n}" for kind in KINDS for n in (2, 4)),
)
DESIGNS = [
    Design("step", ("clean",)),
    *(Design("step", ("clean", old)) for old in STEPS),
    *(Design("own step", ("clean", old), uneven=True) for old in ("phone1", "noise2", "room2")),
    *(Design(shape, ladder) for shape in ("gradual", "lockstep", "scattered") for ladder in LADDERS),
    *(Design("gradual", ladder, uneven=True) for ladder in LADDERS[-2:]),
    *(Design(shape, ("clean", "noise2", "phone1")) for shape in ("gradual", "scattered")),
]


class Pool:
    """One set of voices. The clips of `aged` are in order of their simulated age; the others get random years."""

    def __init__(self, path: Path) -> None:
        self.data = with_measures(read_data_dir(path), [open_archive(path / "quality.h5", "quality")])[0]
        embeddings = Embeddings(path / "embeddings.h5")
        self.vectors = dict(zip(embeddings.archive.strings("ids"), embeddings.vectors, strict=True))
        self.is_aged = path.name == "aged"
        conditions = {name.rpartition("-")[2] for name in self.data.utt2spk}
        self.designs = [design for design in DESIGNS if conditions.issuperset(design.conditions)]

    def _years(self, uneven: bool, random: np.random.Generator) -> Floats:
        if self.is_aged:
            return random.uniform(FIRST_YEAR - 5, FIRST_YEAR + 5) + YEARS_BETWEEN_AGED_CLIPS * np.arange(CLIPS)
        if not uneven:
            return random.uniform(FIRST_YEAR, LAST_YEAR, CLIPS)
        span = random.uniform(5, LAST_YEAR - FIRST_YEAR)
        return random.uniform(FIRST_YEAR, LAST_YEAR - span) + random.uniform(0, span, random.integers(2, CLIPS + 1))

    def draw(self, design: Design, seed: int) -> DataDir:
        random, dates = np.random.default_rng(seed), {}
        for speaker in self.data.spk2gender:
            years = self._years(design.uneven, random)
            levels = (SHAPES[design.shape](years, random).clip(0, 1) * (len(design.conditions) - 1)).round().astype(int)
            if design.shape == "lockstep":  # as if the equipment changed smoothly, with no steps
                years = LAST_YEAR - levels * (LAST_YEAR - FIRST_YEAR) / (len(design.conditions) - 1) + years % 0.5
            for clip, (year, level) in enumerate(zip(years.tolist(), levels, strict=True)):
                dates[f"{speaker}-{clip}-{design.conditions[level]}"] = year
        dates = {name: year for name, year in sorted(dates.items()) if name in self.vectors}
        return replace(self.data.subset(dates), utt2date=dates)

    def drift(self, design: Design, seed: int) -> Drift:
        """With the trials of make-study, and the centred cosine."""
        data = self.draw(design, seed)
        equipment = equipment_names(data.covariates)
        trials = plan_study(data, MOST_TRIALS, seed, equipment).trials
        centre = np.mean([self.vectors[name] for name in data.utt2spk], axis=0)
        sides = [np.array([self.vectors[name] for name in names]) - centre for names in (trials.models, trials.tests)]
        models, tests = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in sides)
        scores = Scores(trials, (models @ tests.T)[trials.model_index, trials.test_index])
        return measure_drift(scores, trial_facts(data, trials, equipment), DriftSettings(equipment=equipment))


def median(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{np.median(known):z.2f}" if known else "-"


def print_table(pool: Pool, runs: int) -> None:
    print("\n| Old recordings | Unadjusted | Adjusted | Half of its interval | Drift claimed % | Inseparable % |")
    print("|---" * 6 + "|")
    for number, design in enumerate(pool.designs):
        drifts = [pool.drift(design, number * runs + run) for run in range(runs)]
        adjusted = [drift.per_decade for drift in drifts if drift.per_decade.interval]
        cells = [
            str(design),
            median([drift.per_decade_unadjusted.value for drift in drifts]),
            median([change.value for change in adjusted]),
            median([(change.high - change.low) / 2 for change in adjusted]),
            f"{100 * np.mean([drift.verdict in (Verdict.FALLS, Verdict.RISES) for drift in drifts]):.0f}",
            f"{100 * np.mean([drift.verdict is Verdict.INSEPARABLE for drift in drifts]):.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main(pool: str, voices: str = "readers", runs: str = "20") -> None:
    log.setLevel("ERROR")
    print_table(Pool(Path(pool, voices)), int(runs))
    if voices == "readers":
        print_table(Pool(Path(pool, "aged")), int(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
