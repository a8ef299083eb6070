"""The ageing subspace of Kelly et al., section 3.1: differences between ages, and their directions."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, examples, log
from speaker_age.protocol.folds import Folds
from speaker_age.protocol.labels import DataDir

DIFFERENCE_STAGES = 3
MOST_DENSE_ROWS = 500  # beyond this, finding only the wanted directions repays importing SciPy
LEAST_EIGENVALUE = 1e-9  # of the largest: a direction below this is rounding error


def difference_operator(count: int) -> Floats:
    """[J, count]: subtracts each of the first three recordings from every later one."""
    earlier, later = np.triu_indices(count, 1)
    kept = earlier < DIFFERENCE_STAGES
    return np.eye(count)[later[kept]] - np.eye(count)[earlier[kept]]


@dataclass(frozen=True)
class Directions:
    basis: Floats  # [P, R], orthonormal
    eigenvalues: Floats  # [R] of S S' / J, largest first


class Differences:
    """Every speaker's ageing differences S, from which any speakers can be left out cheaply."""

    def __init__(self, supervectors: Sequence[Floats]) -> None:
        """`supervectors` holds [recordings, P] for each speaker, youngest first."""
        operators = {count: difference_operator(count) for count in set(map(len, supervectors))}
        self.counts = np.array([len(operators[len(vectors)]) for vectors in supervectors])
        # N recordings give N - 1 directions: these rows have the same scatter as the speaker's J differences.
        shortened = {}
        for count, operator in operators.items():
            _, values, right = np.linalg.svd(operator, full_matrices=False)
            shortened[count] = (values[:, None] * right)[: count - 1]
        blocks = [shortened[len(vectors)] @ vectors for vectors in supervectors]
        self.rows = np.concatenate(blocks)
        self.owner = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        # Work on the smaller side: the Gram matrix for supervectors, the covariance for many embeddings.
        self.by_gram = len(self.rows) <= self.rows.shape[1]
        self.product = self.rows @ self.rows.T if self.by_gram else self.rows.T @ self.rows

    def directions(self, rank: int | None = None, without: Collection[int] = ()) -> Directions:
        """The principal directions, as many as `rank` or as the data supports, without some speakers."""
        kept = ~np.isin(self.owner, list(without))
        count = max(self.counts.sum() - self.counts[list(without)].sum(), 1)
        matrix = (
            self.product[np.ix_(kept, kept)] if self.by_gram else self.product - self.rows[~kept].T @ self.rows[~kept]
        )
        if rank and len(matrix) > max(MOST_DENSE_ROWS, 10 * rank):
            from scipy.sparse.linalg import eigsh

            values, vectors = eigsh(matrix, rank, which="LA", v0=np.random.default_rng(0).standard_normal(len(matrix)))
        else:
            values, vectors = np.linalg.eigh(matrix)
        chosen = np.flatnonzero(values > LEAST_EIGENVALUE * self.product.diagonal().max())[::-1][:rank]
        values, vectors = values[chosen], vectors[:, chosen]
        if self.by_gram:
            mixing = np.zeros((len(self.rows), len(values)))
            mixing[kept] = vectors / np.sqrt(values)
            vectors = self.rows.T @ mixing
        return Directions(vectors, values / count)


@dataclass(frozen=True)
class Variant:
    """The ageing subspace of one gender ("" for both), trained without the speakers in `held_out`."""

    gender: str
    held_out: Sequence[str]
    directions: Directions


def train_ageing_subspaces(
    data: DataDir,
    chains: Mapping[str, Sequence[str]],
    offsets_of: Callable[[Sequence[str]], Floats],
    rank: int,
    *,
    cap_rank: bool = False,
    leave_one_out: bool = False,
    pool_genders: bool = False,
) -> Iterator[Variant]:
    """For each gender, the subspace of all its speakers, then with `leave_one_out` one without each fold.

    If there are two genders, a pooled subspace comes last, for speakers of unknown gender.
    """
    gender_of = {speaker: "" if pool_genders else data.spk2gender.get(speaker, "") for speaker in chains}
    if any(gender_of.values()) and (unknown := [speaker for speaker in chains if not gender_of[speaker]]):
        raise DataError(
            f"{data.path / 'spk2gender'}: no gender for {examples(unknown)}; add them or give --pool-genders"
        )
    genders = sorted(set(gender_of.values()))
    for gender in [*genders, ""] if len(genders) > 1 else genders:
        speakers = [speaker for speaker in chains if gender in ("", gender_of[speaker])]
        differences = Differences(
            [offsets_of(chains[speaker]).reshape(len(chains[speaker]), -1) for speaker in speakers]
        )
        who = {"m": "the men", "f": "the women", "": "the speakers"}[gender]
        log.info("%s: %d speakers, %d differences", who, len(speakers), differences.counts.sum())
        folds = Folds(speakers).split(np.arange(len(speakers))) if leave_one_out and gender in genders else ()
        left_out: list[list[int]] = [[], *sorted(held_out.tolist() for _, held_out in folds)]
        for fold in left_out:
            names, directions = [speakers[index] for index in fold], differences.directions(rank, fold)
            if (supported := len(directions.eigenvalues)) < (1 if cap_rank else rank):
                raise DataError(
                    f"{data.path}: {who}{' without ' * bool(names)}{', '.join(names)} give only {supported} ageing "
                    f"directions (N recordings give N - 1), which cannot support rank {rank}; lower --rank, give "
                    "--cap-rank, or add speakers"
                )
            yield Variant(gender, names, directions)
