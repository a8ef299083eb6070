"""Cut features into pieces of N seconds of speech.

An utterance keeps its name. adapt-score scores each of its pieces, and averages them. An utterance that fills no
piece is recorded as skipped.

Example: cut-feats --seconds 30 --max-pieces 3 feats.h5 tests.h5
"""

from pathlib import Path

import click

from speaker_age.cli.options import POSITIVE, count_option, path_option, paths, shard_option
from speaker_age.cli.outputs import plan_archive
from speaker_age.cli.stage import stage
from speaker_age.errors import log
from speaker_age.io.archive.shards import Shard
from speaker_age.io.kinds.feature_cuts import Cuts
from speaker_age.io.kinds.features import Features


@stage
@paths("FEATS", "FEATS_OUT")
@click.option("--seconds", type=POSITIVE, help="Speech in a piece. What doesn't fill a piece is dropped.")
@count_option("--max-pieces", 3, "The most pieces of an utterance.")
@path_option("--spans", "TABLE", "Keep only these: `utterance start end`, in seconds of speech.")
@shard_option
def command(
    feats_path: Path,
    feats_out_path: Path,
    seconds: float | None,
    max_pieces: int,
    spans: Path | None,
    shard: Shard | None,
) -> None:
    if seconds is None and spans is None:
        raise click.UsageError("give --seconds, --spans or both")
    features = Features(feats_path)
    output = plan_archive(feats_out_path, "features", {"feats": features.archive, "spans": spans}, shard)

    cuts = Cuts.from_table(features, spans) if spans else Cuts.whole(features)
    if seconds:
        cuts = cuts.in_pieces(seconds, max_pieces)
    with output.write(features.archive.lineage) as writer:
        tally = cuts.write(writer, shard or Shard())
    log.info("kept %s", tally)
