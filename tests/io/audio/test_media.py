import contextlib
import os
import re
import socket
import struct
import subprocess
import sys
import threading

import av
import numpy as np
import pytest
import soundfile
from audio_files import cured, encode, fault, likeness, peak_bytes, read, voice
from input_files import noise, write_audio

from speaker_age import limits
from speaker_age.errors import DataError
from speaker_age.io.audio import sound, sound_files
from speaker_age.io.audio.spans import Span, check_spans, read_spans

STATE_THEIR_LENGTH = [
    ("a.m4a", "aac", {}),
    ("a.mp4", "aac", {"movflags": "faststart"}),
    ("a.3gp", "aac", {}),
    ("a.m4a", "alac", {"movflags": "faststart"}),
    ("a.webm", "libopus", {}),
    ("a.mka", "flac", {}),
    ("a.mp3", "libmp3lame", {}),
    ("a.wav", "libmp3lame", {}),
    ("a.opus", "libopus", {}),
    ("a.oga", "flac", {}),
]
STREAMS = [
    ("a.aac", "aac", {}),
    ("a.mp4", "aac", {"movflags": "frag_keyframe+empty_moov"}),
    ("a.webm", "libopus", {"live": "1"}),
    ("a.mp3", "libmp3lame", {"write_xing": "0"}),
    ("a.wma", "wmav2", {}),
    ("a.g722", "g722", {}),
]
VOICE = voice(rate=8000)


def seconds(path, rate=8000):
    """By decoding, with which a check of the headers must agree."""
    samples = read(path, rate)
    assert not isinstance(samples, DataError), samples
    assert check_spans([Span(str(path))], rate) == [pytest.approx(len(samples) / rate, abs=0.1)]
    return len(samples) / rate


def joined(path, *parts):
    path.write_bytes(b"".join(part if isinstance(part, bytes) else part.read_bytes() for part in parts))
    return path


def picture_tag(size):
    content = b"APIC" + struct.pack(">I", size) + bytes(2) + np.random.default_rng(0).bytes(size)
    return b"ID3\3\0\0" + bytes(len(content) >> shift & 127 for shift in (21, 14, 7, 0)) + content


@pytest.mark.parametrize(("name", "codec", "options"), STATE_THEIR_LENGTH + STREAMS)
def test_formats_are_read_whole_and_in_segments(tmp_path, monkeypatch, name, codec, options):
    path = encode(tmp_path / name, codec, **options)
    path = path if codec == "g722" else path.rename(tmp_path / "no suffix")
    whole = read(path, 16000)
    assert seconds(path) == pytest.approx(4, abs=0.15) and likeness(whole, voice()) > 0.95
    monkeypatch.setattr(sound, "BLOCK_SAMPLES", 5000)
    late, early, past = read_spans([Span(str(path), *times) for times in [(3, 3.5), (0.25, 3.25), (5, 6)]], 16000)
    np.testing.assert_allclose(np.r_[late, early], np.r_[whole[48000:56000], whole[4000:52000]], atol=1e-6)
    assert "no segment from 5 s" in str(past)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.mp3", "libmp3lame"), ("a.opus", "libopus")])
def test_channels_and_times_are_the_original_ones(tmp_path, name, codec):
    sides = voice(seed=1), voice(seed=2)
    path = encode(tmp_path / name, codec, np.c_[sides])
    if name == "a.mp3":  # the encoder in PyAV 19 understates its delay in the header
        soundfile.write(path, np.c_[sides], 16000)
    assert "channels differ" in fault(path)
    for channel, side in zip("AB", sides, strict=True):
        assert np.corrcoef(read(path, 16000, 1, 3, channel=channel), side[16000:48000])[0, 1] > 0.95


