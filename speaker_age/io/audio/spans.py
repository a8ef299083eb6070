"""Stretches of one recording as mono samples at a wanted rate. Decoders load only when audio is read."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError
from speaker_age.io.audio.channels import one_talker_channel
from speaker_age.io.audio.listening import Listener, Measured
from speaker_age.io.audio.sound import KEEP_TIMES, NeedsConverting, Sound
from speaker_age.io.audio.sources import is_command
from speaker_age.io.corpus.values import parse_channel

MAX_OVERSHOOT_SECONDS = 0.5  # as in Kaldi, an end this far past the audio is clipped
MAX_AMPLITUDE = 1e10  # far above float files at the scale of integers, and safe to square
MAX_FIRST_TIMESTAMP = 1.0  # in seconds: more than any codec's delay
MIN_MIX_SHARE = 0.1  # channels cancel if their mix has less than this share of the energy expected of unrelated ones

LEAST_COUNTED_SECONDS = 300  # a shorter recording is decoded too fast to need a progress bar


@dataclass(frozen=True)
class Span:
    source: str  # an absolute path, or a command that ends in "|"
    start: float = 0.0
    end: float | None = None
    channel: str | None = None  # "1", "2" and so on, or "mix"


Measurements = dict[Span, Measured]
# Shows progress. Given a total and its unit, it returns a context that yields a function to call with each amount done.
Counting = Callable[[float, str], AbstractContextManager[Callable[[float], None]]]


class SampleBuffer:
    """Joins float32 blocks in place: a list and a concatenation would hold a long recording twice."""

    def __init__(self) -> None:
        self._first: Floats = np.empty(0, np.float32)
        self._joined = bytearray()

    def append(self, block: Floats) -> None:
        if not self._joined and not len(self._first):
            self._first = np.ascontiguousarray(block)
            return
        self._joined += self._first.data
        self._joined += np.ascontiguousarray(block).data
        self._first = np.empty(0, np.float32)

    def samples(self) -> Floats:
        return np.frombuffer(self._joined, np.float32) if self._joined else self._first


def _check_rate(sound: Sound, rate: int, lowest_rate: int | None) -> None:
    if sound.lowest_rate < (lowest_rate or rate):
        cure = "" if lowest_rate else f"; it needs a front end made with --sample-rate {sound.lowest_rate} or lower"
        raise DataError(f"sampled at {sound.lowest_rate} Hz, below the {lowest_rate or rate} Hz wanted{cure}")


def _check_times(sound: Sound, spans: Sequence[Span]) -> None:
    if sound.first_timestamp > MAX_FIRST_TIMESTAMP and any(span.start or span.end is not None for span in spans):
        raise NeedsConverting(
            f"its timestamps start at {sound.first_timestamp:.2f} s. Some players show that as silence and others "
            "skip it, so a start or end time could mean two places. Convert it, and take the times from the new file",
            after=KEEP_TIMES,
        )


def _check_span(span: Span, channel: str | None, sound: Sound, frames: int | None) -> None:
    if channel not in (None, "mix") and int(channel or 1) > sound.channels:
        raise DataError(f"has no channel {channel}: it has only {sound.channels}")
    if frames is None:
        return
    seconds = frames / sound.rate
    if round(span.start * sound.rate) >= frames or (span.end or 0) > seconds + MAX_OVERSHOOT_SECONDS:
        end = "the end" if span.end is None else f"{span.end:g} s"
        raise DataError(f"lasts {seconds:g} s, so it has no segment from {span.start:g} s to {end}")


class _Cut:
    """Collects one span as the blocks pass. It has its own resampler, so that no other span affects it."""

    def __init__(self, span: Span, sound: Sound, rate: int, channel: str | None, measured: Measurements | None) -> None:
        self.span, self.sound, self.rate, self.channel = span, sound, rate, span.channel or channel
        self.first = round(span.start * sound.rate)
        self.stop = sys.maxsize if span.end is None else round(span.end * sound.rate)
        self.buffer = SampleBuffer()
        self.resampler = None
        self.measured = measured
        self.listener: Listener | None = None
        self.mix_energy = self.unrelated_energy = 0.0
        self.result: Floats | DataError | None = None

    def take(self, block: Floats, talker: Callable[[], int | None]) -> None:
        """Add the block that ends at the sound's position. `result` is set once the span is whole, or has failed."""
        sound = self.sound
        offset, at_end = sound.position - len(block), not len(block) or sound.position == sound.frames
        last = at_end or sound.position >= self.stop
        block = block[max(self.first - offset, 0) : self.stop - offset]
        # An error here fails every span of the source.
        column = 0 if sound.channels == 1 else self._column(block, talker)
        try:
            _check_span(self.span, self.channel, sound, sound.position if at_end else sound.frames)
            if not sound.is_integer and not np.abs(block).max(initial=0) < MAX_AMPLITUDE:
                raise DataError("holds samples that are NaN, infinite or absurdly large")
            if column is None:
                raise DataError(
                    f"its {sound.channels} channels differ, and each may hold a different person; choose with "
                    "--channel 1, 2 or mix, with the table reco2channel, or with a manifest's channel column"
                )
            samples = self._mix(block, last) if self.channel == "mix" else block[:, column]
            resampled = samples if sound.rate == self.rate else self._resample(samples, last)
            self.buffer.append(resampled)
            self._listen(samples, resampled, last)
            if last:
                self.result = self.buffer.samples()
        except DataError as error:
            self.result = DataError(f"{self.span.source}: {error}")

    def _listen(self, decoded: Floats, resampled: Floats, last: bool) -> None:
        if self.measured is None:
            return
        listener = self.listener or Listener(self.sound, self.rate)
        self.listener = None if last else listener
        listener.add(decoded, resampled)
        if last:
            self.measured[self.span] = listener.finish()

    def _column(self, block: Floats, talker: Callable[[], int | None]) -> int | None:
        if self.channel:
            return 0 if self.channel == "mix" else int(self.channel) - 1
        return 0 if all(np.array_equal(block[:, 0], other) for other in block.T[1:]) else talker()

    def _mix(self, block: Floats, last: bool) -> Floats:
        channels = block.shape[1]
        mixed = block @ np.full(channels, 1 / channels, np.float32)
        self.mix_energy += float(mixed @ mixed)
        self.unrelated_energy += float(np.vdot(block, block)) / channels**2
        if last and self.mix_energy < MIN_MIX_SHARE * self.unrelated_energy:
            raise DataError("its channels cancel when mixed, as one is the other inverted; choose channel 1, not mix")
        return mixed

    def _resample(self, samples: Floats, last: bool) -> Floats:
        import soxr

        resampler = self.resampler or soxr.ResampleStream(self.sound.rate, self.rate, 1)
        self.resampler = None if last else resampler
        return resampler.resample_chunk(np.ascontiguousarray(samples), last)


