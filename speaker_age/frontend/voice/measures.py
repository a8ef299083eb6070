"""The measures of a voice, and the recordings that can support each."""

from math import inf
from typing import NamedTuple


class Measure(NamedTuple):
    decimals: int
    is_relative: bool  # its changes are given in percent, so that low and high voices can be pooled
    least_snr: float  # dB, as measure-quality gives it. bench/voice_limits.py derives the limits
    least_bandwidth: float  # Hz. Formants also need the band that the person's settings were chosen for
    least_fundamental: float = -inf  # dB: the share of the power at F0, which a telephone cuts off


MEASURES = {
    "f0_median": Measure(2, True, 5, 0),
    "f0_range": Measure(2, False, 5, 0),
    "f1": Measure(1, True, 20, 0, -20),
    "f2": Measure(1, True, 20, 0),
    "f3": Measure(1, True, 20, 0),
    "jitter": Measure(3, False, 20, 2400, -15),
    "shimmer": Measure(3, False, 20, 2400, -15),
    "hnr": Measure(2, False, 20, 2400, -15),
    "speech_rate": Measure(2, True, 15, 0),
}
FORMANTS = ("f1", "f2", "f3")
