"""What makes casework refuse: recordings of another kind, and audio that comes twice."""

from dataclasses import replace

import numpy as np
import pytest
from sounds import by_telephone, speech

from speaker_age.frontend.bandwidth import BandMeter
from speaker_age.frontend.features import timed_features
from speaker_age.frontend.settings import FrontEnd
from speaker_age.systems.casework.case import CaseRecording, Speech
from speaker_age.systems.casework.domain import Spread, fit_domain
from speaker_age.systems.casework.profiles import Profile
from speaker_age.systems.casework.same_audio import fingerprint, shared_audio
from speaker_age.systems.extractors import CepstralExtractor


@pytest.mark.parametrize("count", [8, 80])
def test_a_spread_is_the_shrunk_mahalanobis_distance(count):
    rng = np.random.default_rng(0)
    rows, new = rng.normal(size=(count, 20)) @ rng.normal(size=(20, 20)), rng.normal(size=(5, 20))
    covariance = np.cov(rows.T)
    floor = 0.5 * np.trace(covariance) / 20
    expected = floor * np.einsum("up,pq,uq->u", new, np.linalg.inv(covariance + floor * np.eye(20)), new)
    np.testing.assert_allclose(Spread.of(rows, 0.5).squares(new), expected)


@pytest.mark.parametrize("pieces", [2, 20])
def test_a_gap_is_unbiased_at_any_length(pieces):
    rng, plain = np.random.default_rng(0), Spread(np.zeros(9), np.zeros((9, 1)))
    gaps = [plain.gap(rng.normal(1, 2, (pieces, 9)), rng.normal(0, 1, (3, 9))) for _ in range(1500)]
    assert np.mean(gaps) == pytest.approx(9, abs=1)


def profiles(rng, people, sessions, shift=0.0):
    voices = rng.normal(shift, 1, (people, 30)).repeat(sessions, axis=0)
    return [Profile([pieces], pieces) for pieces in voices[:, None] + rng.normal(0, 0.5, (len(voices), 2, 30))]


def test_a_domain_passes_new_people_of_its_kind_and_no_others():
    rng = np.random.default_rng(0)
    domain = fit_domain(profiles(rng, 60, 3), np.arange(60).repeat(3), np.arange(180), 1)
    new, others = profiles(rng, 200, 2), profiles(rng, 100, 1, shift=2)
    assert np.mean([domain.oddness(each) > domain.oddness_limit for each in new]) < 0.03
    assert np.mean([domain.oddness(each) > domain.oddness_limit for each in others]) > 0.95
    same, different = (
        np.mean(
            [domain.doubt(*pair) > domain.doubt_limit for pair in zip(new[first::2], new[first + 1 :: 2], strict=False)]
        )
        for first in (0, 1)
    )
    assert same < 0.1 and different > 0.95


def heard(spans, starts=(0.0,)):
    samples = np.concatenate(spans)
    recording = CaseRecording("known", "name", spans, 8000, 8000, starts)
    return Speech(
        recording, samples, 8000, 4000, *timed_features(samples, 8000, FrontEnd()), CepstralExtractor(FrontEnd(), None)
    )


def test_a_coded_excerpt_is_found_at_its_time_in_the_file_and_other_speech_is_not():
    first, second = np.array_split(speech(30), 2)
    whole = heard([first[:40000], first[40000:]], starts=(10.0, 100.0))
    excerpt = heard([np.r_[second[:32000], 0.2 * by_telephone(first[64037:104000])]])
    ((_, one, _, other),) = shared_audio([whole, excerpt])
    assert one - other == pytest.approx(100 + 3 - 4, abs=0.03)
    assert not list(shared_audio([whole, heard([second])]))


@pytest.mark.parametrize("gain", [1e-4, 30])
def test_a_fingerprint_and_a_bandwidth_do_not_depend_on_the_level(gain):
    original = heard([speech(3)])
    scaled = replace(original, samples=original.samples * np.float32(gain))
    np.testing.assert_allclose(fingerprint(scaled), fingerprint(original), atol=1e-3)
    meters = BandMeter(8000), BandMeter(8000)
    for meter, each in zip(meters, (original, scaled), strict=True):
        meter.add(each.samples)
    assert meters[0].hertz == meters[1].hertz


def test_the_bandwidth_is_that_of_the_sound_and_not_of_the_file():
    narrow, wide = BandMeter(16000), BandMeter(16000)
    narrow.add(samples := speech(2, 16000))
    wide.add(samples + np.random.default_rng(0).normal(0, 0.002, len(samples)).astype(np.float32))
    assert (narrow.hertz, wide.hertz) == pytest.approx((3900, 8000), abs=200)