def _cut_spans(
    sound: Sound,
    spans: Sequence[Span],
    rate: int,
    channel: str | None,
    lowest_rate: int | None,
    in_blocks: bool = False,
    measured: Measurements | None = None,
    after_block: Callable[[], None] = lambda: None,
) -> Iterator[Floats | DataError]:
    span = spans[0]
    is_all = len(spans) == 1 and not (span.start or span.end is not None or span.channel or channel)
    is_as_wanted = sound.channels == 1 and sound.rate == rate and sound.is_integer
    if is_all and is_as_wanted and sound.fits_a_block() and measured is None:
        _check_rate(sound, rate, lowest_rate)
        yield sound.next_block()[:, 0]  # going through _Cut would add a fifth to the time of a short file
        return
    due = [_Cut(span, sound, rate, channel, measured) for span in reversed(spans)]
    waiting = sorted(due, key=lambda cut: -cut.first)
    active: list[_Cut] = []
    judged: list[int | None] = []

    def talker() -> int | None:
        if not judged:
            judged.append(one_talker_channel(sound))
        return judged[0]

    while due:
        if not active:
            sound.skip_to(waiting[-1].first)
        block = sound.next_block()
        _check_rate(sound, rate, lowest_rate)
        while waiting and (waiting[-1].first < sound.position or not len(block)):
            active.append(waiting.pop())
        for cut in active:
            cut.take(block, talker)
        active = [cut for cut in active if cut.result is None]
        while due and (result := due[-1].result) is not None:
            due.pop()
            yield result
        if in_blocks and active:
            yield active[0].buffer.samples()
            active[0].buffer = SampleBuffer()
        after_block()


