import numpy as np
import oracle
import pytest

from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.gmm.mixture import Gmm, map_offsets, wnorm
from speaker_age.models.gmm.posteriors import Mixture
from speaker_age.models.gmm.scoring import Scorer


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("count", [1, 255, 700])
@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (300, 0.1)], ids=["centred", "far from 0"])
def test_statistics_and_map_agree_with_the_oracle(rng, count, shift, scale):
    plain = oracle.random_gmm(rng)
    ubm = Gmm(plain.weights, shift + scale * plain.means, scale**2 * plain.variances)
    frames, deviations = oracle.draw_frames(rng, ubm, count), np.sqrt(ubm.variances)
    statistics = Mixture(ubm).statistics([frames])[0]
    zeroth, first = oracle.statistics(ubm, frames)
    np.testing.assert_allclose(statistics.zeroth, zeroth, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(statistics.first, first / deviations, rtol=1e-4, atol=1e-4)
    expected = (oracle.map_means(ubm, frames) - ubm.means) / deviations
    np.testing.assert_allclose(map_offsets(statistics), expected, atol=1e-4)


@pytest.mark.parametrize("top_n", [0, 4])
@pytest.mark.parametrize("background", [None, "fixed", "adapted"])
def test_ratios_agree_with_the_oracle(rng, top_n, background):
    ubm = oracle.random_gmm(rng)
    offsets = 0.3 * rng.standard_normal((4, *ubm.means.shape))
    bases = rng.standard_normal((2, *ubm.means.shape, 3))
    frames = oracle.draw_frames(rng, ubm, 600, offsets[0] + bases[0] @ [0.3, -0.2, 0.1])
    subspaces, basis_of = [Subspace(basis, prior_precision=0) for basis in bases], [0, 1, 1, 0]
    scorer = Scorer(
        Mixture(ubm),
        offsets,
        [subspaces[index] for index in basis_of] if background else [],
        adapt_background=background == "adapted",
        top_n=top_n,
    )
    models = np.array([3, 0, 2, 1])
    means = ubm.means + offsets * np.sqrt(ubm.variances)
    expected = [
        oracle.llr(ubm, means[m], frames, bases[basis_of[m]] if background else None, background, top_n) for m in models
    ]
    np.testing.assert_allclose(scorer.score(frames, models), expected, atol=1e-5)


@pytest.mark.parametrize(("components", "top_n"), [(512, 20), (301, 1), (301, 30), (200, 199)])
def test_pruning_keeps_exactly_the_best_components(rng, components, top_n):
    ubm = oracle.random_gmm(rng, components, spread=0.5)
    offsets, frames = rng.standard_normal((1, *ubm.means.shape)), oracle.draw_frames(rng, ubm, 40)
    expected = oracle.llr(ubm, ubm.means + offsets[0] * np.sqrt(ubm.variances), frames, top_n=top_n)
    assert Scorer(Mixture(ubm), offsets, top_n=top_n).score(frames, np.array([0])) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("components", "dim", "count"), [(1, 1, 1), (33, 7, 121), (100, 70, 250)])
