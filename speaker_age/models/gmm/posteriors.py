"""Posteriors, likelihoods and statistics: float32 blocks that stay in the cache, through BLAS, into float64 sums.

A log density is linear in the terms (1, x, x^2). Models that differ from the UBM only in their means add to it
something linear in (1, x), so all the models of a test share the UBM's product.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.models.gmm.mixture import Gmm, Statistics
from speaker_age.models.kernels import loops
from speaker_age.parallel import slices

BLOCK_FRAMES = 384
TOP_BLOCK_FRAMES = 512
ROW_MULTIPLE = 8  # rows of terms are padded to whole SIMD registers
PANEL_COMPONENTS = 32
LEAST_GROUPS = 128
BEAM = np.float32(11)  # in log density
LARGEST_LOG_RATIO = 25  # if one frame's log ratio exceeds this, the model is too far from the UBM to use the UBM's beam


def _padded(rows: int) -> int:
    return -(-rows // ROW_MULTIPLE) * ROW_MULTIPLE


def _product(left: Floats, right: Floats) -> Floats:
    """left[C, K] @ right, a panel of components at a time: BLAS skips its packing for products that small."""
    if len(left) % PANEL_COMPONENTS:
        return left @ right
    return (left.reshape(-1, PANEL_COMPONENTS, left.shape[1]) @ right).reshape(len(left), -1)


def _alike_together(means: Floats, components: Ints) -> Ints:
    """Order the components so that each SIMD panel holds similar ones, and a frame is near only a few panels.

    They are halved recursively along their principal direction.
    """
    if len(components) <= loops.PANEL:
        return components
    centred = means[components] - means[components].mean(0)
    ranked = components[np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1])]
    half = -(-len(ranked) // (2 * loops.PANEL)) * loops.PANEL
    return np.concatenate([_alike_together(means, ranked[:half]), _alike_together(means, ranked[half:])])


class Mixture:
    """A UBM laid out for fast products. Frames are standardised first, so that x^2 loses little in float32."""

    def __init__(self, ubm: Gmm) -> None:
        self.ubm = ubm
        self.components, self.dim = ubm.means.shape
        self.centre = (ubm.weights @ ubm.means).astype(np.float32)
        self.scale = ((ubm.weights @ (ubm.variances + (ubm.means - self.centre) ** 2)) ** -0.5).astype(np.float32)
        means, precisions = (ubm.means - self.centre) * self.scale, 1 / (ubm.variances * self.scale.astype(float) ** 2)
        constants = np.log(ubm.weights) - 0.5 * (np.log(2 * np.pi * ubm.variances) + means**2 * precisions).sum(1)
        self.weights = np.column_stack([constants, means * precisions, -0.5 * precisions]).astype(np.float32)
        self.means, self.inverse_deviations = means.astype(np.float32), np.sqrt(precisions).astype(np.float32)
        self.width = _padded(1 + self.dim)
        self.panel_order = _alike_together(means, np.arange(self.components))
        self.panels = loops.component_panels(self.weights[self.panel_order])

    def terms(self, frames: Floats, block_frames: int = BLOCK_FRAMES) -> Iterator[Floats]:
        """[1 + 2D, block] for each block of [T, D] frames."""
        frames = np.ascontiguousarray(frames, np.float32)
        for start in range(0, len(frames), block_frames):
            yield loops.expand(frames[start : start + block_frames], self.centre, self.scale)

    def add_moments(self, frames: Floats, sums: Floats) -> float:
        """Add posterior times term to float64 sums [C, 1 + D or 1 + 2D], and return the log likelihood."""
        frames = np.ascontiguousarray(frames, np.float32)
        return loops.add_moments(frames, self.centre, self.scale, self.panels, self.panel_order, sums)

    def moments(self, frames: Floats) -> tuple[float, Floats]:
        """The log likelihood, and [C, 1 + 2D] sums of posterior times term."""
        sums = np.zeros(self.weights.shape)
        return self.add_moments(frames, sums), sums

    def statistics(self, recordings: Sequence[Floats]) -> Statistics:
        """The statistics of each recording's frames [T, D]."""
        zeroth = np.empty((len(recordings), self.components))
        first, unmoved = np.empty((len(zeroth), *self.means.shape), np.float32), np.zeros_like(self.means[None])
        for index, frames in enumerate(recordings):
            sums = np.zeros((1, self.components, 1 + self.dim))
            self.add_moments(frames, sums[0])
            own = self.centred_statistics(sums, unmoved)
            zeroth[index], first[index] = own.zeroth, own.first
        return Statistics(zeroth, first)

    def subtract(self, frames: Floats, offsets: Floats) -> Floats:
        """Each frame less the posterior-weighted offsets [C, D]."""
        shifts = (offsets * np.sqrt(self.ubm.variances)).astype(np.float32)
        moved = []
        for terms in self.terms(frames):
            scores, totals = _product(self.weights, terms), np.empty(terms.shape[1], np.float32)
            loops.exponentiate(scores, None, totals)
            moved.append(scores.T @ shifts / totals[:, None])
        return frames - np.concatenate(moved)

    def model_weights(self, offsets: Floats) -> Floats:
        """[M, C, width]: the weights on (1, x) that models with offsets [M, C, D] add to the UBM's log densities."""
        offsets = np.ascontiguousarray(offsets, np.float32)
        return loops.offset_weights(offsets, self.means, self.inverse_deviations, self.width)

    def centred_statistics(self, sums: Floats, offsets: Floats) -> Statistics:
        """From sums [M, C, 1 + D or more], statistics centred on each model's own means."""
        return Statistics(sums[..., 0].copy(), loops.residuals(sums, offsets, self.means, self.inverse_deviations))


