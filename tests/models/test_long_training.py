import numpy as np
import pytest

from speaker_age.io.formats.kaldi import ark_entry
from speaker_age.io.kinds import features
from speaker_age.models import long_training


@pytest.mark.parametrize("large_from", [10**9, 1], ids=["scattered", "in runs"])
def test_a_sample_is_seeded_even_and_of_the_size_asked(run, tmp_path, monkeypatch, large_from):
    monkeypatch.setattr(long_training, "LARGE_SAMPLE", large_from)
    monkeypatch.setattr(long_training, "BLOCK_FRAMES", 100)
    numbered = np.arange(3000.0).reshape(3, 1000, 1)
    (tmp_path / "ark").write_bytes(b"".join(map(ark_entry, "abc", numbered)))
    run("import-feats", tmp_path / "ark", tmp_path / "feats")
    archive = features.Features(tmp_path / "feats")
    first, again, other = (np.concatenate(list(archive.stream([0, 2]).sample(200, seed))).ravel() for seed in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()
    assert np.bincount(np.unique(first).astype(int) // 100).tolist() == [10] * 10 + [0] * 10 + [10] * 10
