"""The loops between the matrix products of posteriors.py. Frames run along the last axis, so that loops vectorise."""

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.compiled import kernel, larger
from speaker_age.models.kernels.simd import (
    PANEL,
    TILE_ROWS,
    add_scaled_row,
    dot_rows,
    lower_row,
    multiply_tile,
    row_maximum,
)

LOG2_E = np.float32(np.log2(np.e))
LEAST_EXPONENT = np.float32(-60)  # posteriors stop at 2^-60 of the frame's best, short of slow denormal numbers
LOWEST = np.float32(-3e38)
LARGEST_GAIN = np.float32(70)  # of a log density: its exponential, times C, still fits a float32
PANEL_LANES = (0,) * PANEL
PANEL_FRAMES = 120  # so that a panel's [T, PANEL] stays in the first cache
FLOAT32_FRAMES = 32 * PANEL_FRAMES  # summed in float32, which halves the cache that the sums take
PANEL_BEAM = np.float32(14)  # in log density: panels further below a frame's best hold a millionth of its posterior
# 2^f on [-1/2, 1/2] to 1e-7, highest power first.
POWER_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .astype(np.float32)
)


@kernel
def _exp(x: float) -> float:
    """e^x for x below 88. The C library's exp is a call, which doesn't vectorise."""
    exponent = max(x * LOG2_E, LEAST_EXPONENT)
    whole = np.rint(exponent)
    fraction = exponent - whole
    c5, c4, c3, c2, c1, c0 = POWER_SERIES
    series = ((((c5 * fraction + c4) * fraction + c3) * fraction + c2) * fraction + c1) * fraction + c0
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel
def expand(frames: Floats, centre: Floats, scale: Floats) -> Floats:
    """[1 + 2D, T]: rows of 1, x and x^2, for standardised frames x."""
    count, dim = frames.shape
    terms = np.empty((1 + 2 * dim, count), np.float32)
    for t in range(count):
        terms[0, t] = 1
    for d in range(dim):
        for t in range(count):
            x = (frames[t, d] - centre[d]) * scale[d]
            terms[1 + d, t] = x
            terms[1 + dim + d, t] = x * x
    return terms


@kernel
def exponentiate(scores: Floats, base: Floats | None, totals: Floats) -> float:
    """Turn [C, T] log densities, `scores + base`, into posteriors times `totals[T]`; return the log likelihood."""
    rows, count = scores.shape
    best = np.empty(count, np.float32)
    for t in range(count):
        best[t], totals[t] = LOWEST, 0
    for c in range(rows):
        for t in range(count):
            if base is not None:
                scores[c, t] += base[c, t]
            best[t] = larger(best[t], scores[c, t])
    for c in range(rows):
        for t in range(count):
            scores[c, t] = _exp(scores[c, t] - best[t])
            totals[t] += scores[c, t]
    return _log_likelihood(best, totals)


@kernel
def _log_likelihood(best: Floats, totals: Floats) -> float:
    """One logarithm serves 32 frames: each total lies between 1 and C, so their product fits a float64."""
    log_likelihood = 0.0
    for start in range(0, len(totals), 32):
        product = 1.0
        for t in range(start, min(start + 32, len(totals))):
            product *= totals[t]
            log_likelihood += best[t]
        log_likelihood += np.log(product)
    return log_likelihood


@kernel
def shares(terms: Floats, totals: Floats, rows: int, width: int) -> Floats:
    """[T, width]: the first `rows` terms over `totals`, then zeros. That is cheaper than dividing posteriors."""
    divided = np.zeros((len(totals), width), np.float32)
    for t in range(len(totals)):
        share = np.float32(1) / totals[t]
        for row in range(rows):
            divided[t, row] = terms[row, t] * share
    return divided


@kernel
def _multiply(left: Floats, rows: Ints, columns: Ints | None, panel: Floats, out: Floats) -> None:
    """out[: len(rows)] = left[rows][:, columns] @ panel. BLAS would spend a third of the time on packing."""
    last = len(rows) - 1
    for a in range(0, len(rows), TILE_ROWS):
        b, c, d, e = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last)
        multiply_tile(left, (rows[a], rows[b], rows[c], rows[d], rows[e]), columns, panel, out, (a, b, c, d, e))


