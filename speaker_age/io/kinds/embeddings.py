"""Archives of embeddings: a vector for each utterance."""

from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.kinds.keyed import Keyed


class Embeddings(Keyed):
    def __init__(self, path: Path) -> None:
        super().__init__(open_archive(path, "embeddings"))

    @cached_property
    def vectors(self) -> Floats:
        return self.archive.read("vectors")


class Embedded(NamedTuple):
    vector: Floats
    speech_seconds: float
    bfloat16: bool  # whether the network computed in bfloat16 rather than float32
    sample_rate: int  # the recording's, or the model's if that is lower
    bandwidth: float  # the highest frequency that the sound fills, in Hz
    kept_without_speech: bool  # no speech was found, but the user kept the recording, so all of it was embedded


def kept_without_speech(archive: Archive) -> set[str]:
    if "kept_without_speech" not in archive.members():
        return set()
    return set(compress(archive.strings("ids"), archive.read("kept_without_speech")))


def put_embedded(writer: Writer, rows: Iterable[Embedded], dimensions: int, model_rate: int) -> tuple[int, int]:
    """Write a neural model's embeddings. Returns their number, and how many are narrowband."""
    seconds, rates, bandwidths, bfloat16, kept = [], [], [], [], []
    writer.append("vectors", np.empty((0, dimensions), np.float32))
    for row in rows:
        writer.append("vectors", row.vector[None])
        seconds.append(row.speech_seconds)
        rates.append(row.sample_rate)
        bandwidths.append(row.bandwidth)
        bfloat16.append(row.bfloat16)
        kept.append(row.kept_without_speech)
    narrowband = np.less(rates, model_rate)
    writer.put("speech_seconds", np.array(seconds, float))
    writer.put("sample_rates", np.array(rates, np.int32))
    writer.put("bandwidths", np.array(bandwidths, np.float32))
    writer.put("narrowband", narrowband)
    writer.put("bfloat16", np.array(bfloat16, bool))
    writer.put("kept_without_speech", np.array(kept, bool))
    return len(rates), int(narrowband.sum())
