"""The people behind a system's calibration, with held-out scores between their recordings.

From these, casework draws the trials that are like each case. The system keeps no names and no vectors of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.models.backends.backend import Backend
from speaker_age.models.backends.scoring import EmbeddingScorer
from speaker_age.protocol.folds import group_rows, shuffled_places, spread_evenly
from speaker_age.protocol.labels import DataDir

GENDER_CODES = ("", "m", "f")
MOST_SPEAKERS = 250
MOST_SINGLES = 2  # people with one session, for each with more: they may be of another collection
LEAST_KEPT = 60
MOST_RECORDINGS = 2000
MOST_OF_A_SPEAKER = 24
MOST_STRANGERS = 200  # recordings of other people, against which each speaker is scored


@dataclass(frozen=True)
class Cut:
    """A recording of the calibration, as it was enrolled or tested."""

    utterance: str
    speech_seconds: float
    sample_rate: int
    side: str = "known"
    speaker: str = ""  # by its archive, as is the gender
    gender: str = ""
    bandwidth: float | None = None  # in Hz


@dataclass(frozen=True)
class Population:
    """U recordings of S people, sorted by speaker and then by time. NaN is unknown."""

    speakers: Ints  # [U], from 0
    sessions: Ints  # [U], from 0; no two people share one
    times: Floats  # [U], in years: dates, or else ages
    ages: Floats  # [U]
    speech_seconds: Floats  # [U]
    sample_rates: Ints  # [U]
    genders: Ints  # [S], of GENDER_CODES
    partners: Ints  # [S, M]: the recordings that a speaker's own were scored against, own ones too; then -1
    scores: Floats  # [U, M], by a back end that saw neither speaker

    def of_repeated_people(self, gender: str | None = None) -> Bools:
        """[U]: the recordings of people with two sessions, who alone give same-speaker trials."""
        is_kept = has_two_sessions(self.speakers, self.sessions)
        return is_kept & (self.genders[self.speakers] == GENDER_CODES.index(gender)) if gender else is_kept


def has_two_sessions(speakers: Ints, sessions: Ints) -> Bools:
    """For each recording, of its speaker."""
    return np.bincount(speakers[np.unique(sessions, return_index=True)[1]])[speakers] > 1


def choose_cuts(cuts: Sequence[Cut], data: DataDir) -> list[int]:
    """Those that stand for all, by speaker and time. People with two sessions come first, as only they give targets."""
    rows_of: dict[str, list[int]] = {}
    for row, cut in enumerate(cuts):
        rows_of.setdefault(data.utt2spk[cut.utterance], []).append(row)
    is_single = [len({data.session(cuts[row].utterance) for row in rows}) == 1 for rows in rows_of.values()]
    places, repeated = shuffled_places(list(rows_of), np.array(is_single), 0), is_single.count(False)
    count = min(max(repeated * (1 + MOST_SINGLES), LEAST_KEPT), MOST_SPEAKERS)
    speakers = sorted(speaker for speaker, place in zip(rows_of, places, strict=True) if place < count)
    most, chosen = min(MOST_RECORDINGS // len(speakers), MOST_OF_A_SPEAKER), []
    for speaker in speakers:
        rows = rows_of[speaker]
        own = [cuts[row] for row in rows]
        names, seconds = np.array([cut.utterance for cut in own]), np.array([cut.speech_seconds for cut in own])
        order = np.lexsort((names, -seconds, _times(own, data)))
        chosen += [rows[index] for index in order[spread_evenly(len(order), most)]]
    return chosen


def _times(own: Sequence[Cut], data: DataDir) -> Floats:
    """On one clock for all of a speaker's cuts."""
    table = data.clock([cut.utterance for cut in own])
    return np.array([table.get(cut.utterance, np.nan) for cut in own])


def label_cuts(cuts: Sequence[Cut], data: DataDir) -> tuple[Ints, Ints]:
    """Each one's speaker and session, as numbers from 0."""
    speakers = np.unique([data.utt2spk[cut.utterance] for cut in cuts], return_inverse=True)[1]
    sittings = [f"{speaker} {data.session(cut.utterance)}" for speaker, cut in zip(speakers, cuts, strict=True)]
    return speakers, np.unique(sittings, return_inverse=True)[1]


def score_population(backend: Backend, cuts: Sequence[Cut], vectors: Floats, data: DataDir) -> Population:
    """From cuts in the order of `choose_cuts`. A speaker meets only people of their own gender."""
    owners = [data.utt2spk[cut.utterance] for cut in cuts]
    names, (speakers, sessions) = np.unique(owners), label_cuts(cuts, data)
    genders = np.array([GENDER_CODES.index(data.spk2gender.get(name, "")) for name in names])
    groups, rng = group_rows(speakers), np.random.default_rng(0)
    partners = np.full((len(names), max(map(len, groups)) + min(MOST_STRANGERS, len(cuts))), -1, np.int32)
    for speaker, own in enumerate(groups):
        strangers = np.flatnonzero((genders[speakers] == genders[speaker]) & (speakers != speaker))
        met = np.r_[own, np.sort(rng.permutation(strangers)[:MOST_STRANGERS])]
        partners[speaker, : len(met)] = met
    rows, columns = np.nonzero(partners[speakers] >= 0)
    scores = np.full((len(cuts), partners.shape[1]), np.nan, np.float32)
    # With the compensation that a case gets. Each fold's own choice would calibrate another system than the case's.
    scorer, choices, tests = (
        EmbeddingScorer(backend, vectors, owners),
        backend.choices,
        partners[speakers[rows], columns],
    )
    scores[rows, columns] = scorer.score_with(choices.overall, rows, tests) * choices.factors[0, 0]
    return Population(
        speakers=speakers,
        sessions=sessions,
        times=np.concatenate([_times([cuts[row] for row in own], data) for own in groups]),
        ages=np.array([data.utt2age.get(cut.utterance, np.nan) for cut in cuts]),
        speech_seconds=np.array([cut.speech_seconds for cut in cuts]),
        sample_rates=np.array([cut.sample_rate for cut in cuts]),
        genders=genders,
        partners=partners,
        scores=scores,
    )
