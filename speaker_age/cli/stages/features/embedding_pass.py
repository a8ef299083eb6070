"""Recordings on their way to a neural model: what extract-embeddings and find-speaker share."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from speaker_age.arrays import Floats
from speaker_age.cli.progress import counting
from speaker_age.cli.stages.features.audio_job import Task
from speaker_age.errors import DataError, blame
from speaker_age.frontend.bandwidth import BandMeter
from speaker_age.io.audio.spans import Measurements
from speaker_age.io.audio.utterances import stream_groups
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.kinds.embeddings import Embedded
from speaker_age.limits import LOWEST_RATE
from speaker_age.systems.neural import Begun, Embedding


class Decoded(NamedTuple):
    utterance: Utterance
    lowest_rate: int
    bandwidth: float = 0.0
    kept_without_speech: bool = False

    def with_embedding(self, embedding: Embedding) -> Embedded:
        return Embedded(embedding.vector, embedding.seconds, embedding.bfloat16, *self[1:])


def begin_each(
    task: Task,
    begin: Callable[[Utterance, Iterable[Floats]], Begun],
    rate: int,
    channel: str | None,
    allow_pipes: bool,
    measured: Measurements | None,
) -> Iterator[tuple[Decoded, Begun | DataError]]:
    """Call `begin` on each utterance's samples, in blocks. The results are the input of the extractor's `finish`."""
    rates: dict[str, int] = {}
    for utterance, blocks in stream_groups(
        task,
        rate,
        channel=channel,
        allow_pipes=allow_pipes,
        measured=measured,
        lowest_rate=LOWEST_RATE,
        source_rates=rates,
        counting=counting,
    ):
        meter = BandMeter(rate)
        try:
            with blame(utterance.spans[0].source):
                begun = begin(utterance, map(meter.add, blocks))
            yield Decoded(utterance, min(rate, *(rates[span.source] for span in utterance.spans)), meter.hertz), begun
        except DataError as error:
            yield Decoded(utterance, rate), error.bare()
