"""Cutting an archive of features to spans, and into pieces of equal length."""

from dataclasses import dataclass
from pathlib import Path

from speaker_age.errors import DataError, examples, log
from speaker_age.io.archive.shards import Shard
from speaker_age.io.archive.writing import Writer
from speaker_age.io.corpus.datadir import read_times
from speaker_age.io.kinds.features import Features, FeatureWriter


@dataclass(frozen=True)
class Cuts:
    features: Features
    spans: dict[int, range]  # the frames to keep, by the utterance's row
    piece_frames: int | None = None

    @classmethod
    def whole(cls, features: Features) -> "Cuts":
        return cls(features, dict(enumerate(map(range, features.lengths))))

    @classmethod
    def from_table(cls, features: Features, path: Path) -> "Cuts":
        """The table's rows are `utterance start end`, in seconds of speech."""
        table, spans = read_times(path), {}
        for row, (name, seconds) in zip(features.rows(table, path), table.items(), strict=True):
            start, stop = (round(time * features.frames_per_second) for time in seconds)
            if not 0 <= start < stop <= features.lengths[row]:
                speech = features.lengths[row] / features.frames_per_second
                raise DataError(f"{path}: {name}: the span is empty or lies outside its {speech:g} s of speech")
            spans[row] = range(start, stop)
        return cls(features, dict(sorted(spans.items())))

    def in_pieces(self, seconds: float, max_pieces: int) -> "Cuts":
        """Cut each span into at most `max_pieces` whole pieces. An utterance too short for one is marked as skipped."""
        features, size = self.features, self.features.frame_count(seconds)
        counts = {row: min(len(span) // size, max_pieces) for row, span in self.spans.items()}
        if not any(counts.values()):
            raise DataError(f"{features.archive.path}: no utterance holds {seconds:g} s of speech; lower --seconds")
        if short := [features.ids[row] for row, count in counts.items() if not count]:
            log.warning("skipped %d utterance(s) with under %g s of speech: %s", len(short), seconds, examples(short))
            features.skipped.update(dict.fromkeys(short, f"under {seconds:g} s of speech"))
        return Cuts(features, {row: self.spans[row][: count * size] for row, count in counts.items() if count}, size)

    def write(self, writer: Writer, shard: Shard) -> str:
        """Write the shard's utterances, and return a tally."""
        features, rows = self.features, shard.take(list(self.spans))
        cut = FeatureWriter(writer, features.dim, features.timed)
        for batch in features.batches(rows):
            for (row, frames), numbers in zip(batch, features.frame_numbers([row for row, _ in batch]), strict=True):
                kept = slice(self.spans[row].start, self.spans[row].stop)
                cut.add(frames[kept].copy(), None if numbers is None else numbers[kept])
        features.put_labels(writer, rows)
        if self.piece_frames:
            writer.details["piece frames"] = self.piece_frames
        return cut.finish()
