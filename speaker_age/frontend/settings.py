"""The settings of a front end. The defaults are those of Kelly et al., section 4, but for the VAD's method."""

import math
from dataclasses import asdict, dataclass

from speaker_age.checks import check_choice, check_fields, check_number
from speaker_age.errors import DataError
from speaker_age.limits import MAX_FEATURE_DIM

MAX_FFT_SIZE = 4096
CHOICES = {"normalise": ("cmvn", "warp", "none"), "vad_method": ("voice", "network", "energy")}
RANGES = {
    "sample_rate": (2000, 48000),
    "vad_range_db": (0, 200),
    "pre_emphasis": (0, 1),
    "frame_ms": (0, 1000),
    "step_ms": (0, 1000),
    "num_bands": (2, 256),
    "low_hz": (0, None),
    "high_hz": (0, None),
    "num_ceps": (1, None),
    "warp_seconds": (0, None),
    "deltas": (0, 3),
}
ABOVE_ZERO = ("vad_range_db", "frame_ms", "step_ms", "warp_seconds")


@dataclass(frozen=True)
class FrontEnd:
    sample_rate: int = 8000
    vad: bool = True
    vad_range_db: float = 30.0
    pre_emphasis: float = 0.97
    frame_ms: float = 20.0
    step_ms: float = 10.0
    num_bands: int = 26
    low_hz: float = 0.0
    high_hz: float = 0.0  # 0 is half the sample rate
    num_ceps: int = 12
    c0: bool = False  # whether the num_ceps coefficients start at c0 or at c1
    normalise: str = "cmvn"
    warp_seconds: float = 3.0
    rasta: bool = True
    deltas: int = 1
    vad_method: str = "voice"

    def __post_init__(self) -> None:
        check_fields(self)
        for name, choices in CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        for name, (least, most) in RANGES.items():
            check_number(name, getattr(self, name), least, most or math.inf, least_open=name in ABOVE_ZERO)
        if not 1 <= self.step <= self.frame_length or not 8 <= self.frame_length <= MAX_FFT_SIZE:
            raise DataError(
                f"a frame must hold 8 to {MAX_FFT_SIZE} samples, and the step must be between one sample and one frame"
            )
        if self.num_ceps + (not self.c0) > self.num_bands:
            raise DataError(
                f"{self.num_bands} bands don't give {self.num_ceps} cepstra; use more bands, or fewer cepstra"
            )
        if not 0 <= self.low_hz < self.top_hz <= self.sample_rate / 2:
            raise DataError("the bands must lie between 0 Hz and half the sample rate, low before high")
        if self.fft_size > MAX_FFT_SIZE:
            raise DataError(
                f"{self.num_bands} bands between {self.low_hz:g} and {self.top_hz:g} Hz are too narrow; use fewer "
                "bands, or a wider range"
            )
        if self.dim > MAX_FEATURE_DIM:
            raise DataError(f"{self.dim} dimensions are past the limit of {MAX_FEATURE_DIM}")

    @property
    def frame_length(self) -> int:
        return round(self.sample_rate * self.frame_ms / 1000)

    @property
    def step(self) -> int:
        return round(self.sample_rate * self.step_ms / 1000)

    @property
    def top_hz(self) -> float:
        return self.high_hz or self.sample_rate / 2

    @property
    def dim(self) -> int:
        return self.num_ceps * (1 + self.deltas)

    @property
    def fft_size(self) -> int:
        """The least power of two that holds a frame, and gives each band's corner a bin of its own."""
        size = 1 << (self.frame_length - 1).bit_length()
        while size <= MAX_FFT_SIZE and len(set(self.band_corners(size))) < self.num_bands + 2:
            size *= 2
        return size

    def band_corners(self, fft_size: int) -> list[int]:
        """The FFT bins at the corners of the triangular bands, evenly spaced in mel."""
        low, high = math.log1p(self.low_hz / 700), math.log1p(self.top_hz / 700)
        mels = (low + (high - low) * corner / (self.num_bands + 1) for corner in range(self.num_bands + 2))
        return [int((fft_size + 1) * 700 * math.expm1(mel) / self.sample_rate) for mel in mels]

    def describe(self) -> dict[str, object]:
        """The default VAD method is left out, so that the description matches archives that name no method."""
        described = {"dimensions": self.dim, **asdict(self)}
        if self.vad_method == FrontEnd.vad_method:
            del described["vad_method"]
        return described
