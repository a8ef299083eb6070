import numpy as np
import oracle
from sklearn.mixture import GaussianMixture

from speaker_age.models.gmm.mixture import Gmm
from speaker_age.models.gmm.training import em_step, initial_ubm, least_variances


def train(frames, components, iterations=10):
    floor = least_variances(frames, 0.01)
    steps = [em_step(initial_ubm(frames, components, floor, seed=0), [frames], floor)]
    while len(steps) < iterations:
        steps.append(em_step(steps[-1].ubm, np.array_split(frames, 3), floor))
    return steps


def test_a_step_is_scikit_learns(recwarn):
    rng = np.random.default_rng(0)
    start = oracle.random_gmm(rng, 6, 3)
    frames = oracle.draw_frames(rng, start, 3000, 0.4)
    initial = {"weights_init": start.weights, "means_init": start.means, "precisions_init": 1 / start.variances}
    peer = GaussianMixture(6, covariance_type="diag", max_iter=1, reg_covar=0, **initial).fit(frames.astype(float))
    step = em_step(start, [frames], np.zeros(3))
    np.testing.assert_allclose(step.log_likelihood, peer.lower_bound_, atol=1e-5)
    np.testing.assert_allclose(step.ubm.weights, peer.weights_, atol=1e-5)
    np.testing.assert_allclose(step.ubm.means, peer.means_, atol=1e-5)
    np.testing.assert_allclose(step.ubm.variances, peer.covariances_, atol=1e-4)


def test_a_known_mixture_is_recovered_as_the_likelihood_rises():
    rng = np.random.default_rng(1)
    truth = oracle.random_gmm(rng, 8, 6, spread=3)
    steps = train(oracle.draw_frames(rng, truth, 30_000), 8)
    assert (np.diff([step.log_likelihood for step in steps]) > -1e-5).all()  # float32 rounds it by about 1e-6
    found = steps[-1].ubm
    match = np.linalg.norm(truth.means[:, None] - found.means, axis=2).argmin(1)
    np.testing.assert_allclose(found.means[match], truth.means, atol=0.1)
    np.testing.assert_allclose(found.variances[match], truth.variances, rtol=0.15)
    np.testing.assert_allclose(found.weights[match], truth.weights, atol=0.01)


def test_identical_frames_get_floored_variances():
    ubm = train(np.full((1000, 4), 2.5, np.float32), 8, 3)[-1].ubm
    np.testing.assert_allclose(ubm.variances, 1e-8)
    np.testing.assert_allclose(ubm.means, 2.5)
    np.testing.assert_allclose(ubm.weights, 1 / 8)


def test_a_dead_component_comes_back():
    frames = np.random.default_rng(2).standard_normal((2000, 2)).astype(np.float32)
    start = Gmm(np.array([0.5, 0.5]), np.array([[0.0, 0.0], [40.0, 40.0]]), np.ones((2, 2)))
    step = em_step(start, [frames], np.full(2, 0.01))
    assert step.revived == 1
    assert oracle.statistics(step.ubm, frames)[0].min() > 800
