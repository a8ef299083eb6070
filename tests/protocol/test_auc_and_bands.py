import numpy as np
import pytest

from speaker_age.protocol.auc import auc, pairs_in_order
from speaker_age.protocol.bands import bands, parse_edges


def test_the_auc_counts_pairs_and_a_tie_counts_half():
    targets, nontargets = np.random.default_rng(0).normal([[1], [0]], size=(2, 50)).round(1)
    targets, nontargets = np.r_[targets, np.inf], np.r_[nontargets[:30], -np.inf]
    pairs = (np.sign(targets[:, None] - nontargets) + 1) / 2
    by_target, by_nontarget = pairs_in_order(targets, nontargets)
    assert by_target == pytest.approx(pairs.mean(axis=1)) and by_nontarget == pytest.approx(pairs.mean(axis=0))
    assert auc(targets, nontargets) == pytest.approx(pairs.mean())


@pytest.mark.parametrize("text", ["0,5", "5", " 0, 5.0"])
def test_the_first_band_starts_at_zero_whether_or_not_that_is_typed(text):
    found = {str(band): members.tolist() for band, members in bands(np.array([0, 5, np.nan]), parse_edges(text))}
    assert found == {"0-5": [True, False, False], "5+": [False, True, False]}


@pytest.mark.parametrize("text", ["", "5,1", "1,1", "-1,5", "nan", "1,nan,5", "1,inf", "1;5", "five"])
def test_bad_edges_are_refused(text):
    with pytest.raises(ValueError, match="not a rising list"):
        parse_edges(text)
