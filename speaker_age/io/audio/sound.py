"""What every decoder gives, and the checks that they share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from speaker_age import limits
from speaker_age.arrays import Floats
from speaker_age.errors import DataError

BLOCK_SAMPLES = 1 << 18
KEEP_TIMES = "-af aresample=async=1:first_pts=0"  # makes the ffmpeg program fill gaps with silence


class UnknownFormat(DataError):
    """One decoder cannot open the file. Another may."""


class NeedsConverting(DataError):
    """The ffmpeg program can convert the file to a readable one. `before` and `after` are its options around `-i`."""

    def __init__(self, message: str, before: str = "", after: str = "") -> None:
        super().__init__(message)
        self.before, self.after = before.split(), after.split()


class Coding(NamedTuple):
    codec: str  # in lower case, such as pcm, flac, mulaw or mp3
    bit_rate: float  # kbit/s. A lossless codec counts as uncompressed, since its size follows the level and the noise.


class Sound(ABC):
    """Audio that is read forwards, in blocks, from a file descriptor. The caller closes the descriptor."""

    rate: int
    lowest_rate: int  # the lowest sample rate so far: parts of a joined file may lie below `rate`
    channels: int
    frames: int | None = None  # None if only decoding can tell the length
    position = 0
    is_integer = False  # integer samples need no check for NaN
    first_timestamp = 0.0  # in seconds, in the formats where some players show the time before it as silence

    @abstractmethod
    def next_block(self) -> Floats:
        """[samples, channels], at full scale 1; empty at the end."""

    @abstractmethod
    def coding(self) -> Coding:
        """The codec and bit rate. If no header states the bit rate, it is measured on the audio read so far."""

    @abstractmethod
    def again(self) -> "Sound":
        """Another reader, from the start. The two share `descriptor`, and so its offset."""

    @abstractmethod
    def close(self) -> None: ...

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def skip_to(self, frame: int) -> None:  # noqa: B027
        """Jump ahead, if that gives the same samples as reading on."""

    def expected_seconds(self) -> float:
        """An estimate that is only for showing progress. 0 means unknown."""
        return (self.frames or 0) / self.rate

    def fits_a_block(self) -> bool:
        return self.frames is not None and self.frames * self.channels <= BLOCK_SAMPLES

    def measure(self) -> int:
        """The number of frames, as cheaply as it can be known. Nothing can be read afterwards."""
        while self.frames is None and len(self.next_block()):
            pass
        return self.position if self.frames is None else self.frames


def check_length(frames: float, rate: int) -> None:
    if not 0 < rate <= limits.MAX_SAMPLE_RATE:
        raise DataError(f"the header gives a rate of {rate} Hz; the limit is {limits.MAX_SAMPLE_RATE} Hz")
    if frames > 3600 * limits.MAX_RECORDING_HOURS * rate:
        raise DataError(
            f"lasts {frames / rate / 3600:.1f} hours or more; the limit is {limits.MAX_RECORDING_HOURS} hours"
        )


def check_complete(claimed: float, held: float, unit: str, slack: float = 0) -> None:
    """Refuse a truncated file. `slack`, up to a tenth of `claimed`, allows for writers that count the header too."""
    if claimed - held > min(slack, claimed / 10):
        raise DataError(f"truncated: the header claims {claimed:.10g} {unit}, but the file holds {held:.10g}")


def is_placeholder(size: int) -> bool:
    """Whether a header's size is a dummy: a program that writes to a pipe puts one near 2 or 4 GiB, or a huge one."""
    return 0x7F000000 <= size <= 0x80000100 or 0xFFFF0000 <= size <= 0xFFFFFFFF or size >= 1 << 62