@pytest.mark.parametrize(("name", "codec", "options"), STATE_THEIR_LENGTH)
def test_a_cut_off_file_is_named(tmp_path, name, codec, options):
    path = encode(tmp_path / name, codec, **options)
    joined(path, path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "truncated" in fault(path)
    assert "truncated" in str(check_spans([Span(str(path))], 8000)[0])


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.mp3", "libmp3lame"), ("a.ogg", "libopus")])
def test_damage_in_the_middle_is_named(tmp_path, name, codec):
    content = encode(tmp_path / name, codec).read_bytes()
    damage = np.random.default_rng(0).bytes(3000)
    assert "damaged" in fault(joined(tmp_path / name, content[:9000], damage, content[12000:]))


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.mka", "flac"), ("a.wav", "libmp3lame")])
def test_tags_need_not_be_utf8(tmp_path, name, codec):
    content = encode(tmp_path / name, codec, voice(1)).read_bytes()
    assert b"Lavf" in content
    assert seconds(joined(tmp_path / name, content.replace(b"Lavf", b"L\xe4\xffv"))) == pytest.approx(1, abs=0.15)


def test_a_lost_ogg_page_is_named(tmp_path):
    pages = encode(tmp_path / "a.opus", "libopus").read_bytes().split(b"OggS")
    assert seconds(joined(tmp_path / "stopped", b"OggS".join(pages[:5]))) == pytest.approx(2, abs=0.1)
    assert "pages are missing" in fault(joined(tmp_path / "lost", b"OggS".join(pages[:4] + pages[5:])))


def test_two_tracks_are_named_with_a_cure(tmp_path):
    message = fault(encode(tmp_path / "a.mka", "flac", tracks=2))
    assert "2 audio tracks" in message
    assert seconds(cured(message)) == 4


@pytest.mark.parametrize(
    ("name", "length"),
    [
        ("vbr-no-xing.mp3", 28),
        ("starts-mid-frame.mp3", 28.8),
        *[(name, 30) for name in ("joined.mp3", "chained.ogg", "vbr-silent-start.mp3", "cover-art.mp3")],
        *[(name, 30) for name in ("mp3-inside.wav", "no-end-of-stream.opus", "trailing-tag.ogg")],
    ],
)
def test_files_whose_headers_mislead(test_data, name, length):
    assert seconds(test_data / "audio-samples/misread" / name) == pytest.approx(length, abs=0.15)


def test_mp3_with_pictures_joins_and_a_ragged_start(tmp_path):
    one = encode(tmp_path / "a.mp3", "libmp3lame", id3v2_version="0")
    other = encode(tmp_path / "b.mp3", "libmp3lame", np.c_[voice(rate=44100), voice(rate=44100)], 44100)
    for parts, length in [
        ((picture_tag(2_000_000), one), 4),
        ((one, b"TAG" + bytes(125), picture_tag(50_000), one, b"APETAGEX" + bytes(200)), 8),
        ((one, other), 8),
        ((other, one), 8),
        ((one.read_bytes()[1001:],), 3.9),
    ]:
        assert seconds(joined(tmp_path / "joined", *parts), 16000) == pytest.approx(length, abs=0.25)
    assert "sampled at 16000 Hz" in fault(joined(tmp_path / "joined", other, one), rate=22050)


def test_a_chained_ogg_may_change_rate_and_codec(tmp_path):
    first = write_audio(tmp_path / "a.ogg", voice(rate=22050), 22050)
    path = joined(tmp_path / "chain", first, first, b"TAG" + bytes(125), encode(tmp_path / "a.opus", "libopus"))
    assert seconds(path) == pytest.approx(12, abs=0.01)
    assert likeness(read(path, start=8), VOICE) > 0.95


def test_opus_has_the_rate_that_was_recorded(tmp_path):
    path, rates = encode(tmp_path / "a.opus", "libopus", rate=8000), {}
    assert "sampled at 8000 Hz" in fault(path, rate=16000)
    assert len(read(path, 16000, lowest_rate=8000, source_rates=rates)) == 64000 and rates == {str(path): 8000}


def test_the_opus_corpora_are_read_as_libsndfile_reads_them(test_data):
    for path in sorted((test_data / "corpora/LibriSpeech/train-clean-5").glob("*/*/*-0000.opus"))[:3]:
        ours, theirs = read(path, 16000), soundfile.read(path)[0]
        assert len(ours) == len(theirs) and np.corrcoef(ours, theirs)[0, 1] > 0.99


@pytest.mark.parametrize(("name", "subtype"), [("a.ulaw", "ULAW"), ("a.ALAW", "ALAW"), ("a.gsm", "GSM610")])
def test_raw_telephone_audio(tmp_path, name, subtype):
    path = write_audio(tmp_path / name, np.r_[np.zeros(160), VOICE], format="RAW", subtype=subtype)
    assert seconds(path) == 4.02 and likeness(read(path), VOICE) > 0.95
    np.testing.assert_array_equal(read(write_audio(path, format="WAV")), noise())  # a header overrules the suffix


@pytest.mark.parametrize(
    ("magic", "rate", "speech", "pause"),
    [
        (b"#!AMR\n", 8000, b"\x3c" + b"U" * 31, b"\x44" + bytes(5)),
        (b"#!AMR-WB\n", 16000, b"\x14" + b"U" * 32, b"\x4c" + bytes(5)),
    ],
)
def test_amr_keeps_its_pauses(tmp_path, magic, rate, speech, pause):
    samples = read(joined(tmp_path / "a", magic, speech * 50, pause, b"\x7c" * 49, speech * 50), rate).reshape(3, rate)
    assert list(samples.any(axis=1)) == [True, False, True]


def crc(content, bits, polynomial):
    value = 0
    for byte in content:
        value ^= byte << bits - 8
        for _ in range(8):
            value = (value << 1 ^ polynomial * (value >> bits - 1)) % (1 << bits)
    return value.to_bytes(bits // 8)


@pytest.mark.parametrize(("bits", "code"), [(12, 2), (20, 5)])
def test_flac_of_unusual_depth(tmp_path, bits, code):
    """No encoder at hand writes these, so the frames are made here, verbatim (RFC 9639)."""
    values = np.random.default_rng(0).integers(-(1 << bits - 1), 1 << bits - 1, (20, 256))
    frames = []
    for number, row in enumerate(values.tolist()):
        header = bytes([0xFF, 0xF8, 0x84, code << 1, number])
        body = int("".join(f"{value % (1 << bits):0{bits}b}" for value in row), 2).to_bytes(32 * bits)
        frame = header + crc(header, 8, 7) + b"\2" + body
        frames.append(frame + crc(frame, 16, 0x8005))
    info = b"fLaC\x80\0\0\x22\1\0\1\0" + bytes(6) + (8000 << 44 | bits - 1 << 36 | values.size).to_bytes(8) + bytes(16)
    np.testing.assert_array_equal(read(joined(tmp_path / "a", info, *frames)), values.ravel() / 2 ** (bits - 1))
    assert "truncated" in fault(joined(tmp_path / "a", info, *frames[:12]))


def test_a_long_m4a_is_held_once_and_has_a_limit(tmp_path, monkeypatch):
    path = encode(tmp_path / "a.m4a", "aac", voice(4.096), repeats=150)
    samples, peak = peak_bytes(lambda: read(path))
    assert len(samples) == pytest.approx(8000 * 4.096 * 150, rel=0.001)
    assert peak < 1.15 * samples.nbytes + 6e6
    assert peak_bytes(lambda: read(path, start=600, end=601))[1] < 6e6
    monkeypatch.setattr(limits, "MAX_RECORDING_HOURS", 0.01)
    assert "limit is 0.01 hours" in fault(path)


def test_damaged_files_give_samples_or_a_message(tmp_path):
    rng = np.random.default_rng(0)
    for name, codec, options in STATE_THEIR_LENGTH + STREAMS:
        whole = np.fromfile(encode(tmp_path / name, codec, voice(0.5), **options), np.uint8)
        for reach in [100, 700, len(whole)] * 4:
            content = whole.copy()
            content[rng.integers(0, reach, 4)] = rng.integers(0, 256, 4)
            result = read(joined(tmp_path / name, content.tobytes()))
            assert isinstance(result, DataError) or np.isfinite(result).all()


def test_plain_files_do_not_load_the_decoder(tmp_path):
    code = (
        "import sys; from speaker_age.io.audio.spans import *;"
        "print([len(*read_spans([Span(path)], 8000)) for path in sys.argv[1:]], 'av' in sys.modules)"
    )
    paths = [write_audio(tmp_path / name) for name in ("a.wav", "a.flac", "a.nist")]
    assert subprocess.check_output([sys.executable, "-c", code, *paths], text=True) == "[8000, 8000, 8000] False\n"


@pytest.fixture
def bait(tmp_path, monkeypatch):
    """A named pipe, a loopback address, and a list that grows when either is opened."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    pipe, opened, over = tmp_path / "bait.aac", [], threading.Event()
    os.mkfifo(pipe)

    def watch():
        while not over.wait(0.002):
            for name, answer in [
                ("address", lambda: listener.accept()[0].detach()),
                ("file", lambda: os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)),  # fails unless a reader waits
            ]:
                try:
                    descriptor = answer()
                except OSError:
                    continue
                opened.append(name)
                os.close(descriptor)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        (watcher := threading.Thread(target=watch)).start()
        yield pipe, listener.getsockname()[1], opened
        over.set()
        watcher.join()


def with_reference(path, target):
    """A QuickTime file whose samples are said to lie in `target`, by an alias record."""
    content = encode(path, "aac").read_bytes()
    location = b"volume:" + os.fsencode(target).replace(b"/", b":")[1:] + b"\0"
    record = bytes(10) + b"\6volume".ljust(28, b"\0") + bytes(12) + b"\x08bait.aac".ljust(64, b"\0") + bytes(16)
    record += struct.pack(">hh16xhh", 1, 1, 2, len(location)) + location + bytes(len(location) % 2) + b"\xff\xff\0\0"
    entry = content.index(b"dref", content.index(b"moov")) + 12
    grown = bytearray(
        content[:entry] + struct.pack(">I4sI", 12 + len(record), b"alis", 0) + record + content[entry + 12 :]
    )
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        at = content.rindex(box, 0, entry) - 4
        grown[at : at + 4] = (int.from_bytes(content[at : at + 4]) + len(record)).to_bytes(4)
    return joined(path, bytes(grown))


def hostile_files(folder, pipe, port):
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"
    dash = (
        '<?xml version="1.0"?><MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" type="static"><Period>'
        '<AdaptationSet mimeType="audio/mp4"><Representation id="1"><BaseURL>{}</BaseURL></Representation>'
        "</AdaptationSet></Period></MPD>"
    )
    texts = [("sdp", f"v=0\no=- 0 0 IN IP4 127.0.0.1\ns=a\nc=IN IP4 127.0.0.1\nt=0 0\nm=audio {port} RTP/AVP 0\n")]
    for target in (pipe.name, pipe, f"http://127.0.0.1:{port}/a.aac"):
        texts += [("m3u8", hls.format(target)), ("mpd", dash.format(target))]
        texts += [("ffconcat", f"ffconcat version 1.0\nfile '{target}'\n")]
    for number, (suffix, text) in enumerate(texts):
        yield joined(folder / f"{number}.{suffix}", text.encode())
        yield joined(folder / f"{number}.mp3", text.encode())
    yield with_reference(folder / "a.mov", pipe)


def test_the_bait_catches_a_decoder_left_to_itself(tmp_path, bait):
    pipe, port, opened = bait
    files = list(hostile_files(tmp_path, pipe, port))
    for name, expected in [("1.m3u8", "file"), ("3.ffconcat", "file"), ("7.m3u8", "address"), ("a.mov", "file")]:
        assert tmp_path / name in files
        opened.clear()
        options = {"protocol_whitelist": "file,http,tcp"} | ({"enable_drefs": "1"} if name == "a.mov" else {})
        with contextlib.suppress(av.FFmpegError):
            av.open(tmp_path / name, container_options=options).close()
        assert expected in opened, name


def test_a_playlist_or_a_reference_opens_nothing(tmp_path, bait, monkeypatch):
    pipe, port, opened = bait
    for path in hostile_files(tmp_path, pipe, port):
        assert ("playlist" if path.suffix != ".mov" else "another file") in fault(path)
        with monkeypatch.context() as patch:  # the decoder refuses it too
            patch.setattr(sound_files, "PLAYLIST", re.compile(b"(?!)"))
            fault(path)
    assert not opened