@kernel
def _aligned(size: int) -> Floats:
    """Zeros from the start of a cache line: a register that spans two takes twice as long to load."""
    room = np.zeros(size + 16, np.float32)
    return room[-np.int64(room.ctypes.data) % 64 // 4 :][:size]


@kernel
def component_panels(weights: Floats) -> Floats:
    """[P, K, PANEL] from weights [C, K], in panels of PANEL components. The padding components have density 0."""
    count, rows = weights.shape
    panels = _aligned(-(-count // PANEL) * rows * PANEL).reshape(-1, rows, PANEL)
    for c in range(len(panels) * PANEL):
        panels[c // PANEL, 0, c % PANEL] = LOWEST / 4
        for row in range(rows if c < count else 0):
            panels[c // PANEL, row, c % PANEL] = weights[c, row]
    return panels


@kernel
def _log_densities(terms: Floats, panels: Floats, scores: Floats, best: Floats) -> None:
    """Fill scores [P, T, PANEL], and each frame's best, from terms [1 + 2D, T]."""
    flat = scores.reshape(len(scores), -1)  # so that a panel makes a loop that is long enough to vectorise
    frames, maxima = np.arange(len(best)), _aligned(flat.shape[1])
    for n in range(len(maxima)):
        maxima[n] = LOWEST
    for p in range(len(panels)):
        _multiply(terms.T, frames, None, panels[p], scores[p])
        for n in range(len(maxima)):
            maxima[n] = larger(maxima[n], flat[p, n])
    lane_maxima = maxima.reshape(-1, PANEL)
    for t in range(len(best)):
        best[t] = row_maximum(lane_maxima, t, PANEL_LANES)


@kernel
def _keep_near_frames(scores: Floats, best: Floats, kept: Ints, lane_totals: Floats) -> int:
    """Keep the frames for which a panel's scores [T, PANEL] come within PANEL_BEAM of the frame's `best`.

    Their densities relative to the best go to the first rows of `scores`, and are added to `lane_totals`. Their indices
    go to `kept`. Returns how many frames were kept.
    """
    count = np.uint64(0)
    for t in range(len(best)):  # each is written, and kept only if it passes: a branch would be mispredicted
        kept[count] = t
        count += np.uint64(lower_row(scores, count, scores, t, best[t], -PANEL_BEAM, PANEL_LANES))
    flat = scores.reshape(-1)
    for n in range(count * np.uint64(PANEL)):
        flat[n] = _exp(flat[n])
    for n in range(count):
        add_scaled_row(lane_totals, kept[n], scores, n, 1, PANEL_LANES)
    return int(count)


@kernel
def _add_moments(frames: Floats, centre: Floats, scale: Floats, panels: Floats, sums: Floats) -> float:
    """Add posterior times term to sums [P, rows * PANEL], and return the log likelihood."""
    rows, log_likelihood = np.arange(sums.shape[1] // PANEL), 0.0
    room, part = _aligned(len(panels) * PANEL_FRAMES * PANEL), _aligned(sums.shape[1])
    best, totals = np.empty(PANEL_FRAMES, np.float32), np.empty(PANEL_FRAMES, np.float32)
    kept, counts = np.empty((len(panels), PANEL_FRAMES), np.int64), np.empty(len(panels), np.int64)
    ones = np.ones((1, PANEL), np.float32)
    for start in range(0, len(frames), PANEL_FRAMES):
        terms = expand(frames[start : start + PANEL_FRAMES], centre, scale)
        count = terms.shape[1]
        scores = room[: len(panels) * count * PANEL].reshape(-1, count, PANEL)
        _log_densities(terms, panels, scores, best[:count])
        lane_totals = _aligned(count * PANEL).reshape(-1, PANEL)
        for p in range(len(panels)):
            counts[p] = _keep_near_frames(scores[p], best[:count], kept[p], lane_totals)
        for t in range(count):
            totals[t] = dot_rows(lane_totals, t, ones, 0, PANEL_LANES)
        log_likelihood += _log_likelihood(best[:count], totals[:count])
        for row in range(len(rows)):  # cheaper than dividing the posteriors
            for t in range(count):
                terms[row, t] /= totals[t]
        for p in range(len(panels)):
            _multiply(terms, rows, kept[p], scores[p, : counts[p]], part.reshape(-1, PANEL))
            for n in range(len(part)):
                sums[p, n] += part[n]
    return log_likelihood


@kernel
def add_moments(frames: Floats, centre: Floats, scale: Floats, panels: Floats, order: Ints, sums: Floats) -> float:
    """Add posterior times term to float64 sums [C, rows], and return the log likelihood.

    `panels` [P, 1 + 2D, PANEL] hold the weights of the components in `order`.
    """
    rows, log_likelihood = sums.shape[1], 0.0
    for start in range(0, len(frames), FLOAT32_FRAMES):
        recent = _aligned(len(panels) * rows * PANEL).reshape(len(panels), -1)
        log_likelihood += _add_moments(frames[start : start + FLOAT32_FRAMES], centre, scale, panels, recent)
        for place, component in enumerate(order):
            own, lanes = sums[component], recent[place // PANEL, place % PANEL :]
            for row in range(rows):
                own[row] += lanes[row * PANEL]
    return log_likelihood


@kernel
def select_beam(scores: Floats, beam: float) -> tuple[Ints, Ints, Floats]:
    """Select the [C, T] log densities that are within `beam` of their frame's best, ordered by component.

    Returns where each component's entries start [C + 1], each entry's frame, and its density relative to that frame's
    best.
    """
    components, count = scores.shape
    least = np.full(count, LOWEST, np.float32)
    for c in range(components):
        for t in range(count):
            least[t] = larger(least[t], scores[c, t] - beam)
    starts, frames, found = np.zeros(components + 1, np.int64), np.empty(scores.size + 1, np.int16), np.uint64(0)
    for c in range(components):
        for t in range(count):  # each is written, and kept only if it passes: a branch would be mispredicted
            frames[found] = t
            found += np.uint64(scores[c, t] >= least[t])
        starts[c + 1] = found
    densities = np.empty(found, np.float32)
    for c in range(components):
        for n in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
            densities[n] = scores[c, np.uint64(frames[n])] - least[np.uint64(frames[n])]
    for n in range(len(densities)):
        densities[n] = _exp(densities[n] - beam)
    return starts, frames[:found].copy(), densities


@kernel
def model_panels(weights: Floats, models: Ints, rows: int) -> Floats:
    """[C, rows, PANEL] from weights [all models, C, W]: up to PANEL models side by side, then zeros, as for the UBM."""
    panels = _aligned(weights.shape[1] * rows * PANEL).reshape(-1, rows, PANEL)
    for c in range(len(panels)):
        for m, model in enumerate(models):
            for row in range(rows):
                panels[c, row, m] = weights[np.uint64(model), c, row]
    return panels


@kernel
def score_beam(terms: Floats, starts: Ints, frames: Ints, densities: Floats, panels: Floats) -> Floats:
    """[T, PANEL]: each model's density over the components that `select_beam` chose, for terms [T, W]."""
    totals, flat = _aligned(len(terms) * PANEL).reshape(-1, PANEL), _aligned(len(terms) * PANEL)
    gains = flat.reshape(-1, PANEL)
    for c in range(len(panels)):
        own, factors = frames[starts[c] : starts[c + 1]], densities[starts[c] :]
        _multiply(terms, own, None, panels[c], gains)
        for n in range(len(own) * PANEL):
            flat[n] = _exp(min(flat[n], LARGEST_GAIN))
        for n in range(len(own)):
            add_scaled_row(totals, own[n], gains, n, factors[n], PANEL_LANES)
    return totals


@kernel
def group_maxima(scores: Floats, groups: int) -> Floats:
    """[T, groups] from [T, C], where component c is in group c % groups."""
    maxima = np.empty((len(scores), groups), np.float32)
    for t in range(len(scores)):
        for group in range(groups):
            maxima[t, group] = scores[t, group]
        for start in range(groups, scores.shape[1], groups):
            row = scores[t, start : start + groups]
            for group in range(len(row)):
                maxima[t, group] = larger(maxima[t, group], row[group])
    return maxima


@kernel
def select_top(scores: Floats, maxima: Floats, least: Floats, components: Ints, chosen: Floats) -> None:
    """Fill [K, T] with each frame's K best components and their scores. K or more `maxima` reach `least[T]`."""
    size, groups = np.uint64(scores.shape[1]), np.uint64(maxima.shape[1])
    reaching, found = np.empty(maxima.shape[1] + 1, np.uint16), np.empty(scores.shape[1] + 1, np.uint16)
    values = np.empty(len(found), np.float32)
    for t in range(len(scores)):
        # Each candidate is written, and kept only if it passes: a branch would be mispredicted.
        passed = count = np.uint64(0)
        for group in range(groups):
            reaching[passed] = group
            passed += np.uint64(maxima[t, group] >= least[t])
        for start in range(np.uint64(0), size, groups):
            for n in range(passed):
                c = np.uint64(start + reaching[n])
                if c < size:
                    found[count], values[count] = c, scores[t, c]
                    count += np.uint64(scores[t, c] >= least[t])
        for last in range(np.int64(count) - 1, len(components) - 1, -1):  # drop the few too many
            worst, lowest = last, values[last]
            for n in range(last):
                worst, lowest = (n, values[n]) if values[n] < lowest else (worst, lowest)
            found[worst], values[worst] = found[last], values[last]
        for k in range(len(components)):
            components[k, t], chosen[k, t] = found[k], values[k]


@kernel
def score_top(
    terms: Floats,
    components: Ints,
    base: Floats,
    weights: Floats,
    models: Ints,
    lanes: tuple[int, ...],
    log_likelihoods: Floats,
    sums: Floats | None,
) -> None:
    """Add to each model's log likelihood, and to its `sums[C, W]` of posterior times term, over the chosen components.

    terms: [T, W]; components, base: [K, T]; weights: [all models, C, W]. W is `len(lanes)`, which the compiler knows.
    """
    top, count = components.shape
    scores, totals = np.empty((top, count), np.float32), np.empty(count, np.float32)
    for m in range(len(models)):
        model = weights[models[m]]
        for k in range(top):
            for t in range(count):
                scores[k, t] = dot_rows(model, components[k, t], terms, t, lanes)
        log_likelihoods[m] += exponentiate(scores, base, totals)
        if sums is not None:
            model_sums = sums[m]
            for k in range(top):
                for t in range(count):
                    add_scaled_row(model_sums, components[k, t], terms, t, scores[k, t] / totals[t], lanes)


@kernel
def offset_weights(offsets: Floats, means: Floats, inverse_deviations: Floats, width: int) -> Floats:
    """[M, C, width]: what moving the means by `offsets[M, C, D]` deviations adds to each log density, on (1, x)."""
    models, components, dim = offsets.shape
    weights = np.zeros((models, components, width), np.float32)
    for m in range(models):
        for c in range(components):
            constant = np.float32(0)
            for d in range(dim):
                offset = offsets[m, c, d]
                weights[m, c, 1 + d] = offset * inverse_deviations[c, d]
                constant -= offset * (means[c, d] * inverse_deviations[c, d] + np.float32(0.5) * offset)
            weights[m, c, 0] = constant
    return weights


@kernel
def residuals(sums: Floats, offsets: Floats, means: Floats, inverse_deviations: Floats) -> Floats:
    """[M, C, D]: from `sums` over (1, x), the first-order statistics about the moved means, in deviations."""
    first = np.empty(offsets.shape, np.float32)
    for m in range(len(offsets)):
        for c in range(len(means)):
            count = sums[m, c, 0]
            for d in range(means.shape[1]):
                first[m, c, d] = (sums[m, c, 1 + d] - count * means[c, d]) * inverse_deviations[c, d] - count * offsets[
                    m, c, d
                ]
    return first
