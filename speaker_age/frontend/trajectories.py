"""Processing of each cepstral coefficient over time: mean and variance normalisation, RASTA, deltas and warping."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.compiled import kernel

RASTA_POLE = 0.98
MIN_DEVIATION = 1e-4  # of a cepstrum: below it, the variation is rounding


@kernel
def cmvn_rasta_deltas(cepstra: Floats, bounds: Ints, normalise: bool, rasta: bool, orders: int) -> Floats:
    """[T, (1 + orders) K] from cepstra [T, K] of the recordings between `bounds`: normalised, filtered, with deltas."""
    size = cepstra.shape[1]
    features = np.empty((len(cepstra), (1 + orders) * size), np.float32)
    for recording in range(len(bounds) - 1):
        own, out = (
            cepstra[bounds[recording] : bounds[recording + 1]],
            features[bounds[recording] : bounds[recording + 1]],
        )
        _filter(own, out, normalise, rasta)
        for order in range(orders):
            _deltas(out, order * size, size)
    return features


@kernel
def _filter(cepstra: Floats, out: Floats, normalise: bool, rasta: bool) -> None:
    """RASTA is 0.1 (2 + z^-1 - z^-3 - 2 z^-4) / (1 - 0.98 z^-1), starting at rest on the mean."""
    count, size = cepstra.shape
    mean, scale, output = np.zeros(size), np.zeros(size), np.zeros(size)
    for t in range(count):
        for k in range(size):
            mean[k] += cepstra[t, k]
            scale[k] += np.float64(cepstra[t, k]) ** 2
    back = np.zeros((4, size))  # the last four inputs, by t modulo 4
    for k in range(size):
        mean[k] /= count
        scale[k] = 1 / np.sqrt(max(scale[k] / count - mean[k] ** 2, MIN_DEVIATION**2)) if normalise else 1
        if not (normalise or rasta):
            mean[k] = 0
    for t in range(count):
        for k in range(size):
            value = (cepstra[t, k] - mean[k]) * scale[k]
            if rasta:
                change = 2 * (value - back[t & 3, k]) + back[(t + 3) & 3, k] - back[(t + 1) & 3, k]
                back[t & 3, k] = value
                value = output[k] = RASTA_POLE * output[k] + 0.1 * change
            out[t, k] = value


@kernel
def _deltas(features: Floats, first: int, size: int) -> None:
    """Write the deltas of the `size` columns from `first` into the next `size`. Five frames; end frames repeat."""
    last = len(features) - 1
    for t in range(last + 1):
        for k in range(size):
            column = np.uint64(first + k)  # unsigned: a check for negative indices would stop SIMD
            near = features[min(t + 1, last), column] - features[max(t - 1, 0), column]
            far = features[min(t + 2, last), column] - features[max(t - 2, 0), column]
            features[t, column + np.uint64(size)] = np.float32(0.1) * near + np.float32(0.2) * far


def warp(features: Floats, window: int) -> None:
    """Feature warping of [T, D], in place: a value becomes the normal quantile of its rank in the window around it.

    At the ends the window keeps its length and stops moving. Tied values share their mean rank.
    """
    window = min(window, len(features))
    _warp(features, window, _normal_quantiles(window))


@lru_cache(1024)
def _normal_quantiles(window: int) -> Floats:
    """A look-up table, indexed by twice the number of smaller values in the window plus the number of equal ones."""
    quantile = NormalDist().inv_cdf
    return np.array([0, *(quantile(half_ranks / (2 * window)) for half_ranks in range(1, 2 * window))], np.float32)


@kernel
def _warp(features: Floats, window: int, quantiles: Floats) -> None:
    count = len(features)
    track = np.empty(count, np.float32)
    for d in range(features.shape[1]):
        for t in range(count):
            track[t] = features[t, d]
        for t in range(count):
            start = min(max(t - window // 2, 0), count - window)
            around, value = track[start : start + window], track[t]
            half_ranks = np.float32(0)  # a float fills twice the SIMD lanes of numba's integers
            for n in range(window):
                half_ranks += np.float32(around[n] < value) + np.float32(around[n] <= value)
            features[t, d] = quantiles[int(half_ranks)]
