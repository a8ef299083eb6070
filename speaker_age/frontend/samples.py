"""What every front end takes and gives: mono samples at its own rate, and frames with their times."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError


class TimedFrames(NamedTuple):
    frames: Floats  # [T, D]
    numbers: Ints  # [T]: each frame starts this many steps into its utterance's audio


def at_rate(samples: ArrayLike, rate: int, wanted: int, lowest: int | None = None) -> Floats:
    """Mono float32 samples at the rate `wanted`. Rates below `lowest`, which defaults to `wanted`, are refused."""
    mono = np.asarray(samples, np.float32)
    if mono.ndim != 1 or not np.isfinite(mono).all():
        raise DataError("the samples must be one channel of finite numbers")
    if rate < (lowest or wanted):
        raise DataError(f"{rate} Hz is below the front end's {lowest or wanted} Hz")
    if rate == wanted:
        return mono
    import soxr

    return soxr.resample(mono, rate, wanted)
