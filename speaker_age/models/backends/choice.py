"""Choosing a compensation by cross-validation over the training speakers.

The first option is the plainest. It is kept unless another lowers the Cllr of held-out speakers' trials by more than
chance would. For a nested choice, the speakers are split into groups, and the choice is repeated without each pair of
groups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.gains import log_losses, worthwhile_gain
from speaker_age.decision.linear import fit_rule, logistic
from speaker_age.models.backends.backend import Backend, Choices, Compensation
from speaker_age.models.backends.scoring import EmbeddingScorer
from speaker_age.models.backends.transform import TINY, TooFewSpeakers
from speaker_age.parallel import map_pieces
from speaker_age.protocol.folds import Folds, group_rows

LEAST_SPEAKERS = 5  # with target trials: fewer give no usable standard error
INNER_FOLDS = 4
MOST_NONTARGETS = 2500  # trials in each fold
PENALTY = 1e-4  # keeps the calibration's slope finite where no trial is wrong


@dataclass(frozen=True)
class Panel:
    """The recordings that the options are tried on. No two are of one session."""

    vectors: Floats  # [N, P]
    owners: Ints  # [N]: indices into Backend.speakers
    genders: Sequence[str]  # of each of those speakers; "" if unknown


@dataclass(frozen=True)
class Verdict:
    option: int = 0
    factor: float = 1.0  # scales this option's non-target scores to the root mean square of the first option's
    speakers: int = 0  # how many had target trials; 0 if they were too few for a choice


def choose(
    backend: Backend, options: Sequence[Compensation], panel: Panel, nested: bool, seed: int
) -> tuple[Choices, Verdict]:
    """The choices, and the verdict from all the speakers together. `backend` must be able to hold out the panel."""
    contest = _Contest(backend, options, panel, seed)
    everyone, groups = np.arange(len(backend.speakers)), np.zeros(len(backend.speakers) + 1, np.int32)
    if not nested:
        verdict = contest.verdict([])
        return Choices.fixed(options[verdict.option]), verdict

    tested = contest.has_targets.sum()
    count = 12 if tested <= 24 else 8 if tested <= 60 else 5  # few speakers cannot spare large groups
    for group, (members, _) in enumerate(Folds(backend.speakers, count, contest.strata, seed).split(everyone), 1):
        groups[members] = group
    size = groups.max() + 1
    pairs = [(0, 0), *combinations(range(1, size), 2)]
    overall, *verdicts = map_pieces(lambda pair: contest.verdict([everyone[groups[:-1] == n] for n in pair]), pairs)
    # Most nested choices kept option 0, so the held-out trials hardly test any other
    if 2 * sum(verdict.option > 0 for verdict in verdicts) < len(verdicts):
        overall = Verdict(speakers=overall.speakers)
    chosen, factors = np.zeros((size, size), np.int32), np.ones((size, size))
    for (low, high), verdict in zip(pairs, [overall, *verdicts], strict=True):
        cells = [low, high], [high, low]
        chosen[cells], factors[cells] = verdict.option, verdict.factor
    return Choices(groups, options, chosen, factors), overall


class _Contest:
    """Tries the options on the panel."""

    def __init__(self, backend: Backend, options: Sequence[Compensation], panel: Panel, seed: int) -> None:
        self._names, self._options, self._owners, self._seed = backend.speakers, options, panel.owners, seed
        self._scorer = EmbeddingScorer(backend, panel.vectors, [backend.speakers[owner] for owner in panel.owners])
        self._genders = np.unique(panel.genders, return_inverse=True)[1]
        sessions = np.bincount(panel.owners, minlength=len(backend.speakers))
        self.has_targets = sessions > 1
        self.strata = np.minimum(sessions, 2) * (self._genders.max() + 1) + self._genders

    def verdict(self, without: Sequence[Ints]) -> Verdict:
        """The best option, judged without these groups of speakers."""
        speakers = reduce(np.setdiff1d, without, np.unique(self._owners))
        if (count := int(self.has_targets[speakers].sum())) < LEAST_SPEAKERS:
            return Verdict()
        sides, scores = [], []
        for held_out in self._folds(speakers):
            if not (pairs := self._pairs(held_out)).size:
                continue
            sides.append(pairs)
            try:
                scores.append(self._scorer.score_each(self._options, pairs[0], pairs[1], [*without, held_out]))
            except TooFewSpeakers:
                return Verdict()
        if not sides or np.equal(*(owners := self._owners[np.hstack(sides)])).all():
            return Verdict()
        tried = np.hstack(scores).astype(float)
        best, sizes = _best_option(tried, owners), np.linalg.norm(tried[:, owners[0] != owners[1]], axis=1) + TINY
        # S-normed scores and log likelihood ratios need no rescaling
        on_one_scale = self._options[0].snorm or self._scorer.backend.plda
        return Verdict(best, 1.0 if on_one_scale else sizes[0] / sizes[best], count)

    def _folds(self, speakers: Ints) -> Iterator[Ints]:
        """Each fold's speakers are of one gender, so that any two of them make a trial."""
        for rows in group_rows(self._genders[speakers]):
            alike, count = speakers[rows], max(1, round(INNER_FOLDS * len(rows) / len(speakers)))
            folds = Folds([self._names[speaker] for speaker in alike], count, self.strata[alike], self._seed)
            yield from (alike[members] for members, _ in folds.split(np.arange(len(alike))))

    def _pairs(self, speakers: Ints) -> Ints:
        """[2, trials] of the panel's rows: all targets, and a sample of the non-targets."""
        rows = np.flatnonzero(np.isin(self._owners, speakers))
        owner = self._owners[rows]
        same, tested = owner[:, None] == owner, self.has_targets[owner]
        targets = np.flatnonzero(np.triu(same, 1))
        nontargets = np.flatnonzero(np.triu(~same & (tested[:, None] | tested), 1))
        if len(nontargets) > MOST_NONTARGETS:
            nontargets = np.random.default_rng(self._seed).choice(nontargets, MOST_NONTARGETS, replace=False)
        return rows[np.array(np.divmod(np.append(targets, nontargets), len(rows)))]


def _best_option(scores: Floats, owners: Ints) -> int:
    """The option with the lowest Cllr among those that clearly beat option 0, or 0. `scores` is [options, trials]."""
    is_target = owners[0] == owners[1]
    losses = np.array([_losses(own, is_target) for own in scores])
    return int(np.argmax([worthwhile_gain(losses[0], own, owners) for own in losses]))


def _losses(scores: Floats, is_target: Bools) -> Floats:
    """Each trial's term of Cllr, once the scores are calibrated."""
    return log_losses(fit_rule(scores[:, None], is_target, logistic, PENALTY)(scores[:, None]), is_target)