class FullTest:
    """A test's frames, scored on every component."""

    def __init__(self, mixture: Mixture, frames: Floats) -> None:
        self.mixture, self.frames = mixture, frames

    def evaluate(self, weights: Floats, models: Ints, sums: Floats | None = None) -> Floats:
        """[M] log likelihoods under `weights[models]`. Adds to `sums[M, C, width]`, if given."""
        rows = 1 + self.mixture.dim
        log_likelihoods = np.zeros(len(models))
        for terms in self.mixture.terms(self.frames):
            base, totals = _product(self.mixture.weights, terms), np.empty(terms.shape[1], np.float32)
            for m, model in enumerate(models.tolist()):
                scores = _product(weights[model, :, :rows], terms[:rows])
                log_likelihoods[m] += loops.exponentiate(scores, base, totals)
                if sums is not None:
                    sums[m] += _product(scores, loops.shares(terms, totals, rows, self.mixture.width))
        return log_likelihoods


class PrunedTest:
    """A test's frames, scored on the UBM's best components for each frame: the same ones for every model."""

    def __init__(self, mixture: Mixture, frames: Floats, top_n: int) -> None:
        self.lanes = (0,) * mixture.width
        self.blocks = []
        for terms in mixture.terms(frames, TOP_BLOCK_FRAMES):
            count = terms.shape[1]
            scores = terms.T @ mixture.weights.T
            components, base = np.empty((top_n, count), np.uint16), np.empty((top_n, count), np.float32)
            # The Kth best of a few groups' maxima is cheap to find, and few more than K components reach it.
            maxima = loops.group_maxima(scores, min(mixture.components, max(LEAST_GROUPS, top_n * top_n // 4)))
            loops.select_top(scores, maxima, np.partition(maxima, -top_n)[:, -top_n].copy(), components, base)
            linear = loops.shares(terms, np.ones(count, np.float32), 1 + mixture.dim, mixture.width)
            self.blocks.append((linear, components, base))

    def evaluate(self, weights: Floats, models: Ints, sums: Floats | None = None) -> Floats:
        """As FullTest.evaluate."""
        log_likelihoods = np.zeros(len(models))
        for block in self.blocks:
            loops.score_top(*block, weights, models, self.lanes, log_likelihoods, sums)
        return log_likelihoods


def beam_ratios(mixture: Mixture, frames: Floats, weights: Floats, models: Ints) -> Floats:
    """[M] log likelihood ratios of `weights[models]` to the UBM, on each frame's components within BEAM of its best.

    The result is NaN for a model that is too far from the UBM, and must be scored on every component.
    """
    rows, blocks = 1 + mixture.dim, []
    for terms in mixture.terms(frames, TOP_BLOCK_FRAMES):
        starts, chosen, densities = loops.select_beam(_product(mixture.weights, terms), BEAM)
        background = np.bincount(chosen, densities).astype(np.float32)[:, None]
        blocks.append((background, terms[:rows].T.copy(), starts, chosen, densities))
    ratios = np.zeros(len(models))
    for part in slices(len(models), loops.PANEL):
        panels = loops.model_panels(weights, models[part], rows)
        for background, *block in blocks:
            logarithms = np.log(loops.score_beam(*block, panels) / background)
            sums = np.where(np.abs(logarithms).max(0) < LARGEST_LOG_RATIO, logarithms.sum(0, dtype=float), np.nan)
            ratios[part] += sums[: part.stop - part.start]
    return ratios
