"""Average-linkage clustering without a matrix of all pairs.

The mean score between two groups is the dot product of their mean rows, so a nearest-neighbour search finds each
group's best partner. The level falls in small steps, and at each level every group joins its best partner if their
score reaches it. Joining never raises a group's best score, so an old best score is an upper bound, and a group is
searched again only when the level has fallen to that bound. With a step of 0 this is the textbook method.
"""

from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.models.neighbours import Index
from speaker_age.protocol.components import components


@dataclass(frozen=True)
class Tree:
    """The merges that cluster `size` recordings. `left` and `right` name one recording from each merged group."""

    size: int
    left: Ints
    right: Ints
    scores: Floats

    def groups(self, threshold: float) -> Ints:
        """[size]: each recording's group, numbered from 0, after the joins whose score reaches the threshold."""
        joined = self.scores >= threshold
        return np.unique(components(self.size, self.left[joined], self.right[joined]), return_inverse=True)[1]


def average_linkage(models: Floats, tests: Floats, step: float, floor: float = -np.inf) -> Tree:
    """Cluster the recordings whose scores are `models @ tests.T`, merging down to the score `floor`."""
    size, is_symmetric = len(models), models is tests
    names, sizes = np.arange(size), np.ones(size)  # of the groups
    partner, best = np.full(size, -1), np.full(size, np.inf)  # -1 where `best` is only a bound
    left, right, scores, level = [names[:0]], [names[:0]], [best[:0]], np.inf
    while len(names) > 1 and best.max() >= floor:
        if best.max() < level:
            level = max(best.max() - step, floor)
        if len(due := np.flatnonzero((partner < 0) & (best >= level))):
            found = Index(models).nearest(tests[due], 1, [(due, np.arange(len(names)))])
            partner[due], best[due] = found.rows[:, 0], found.scores[:, 0]
        if not len(joining := np.flatnonzero(best >= level)):
            continue
        left.append(names[joining])
        right.append(names[partner[joining]])
        scores.append(best[joining])
        kept, group = np.unique(components(len(names), joining, partner[joining]), return_inverse=True)
        has_changed = (np.bincount(group) > 1)[group]
        partner = np.where((partner < 0) | has_changed | has_changed[partner], -1, group[partner])[kept]
        names, best = names[kept], np.where(has_changed, level, best)[kept]
        models = group_means(models, group, sizes)
        tests = models if is_symmetric else group_means(tests, group, sizes)
        sizes = np.bincount(group, sizes).astype(float)
    return Tree(size, np.concatenate(left), np.concatenate(right), np.concatenate(scores))


def group_means(rows: Floats, group: Ints, weights: Floats | None = None) -> Floats:
    """[G, P]: the weighted mean of each group's rows, for groups that are numbered from 0."""
    from scipy.sparse import csr_array

    weights = np.ones(len(rows)) if weights is None else weights
    shares = (weights / np.bincount(group, weights)[group]).astype(rows.dtype)
    return csr_array((shares, (group, np.arange(len(rows))))) @ rows
