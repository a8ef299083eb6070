"""What the guard of domain.py sees of a recording: a few views, each a vector for each piece of its speech.

A neural embedding tells one corpus from another by itself. A supervector of a short recording is mostly noise, so the
statistics of its frames stand for it, or else summaries of it, where a system has kept nothing but supervectors.
"""

from collections.abc import Sequence

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.models.backends.transform import unit_length
from speaker_age.models.gmm.mixture import Gmm
from speaker_age.protocol.folds import spread_evenly
from speaker_age.systems.casework.domain import TINY, Domain, Profile, fit_domain
from speaker_age.systems.extractors import WEIGHT_POWER

EMBEDDINGS, CEPSTRA, SUPERVECTORS = "embeddings", "cepstra", "supervectors"  # what a guard judges by
SHRINKAGE = {EMBEDDINGS: 10.0, CEPSTRA: 1.0, SUPERVECTORS: 1.0}
MOST_COHORT = 200
PIECE_SECONDS = 5.0
MOST_FEATURES, MOST_CEPSTRA = 32, 13
LAG_SECONDS = (0.01, 0.03, 0.08, 0.2)  # from a frame to a syllable
LEAST_VARIANCE = 1e-4


def fit_guard(kind: str, profiles: Sequence[Profile], speakers: Ints, sessions: Ints) -> Domain | None:
    return fit_domain(profiles, speakers, sessions, SHRINKAGE[kind])


def guard_of_cohort(cohort: Floats, owners: Ints, ubm: Gmm) -> Domain | None:
    rows = spread_evenly(len(cohort), MOST_COHORT)
    views = supervector_profile(cohort[rows], ubm).views
    profiles = [Profile([view[row, None] for view in views]) for row in range(len(rows))]
    return fit_guard(SUPERVECTORS, profiles, np.unique(owners[rows], return_inverse=True)[1], rows)


def embedding_profile(vectors: Floats) -> Profile:
    return Profile([unit_length(vectors)])


def cepstral_profile(frames: Floats, frames_per_second: float) -> Profile:
    """The logarithm of the features' covariance, how fast the cepstra change, and the skewness and kurtosis."""
    frames, size = frames[:, :MOST_FEATURES].astype(float), round(PIECE_SECONDS * frames_per_second)

    def views(pieces: Sequence[Floats]) -> list[Floats]:
        return list(map(np.array, zip(*(_statistics(piece, frames_per_second) for piece in pieces), strict=True)))

    # A shorter piece is noisier and so seems odder, hence windows of one length. A gap needs pieces that share nothing.
    starts = np.linspace(0, max(len(frames) - size, 0), -(-len(frames) // size)).astype(int)
    apart = np.array_split(frames, max(round(len(frames) / size), 2))
    return Profile(views([frames[start : start + size] for start in starts]), views(apart)[0])


def _statistics(frames: Floats, frames_per_second: float) -> tuple[Floats, ...]:
    standard = (frames - frames.mean(axis=0)) / (frames.std(axis=0) + TINY)
    values, vectors = np.linalg.eigh(standard.T @ standard / len(frames))
    correlation = (vectors * np.log(values.clip(LEAST_VARIANCE))) @ vectors.T
    covariance = correlation + np.diag(np.log(frames.var(axis=0) + TINY))
    cepstra, squares = standard[:, :MOST_CEPSTRA], np.square(standard)
    lags = [min(max(round(seconds * frames_per_second), 1), len(frames) - 1) for seconds in LAG_SECONDS]
    changes = np.concatenate([np.square(cepstra[lag:] - cepstra[:-lag]).mean(axis=0) for lag in lags])
    return (
        covariance[np.triu_indices(len(covariance))],
        np.log(changes + LEAST_VARIANCE),
        (squares * standard).mean(axis=0),
        np.log(np.square(squares).mean(axis=0) + LEAST_VARIANCE),
    )


def supervector_profile(vectors: Floats, ubm: Gmm) -> Profile:
    """The vector; how it stretches each feature; how far it moves each; and in which regions of the UBM it moves."""
    offsets = vectors.reshape(len(vectors), *ubm.means.shape) / ubm.weights[:, None] ** WEIGHT_POWER
    centred = ubm.means - ubm.weights @ ubm.means
    deviations = np.sqrt(ubm.weights @ (ubm.variances + centred**2))
    places, squares = centred / deviations, np.square(offsets)
    size = np.linalg.norm(vectors, axis=1, keepdims=True) + TINY
    stretch = np.einsum("ucd,cd->ud", offsets, ubm.weights[:, None] * places * np.sqrt(ubm.variances) / deviations)
    moved = squares.sum(axis=2) + TINY
    regions = np.linalg.qr(np.column_stack([np.ones(len(places)), places, places**2]))[0][:, 1:]
    shares = np.log(moved / moved.mean(axis=1, keepdims=True) + 0.1)
    return Profile([vectors, stretch / size, np.log(squares.sum(axis=1) / size**2 + TINY), shares @ regions])
