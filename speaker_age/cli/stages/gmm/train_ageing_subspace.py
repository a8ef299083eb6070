"""Train the ageing subspace of Kelly et al.

Each speaker gives the longest chain of recordings that the options allow. The subspace is the principal directions
of the differences between each of a chain's first three MAP supervectors and every later one. Each gender
gets its own, and a model of unknown gender uses one from both.

Example: train-ageing-subspace --leave-one-out ubm.h5 stats.h5 data/ageing subspace.h5
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from speaker_age.arrays import Floats
from speaker_age.cli.equipment import channel_control_options, read_control_equipment
from speaker_age.cli.options import (
    count_option,
    flag,
    leave_one_out_option,
    paths,
    relevance_option,
    selection_options,
    take,
)
from speaker_age.cli.outputs import plan_archive
from speaker_age.cli.stage import stage
from speaker_age.errors import log
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.kinds.keyed import put_training_speakers
from speaker_age.io.kinds.statistics import StoredStatistics
from speaker_age.io.kinds.subspaces import put_subspaces
from speaker_age.limits import MAX_RANK
from speaker_age.models.factors.eigenageing import train_ageing_subspaces
from speaker_age.models.gmm.mixture import map_offsets
from speaker_age.protocol.channel_control import channel_control
from speaker_age.protocol.selection import Selection, select_chains


@stage
@paths("UBM", "STATS", "DATA", "SUBSPACE")
@count_option("--rank", 20, "Ageing directions.", most=MAX_RANK)
@flag("--cap-rank", "Where the data supports fewer directions, take those and say so.")
@leave_one_out_option
@flag("--pool-genders", "One subspace for all, not one for each gender in spk2gender.")
@click.option("--gender", type=click.Choice(["m", "f"]), help="Use only this gender's speakers.")
@selection_options(Selection())
@channel_control_options
@relevance_option
def command(ubm_path: Path, stats_path: Path, data_path: Path, subspace_path: Path, rank: int, **options: Any) -> None:
    stored, data = StoredStatistics(ubm_path, stats_path), read_data_dir(data_path)
    data, equipment, qualities = read_control_equipment(data, options)
    output = plan_archive(subspace_path, "subspace", {**stored.inputs, "data": data, **qualities})

    gender, relevance, usable = options.pop("gender"), options.pop("relevance"), stored.usable(data)
    chains = select_chains(usable, take(Selection, options), gender)

    def offsets(names: Sequence[str]) -> Floats:
        return map_offsets(stored.named(names, data), relevance)

    chains, read = (
        channel_control(usable, chains, offsets, equipment) if options.pop("channel_only") else (chains, offsets)
    )
    variants = train_ageing_subspaces(data, chains, read, rank, **options)
    with output.write(stored.lineage) as writer:
        ranks = put_subspaces(writer, variants, (*stored.ubm.means.shape, rank), data)
        put_training_speakers(writer, list(chains))
        writer.options["rank"] = max(ranks)
        writer.details["left out"] = sorted(
            who for who in data.spk2utt("ageing") if who not in chains and gender in (None, data.spk2gender.get(who))
        )
    if min(ranks) < rank:
        log.warning("the data supports a rank of only %d to %d, not %d", min(ranks), max(ranks), rank)
    log.info("trained %d subspace(s)", len(ranks))
