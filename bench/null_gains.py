"""How often a report credits ageing compensation, in the collections of null_collections.py.

Usage: python bench/null_gains.py POOL [VOICES] [RUNS]

Each run trains the back ends of egs/study with the tested speakers held out, and asks the report for its claims.
The last column is the claim itself, which also takes a drift that is left once the equipment is allowed for.
"""

import logging
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from null_collections import MOST_TRIALS, Design, Pool

from speaker_age.errors import log
from speaker_age.metrics.equal_far import Effect
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.models.backends.scoring import EmbeddingScorer
from speaker_age.models.backends.training import BackendSettings, train_backend
from speaker_age.protocol.equipment import equipment_names
from speaker_age.protocol.flaws import condition_leaks
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.study import plan_study
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.report.assembly import assemble
from speaker_age.report.results import Plan

COLUMNS = ("Trials flawed", "Beats the cosine", "And `ea-channel`", "Ageing compensation")


def outcomes(pool: Pool, design: Design, seed: int) -> list[bool]:
    """One for each of the COLUMNS."""
    data = pool.draw(design, seed)
    equipment, table = equipment_names(data.covariates), data.recordings
    trials = plan_study(data, MOST_TRIALS, seed, equipment).trials
    facts, vectors = trial_facts(data, trials, equipment), np.array([pool.vectors[name] for name in table.names])
    models, tests = table.rows(trials.models)[trials.model_index], table.rows(trials.tests)[trials.test_index]

    ea = BackendSettings(leave_one_out=True, equipment=equipment)
    rows = {"cosine": replace(ea, method="cosine"), "ea": ea, "ea-channel": replace(ea, channel_only=True)}
    plan = Plan(
        "",
        (),
        baseline="cosine",
        detail="cosine",
        compensations={"ea": "ea-channel"},
        settings=Settings(equipment=equipment),
    )
    evaluator, systems = Evaluator(trials, facts, plan.settings), []
    for name, settings in rows.items():
        backend, _ = train_backend(data, lambda names: vectors[table.rows(names)], settings)
        scorer = EmbeddingScorer(backend, vectors, list(data.utt2spk.values()))
        systems.append((name, Scores(trials, scorer.score(models, tests)), evaluator))
    claims = assemble(plan, systems, {}, []).results.claims
    gain, verdict = claims.gains.get(("ea", "cosine")), claims.compensations["ea"]
    wins = [bool(found and found.effect is Effect.GAIN) for found in (gain, verdict.against_control)]
    return [bool(condition_leaks(trials, facts, equipment)), wins[0], all(wins), verdict.kind == "ageing"]


def print_table(pool: Pool, runs: int) -> None:
    print(f"\n| Old recordings | {' | '.join(COLUMNS)} |\n{'|---' * (1 + len(COLUMNS))}|")
    counts = []
    for design in pool.designs:
        counts.append(np.sum([outcomes(pool, design, seed) for seed in range(runs)], axis=0))
        print(f"| {design} | {' | '.join(map(str, counts[-1]))} |", flush=True)
    print(f"| All {runs * len(counts)} runs | {' | '.join(map(str, np.sum(counts, axis=0)))} |")


def main(pool: str, voices: str = "readers", runs: str = "10") -> None:
    log.setLevel(logging.ERROR)
    print_table(Pool(Path(pool, voices)), int(runs))
    if voices == "readers":
        print_table(Pool(Path(pool, "aged")), int(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
