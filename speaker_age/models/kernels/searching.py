"""The loops of neighbours.py. Each scan updates `rows[Q, k]` and `scores[Q, k]`, the best that were found so far."""

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.compiled import kernel
from speaker_age.models.kernels.byte_products import PANEL, TILE, multiply_bytes

RUN = 64  # products that are tested together, which vectorises; nearly every run holds no candidate
LONGEST_CODE = 181  # the greatest norm of a code: 181^2 < 2^15, so any dot product fits an int16
OFFSET = 64  # makes a query's codes positive
LARGEST_CODE, SMALLEST_STEP = np.float32(OFFSET - 1), np.float32(1e-18)
FREE_OFFERS = 20  # exact scorings that scan_bytes allows for each of a query's k places, while its best are poor
BITS = np.uint32(1) << np.arange(PANEL, dtype=np.uint32)


@kernel
def _offer(query: Floats, vector: Floats, row: int, own: Ints, other: Ints, rows: Ints, scores: Floats) -> None:
    """Score one pair exactly, and put it in its place among the query's best, unless the two share a group."""
    for kind in range(len(own)):
        if own[kind] >= 0 and own[kind] == other[kind]:
            return
    score = 0.0
    for p in range(len(query)):
        score += np.float64(query[p]) * np.float64(vector[p])
    place = len(scores) - 1
    if score <= scores[place]:
        return
    while place and scores[place - 1] < score:
        rows[place], scores[place] = rows[place - 1], scores[place - 1]
        place -= 1
    rows[place], scores[place] = row, score


@kernel
def scan_products(
    products: Floats,
    first: int,
    rounding: Floats,
    queries: Floats,
    vectors: Floats,
    of_queries: Ints,
    of_vectors: Ints,
    rows: Ints,
    scores: Floats,
) -> None:
    """`products[Q, n]` are the scores of the vectors from row `first` on, to within `rounding[Q]`."""
    for q in range(len(queries)):
        for start in range(0, products.shape[1], RUN):
            run, least = products[q, start : start + RUN], np.float32(max(scores[q, -1] - rounding[q], -3e38))
            reaching = np.int32(0)
            for n in range(len(run)):
                reaching = np.int32(reaching + (run[n] >= least))
            if not reaching:
                continue
            for n in range(len(run)):
                if run[n] >= least:
                    row = first + start + n
                    _offer(queries[q], vectors[row], row, of_queries[q], of_vectors[row], rows[q], scores[q])


@kernel
def round_to_bytes(vectors: Floats) -> tuple[Ints, Floats, Floats, Ints]:
    """Quantise the vectors, so that vector ~ step * code. Every result is padded to whole panels.

    Returns the int8 codes [panels, pairs of dimensions, PANEL, 2]; each vector's step; the norm of its quantisation
    error; and what a query's OFFSET adds to a product with its code. The dot product of any two codes fits 16 bits.
    """
    panels, size = -(-len(vectors) // PANEL), vectors.shape[1]
    codes, own = np.zeros((panels, (size + 1) // 2, PANEL, 2), np.int8), np.zeros(size + 1, np.int8)
    steps, errors = np.zeros(panels * PANEL, np.float32), np.zeros(panels * PANEL, np.float32)
    offsets = np.zeros(panels * PANEL, np.int16)
    longest = np.float32(LONGEST_CODE - np.sqrt(size) / 2)  # rounding may add the rest
    for row in range(len(vectors)):
        vector, largest, squares, missed = vectors[row], np.int32(0), np.float32(0), np.float32(0)
        for p in range(size):  # the bits of positive floats sort as they do, and the maximum of integers vectorises
            largest = max(largest, np.float32(abs(vector[p])).view(np.int32))
            squares += vector[p] * vector[p]
        step = max(np.int32(largest).view(np.float32) / LARGEST_CODE, np.sqrt(squares) / longest, SMALLEST_STEP)
        for p in range(size):
            code = np.rint(vector[p] / step)
            own[p] = np.int8(code)
            missed += (vector[p] - step * code) ** 2
        for pair in range(codes.shape[1]):
            codes[row // PANEL, pair, row % PANEL, 0] = own[2 * pair]
            codes[row // PANEL, pair, row % PANEL, 1] = own[2 * pair + 1]
        steps[row], errors[row], offsets[row] = step, np.sqrt(missed), np.int16(OFFSET * own.sum())
    return codes, steps, errors, offsets


@kernel
def scan_bytes(
    vector_bytes: tuple[Ints, Floats, Floats, Ints],
    words: Ints,
    query_steps: Floats,
    lengths: Floats,
    slack: Floats,
    queries: Floats,
    vectors: Floats,
    of_queries: Ints,
    of_vectors: Ints,
    rows: Ints,
    scores: Floats,
) -> int:
    """By Cauchy-Schwarz, the codes' score errs by at most `lengths[Q]` times the vector's error, plus `slack[Q]`.

    Returns how many vectors were done: it gives up where the scores lie so close that the bound excludes too few.
    """
    codes, steps, errors, offsets = vector_bytes
    products, allowed = np.empty((TILE, PANEL), np.int16), len(queries) * FREE_OFFERS * (scores.shape[1] + 10)
    for panel in range(len(codes)):
        first = panel * PANEL
        if allowed < 0:
            return first
        allowed += len(queries)  # for one vector of each panel
        own_steps, own_errors = steps[first : first + PANEL], errors[first : first + PANEL]
        own_offsets = offsets[first : first + PANEL]
        for tile in range(0, len(queries), TILE):
            multiply_bytes(codes, panel, words, tile, products)
            for q in range(tile, min(tile + TILE, len(queries))):
                least, reaching = np.float32(max(scores[q, -1] - slack[q], -3e38)), np.uint32(0)
                for n in range(PANEL):
                    product = np.float32(np.int16(products[q - tile, n] - own_offsets[n]))
                    bound = product * own_steps[n] * query_steps[q] + lengths[q] * own_errors[n]
                    reaching = np.uint32(reaching | (BITS[n] if bound >= least else np.uint32(0)))
                if not reaching:
                    continue
                for row in range(first, min(first + PANEL, len(vectors))):
                    if reaching & BITS[row - first]:
                        allowed -= 1
                        _offer(queries[q], vectors[row], row, of_queries[q], of_vectors[row], rows[q], scores[q])
    return len(vectors)


def as_words(codes: Ints) -> Ints:
    """[Q, pairs]: each pair of a query's codes, made positive and written twice, which a processor can broadcast."""
    pairs = (codes.transpose(0, 2, 1, 3).reshape(-1, codes.shape[1], 2) + OFFSET).astype(np.uint8)
    return np.ascontiguousarray(np.tile(pairs, 2)).view(np.int32).reshape(pairs.shape[:2])
