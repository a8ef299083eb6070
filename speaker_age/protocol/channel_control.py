"""The control for ageing compensation: the same speakers' differences, with the ageing taken out of them.

A speaker's voice moves with the years, so the ageing lies in one contrast among that speaker's recordings: later
against earlier. The control keeps every other contrast, and as much of that one as the speaker's equipment accounts
for. A speaker's differences rest on their own recordings alone, so they are held out just as the compensation's are.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.protocol.covariates import Covariate
from speaker_age.protocol.equipment import MARKED, SLIGHT, on_scale
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.selection import spread_sessions

MOST_SESSIONS = 12  # of a speaker, besides those of the compensation

Read = Callable[[Sequence[str]], Floats]  # the vectors of some utterances


def channel_control(
    data: DataDir, chains: Mapping[str, Sequence[str]], read: Read, equipment: Sequence[str]
) -> tuple[dict[str, list[str]], Read]:
    """What stands in for the compensation's `chains`, and for the function that reads one chain's vectors."""
    table, spk2utt = data.recordings, data.spk2utt()
    years = dict(zip(table.names, table.times.years.tolist(), strict=True))
    columns = [(covariate := table.covariate(name), on_scale(name, covariate)) for name in equipment]
    sessions = {}
    for speaker, chain in chains.items():
        taken = set(table.session[table.rows(chain)].tolist())
        others = spread_sessions(data, [name for name in spk2utt[speaker] if not np.isnan(years[name])], MOST_SESSIONS)
        others = [name for name, row in zip(others, table.rows(others), strict=True) if table.session[row] not in taken]
        sessions[speaker] = sorted([*chain, *others], key=years.__getitem__)

    def read_without_ageing(names: Sequence[str]) -> Floats:
        rows, vectors = table.rows(names), read(names).reshape(len(names), -1)
        conditions = np.hstack([np.empty((len(rows), 0)), *(_terms(*column, rows) for column in columns)])
        contrast = ageing_contrast(table.times.years[rows], conditions)
        return vectors - np.outer(contrast, contrast @ vectors).astype(vectors.dtype)

    return sessions, read_without_ageing


def _terms(covariate: Covariate, scaled: Floats | None, rows: Ints) -> Floats:
    """[rows, terms], centred. A number is one term, and each of these rows' categories is one."""
    is_known = covariate.index[rows] >= 0
    values = (
        MARKED * (covariate.index[rows, None] == np.unique(covariate.index[rows]))
        if scaled is None
        else scaled[rows, None]
    )
    return np.where(is_known[:, None], values - values[is_known].mean(0), 0) if is_known.any() else values[:, :0]


def ageing_contrast(years: Floats, conditions: Floats) -> Floats:
    """[N]: what the `conditions` [N, terms] leave of one speaker's centred times, over the length of those times.

    It is a unit vector where the equipment never changes, and near 0 where the equipment changes with the years. The
    ridge makes a term count by half if it changes by SLIGHT midway. Two recordings have only one contrast, which holds
    all that the compensation learns of their channel, so nothing is taken from them.
    """
    times = years - years.mean()
    if len(times) < 3 or not np.ptp(years):
        return np.zeros(len(times))
    ridge = len(times) * (SLIGHT / 2) ** 2
    left = np.linalg.solve(np.eye(len(times)) + conditions @ conditions.T / ridge, times)
    return left / np.linalg.norm(times)
