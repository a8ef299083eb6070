import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from speaker_age import api
from speaker_age.errors import DataError
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.gmm.mixture import Gmm, Statistics
from speaker_age.systems.extractors import IVECTORS_AT_ONCE

COMPONENTS, DIM, RANK = 4, 3, 2


@pytest.fixture(scope="module")
def planted():
    """A UBM, T in its deviations, each recording's factors, its frames, and the extractor that they train."""
    rng = np.random.default_rng(0)
    means, deviations = 8 * rng.normal(size=(COMPONENTS, DIM)), rng.uniform(0.5, 2, (COMPONENTS, DIM))
    ubm = Gmm(np.full(COMPONENTS, 1 / COMPONENTS), means, deviations**2)
    basis, factors = 0.4 * rng.normal(size=(COMPONENTS, DIM, RANK)), rng.normal(size=(300, RANK))
    recordings = []
    for own in factors:
        visited = rng.integers(COMPONENTS, size=rng.integers(100, 300))
        offsets = (basis @ own)[visited] + rng.normal(size=(len(visited), DIM))
        recordings.append(means[visited] + deviations[visited] * offsets)
    return ubm, basis, factors, recordings, api.train_ivector_extractor(ubm, recordings, RANK)


def test_an_ivector_is_the_posterior_mean(planted):
    ubm, _, _, recordings, extractor = planted
    found = api.extract_ivectors(extractor, recordings)
    for row in (0, IVECTORS_AT_ONCE - 1, IVECTORS_AT_ONCE, 299):  # on both sides of a batch's end
        frames, precision, projection = recordings[row], np.eye(RANK), np.zeros(RANK)
        posteriors = softmax(norm.logpdf(frames[:, None], ubm.means, np.sqrt(ubm.variances)).sum(2), 1)
        for weights, mean, variance, block in zip(
            posteriors.T, ubm.means, ubm.variances, extractor.subspace.basis, strict=True
        ):
            precision += weights.sum() * block.T @ block
            projection += block.T @ (weights @ (frames - mean) / np.sqrt(variance))
        np.testing.assert_allclose(found[row], np.linalg.solve(precision, projection), atol=1e-3)


@pytest.mark.parametrize("frames", [0, 10, 3000, 1e5, 1e7])
def test_factors_of_a_high_rank_agree_with_float64_however_long_the_recording(frames):
    rng = np.random.default_rng(0)
    basis = (rng.normal(size=(40, 6, 80)) * np.geomspace(0.3, 1e-3, 80)).astype(np.float32).astype(float)
    zeroth = frames * rng.dirichlet(np.full(40, 0.5))
    first = zeroth[:, None] * (basis @ rng.normal(size=80)) + np.sqrt(zeroth)[:, None] * rng.normal(size=(40, 6))
    precision = np.eye(80) + np.einsum("c,cdr,cds->rs", zeroth, basis, basis)
    expected = np.linalg.solve(precision, np.einsum("cdr,cd->r", basis, first))
    np.testing.assert_allclose(Subspace(basis).factors(Statistics(zeroth, first)[None])[0], expected, atol=1e-3)


def test_the_planted_matrix_and_factors_are_found_up_to_a_rotation(planted):
    _, basis, factors, recordings, extractor = planted
    matrix, found = basis.reshape(-1, RANK), extractor.subspace.matrix
    expected = matrix @ (factors.T @ factors / len(factors)) @ matrix.T
    assert np.linalg.norm(found @ found.T - expected) < 0.1 * np.linalg.norm(expected)
    unexplained = np.linalg.lstsq(api.extract_ivectors(extractor, recordings), factors)[1]
    assert unexplained.max() < 0.05 * len(factors)


@pytest.mark.parametrize(("count", "rank"), [(5, 6), (300, 13)])
def test_a_rank_beyond_the_data_is_refused(planted, count, rank):
    with pytest.raises(DataError, match=f"cannot support rank {rank}"):
        api.train_ivector_extractor(planted[0], planted[3][:count], rank)
