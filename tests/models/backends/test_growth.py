"""One person with thousands of recordings costs memory in proportion, and the same recordings are chosen."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest

from speaker_age.models.backends.training import METHODS, BackendSettings, train_backend
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.selection import Selection


def peak_bytes(count, method):
    rng = np.random.default_rng(0)
    utt2spk = {f"host-{take}": "host" for take in range(count)}
    utt2spk |= {f"guest{guest}-{take}": f"guest{guest}" for guest in range(5) for take in range(3)}
    data = DataDir(utt2spk, utt2date=dict(zip(utt2spk, rng.uniform(1980, 2020, len(utt2spk)).tolist(), strict=True)))
    vectors = rng.standard_normal((len(utt2spk), 8), np.float32)
    tracemalloc.start()
    try:
        train_backend(data, lambda names: vectors[data.recordings.rows(names)], BackendSettings(method, snorm=True))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", METHODS)
def test_memory_is_linear_in_one_persons_recordings(method):
    peak_bytes(10, method)  # which imports what the method needs
    assert peak_bytes(3000, method) < 3000 * 1000  # one number for each pair would be 24,000 bytes a recording


@pytest.mark.parametrize(("min_gap", "max_gap"), [(5, 10), (0, 2), (3, 3), (6, 4), (0.3, 7)])
def test_the_chain_is_the_best_of_all_subsets(min_gap, max_gap):
    selection, rng = Selection(min_gap=min_gap, max_gap=max_gap, max_recordings=4), np.random.default_rng(0)
    for _ in range(30):
        tenths = np.sort(rng.choice(np.arange(203, 600, rng.choice([1, 10])), 8, replace=False))
        ranked = [
            (-size, (gaps > 10 * max_gap).sum(), chain)
            for size in range(1, 5)
            for chain in combinations(range(8), size)
            if ((gaps := np.diff(tenths[list(chain)])) >= 10 * min_gap).all()
        ]
        assert tuple(selection.choose(tenths / 10)) == min(ranked)[2]
