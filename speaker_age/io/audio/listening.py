"""Measuring the quality of audio while it is decoded for another purpose, at any sample rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.frontend.quality.bands import RATE
from speaker_age.frontend.quality.meter import Quality, QualityMeter
from speaker_age.io.audio.sound import Coding, Sound
from speaker_age.protocol.covariates import MIXED


class Measured(NamedTuple):
    quality: Quality
    coding: Coding

    @classmethod
    def pooled(cls, parts: Sequence["Measured"]) -> "Measured":
        """Combine the measurements of an utterance's spans."""
        codecs, bit_rates = zip(*(part.coding for part in parts), strict=True)
        coding = Coding(codecs[0] if len(set(codecs)) == 1 else MIXED, float(np.mean(bit_rates)))
        return cls(Quality.pooled([part.quality for part in parts]), coding)


class Listener:
    """Measures the quality of one span, block by block, while the sound is being read at `rate`."""

    def __init__(self, sound: Sound, rate: int) -> None:
        self._sound, self._shares_resampling = sound, rate == RATE
        self._meter = QualityMeter(RATE if self._shares_resampling else sound.rate)

    def add(self, decoded: Floats, resampled: Floats) -> None:
        self._meter.add(resampled if self._shares_resampling else decoded)

    def finish(self) -> Measured:
        return Measured(self._meter.finish(), self._sound.coding())
