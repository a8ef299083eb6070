"""Score trials on embeddings with a back end.

MODELS and TESTS are archives of embeddings, and may be the same one. A back end trained with --leave-one-out
scores each trial as if it had never seen either speaker.

Example: score-embeddings backend.h5 embeddings.h5 embeddings.h5 trials scores.h5
"""

from pathlib import Path

import numpy as np

from speaker_age.cli.options import enrolments_option, path_option, paths, shard_option
from speaker_age.cli.outputs import plan_archive
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.embeddings.embedding_trials import EmbeddingTrials
from speaker_age.errors import blame, log
from speaker_age.io.archive.shards import Shard
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.io.kinds.keyed import training_speakers
from speaker_age.io.kinds.scores import put_scores
from speaker_age.protocol.flaws import training_flaw
from speaker_age.protocol.scores import Scores


@stage
@paths("BACKEND", "MODELS", "TESTS", "TRIALS", "SCORES")
@enrolments_option
@path_option("--data", "DATA", "Gives the speakers of embeddings imported without --data.")
@shard_option
def command(
    backend_path: Path,
    models_path: Path,
    tests_path: Path,
    trials_path: Path,
    scores_path: Path,
    enrolments: Path | None,
    data: Path | None,
    shard: Shard | None,
) -> None:
    job = EmbeddingTrials(backend_path, models_path, tests_path, enrolments, read_data_dir(data) if data else None)
    output = plan_archive(scores_path, "scores", {**job.inputs, "trials": trials_path}, shard)
    trials = read_trials(trials_path)
    scorer = job.load(trials, trials_path)
    flaws = training_flaw("the back end", training_speakers(job.backend), job.not_held_out)
    chosen = np.isin(trials.test_index, (shard or Shard()).take(range(len(trials.tests))))
    with blame(backend_path):
        scores = Scores(trials.select(chosen), scorer.score(chosen))
    with output.write(job.lineage) as writer:
        put_scores(writer, scores.flawed(flaws + job.flaws))
    log.info("scored %d trials", chosen.sum())
