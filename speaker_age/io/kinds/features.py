"""Archives of features: every utterance's frames, packed end to end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError
from speaker_age.frontend.settings import FrontEnd
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.kinds.keyed import Keyed, runs
from speaker_age.models.long_training import FrameStream

BATCH_FRAMES = 16384
BATCH_UTTERANCES = 64
UNCOMPENSATED = "none"


def front_end_of(archive: Archive) -> FrontEnd:
    described = archive.lineage.get("front end", {})
    if "sample_rate" not in described:
        raise DataError(f"{archive.path}: not made from features of extract-feats, so it holds no front end")
    return FrontEnd(**{field.name: described[field.name] for field in fields(FrontEnd) if field.name in described})


class Features(Keyed):
    def __init__(self, path: Path) -> None:
        super().__init__(open_archive(path, "features"))
        self.lengths = np.concatenate([np.diff(offsets) for offsets in self.archive.read_shards("offsets")])
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        self.dim = self.archive.shape("frames")[1]
        self.frames_per_second = 1000 / self.archive.lineage["front end"]["step_ms"]
        self.timed = "frame_numbers" in self.archive.members()  # imported features have no known times

    def frame_numbers(self, rows: Sequence[int]) -> Sequence[Ints | None]:
        return self._read("frame_numbers", rows) if self.timed else [None] * len(rows)

    def audio_times(self, name: str, start: int, stop: int) -> tuple[float, float]:
        """Where these frames of an utterance begin and end, in seconds of its audio."""
        front_end, (numbers,) = front_end_of(self.archive), self._read("frame_numbers", [self.row_of[name]])
        first, last = (int(numbers[frame]) * front_end.step for frame in (start, stop - 1))
        return first / front_end.sample_rate, (last + front_end.frame_length) / front_end.sample_rate

    def frame_count(self, seconds: float) -> int:
        return max(1, round(seconds * self.frames_per_second))

    def pieces(self, frames: Floats) -> list[Floats]:
        """An utterance's frames as the pieces that cut-feats made, or else whole."""
        return np.split(frames, len(frames) // self.archive.details.get("piece frames", len(frames)))

    def in_pieces(self, rows: Iterable[int]) -> Iterator[list[tuple[int, list[Floats]]]]:
        return ([(row, self.pieces(frames)) for row, frames in batch] for batch in self.batches(rows))

    def batches(self, rows: Iterable[int]) -> Iterator[list[tuple[int, Floats]]]:
        """Each row with its frames, in order, in batches of about BATCH_FRAMES frames."""
        waiting, frames = [], 0
        for row in rows:
            waiting.append(row)
            frames += self.lengths[row]
            if frames >= BATCH_FRAMES or len(waiting) == BATCH_UTTERANCES:
                yield list(zip(waiting, self._read("frames", waiting), strict=True))
                waiting, frames = [], 0
        if waiting:
            yield list(zip(waiting, self._read("frames", waiting), strict=True))

    def _read(self, dataset: str, rows: Sequence[int]) -> list[np.ndarray]:
        found = []
        for run in runs(rows):
            bounds = self.offsets[run.start : run.stop + 1].tolist()
            block = self.archive.rows(dataset, bounds[0], bounds[-1])
            found += [block[start - bounds[0] : stop - bounds[0]] for start, stop in pairwise(bounds)]
        return found

    def stream(self, rows: Iterable[int]) -> FrameStream:
        spans = [(int(self.offsets[run.start]), int(self.offsets[run.stop])) for run in runs(rows)]
        return FrameStream(partial(self.archive.rows, "frames"), spans)


class FeatureWriter:
    def __init__(self, writer: Writer, dim: int, timed: bool = False) -> None:
        self.writer = writer
        self.offsets = [0]
        writer.append("frames", np.empty((0, dim), np.float32))
        if timed:
            writer.append("frame_numbers", np.empty(0, np.int32))

    def add(self, frames: Floats, numbers: Ints | None = None) -> None:
        self.writer.append("frames", frames)
        if numbers is not None:
            self.writer.append("frame_numbers", numbers.astype(np.int32))
        self.offsets.append(self.offsets[-1] + len(frames))

    def finish(self) -> str:
        """Write the offsets, and return a tally."""
        self.writer.put("offsets", np.array(self.offsets, np.int64))
        return f"{len(self.offsets) - 1} utterances, {self.offsets[-1]} frames"
