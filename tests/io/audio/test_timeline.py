"""A time in a file is the time that a player shows."""

import shutil
import subprocess

import av
import numpy as np
import pytest
from audio_files import cured, encode, fault, peak_bytes, read, restamped, voice

from speaker_age.errors import DataError
from speaker_age.io.audio import timeline
from speaker_age.io.audio.spans import Span, check_spans
from speaker_age.io.audio.timeline import as_played

RATE = 16000
VOICE = voice()
VIDEOS = [("a.mp4", "aac"), ("a.3gp", "aac"), ("a.mov", "alac"), ("a.mkv", "flac"), ("a.webm", "libopus")]
VIDEOS += [("a.ts", "aac"), ("a.flv", "aac"), ("a.asf", "wmav2")]
SOUNDS = [("a.m4a", "aac"), ("a.mka", "flac"), ("a.webm", "libopus"), ("a.opus", "libopus"), ("a.wma", "wmav2")]
CODEC_DELAY = 0.07  # at most; some containers don't state it


def played(path):
    """The samples, with whose number a check of the headers must agree."""
    samples = read(path, RATE)
    assert not isinstance(samples, DataError), samples
    assert check_spans([Span(str(path))], RATE) == [pytest.approx(len(samples) / RATE, abs=0.07)]
    return samples


