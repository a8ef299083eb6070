"""EM for a diagonal UBM, over frames that come in blocks."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, log
from speaker_age.models.gmm.mixture import VARIANCE_FLOOR, Gmm
from speaker_age.models.gmm.posteriors import Mixture
from speaker_age.models.long_training import NOWHERE, Checkpoint, FrameStream
from speaker_age.parallel import slices, thread_map

SAMPLE_FRAMES_A_COMPONENT = 64
LEAST_SAMPLE_FRAMES = 10_000
SEEDING_FRAMES = 10_000
SEEDING_CANDIDATES = 4
SAMPLE_ITERATIONS = 5
LEAST_VARIANCE = 1e-8  # for a dimension that never varies
LEAST_FRAMES_ALIVE = 5.0
SPLIT_DEVIATIONS = 0.2
MOST_BYTES_KEPT = 256 << 20  # more frames than this are read again at every iteration


@dataclass(frozen=True)
class UbmIteration:
    ubm: Gmm  # after the update
    log_likelihood: float  # per frame, before the update
    revived: int  # how many components had lost their frames, and were replaced by splitting the heaviest


def train_ubm(
    frames: FrameStream,
    components: int,
    iterations: int,
    seed: int,
    max_frames: int | None = None,
    variance_floor: float = VARIANCE_FLOOR,
    checkpoint: Checkpoint = NOWHERE,
) -> tuple[Gmm, list[float]]:
    """The UBM, and the log likelihood per frame before each iteration."""
    count = min(len(frames), max_frames or len(frames))
    if count < components:
        raise DataError(f"{count} frames cannot train {components} components; give more speech or fewer components")
    sample_size = min(count, max(SAMPLE_FRAMES_A_COMPONENT * components, LEAST_SAMPLE_FRAMES))
    sample = np.concatenate(list(frames.sample(sample_size, seed)))
    kept = list(frames.sample(count, seed)) if count * sample[0].nbytes <= MOST_BYTES_KEPT else None
    floor, saved = least_variances(sample, variance_floor), checkpoint.load_checkpoint()
    ubm, likelihoods = (Gmm(**saved[0]), saved[1]) if saved else (initial_ubm(sample, components, floor, seed), [])
    while len(likelihoods) < iterations:
        step = em_step(ubm, kept or frames.sample(count, seed), floor)
        ubm = step.ubm
        likelihoods.append(step.log_likelihood)
        checkpoint.save_checkpoint(likelihoods, **asdict(ubm))
        revived = f"; revived {step.revived} dead components" if step.revived else ""
        log.info("iteration %d: log likelihood %.6f a frame%s", len(likelihoods), step.log_likelihood, revived)
    return ubm, likelihoods


def least_variances(sample: Floats, share: float = VARIANCE_FLOOR) -> Floats:
    return np.maximum(share * sample.var(0, dtype=np.float64), LEAST_VARIANCE)


def initial_ubm(sample: Floats, components: int, floor: Floats, seed: int) -> Gmm:
    """Spread the means over a sample [T, D] by greedy k-means++, and settle them by a few iterations on it."""
    rng = np.random.default_rng(seed)
    frames = sample[rng.permutation(len(sample))[: max(SEEDING_FRAMES, 2 * components)]]
    variances = np.maximum(sample.var(0, dtype=np.float64), floor)
    points = np.ascontiguousarray(((frames - frames.mean(0, dtype=np.float64)) / np.sqrt(variances)).T, np.float32)
    norms = np.square(points).sum(0)
    chosen, nearest = [], np.full(len(frames), 4 * norms.max() + 1)
    for _ in range(components):
        cumulative = np.cumsum(nearest + 1e-9, dtype=np.float64)
        candidates = np.searchsorted(cumulative, rng.random(SEEDING_CANDIDATES) * cumulative[-1])
        distances = np.clip(norms - 2 * points[:, candidates].T @ points + norms[candidates, None], 0, nearest)
        best = distances.sum(1).argmin()
        chosen.append(candidates[best])
        nearest = distances[best]
    spread = np.maximum(variances * nearest.mean() / len(variances), floor)
    ubm = Gmm(np.full(components, 1 / components), frames[chosen].astype(float), np.tile(spread, (components, 1)))
    for _ in range(SAMPLE_ITERATIONS):
        ubm = em_step(ubm, (sample[rows] for rows in slices(len(sample), 4096)), floor).ubm
    return ubm


def em_step(ubm: Gmm, blocks: Iterable[Floats], floor: Floats) -> UbmIteration:
    mixture = Mixture(ubm)
    log_likelihood, sums = 0.0, np.zeros(mixture.weights.shape)
    for block_likelihood, block_sums in thread_map(mixture.moments, blocks):
        log_likelihood += block_likelihood
        sums += block_sums
    counts = sums[:, 0].copy()
    frames = counts.sum()
    first, second = np.hsplit(sums[:, 1:] / np.where(counts, counts, 1)[:, None], 2)
    scale = mixture.scale.astype(float)
    means, variances = first / scale + mixture.centre, np.maximum((second - first**2) / scale**2, floor)

    dead = np.flatnonzero(counts < min(LEAST_FRAMES_ALIVE, 0.1 * counts.mean()))
    for component in dead:
        heaviest = counts.argmax()
        nudge = SPLIT_DEVIATIONS * np.sqrt(variances[heaviest])
        counts[[component, heaviest]] = counts[heaviest] / 2
        means[[component, heaviest]] = means[heaviest] + nudge, means[heaviest] - nudge
        variances[component] = variances[heaviest]
    return UbmIteration(Gmm(counts / counts.sum(), means, variances), log_likelihood / frames, len(dead))
