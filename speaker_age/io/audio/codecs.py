"""Writing audio in the codecs of telephones, messengers and recorders."""

import io
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError

AMR_MODES = (4.75, 5.15, 5.9, 6.7, 7.4, 7.95, 10.2, 12.2)  # kbit/s, in the order that sox numbers them
MP3_MODES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128)
MPEG_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)


class Codec(NamedTuple):
    extension: str
    library: str  # what writes the codec: "soundfile", "av", or the program "sox"
    encoder: str  # the codec's name in that library
    rates: Sequence[int] = ()  # the sample rates that it supports; empty means any
    kbps: float | None = None  # the default bit rate, if the codec has a choice
    modes: Sequence[float] = ()  # its bit rates in kbit/s, if it has a fixed set

    def nearest_kbps(self, wanted: float | None = None) -> float:
        """The codec's bit rate that is nearest to `wanted`, or its default. 0 if it has none and none is wanted."""
        kbps = min(wanted or self.kbps or 0, MOST_KBPS)
        return min(self.modes or [kbps], key=lambda mode: abs(mode - kbps))


CODECS = {
    "pcm": Codec("wav", "soundfile", "PCM_16"),
    "mulaw": Codec("wav", "soundfile", "ULAW", [8000]),
    "alaw": Codec("wav", "soundfile", "ALAW", [8000]),
    "gsm": Codec("wav", "soundfile", "GSM610", [8000]),
    "adpcm": Codec("wav", "soundfile", "IMA_ADPCM"),
    "g722": Codec("wav", "av", "g722", [16000]),
    "g726": Codec("wav", "av", "g726", [8000], 32, (16, 24, 32, 40)),
    "amr": Codec("amr", "sox", "amr-nb", [8000], 12.2, AMR_MODES),
    "opus": Codec("ogg", "av", "libopus", (8000, 12000, 16000, 24000, 48000), 24),
    "mp3": Codec("mp3", "av", "libmp3lame", MPEG_RATES, 24, MP3_MODES),
    "aac": Codec("m4a", "av", "aac", MPEG_RATES, 24),
}
CONTAINERS = {"m4a": "mp4"}  # where PyAV's name is not the extension
MOST_KBPS = 128  # for one channel of speech, no codec changes audibly above this
# How measure-quality and users name the same codecs, without hyphens, dots or underscores.
OTHER_NAMES = {
    "pcm": "wav flac alac float double shorten wavpack",
    "mulaw": "ulaw g711 g711u",
    "alaw": "g711a",
    "gsm": "gsmms gsm610",
    "adpcm": "imaadpcm msadpcm adpcmimawav adpcmms",
    "g722": "adpcmg722",
    "g726": "adpcmg726 g726le g72132",
    "amr": "amrnb",
    "aac": "m4a",
}
# Recorders and video files also use these transform codecs, which are not written here. AAC is of the same kind.
LIKE_AAC = ("vorbis", "wmav1", "wmav2", "wmapro", "mp2", "ac3", "eac3")


def known_codec(text: str) -> str | None:
    """The codec's name in CODECS, such as "mulaw" for "G.711", or None."""
    letters = "".join(filter(str.isalnum, text.lower()))
    return next((name for name in CODECS if letters in (name, *OTHER_NAMES.get(name, "").split())), None)


def parse_codec(text: str) -> str:
    if not (name := known_codec(text)):
        raise DataError(f"the codec {text[:80]!r} is not one that can be written: {', '.join(CODECS)}")
    return name


def write_coded(
    file: Path | IO[bytes],
    samples: Floats,
    rate: int,
    codec: str = "pcm",
    kbps: float | None = None,
    stored_rate: int | None = None,
) -> None:
    """Encode at the nearest sample rate and bit rate that the codec has. Audio above full scale is turned down."""
    import soxr

    chosen, wanted_rate = CODECS[codec], stored_rate or rate
    stored_rate = min(chosen.rates or [wanted_rate], key=lambda each: abs(each - wanted_rate))
    stored = soxr.resample(samples, rate, stored_rate).astype(np.float32)
    stored /= max(np.abs(stored).max() / 0.99, 1)
    encode = {"soundfile": _by_soundfile, "av": _by_av, "sox": _by_sox}[chosen.library]
    coded = encode(stored, stored_rate, chosen, chosen.nearest_kbps(kbps))
    file.write_bytes(coded) if isinstance(file, Path) else file.write(coded)


def _by_soundfile(samples: Floats, rate: int, codec: Codec, _kbps: float) -> bytes:
    import soundfile

    soundfile.write(file := io.BytesIO(), samples, rate, codec.encoder, format="WAV")
    return file.getvalue()


def _by_av(samples: Floats, rate: int, codec: Codec, kbps: float) -> bytes:
    import av

    file = io.BytesIO()
    # Without bitexact, each Ogg file gets a random serial number.
    with av.open(file, "w", CONTAINERS.get(codec.extension, codec.extension), {"fflags": "bitexact"}) as output:
        stream = output.add_stream(codec.encoder, rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if codec.kbps:
            stream.codec_context.bit_rate = round(1000 * kbps)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def _by_sox(samples: Floats, rate: int, codec: Codec, kbps: float) -> bytes:
    """PyAV's wheels have no encoder for AMR."""
    source = ["-t", "f32", "-r", str(rate), "-c", "1", "-"]
    command = ["sox", "--no-dither", *source, "-t", codec.encoder, "-C", str(codec.modes.index(kbps)), "-"]
    try:
        return subprocess.run(command, input=samples.tobytes(), capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        cause = error.stderr.decode(errors="replace").strip() if hasattr(error, "stderr") else "it is not installed"
        raise DataError(
            f"{codec.encoder} is written by the program sox, which failed: {cause}. On Debian, install sox and "
            "libsox-fmt-base, or else choose another codec, such as gsm"
        ) from None
