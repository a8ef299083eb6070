"""Whether one side of a case holds more than one person."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.models.backends.backend import Choices, Compensation
from speaker_age.systems.casework.case import Speech, piece_count
from speaker_age.systems.casework.findings import TwoPeople
from speaker_age.systems.casework.matching import Conditions
from speaker_age.systems.casework.system import System
from speaker_age.systems.casework.weighing import calibration_for

PIECE_SECONDS = 3.0
PIECES_AT_ONCE = 40
LEAST_ERRORS = 4.0  # standard errors, by which the mean scores across and within two groups of pieces must differ
TWO_PEOPLE = -math.log(10)  # a log ratio below this, between recordings of one side


def other_people(system: System, side: Sequence[Speech], gender: str | None) -> Iterator[TwoPeople]:
    """Compares the recordings of one side with each other."""
    if (count := len(side)) < 2:
        return
    calibration = calibration_for(system, Conditions.of(side, side, 1, None, gender))
    vectors = [speech.vectors(seconds) for seconds in calibration.piece_seconds for speech in side]
    pairs = [(first, count + second) for first, second in combinations(range(count), 2)]
    scores = _score_matrix(system.score_recordings(pairs, vectors), count)
    group, across = min(_minorities(scores), key=lambda split: split[1])
    if calibration.unbounded(across) < TWO_PEOPLE:
        recordings = [speech.recording for speech in side]
        yield TwoPeople(list(compress(recordings, group)), list(compress(recordings, ~group)))


def other_talkers(system: System, speech: Speech) -> list[list[float]] | None:
    """Where the voice is not that of most of the recording, in seconds of its file. None if it is too short to tell."""
    share, least = system.extractor.talker_limits
    pieces = np.array_split(np.arange(len(speech.frames)), piece_count(speech.seconds, PIECE_SECONDS))
    if len(pieces) < least:
        return None
    if system.backend.plda:  # its scores have no fixed zero, of which to take a share
        cosine = replace(system.backend, plda=None, choices=Choices.fixed(Compensation(), len(system.backend.speakers)))
        system = replace(system, backend=cosine)
    # Each batch is spread over the whole recording, so that all find the same main voice.
    batches, is_other = -(-len(pieces) // PIECES_AT_ONCE), np.zeros(len(speech.frames), bool)
    for batch in (pieces[first::batches] for first in range(batches)):
        vectors = system.extractor.extract([speech.frames[rows] for rows in batch])
        scores = _score_matrix(system.score_pairs(vectors, *np.triu_indices(len(batch), 1)), len(batch))
        for index in np.flatnonzero(_strangers(scores, share, least)):
            is_other[batch[index]] = True
    rows = np.flatnonzero(is_other)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    return [[(stretches := speech.stretches(run))[0][0], stretches[-1][1]] for run in runs]


def _score_matrix(scores: Floats, count: int) -> Floats:
    """From the scores of `combinations(range(count), 2)`, with zeros on the diagonal."""
    matrix = np.zeros((count, count))
    matrix[np.triu_indices(count, 1)] = scores
    return matrix + matrix.T


def _minorities(scores: Floats) -> Iterator[tuple[Bools, float]]:
    """Likely ways to split in two: each member with those nearest to it, up to half; and the mean score across."""
    count = len(scores)
    for order in np.argsort(-(scores + np.diag(np.full(count, np.inf))), axis=1, kind="stable"):
        for size in range(1, count // 2 + 1):
            group = np.zeros(count, bool)
            group[order[:size]] = True
            yield group, float(group @ scores @ ~group) / (size * (count - size))


def _strangers(scores: Floats, share: float, least: int) -> Bools:
    """Groups are taken off until the rest is one person."""
    left: Ints = np.arange(len(scores))
    while len(left) >= least and (group := _stranger_group(scores[np.ix_(left, left)], share)) is not None:
        left = left[~group]
    return ~np.isin(np.arange(len(scores)), left)


def _stranger_group(scores: Floats, share: float) -> Bools | None:
    count, total, squares = len(scores), scores.sum() / 2, np.square(scores).sum() / 2
    pairs, best, found = count * (count - 1) // 2, 0.0, None
    for group, across in _minorities(scores):
        crossing = group.sum() * (count - group.sum())
        within = (total - across * crossing) / (pairs - crossing)
        variance = (squares - crossing * across**2 - (pairs - crossing) * within**2) / (pairs - 2)
        explained = (within - across) ** 2 * crossing * (pairs - crossing) / pairs
        if within > 0 and across < share * within and explained > max(best, LEAST_ERRORS**2 * variance):
            best, found = explained, group
    return found
