"""The papers' equations in plain float64, and data drawn from known models."""

import numpy as np
from scipy.linalg import subspace_angles
from scipy.special import logsumexp

from speaker_age.models.gmm.mixture import Gmm, Statistics


def random_gmm(rng, components=16, dim=5, spread=1.5):
    return Gmm(
        rng.dirichlet(np.full(components, 10.0)),
        spread * rng.standard_normal((components, dim)),
        rng.uniform(0.4, 1.5, (components, dim)),
    )


def draw_frames(rng, gmm, count, offsets=0.0):
    component = rng.choice(len(gmm.weights), count, p=gmm.weights)
    deviations = np.sqrt(gmm.variances)
    noise = rng.standard_normal((count, gmm.means.shape[1]))
    return ((gmm.means + offsets * deviations)[component] + deviations[component] * noise).astype(np.float32)


def draw_statistics(rng, offsets, frames_a_component):
    """For whitened offsets [S, C, D]."""
    zeroth = rng.uniform(0.5, 1.5, offsets.shape[:2]) * frames_a_component
    first = zeroth[..., None] * offsets + np.sqrt(zeroth)[..., None] * rng.standard_normal(offsets.shape)
    return Statistics(zeroth.astype(np.float32), first.astype(np.float32))


def log_densities(gmm, means, frames):
    squares = (frames[:, None].astype(float) - means) ** 2 / gmm.variances
    return np.log(gmm.weights) - 0.5 * (squares + np.log(2 * np.pi * gmm.variances)).sum(2)


def posteriors(gmm, means, frames, top_n=0):
    """The posteriors [T, C] and the mean log likelihood, on the UBM's best components if top_n is given."""
    densities = log_densities(gmm, means, frames)
    if top_n:
        ubm = log_densities(gmm, gmm.means, frames)
        densities[ubm < np.sort(ubm)[:, [-top_n]]] = -np.inf
    likelihoods = logsumexp(densities, 1, keepdims=True)
    return np.exp(densities - likelihoods), likelihoods.mean()


def statistics(gmm, frames):
    gamma = posteriors(gmm, gmm.means, frames)[0]
    return gamma.sum(0), np.einsum("tc,tcd->cd", gamma, frames[:, None] - gmm.means)


def map_means(gmm, frames, relevance=16):
    gamma = posteriors(gmm, gmm.means, frames)[0]
    return (gamma.T @ frames + relevance * gmm.means) / (gamma.sum(0)[:, None] + relevance)


def adapted_means(gmm, means, basis, frames, top_n=0, passes=3):
    """Kelly et al., equations 1 to 3, for a basis [C, D, R]."""
    deviations, adapted = np.sqrt(gmm.variances), means
    for _ in range(passes):
        gamma = posteriors(gmm, adapted, frames, top_n)[0]
        matrix = sum(block.T @ block * count for block, count in zip(basis, gamma.sum(0), strict=True))
        projection = np.einsum("cdr,tc,tcd->r", basis, gamma, (frames[:, None] - means) / deviations)
        adapted = means + deviations * (basis @ np.linalg.solve(matrix, projection))
    return adapted


def llr(gmm, means, frames, basis=None, background="adapted", top_n=0):
    ubm_means = gmm.means
    if basis is not None:
        means = adapted_means(gmm, means, basis, frames, top_n)
        if background == "adapted":
            ubm_means = adapted_means(gmm, ubm_means, basis, frames, top_n)
    return posteriors(gmm, means, frames, top_n)[1] - posteriors(gmm, ubm_means, frames, top_n)[1]


def largest_angle(first, second):
    """In degrees, between two bases whose last axis is the rank."""
    flat = [basis.reshape(-1, basis.shape[-1]).astype(float) for basis in (first, second)]
    return np.degrees(subspace_angles(*flat).max())