def test_second_moments_and_likelihood_agree_with_the_oracle(rng, components, dim, count):
    ubm = oracle.random_gmm(rng, components, dim, spread=0.3)
    mixture, frames = Mixture(ubm), oracle.draw_frames(rng, ubm, count)
    gamma, likelihood = oracle.posteriors(ubm, ubm.means, frames)
    x = (frames - mixture.centre) * mixture.scale
    total, sums = mixture.moments(frames)
    assert total / count == pytest.approx(likelihood, rel=1e-5)
    np.testing.assert_allclose(sums, gamma.T @ np.c_[np.ones(count), x, x**2], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("count", [3, 4000])
def test_leaving_out_distant_panels_loses_no_more_than_rounding(rng, count):
    ubm = oracle.random_gmm(rng, 300, 3, spread=12)
    frames = oracle.draw_frames(rng, ubm, count)
    gamma, _ = oracle.posteriors(ubm, ubm.means, frames)
    zeroth = Mixture(ubm).statistics([frames]).zeroth[0]
    np.testing.assert_allclose(zeroth, gamma.sum(0), rtol=1e-3, atol=1e-4)
    assert (zeroth == 0).any() == (count == 3)  # a few frames leave whole panels out


@pytest.mark.parametrize("count", [1, 600])
def test_the_default_beam_stays_near_the_oracle_whatever_the_other_models(rng, count):
    ubm = oracle.random_gmm(rng, 150, 9)
    offsets, frames = 0.3 * rng.standard_normal((35, *ubm.means.shape)), oracle.draw_frames(rng, ubm, count)
    scorer, models = Scorer(Mixture(ubm), offsets), rng.permutation(35)
    found = scorer.score(frames, models)
    expected = np.array([oracle.llr(ubm, ubm.means + offsets[m] * np.sqrt(ubm.variances), frames) for m in models])
    assert scorer.in_beam and np.abs(found - expected).max() < 0.01 * expected.std()
    assert scorer.score(frames, models[-1:]) == found[-1]


def test_a_model_that_leaves_the_beam_is_scored_on_every_component(rng):
    ubm = oracle.random_gmm(rng, 150, 9)
    offsets = np.array([0.1, 8, 100])[:, None, None] * rng.standard_normal((3, *ubm.means.shape))
    for frames in oracle.draw_frames(rng, ubm, 50), oracle.draw_frames(rng, ubm, 50, offsets[1]):
        found, whole = (Scorer(Mixture(ubm), offsets, top_n=n).score(frames, np.arange(3)) for n in (None, 0))
        np.testing.assert_array_equal(found[1:], whole[1:])
        assert found[0] == pytest.approx(whole[0], abs=1e-3)


@pytest.mark.parametrize("rank", [20, 75])
def test_a_test_too_short_for_the_subspace_scores_finitely(rng, rank):
    ubm = oracle.random_gmm(rng, spread=30)
    subspace = Subspace(rng.standard_normal((*ubm.means.shape, rank)), prior_precision=0)
    scorer = Scorer(Mixture(ubm), 0.3 * rng.standard_normal((1, *ubm.means.shape)), [subspace])
    # One frame visits one component, whose 5 dimensions the factors fit exactly, for model and UBM alike.
    assert scorer.score(oracle.draw_frames(rng, ubm, 1), np.array([0])) == pytest.approx(0, abs=1e-2)


@pytest.mark.parametrize(
    ("components", "dim", "count", "top_n"), [(1, 1, 1, 0), (2, 1, 1, 1), (33, 7, 513, 32), (64, 5, 385, 0)]
)
def test_sizes_at_the_edges_of_blocks_panels_and_rows(rng, components, dim, count, top_n):
    ubm = oracle.random_gmm(rng, components, dim)
    offsets, basis = 0.3 * rng.standard_normal((1, components, dim)), rng.standard_normal((components, dim, 1))
    frames = oracle.draw_frames(rng, ubm, count)
    scorer = Scorer(Mixture(ubm), offsets, [Subspace(basis, prior_precision=0)], adapt_background=False, top_n=top_n)
    expected = oracle.llr(ubm, ubm.means + offsets[0] * np.sqrt(ubm.variances), frames, basis, "fixed", top_n)
    assert scorer.score(frames, np.array([0])) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("top_n", [0, 3])
def test_tied_components_and_outlying_frames(rng, top_n):
    ubm = Gmm(np.full(8, 1 / 8), np.zeros((8, 2)), np.ones((8, 2)))
    frames = np.array([[0, 0], [200, -50]], np.float32)
    score = Scorer(Mixture(ubm), np.ones((1, 8, 2)), top_n=top_n).score(frames, np.array([0]))
    assert score == pytest.approx((frames.sum(1) - 1).mean(), rel=1e-4)


@pytest.mark.parametrize("rank", [1, 6, 7, 70])
def test_the_solver_gives_the_gaussian_posterior(rng, rank):
    basis = 0.2 * rng.standard_normal((20, 6, rank))
    statistics = oracle.draw_statistics(rng, rng.standard_normal((3, 20, 6)), 5)
    factors, evidence, _ = Subspace(basis).posterior(statistics)
    for index in range(3):
        precision = np.eye(rank) + np.einsum("c,cdr,cds->rs", statistics.zeroth[index], basis, basis)
        projection = np.einsum("cd,cdr->r", statistics.first[index], basis)
        mean = np.linalg.solve(precision, projection)
        np.testing.assert_allclose(factors[index], mean, atol=1e-4)
        assert evidence[index] == pytest.approx(0.5 * (mean @ projection - np.linalg.slogdet(precision)[1]), abs=1e-3)


def test_wnorm_weights_each_component():
    ubm = Gmm(np.array([0.25, 0.75]), np.zeros((2, 2)), np.ones((2, 2)))
    assert wnorm(ubm, np.array([[[3.0, 4.0], [1.0, 0.0]]])) == pytest.approx([7**0.5])
