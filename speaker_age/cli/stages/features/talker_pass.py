"""find-speaker's pass over the audio. Each recording is analysed alone, so the work can be split among jobs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from speaker_age.arrays import Floats
from speaker_age.cli.progress import working
from speaker_age.cli.stages.features.audio_job import Task
from speaker_age.cli.stages.features.embedding_pass import Decoded, begin_each
from speaker_age.errors import DataError, NoSpeech
from speaker_age.io.audio.listening import Measured
from speaker_age.io.audio.spans import Measurements
from speaker_age.io.audio.utterances import JoinedSpans, stream_groups
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.corpus.given_turns import GivenTurns
from speaker_age.io.kinds.talkers import Whole, WholeKeys
from speaker_age.limits import LOWEST_RATE
from speaker_age.parallel import thread_map
from speaker_age.systems.neural import Begun, Embedding, NeuralExtractor, in_pieces
from speaker_age.systems.talkers.diariser import EXCERPT_SECONDS, MOST_EXCERPTS, Diariser
from speaker_age.systems.talkers.hearing import Heard, begin_with_windows, divide, one_talker_limit
from speaker_age.systems.talkers.windows import spread


class _Read(NamedTuple):
    decoded: Decoded
    key: str
    stretches: Sequence[Floats]  # of each window
    measured: Measurements


@dataclass
class TalkerPass:
    """Each recording is decoded once, and goes through the network once, for its talkers, embedding and quality."""

    load: Callable[[], NeuralExtractor]
    collection: Sequence[Utterance]
    given: GivenTurns
    channel: str | None
    allow_pipes: bool

    @cached_property
    def extractor(self) -> NeuralExtractor:
        """Loaded on first use, so that a run on finished shards loads no model."""
        return self.load()

    @cached_property
    def diariser(self) -> Diariser:
        """Centred on a sample of the whole collection, so that every shard has the same centre."""
        some = [self.collection[place] for place in spread(len(self.collection), MOST_EXCERPTS)]
        with working("listening to a sample of the collection"):
            excerpts = [excerpt for excerpt in thread_map(self._first_speech, some) if excerpt is not None]
            return Diariser(self.extractor).centred_on(excerpts, self.extractor.sample_rate)

    def __call__(self, tasks: Iterable[Task]) -> Iterator[tuple[Utterance, tuple[Heard, Whole | None] | DataError]]:
        if not (tasks := list(tasks)):
            return
        keys, _ = WholeKeys(self.extractor, self.channel), self.diariser  # before the threads start
        begun = chain.from_iterable(thread_map(lambda task: list(self._begin(task, keys)), tasks))
        for read, result in self.extractor.finish(begun):
            utterance = read.decoded.utterance
            if isinstance(result, NoSpeech):
                yield utterance, (Heard.nobody(self.extractor.dimensions), None)
            else:
                yield utterance, result if isinstance(result, DataError) else self._finish(read, result)

    def _first_speech(self, utterance: Utterance) -> Floats | None:
        rate = self.extractor.sample_rate
        reading = stream_groups(
            [[utterance]], rate, channel=self.channel, allow_pipes=self.allow_pipes, lowest_rate=LOWEST_RATE
        )
        with suppress(DataError):  # the main pass will report the error
            for piece in in_pieces(next(reading)[1], EXCERPT_SECONDS * rate):
                with suppress(NoSpeech):
                    self.extractor.speech(piece, rate)
                    return piece.copy()
        return None

    def _begin(self, task: Task, keys: WholeKeys) -> Iterator[tuple[_Read, Begun | DataError]]:
        stretches: dict[str, list[Floats]] = {}
        measured: Measurements = {}
        before = {each.id: keys.of(each) for each in chain.from_iterable(task)}  # a file may change while it is read

        def begin(utterance: Utterance, blocks: Iterable[Floats]) -> Begun:
            begun, stretches[utterance.id] = begin_with_windows(self.extractor, blocks)
            return begun

        rate = self.extractor.sample_rate
        for decoded, begun in begin_each(task, begin, rate, self.channel, self.allow_pipes, measured):
            name = decoded.utterance.id
            yield _Read(decoded, before[name], stretches.pop(name, []), measured), begun

    def _finish(self, read: _Read, embedding: Embedding) -> tuple[Heard, Whole] | DataError:
        utterance = read.decoded.utterance
        try:
            joined = JoinedSpans(utterance.spans, self.allow_pipes)
        except DataError as error:
            return error.bare()
        given = {talker: joined.times_of(turns) for talker, turns in self.given.turns.get(utterance.id, {}).items()}
        units = self.diariser.directions(embedding.windows)
        measured = Measured.pooled([read.measured[span] for span in utterance.spans])
        whole = Whole(read.key, read.decoded.with_embedding(embedding), measured)
        return divide(units, read.stretches, given, one_talker_limit(self.extractor)), whole
