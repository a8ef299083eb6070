"""Degradations of known size, for benchmarks to import.

Each takes mono samples and returns float32 samples at the same rate, and of the same length unless it is `excerpt`.
Whatever is random comes from the generator that is passed in. In the order in which they happen to a real recording:

    random = np.random.default_rng(1)
    samples = spoiling.read(path, 16000)
    samples = spoiling.in_room(samples, 16000, 0.6, random)
    samples = spoiling.with_noise(samples, 16000, 15, random)
    samples = spoiling.band_limited(samples, 16000, 3400, low=300)
    spoiling.write(Path("old.mp3"), samples, 16000, "mp3", kbps=24, stored_rate=11025)
"""

import io
from pathlib import Path
from typing import IO, NamedTuple

import av
import numpy as np
import soundfile
import soxr
from scipy import fft, signal

from speaker_age.arrays import Floats
from speaker_age.io.audio.spans import Span
from speaker_age.io.audio.utterances import read_span
from speaker_age.simulate.ageing import tilt_gain
from speaker_age.simulate.channel import room_response

ACTIVE_RANGE_DB = 30  # below the loudest twentieth of the frames
EDGE_HERTZ = 200  # the width of a band's edge
STOP_DB = 90


class Codec(NamedTuple):
    container: str
    encoder: str  # PyAV's name for it or, in a WAV, libsndfile's
    rate: int | None = None  # where the codec has only one


CODECS = {
    "pcm": Codec("wav", "PCM_16"),
    "mulaw": Codec("wav", "ULAW", 8000),
    "alaw": Codec("wav", "ALAW", 8000),
    "gsm": Codec("wav", "GSM610", 8000),
    "mp3": Codec("mp3", "libmp3lame"),
    "opus": Codec("ogg", "libopus"),
    "aac": Codec("mp4", "aac"),
}


def read(path: Path, rate: int) -> Floats:
    return read_span(Span(str(path.absolute())), rate, lowest_rate=8000)


def active_power(samples: Floats, rate: int) -> float:
    """The mean power of clean speech, without its pauses."""
    size = rate // 50
    powers = samples[: len(samples) // size * size].reshape(-1, size).var(axis=1)
    return float(powers[powers > np.quantile(powers, 0.95) * 10 ** (-ACTIVE_RANGE_DB / 10)].mean())


def band_limited(samples: Floats, rate: int, high: float, low: float = 0, order: int | None = None) -> Floats:
    """Between two frequencies. The edges are steep, as a resampler's, or else those of a Butterworth filter."""
    edges, kind = ([low, high], "bandpass") if low else (high, "lowpass")
    if order:
        return signal.sosfilt(signal.butter(order, edges, kind, fs=rate, output="sos"), samples).astype(np.float32)
    length, beta = signal.kaiserord(STOP_DB, EDGE_HERTZ / (rate / 2))
    taps = signal.firwin(length | 1, edges, window=("kaiser", beta), pass_zero=kind, fs=rate)
    return signal.oaconvolve(samples, taps.astype(np.float32), "same")


def with_noise(
    samples: Floats, rate: int, snr: float, random: np.random.Generator, noise: Floats | None = None, tilt: float = 0
) -> Floats:
    """With noise `snr` dB below the active speech.

    The noise is a recording at the same rate, looped from a random start. Without one it is Gaussian, and changes by
    `tilt` dB per octave: 0 is hiss, and -6 is a rumble.
    """
    if noise is None:
        size = fft.next_fast_len(len(samples), real=True)
        white = fft.rfft(random.standard_normal(size, np.float32))
        noise = fft.irfft(white * tilt_gain(fft.rfftfreq(size, 1 / rate), tilt), size)
    noise = np.resize(np.roll(noise, random.integers(len(noise))), len(samples))
    gain = np.sqrt(active_power(samples, rate) / noise.var()) * 10 ** (-snr / 20)
    return (samples + gain * noise).astype(np.float32)


def in_room(samples: Floats, rate: int, rt60: float, random: np.random.Generator, direct_db: float = 0) -> Floats:
    """At the same power, in a room whose sound falls by 60 dB in `rt60` seconds and is `direct_db` below the voice."""
    response = room_response(random.standard_normal(round(rt60 * rate)), rate, rt60, direct_db)
    heard = signal.oaconvolve(samples, response.astype(np.float32))[: len(samples)]
    return heard * (samples.std() / heard.std())


def clipped(samples: Floats, share: float) -> Floats:
    """With this share of all the samples cut off, at the same height on both sides."""
    height = np.float32(np.quantile(np.abs(samples), 1 - share))
    return np.clip(samples, -height, height)


def amplified(samples: Floats, decibels: float) -> Floats:
    return samples * np.float32(10 ** (decibels / 20))


def excerpt(samples: Floats, rate: int, seconds: float, random: np.random.Generator) -> Floats:
    """From a random start. A shorter recording is returned whole."""
    length = round(seconds * rate)
    start = random.integers(max(len(samples) - length, 0) + 1)
    return samples[start : start + length]


def write(
    file: Path | IO[bytes],
    samples: Floats,
    rate: int,
    codec: str = "pcm",
    kbps: float = 24,
    stored_rate: int | None = None,
) -> None:
    """A file in one of CODECS. `kbps` is for MP3, Opus and AAC. Audio above full scale is turned down."""
    container, encoder, own_rate = CODECS[codec]
    stored_rate = own_rate or stored_rate or rate
    stored = soxr.resample(samples, rate, stored_rate).astype(np.float32)
    stored /= max(np.abs(stored).max() / 0.99, 1)
    if container == "wav":
        soundfile.write(file, stored, stored_rate, encoder, format="WAV")
        return
    with av.open(file, "w", container) as output:
        stream = output.add_stream(encoder, stored_rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = round(1000 * kbps)
        frame = av.AudioFrame.from_ndarray(stored[None], "flt", "mono")
        frame.rate, frame.pts = stored_rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])


def coded(samples: Floats, rate: int, codec: str, kbps: float = 24, stored_rate: int | None = None) -> Floats:
    """As `write` stores them, decoded again: an earlier coding, which the next file's header will not show."""
    file = io.BytesIO()
    write(file, samples, rate, codec, kbps, stored_rate)
    file.seek(0)
    with av.open(file, "r") as container:
        to_floats = av.AudioResampler("flt", "mono")
        frames = [converted for frame in container.decode(audio=0) for converted in to_floats.resample(frame)]
    decoded = soxr.resample(np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].rate, rate)
    return np.pad(decoded, (0, max(len(samples) - len(decoded), 0)))[: len(samples)]
