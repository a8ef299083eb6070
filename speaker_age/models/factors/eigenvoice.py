"""The speaker model of Lei and Hansen: s = v_a y_a + v_n y_n + d z (equations 2 and 5)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, log
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.factors.subspace_training import (
    SETS_AT_ONCE,
    Objectives,
    in_batches,
    random_basis,
    train_subspace,
)
from speaker_age.models.gmm.mixture import Statistics
from speaker_age.models.long_training import NOWHERE, Checkpoint
from speaker_age.parallel import for_slices, slices
from speaker_age.protocol.age_ranges import AgeRange
from speaker_age.protocol.labels import DataDir

START_RELEVANCE = 16.0  # d starts as relevance MAP, for which d^2 = 1 / relevance


@dataclass(frozen=True)
class Voices:
    age: Subspace  # v_a, of rank 0 in the plain eigenvoice model
    other: Subspace  # v_n
    residual: Floats | None = None  # d: [C, D], in the UBM's standard deviations

    def enrol(self, statistics: Statistics) -> tuple[Floats, Floats]:
        """Offsets [M, C, D] and age factors [M, age rank]. Each term is fitted to the residual of the earlier terms."""
        age_factors = self.age.factors(statistics)  # equation 7
        offsets = self.age.offsets(age_factors)
        offsets += self.other.project(statistics.centred_on(offsets))  # equation 8
        if self.residual is not None:
            rest, variance = statistics.centred_on(offsets), self.residual**2
            offsets += variance * rest.first / (1 + variance * rest.zeroth[..., None])
        return offsets, age_factors


Pool = Callable[[Iterable[Sequence[str]]], Statistics]  # sums the statistics of each group of utterances


def train_eigenvoices(
    data: DataDir,
    pool: Pool,
    rank: int,
    age_rank: int,
    age_classes: Sequence[AgeRange],
    num_iters: int,
    seed: int,
    checkpoint: Checkpoint = NOWHERE,
) -> tuple[Voices, Objectives]:
    """Train v_a with age classes in place of speakers; then v_n on every speaker, with v_a y_a removed."""
    speakers = data.spk2utt()
    if rank - age_rank > len(speakers):
        log.warning(
            "%d speakers cannot support %d speaker factors: the surplus will shrink to 0",
            len(speakers),
            rank - age_rank,
        )
    classes = _age_classes(data, age_classes) if age_rank else []
    by_class = pool(classes)
    shape = by_class.first.shape[1:]
    age, objectives = train_subspace("v_a", random_basis((*shape, age_rank), seed), in_batches(by_class), num_iters)
    statistics = pool(speakers.values())
    remove(age, statistics)
    start = random_basis((*shape, rank - age_rank), seed + 1)
    other, more = train_subspace("v_n", start, in_batches(statistics), num_iters, checkpoint)
    return Voices(age, other), objectives | more


def _age_classes(data: DataDir, classes: Sequence[AgeRange]) -> list[list[str]]:
    aged = [name for names in data.spk2utt().values() for name in names if name in data.utt2age]
    members = [[name for name in aged if data.utt2age[name] in age_class] for age_class in classes]
    for age_class, names in zip(classes, members, strict=True):
        if not names:
            raise DataError(f"{data.path}: no recording has an age in the class {age_class}; change --age-classes")
        log.info("age class %s: %d recordings", age_class, len(names))
    log.info(
        "%d recordings are in no age class, so they train only the eigenvoices that do not stand for age",
        len(data.utt2spk) - sum(map(len, members)),
    )
    return members


def train_residual(voices: Voices, statistics: Statistics, num_iters: int) -> tuple[Voices, Objectives]:
    """Train d, on speakers who didn't train v, since v fits its own speakers too well. Overwrites `statistics`."""
    remove(voices.age, statistics)
    remove(voices.other, statistics)
    objectives = []
    for residual, objective in iterate_residual(statistics, num_iters):
        voices = replace(voices, residual=residual)
        objectives.append(objective)
        log.info("d iteration %d: objective %.7f a frame", len(objectives), objective)
    return voices, {"d objectives": objectives}


def remove(subspace: Subspace, statistics: Statistics) -> None:
    """Take from each speaker's statistics, in place, what the subspace explains (equation 8)."""
    for rows in slices(len(statistics) if subspace.rank else 0, SETS_AT_ONCE):
        statistics.first[rows] = statistics[rows].centred_on(subspace.project(statistics[rows])).first


def iterate_residual(statistics: Statistics, num_iters: int) -> Iterator[tuple[Floats, float]]:
    """EM for d, on speakers' statistics with v removed. Yields d, and the objective before its update, as for v."""
    components, dim = statistics.first.shape[1:]
    residual, evidence = np.full((components, dim), START_RELEVANCE**-0.5), np.empty(components)

    def update(block: slice) -> None:
        zeroth, first = statistics.zeroth[:, block, None].astype(float), statistics.first[:, block].astype(float)
        variance = 1 / (1 + zeroth * residual[block] ** 2)  # of z
        mean = variance * residual[block] * first
        evidence[block] = 0.5 * (mean * residual[block] * first + np.log(variance)).sum((0, 2))
        moment = variance + mean**2
        estimate = (first * mean).sum(0) / np.maximum((zeroth * moment).sum(0), 1e-30)
        residual[block] = estimate * np.sqrt(moment.mean(0))  # with minimum divergence

    for _ in range(num_iters):
        for_slices(update, components, max(1, (1 << 15) // (len(statistics) * dim)))
        yield residual.copy(), evidence.sum() / statistics.zeroth.sum(dtype=np.float64)
