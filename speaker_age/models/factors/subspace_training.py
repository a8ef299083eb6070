"""EM for a subspace with standard normal factors (Kenny et al. 2005), for eigenvoices, eigenchannels and i-vectors.

Each set s of statistics (N, F) has offsets V y(s), with y(s) ~ N(0, I). The E-step is lowrank.py's posterior:
  (1) L = I + sum_c N_c V_c' V_c,  E[y] = L^-1 V' F,  E[y y'] = L^-1 + E[y] E[y]'
The expected log likelihood is quadratic in each component's block V_c, so the M-step solves, for each c,
  (2) V_c sum_s N_c(s) E[y y'] = sum_s F_c(s) E[y]'
Minimum divergence then takes the factors' spread into V, so that their prior stays the standard one:
  (3) V <- V chol(mean_s E[y y'])
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, log
from speaker_age.models.factors.lowrank import COLUMNS_AT_ONCE, COMPONENTS_AT_ONCE, Subspace
from speaker_age.models.gmm.mixture import Statistics
from speaker_age.models.kernels import packed
from speaker_age.models.long_training import NOWHERE, Checkpoint
from speaker_age.parallel import for_slices, slices

SETS_AT_ONCE = 256
START_DEVIATION = 0.1  # of the offsets under the random first basis
LEAST_COUNT = 1e-3  # frames: keeps the update finite on a component that the data never visits

Batches = Callable[[], Iterable[Statistics]]  # the same statistics at every call
Objectives = dict[str, list[float]]  # the objective at each iteration, keyed by the matrix being trained


def in_batches(statistics: Statistics) -> Batches:
    return lambda: (statistics[rows] for rows in slices(len(statistics), SETS_AT_ONCE))


def random_basis(shape: tuple[int, ...], seed: int) -> Floats:
    basis = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return basis * np.float32(START_DEVIATION / np.sqrt(max(shape[-1], 1)))


def train_subspace(
    name: str, basis: Floats, batches: Batches, iterations: int, checkpoint: Checkpoint = NOWHERE
) -> tuple[Subspace, Objectives]:
    """EM from `basis`, or from where `checkpoint` stopped. It ends early once only rounding moves the objective."""
    objectives: list[float] = []
    if saved := checkpoint.load_checkpoint():
        basis, objectives = saved[0]["basis"], saved[1]
    while basis.shape[-1] and len(objectives) < iterations:
        updated, objective = em_step(basis, batches())
        if objectives and objective <= objectives[-1]:
            break
        basis = updated
        objectives.append(objective)
        checkpoint.save_checkpoint(objectives, basis=basis)
        log.info("%s iteration %d: objective %.7f a frame", name, len(objectives), objective)
    return Subspace(basis), {f"{name} objectives": objectives}


def train_total_variability(
    rows: Sequence[int],
    read: Callable[[Sequence[int]], Statistics],
    shape: tuple[int, ...],
    num_iters: int,
    seed: int,
    checkpoint: Checkpoint = NOWHERE,
) -> tuple[Subspace, Objectives]:
    """The matrix T [C, D, R] of i-vectors (Dehak et al. 2011): eigenvoices, with each recording as a speaker.

    The recordings in `rows` are read again in each iteration.
    """
    components, dim, rank = shape
    if rank > min(len(rows), components * dim):
        raise DataError(
            f"{len(rows)} recordings and supervectors of {components * dim} dimensions cannot support rank {rank}; "
            "lower --rank until it is no larger than either number"
        )
    batches = [rows[part] for part in slices(len(rows), SETS_AT_ONCE)]
    return train_subspace("T", random_basis(shape, seed), lambda: map(read, batches), num_iters, checkpoint)


def em_step(basis: Floats, batches: Iterable[Statistics]) -> tuple[Floats, float]:
    """The updated basis [C, D, R], and the objective before the update.

    The objective is the log likelihood per frame gained over the UBM, with the factors integrated out.
    """
    subspace = Subspace(basis)
    rank = subspace.rank
    weighted = np.zeros_like(subspace.grams)  # [C, packed]: sum_s N_c(s) E[y y']
    cross = np.zeros_like(subspace.matrix)  # [CD, R]: sum_s F(s) E[y]'
    spread, sets, evidence, frames = np.zeros(packed.size(rank)), 0, 0.0, 0.0

    def add(statistics: Statistics) -> float:
        factors, evidences, moments = subspace.posterior(statistics, second_moments=True)  # (1)
        zeroth, factors = statistics.zeroth.astype(moments.dtype), factors.astype(np.float32)
        first = statistics.first.reshape(len(statistics), -1).astype(np.float32, copy=False)

        def add_weighted(columns: slice) -> None:
            weighted[:, columns] += zeroth.T @ moments[:, columns]
            spread[columns] += moments[:, columns].sum(0, dtype=np.float64)

        def add_cross(rows: slice) -> None:
            cross[rows] += first[:, rows].T @ factors

        for_slices(add_weighted, weighted.shape[1], COLUMNS_AT_ONCE // 4)
        for_slices(add_cross, len(cross), COLUMNS_AT_ONCE)
        return float(evidences.sum())

    for statistics in batches:
        evidence += add(statistics)
        sets += len(statistics)
        frames += float(statistics.zeroth.sum(dtype=np.float64))

    rescale = np.linalg.cholesky(packed.unpack(spread / sets, rank)).astype(np.float32)
    updated = cross.reshape(basis.shape)

    def update(components: slice) -> None:
        for matrix, block in zip(weighted[components], updated[components], strict=True):
            matrix, solved = matrix.astype(np.float64), block.astype(np.float64)
            matrix[packed.diagonal(rank)] += LEAST_COUNT / sets
            packed.solve(matrix, solved)  # (2)
            block[:] = solved.astype(np.float32) @ rescale  # (3)

    for_slices(update, len(updated), COMPONENTS_AT_ONCE)
    return updated, evidence / frames
