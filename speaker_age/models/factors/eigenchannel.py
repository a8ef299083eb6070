"""Channel factors, and their removal from features (Vair et al. 2006)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.factors.subspace_training import SETS_AT_ONCE, Objectives, random_basis, train_subspace
from speaker_age.models.gmm.mixture import Statistics, map_offsets
from speaker_age.models.long_training import NOWHERE, Checkpoint
from speaker_age.protocol.labels import DataDir

if TYPE_CHECKING:  # training needs no compiled kernels
    from speaker_age.models.gmm.posteriors import Mixture


def train_eigenchannels(
    data: DataDir,
    read: Callable[[Sequence[str]], Statistics],
    shape: tuple[int, ...],
    num_iters: int,
    relevance: float,
    seed: int,
    checkpoint: Checkpoint = NOWHERE,
) -> tuple[Subspace, list[str], Objectives]:
    """The channel matrix u [C, D, R], the speakers who trained it (those with several recordings), and objectives."""
    speakers = {speaker: names for speaker, names in data.spk2utt().items() if len(names) > 1}
    if shape[-1] > (directions := sum(len(names) - 1 for names in speakers.values())):
        raise DataError(
            f"{data.path}: its speakers' recordings differ in only {directions} directions (N recordings give N - 1), "
            f"which cannot support rank {shape[-1]}; lower --rank or give more recordings"
        )
    start = random_basis(shape, seed)
    channels, objectives = train_subspace(
        "u", start, lambda: within_speaker(map(read, speakers.values()), relevance), num_iters, checkpoint
    )
    return channels, list(speakers), objectives


def within_speaker(speakers: Iterable[Statistics], relevance: float) -> Iterator[Statistics]:
    """Batches of recordings' statistics, each centred on its own speaker's MAP-adapted means."""
    waiting: list[Statistics] = []
    for recordings in speakers:
        waiting.append(recordings.centred_on(map_offsets(recordings.total(), relevance).astype(np.float32)))
        if sum(map(len, waiting)) >= SETS_AT_ONCE:
            yield Statistics.join(waiting)
            waiting = []
    if waiting:
        yield Statistics.join(waiting)


def compensate(mixture: "Mixture", channels: Subspace, recordings: Sequence[Floats]) -> list[Floats]:
    """Each frame less the posterior-weighted offset of its recording's channel."""
    return list(map(mixture.subtract, recordings, channels.project(mixture.statistics(recordings))))
