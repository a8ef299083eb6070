"""Making compressed audio, and reading it as the toolkit does."""

import shlex
import shutil
import subprocess
import tracemalloc

import av
import numpy as np
import pytest

from speaker_age.errors import DataError
from speaker_age.io.audio.spans import Span, read_spans


def voice(seconds=4.0, rate=16000, seed=0):
    """Synthetic syllables: a gliding tone, which any codec keeps, in bursts of random loudness."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    knots = np.arange(0, seconds + 1, 0.15)
    loudness, pitch = (np.interp(time, knots, rng.random(200)[: len(knots)] ** power) for power in (3, 1))
    return (0.4 * loudness * np.sin(2 * np.pi * np.cumsum(200 + 600 * pitch) / rate)).astype(np.float32)


def encode(path, codec, samples=None, rate=16000, format=None, tracks=1, repeats=1, **options):
    """`samples` is [samples] or [samples, 2]; `repeats` writes the same packets again, for a long file made quickly."""
    rows = np.atleast_2d((voice(rate=rate) if samples is None else samples).T).astype(np.float32, order="C")
    layout = "mono" if len(rows) == 1 else "stereo"
    with av.open(str(path), "w", format, options=options) as container:
        streams = [container.add_stream(codec, rate, {"strict": "-2"}, layout=layout) for _ in range(tracks)]
        for stream in streams:
            stream.codec_context.bit_rate = 48000 * len(rows)
            frame = av.AudioFrame.from_ndarray(rows, "fltp", layout)
            frame.rate, frame.pts = rate, 0
            packets = [*stream.encode(frame), *stream.encode(None)]
            for repeat in range(repeats):
                for packet in packets[bool(repeat) :]:
                    copy = av.Packet(bytes(packet)) if repeats > 1 else packet
                    copy.stream, copy.time_base, copy.duration = stream, packet.time_base, packet.duration
                    copy.pts = copy.dts = packet.pts + repeat * rows.shape[1]
                    container.mux(copy)
    return path


def likeness(samples, original):
    """Their correlation, at the best of the delays that a codec may add."""
    size = 2 * max(len(samples), len(original))
    lagged = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(original, size).conj())
    return lagged.max() / np.linalg.norm(samples) / np.linalg.norm(original)


def cured(message):
    """The file that the ffmpeg command at the end of a message makes."""
    if not shutil.which("ffmpeg"):
        pytest.skip("the cure needs the ffmpeg program")
    command = shlex.split(message[message.rindex(": ffmpeg ") + 2 :])
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return command[-1]


def read(source, rate=8000, start=0.0, end=None, **options):
    (result,) = read_spans([Span(str(source), start, end)], rate, **options)
    return result


def fault(source, **options):
    result = read(source, **options)
    assert isinstance(result, DataError), f"{source} was read"
    assert str(source) in str(result)
    return str(result)


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def restamped(source, new_time, picture_from=None, tracks=1, **options):
    """A copy whose packet at t seconds is stamped new_time(t), or is left out where that is None.

    With `picture_from` it is a video, whose picture starts at that time.
    """
    path = source.with_stem(f"{source.stem}-restamped")
    with av.open(str(source)) as original, av.open(str(path), "w", options=options) as copy:
        streams = [copy.add_stream_from_template(original.streams[0]) for _ in range(tracks)]
        if picture_from is not None:
            codec = {".webm": "libvpx", ".flv": "flv"}.get(path.suffix, "mpeg4")
            video = copy.add_stream(codec, 10, width=16, height=16)
            for tenth in range(5):
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                frame.pts = round(10 * picture_from) + tenth
                copy.mux(video.encode(frame))
            copy.mux(video.encode(None))
        start = original.streams[0].start_time
        for packet in original.demux():
            if packet.size and (time := new_time(float((packet.pts - start) * packet.time_base))) is not None:
                for stream in streams:
                    moved = av.Packet(bytes(packet))
                    moved.stream, moved.time_base, moved.duration = stream, packet.time_base, packet.duration
                    moved.pts = moved.dts = round(time / packet.time_base)
                    moved.is_keyframe = True
                    copy.mux(moved)
    return path