def time_of(second, samples):
    """When the half second of VOICE that starts at `second` is heard."""
    piece = VOICE[round(second * RATE) :][: RATE // 2]
    return np.fft.irfft(np.fft.rfft(samples) * np.fft.rfft(piece, len(samples)).conj()).argmax() / RATE


def paused(time):
    return time + 3 * (time >= 2)


@pytest.mark.parametrize(("name", "codec"), VIDEOS)
@pytest.mark.parametrize("clock", [0, 100])
def test_a_video_whose_sound_starts_late(tmp_path, name, codec, clock):
    path = restamped(encode(tmp_path / name, codec), lambda time: clock + 10 + time, picture_from=clock)
    samples = played(path)
    assert time_of(1, samples) == pytest.approx(11, abs=CODEC_DELAY) and not samples[: 9 * RATE].any()
    if not clock or name in ("a.ts", "a.flv", "a.asf"):  # in the others, players disagree on a late start
        np.testing.assert_allclose(read(path, RATE, 11, 12), samples[11 * RATE : 12 * RATE], atol=1e-3)


@pytest.mark.parametrize(("name", "codec"), SOUNDS)
def test_a_gap_is_silent(tmp_path, name, codec):
    samples = played(restamped(encode(tmp_path / name, codec), paused))
    assert [time_of(second, samples) for second in (1, 3.3)] == pytest.approx([1, 6.3], abs=CODEC_DELAY)
    assert not samples[round(3.2 * RATE) : round(4.8 * RATE)].any()


@pytest.mark.parametrize(("name", "codec"), SOUNDS)
def test_a_file_of_only_sound_starts_at_its_first_sample(tmp_path, name, codec):
    samples = played(restamped(encode(tmp_path / name, codec), lambda time: 7200 + time))
    assert time_of(1, samples) == pytest.approx(1, abs=CODEC_DELAY)


@pytest.mark.parametrize(("name", "codec"), SOUNDS[:3])
def test_times_in_a_file_that_starts_late_are_named_with_a_cure(tmp_path, name, codec):
    path = restamped(encode(tmp_path / name, codec), lambda time: 10 + paused(time))
    message = str(read(path, RATE, 1, 2))
    assert "could mean two places" in message and str(check_spans([Span(str(path), 1, 2)], RATE)[0]) == message
    assert time_of(3.3, read(cured(message), RATE, 6, 7)) == pytest.approx(0.3, abs=CODEC_DELAY)


def test_packets_without_a_duration_are_not_taken_for_a_cut(tmp_path):
    path = encode(tmp_path / "a.mka", "alac", voice(20, 8000), 8000)
    np.testing.assert_allclose(read(path, 8000), voice(20, 8000), atol=1e-4)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert "truncated" in str(read(path, 8000))


def test_sound_before_the_picture_is_kept(tmp_path):
    np.testing.assert_allclose(played(restamped(encode(tmp_path / "a.mkv", "flac"), float, 2)), VOICE, atol=1e-4)


def test_an_edit_list_hides_the_start(tmp_path):
    samples = played(restamped(encode(tmp_path / "a.m4a", "aac"), lambda time: time - 1.5))
    assert time_of(2, samples) == pytest.approx(0.5, abs=0.001)


def test_lost_packets_leave_the_later_times_alone(tmp_path):
    """Each is shorter than the tolerance, but they add up."""
    path = restamped(encode(tmp_path / "a.webm", "libopus"), lambda t: None if t < 2.5 and t % 0.2 > 0.15 else t)
    assert time_of(3.3, played(path)) == pytest.approx(3.3, abs=timeline.TOLERANCE_SECONDS)


def test_each_link_of_a_chained_ogg_has_its_own_clock(tmp_path):
    first = restamped(encode(tmp_path / "a.opus", "libopus", voice(seed=1)), paused)
    second = restamped(encode(tmp_path / "b.oga", "flac"), lambda time: 7200 + time)  # as in a captured broadcast
    (tmp_path / "chain").write_bytes(first.read_bytes() + second.read_bytes())
    assert time_of(1, played(tmp_path / "chain")) == pytest.approx(8, abs=0.02)


def test_an_overlap_is_dropped(tmp_path):
    path = restamped(encode(tmp_path / "a.webm", "libopus"), lambda time: min(time, max(time - 0.5, 2)))
    assert time_of(3.3, played(path)) == pytest.approx(2.8, abs=timeline.TOLERANCE_SECONDS)


@pytest.mark.parametrize("rate", [11025, 44100])
def test_rounded_timestamps_change_no_sample(tmp_path, rate):
    original = voice(20, rate)
    np.testing.assert_allclose(read(encode(tmp_path / "a.mka", "flac", original, rate), rate), original, atol=1e-4)


@pytest.mark.parametrize("error", [-1e6, -0.5, 0.5, 1e6])
def test_a_few_wrong_timestamps_change_no_sample(error):
    frames = [av.AudioFrame("flt", "mono", 20) for _ in range(100)]
    for number, frame in enumerate(frames):
        frame.rate, frame.pts = 1000, round(20 * number + 1000 * error * (number in (30, 31, 60)))
    assert list(as_played(iter(frames), "matroska", 0.001, 0.0)) == frames


@pytest.mark.parametrize(("name", "codec"), SOUNDS[:2])
def test_a_wild_jump_is_named_with_a_cure(tmp_path, name, codec):
    path = restamped(encode(tmp_path / name, codec), lambda time: time + 20000 * (time >= 2))
    message, peak = peak_bytes(lambda: fault(path))
    assert "timestamps jump ahead by 20000" in message and peak < 5e6
    assert len(played(cured(message))) / RATE == pytest.approx(4, abs=0.1)


def test_a_span_after_a_long_gap_takes_little_memory(tmp_path):
    path = restamped(encode(tmp_path / "a.mka", "flac"), lambda time: time + 1000 * (time >= 2))
    samples, peak = peak_bytes(lambda: read(path, RATE, 1003, 1004))
    assert time_of(3.3, samples) == pytest.approx(0.3, abs=0.002) and peak < 6e6


def test_joined_files_count_on_or_are_named(tmp_path):
    def twice(path):
        path.write_bytes(2 * path.read_bytes())
        return path

    assert "timestamps jump back by 4" in fault(twice(encode(tmp_path / "a.webm", "libopus")))
    assert "timestamps jump back by 4" in fault(twice(restamped(encode(tmp_path / "a.ts", "aac"), float, 0)))
    assert len(played(twice(tmp_path / "a.ts"))) / RATE == pytest.approx(8, abs=0.3)


def test_the_cure_for_two_tracks_keeps_the_times(tmp_path):
    path = restamped(encode(tmp_path / "a.mkv", "flac"), lambda time: 10 + paused(time), picture_from=0, tracks=2)
    assert time_of(3.3, played(cured(fault(path)))) == pytest.approx(16.3, abs=0.01)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize(("name", "codec"), VIDEOS[:5])
def test_times_agree_with_ffmpeg(tmp_path, name, codec):
    path = restamped(encode(tmp_path / name, codec), lambda time: 1.5 + paused(time), picture_from=0)
    command = ["ffmpeg", "-nostdin", "-i", path, "-af", f"aresample={RATE}:async=1:first_pts=0", "-f", "f32le", "-"]
    theirs, ours = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, "f4"), played(path)
    for second in (1, 3.3):
        assert time_of(second, ours) == pytest.approx(time_of(second, theirs), abs=0.01)