@contextmanager
def _counted(sound: Sound, spans: Sequence[Span], counting: Counting | None) -> Iterator[Callable[[], None]]:
    """Yield a function that updates the progress bar of a long recording."""
    reached = min(span.start for span in spans)
    total = max(span.end or sound.expected_seconds() for span in spans) - reached if counting else 0
    if not counting or total < LEAST_COUNTED_SECONDS:
        yield lambda: None
        return
    name = "a command's output" if is_command(spans[0].source) else Path(spans[0].source).name
    with counting(total, f"seconds of {name}") as advance:

        def show() -> None:
            nonlocal reached
            if (seconds := sound.position / sound.rate) > reached:
                advance(seconds - reached)
                reached = seconds

        yield show


def read_spans(
    spans: Sequence[Span],
    rate: int,
    *,
    channel: str | None = None,
    allow_pipes: bool = False,
    lowest_rate: int | None = None,
    source_rates: dict[str, int] | None = None,
    measured: Measurements | None = None,
    in_blocks: bool = False,
    counting: Counting | None = None,
) -> Iterator[Floats | DataError]:
    """For each span of one source, yield its float32 samples at full scale 1, or a DataError.

    The source is decoded once for all the spans. `channel` is used for spans that name no channel. Audio sampled below
    `rate` is refused, unless its rate is at least `lowest_rate`: then it is upsampled.

    If given, `source_rates` receives the source's own rate, and `measured` the quality of each span that is read to its
    end. `counting` shows the progress through a long source.

    With `in_blocks`, the spans must be in order and not overlap. Their samples are yielded as they are decoded, so an
    error may follow some of a span's samples.
    """
    channel, done, source = channel and parse_channel(channel), 0, spans[0].source
    from speaker_age.io.audio.sound_files import open_sound

    try:
        with open_sound(source, allow_pipes) as sound, _counted(sound, spans, counting) as show:
            _check_times(sound, spans)
            for result in _cut_spans(sound, spans, rate, channel, lowest_rate, in_blocks, measured, show):
                if source_rates is not None:
                    source_rates[source] = sound.lowest_rate
                done += not in_blocks
                yield result
    except DataError as error:
        yield from [DataError(f"{source}: {error}")] * (len(spans) - done)


def check_spans(
    spans: Sequence[Span], rate: int, *, channel: str | None = None, allow_pipes: bool = False
) -> list[float | DataError]:
    """For each span of one source, its length in seconds or a DataError, as far as headers and packets tell.

    Audio is decoded only to compare channels where none is chosen, or where nothing else gives the length.
    """
    from speaker_age.io.audio.sound_files import open_sound

    channel = channel and parse_channel(channel)

    def measure(span: Span) -> float | DataError:
        try:
            _check_span(span, span.channel or channel, sound, frames)
        except DataError as error:
            return DataError(f"{span.source}: {error}")
        return min(span.end or np.inf, frames / sound.rate) - span.start

    try:
        with open_sound(spans[0].source, allow_pipes) as sound:
            _check_times(sound, spans)
            if sound.channels == 1 or all(span.channel or channel for span in spans):
                frames = sound.measure()
                _check_rate(sound, rate, None)
                return [measure(span) for span in spans]
            results = _cut_spans(sound, spans, rate, channel, None)
            return [result if isinstance(result, DataError) else len(result) / rate for result in results]
    except DataError as error:
        return [DataError(f"{spans[0].source}: {error}")] * len(spans)
