"""Train a back end, which scores embeddings: ageing compensation, LDA, PLDA or the plain cosine.

Ageing compensation learns how the embeddings of one person change over the years, and gives those directions less
weight in the score. LDA does the same with all the differences among one person's recordings.

The stage chooses the strength of the compensation by cross-validation over the training speakers, unless you give
--strength. If no compensation clearly helps, the back end scores with the plain cosine.

Arguments:
  EMBEDDINGS  The embeddings of the training recordings.
  DATA        The data directory that lists those recordings, with their speakers and their ages or dates.
  BACKEND     Output: an HDF5 file for score-embeddings and the other stages that score.

Example: train-backend --leave-one-out --try-snorm embeddings.h5 data/train backend.h5

A person's recordings differ in their equipment as well as in age. To learn whether a gain really comes from ageing,
train a second back end with --channel-only (and --quality, if you have the audio), and compare the two.

If DATA gives the speakers roles, impostors are not used, and the background and cohort speakers give the mean embedding
and the cohort of S-norm. Without roles, all the speakers give those. --leave-one-out keeps a trial's speakers out of
the mean, the cohort and the choice of strength too.

Manual: docs/methods.md
"""

from pathlib import Path
from typing import Any

import click

from speaker_age.cli.equipment import channel_control_options, read_control_equipment
from speaker_age.cli.options import (
    Number,
    choice_option,
    count_option,
    flag,
    leave_one_out_option,
    paths,
    seed_option,
    selection_options,
    take,
    top_n_option,
)
from speaker_age.cli.outputs import plan_archive
from speaker_age.cli.progress import working
from speaker_age.cli.stage import stage
from speaker_age.errors import blame, log
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.backends import put_backend, put_lengths
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.keyed import put_training_speakers, put_training_utt2spk
from speaker_age.models.backends.training import LDA_DIM, METHODS, MOST_STRENGTH, BackendSettings, train_backend
from speaker_age.protocol.selection import ANY_AGE, Selection
from speaker_age.systems.vector_space import length_range


@stage
@paths("EMBEDDINGS", "DATA", "BACKEND")
@choice_option("--method", "|".join(METHODS), "The kind of back end to train.")
@click.option(
    "--strength",
    type=Number(0, MOST_STRENGTH),
    help="How strongly to compensate. 0 means not at all.  [default: chosen by cross-validation]",
)
@click.option(
    "--snorm/--no-snorm",
    default=None,
    help="Always, or never, normalise the scores with S-norm. Either option overrides --try-snorm.",
)
@flag("--try-snorm", "Use S-norm only if cross-validation shows that it helps.")
@top_n_option
@click.option(
    "--centre/--no-centre",
    default=True,
    help="Subtract the mean of the training embeddings. With only a few speakers that mean is poor, so consider "
    "--no-centre.",
)
@count_option(
    "--lda-dim",
    None,
    f"The most dimensions that LDA keeps. 0 keeps all.  [default: all or {LDA_DIM}, chosen by cross-validation]",
    0,
)
@flag("--skip-missing", "Go on without the recordings of DATA that have no embedding.")
@leave_one_out_option
@selection_options(ANY_AGE)
@channel_control_options
@seed_option
def command(embeddings_path: Path, data_path: Path, backend_path: Path, **options: Any) -> None:
    embeddings, data = Embeddings(embeddings_path), read_data_dir(data_path)
    data, equipment, qualities = read_control_equipment(data, options)
    output = plan_archive(backend_path, "backend", {"embeddings": embeddings.archive, "data": data, **qualities})

    if options.pop("skip_missing"):
        data = data.subset(name for name in data.utt2spk if name in embeddings.row_of)
    if not options.pop("try_snorm"):
        options["snorm"] = bool(options["snorm"])
    settings = BackendSettings(selection=take(Selection, options), equipment=equipment, **options)
    with blame(embeddings_path), working(f"training on {len(data.utt2spk):,} recordings"):
        backend, speakers = train_backend(
            embeddings.usable(data), lambda names: embeddings.vectors[embeddings.rows(names, data_path)], settings
        )
    with output.write(embeddings.archive.lineage) as writer:
        put_backend(writer, backend)
        put_training_speakers(writer, speakers)
        put_training_utt2spk(writer, data.utt2spk)
        put_lengths(writer, length_range(embeddings.vectors))
        used = backend.choices.overall
        writer.options |= {"strength": used.strength, "snorm": used.snorm}
        if lda := backend.transform.lda:
            writer.options["lda-dim"] = lda.dimensions if used.cut else 0
    log.info("trained %s on %d speakers%s", settings.method, len(speakers), backend.note and f". {backend.note}")
