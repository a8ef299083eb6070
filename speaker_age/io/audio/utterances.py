"""Utterances as independent units of work, in which each source is decoded once."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, groupby, pairwise
from typing import TypedDict, Unpack

import numpy as np
import xxhash

from speaker_age import limits
from speaker_age.arrays import Floats
from speaker_age.errors import DataError, FileError
from speaker_age.io.audio.sources import split_offset
from speaker_age.io.audio.spans import Counting, Measurements, SampleBuffer, Span, check_spans, read_spans
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.digests import file_state
from speaker_age.parallel import slices

BATCH_SAMPLES = 1 << 20
TASK_BYTES = 2 << 20
MOST_TASK_GROUPS = 32


class ReadOptions(TypedDict, total=False):
    """The keyword arguments that are passed on to read_spans."""

    channel: str | None
    allow_pipes: bool
    lowest_rate: int | None
    source_rates: dict[str, int] | None
    measured: Measurements | None
    counting: Counting | None


def group_by_source(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """The smallest groups that share no source. Groups and their members keep the given order."""
    parent: dict[str, str] = {}

    def root(source: str) -> str:
        while parent.setdefault(source, source) != source:
            parent[source] = parent[parent[source]]
            source = parent[source]
        return source

    for utterance in utterances:
        for span in utterance.spans[1:]:
            parent[root(span.source)] = root(utterance.spans[0].source)
    groups: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        groups.setdefault(root(utterance.spans[0].source), []).append(utterance)
    return list(groups.values())


def spans_by_source(utterances: Iterable[Utterance]) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    for utterance in utterances:
        for span in utterance.spans:
            spans.setdefault(span.source, []).append(span)
    return spans


def load_group(
    group: Sequence[Utterance], rate: int, **options: Unpack[ReadOptions]
) -> Iterator[tuple[Utterance, Floats | DataError]]:
    """Yield each utterance with its spans' samples joined, or with a DataError."""
    if len(group) == len(group[0].spans) == 1:  # the usual case, and there is nothing to join
        (samples,) = read_spans(group[0].spans, rate, **options)
        yield group[0], samples
        return
    spans = spans_by_source(group)
    readers = {source: read_spans(spans[source], rate, **options) for source in spans}
    unread = {source: len(spans[source]) for source in spans}
    for utterance in group:
        buffer = SampleBuffer()
        faults: dict[str, None] = {}
        for span in utterance.spans:
            part = next(readers[span.source])
            unread[span.source] -= 1
            if not unread[span.source]:
                next(readers[span.source], None)  # closes the file
            if isinstance(part, DataError):
                faults[str(part)] = None
            elif len(buffer.samples()) + len(part) > 3600 * limits.MAX_RECORDING_HOURS * rate:
                faults[_too_long()] = None
            else:
                buffer.append(part)
        yield utterance, DataError("; ".join(faults)) if faults else buffer.samples()


def load_batches(
    groups: Iterable[Sequence[Utterance]], rate: int, **options: Unpack[ReadOptions]
) -> Iterator[list[tuple[Utterance, Floats | DataError]]]:
    """The results of load_group, in lists of about BATCH_SAMPLES samples. A longer utterance gets a list of its own."""
    batch: list[tuple[Utterance, Floats | DataError]] = []
    held = 0
    for group in groups:
        for utterance, samples in load_group(group, rate, **options):
            size = 0 if isinstance(samples, DataError) else len(samples)
            if batch and held + size > BATCH_SAMPLES:
                yield batch
                batch, held = [], 0
            batch.append((utterance, samples))
            held += size
    yield batch


def stream_groups(
    groups: Iterable[Sequence[Utterance]], rate: int, **options: Unpack[ReadOptions]
) -> Iterator[tuple[Utterance, Iterator[Floats]]]:
    """Yield each utterance with an iterator of its blocks of samples. That iterator raises FileError on bad audio.

    If a source holds several utterances, or its spans are out of order, each utterance comes as one block, so that the
    source is still decoded only once.
    """
    for group in groups:
        runs = [list(run) for _, run in groupby(group[0].spans, lambda span: span.source)]
        is_in_order = all((one.end or math.inf) <= other.start for run in runs for one, other in pairwise(run))
        if len(group) == 1 and is_in_order and len(runs) == len(spans_by_source(group)):
            readers = [read_spans(run, rate, in_blocks=True, **options) for run in runs]
            yield group[0], _checked_blocks(chain.from_iterable(readers), rate)
        else:
            for utterance, samples in load_group(group, rate, **options):
                yield utterance, _checked_blocks([samples], rate)


def _checked_blocks(blocks: Iterable[Floats | DataError], rate: int) -> Iterator[Floats]:
    count = 0
    for block in blocks:
        if isinstance(block, DataError):
            raise FileError(str(block))
        count += len(block)
        if count > 3600 * limits.MAX_RECORDING_HOURS * rate:
            raise FileError(_too_long())
        yield block


def _too_long() -> str:
    return f"its parts last more than the limit of {limits.MAX_RECORDING_HOURS} hours"


def as_tasks(groups: Sequence[list[Utterance]], task_bytes: int = TASK_BYTES) -> list[Sequence[list[Utterance]]]:
    """Split the groups into threads' tasks of about `task_bytes`, going by the largest of a few sampled files."""
    states = [file_state(group[0].spans[0].source) for group in groups[:: len(groups) // 16 + 1]]
    largest = max((state[0] if state else task_bytes for state in states), default=0)
    return [groups[part] for part in slices(len(groups), min(task_bytes // (largest + 1) + 1, MOST_TASK_GROUPS))]


def recordings_digest(utterances: Sequence[Utterance]) -> str:
    """A digest of the ids, speakers, spans and files' states. It cannot see the files that a command reads."""
    state = xxhash.xxh3_128()
    for utterance in utterances:
        spans = [(span.source, span.start, span.end, span.channel) for span in utterance.spans]
        state.update(ascii((utterance.id, utterance.speaker, spans)).encode())
    state.update(ascii([file_state(split_offset(source)[0]) for source in spans_by_source(utterances)]).encode())
    return state.hexdigest()


def read_span(
    span: Span, rate: int, channel: str | None = None, allow_pipes: bool = False, lowest_rate: int | None = None
) -> Floats:
    (samples,) = read_spans([span], rate, channel=channel, allow_pipes=allow_pipes, lowest_rate=lowest_rate)
    if isinstance(samples, DataError):
        raise samples
    return samples


class JoinedSpans:
    """Converts between times in an utterance, whose spans are joined end to end, and times in the spans' files."""

    def __init__(self, spans: Sequence[Span], allow_pipes: bool = False) -> None:
        self.spans, lengths = spans, []
        for span in spans:
            seconds: float | DataError = math.inf if span.end is None else span.end - span.start
            if span.end is None and span is not spans[-1]:
                (seconds,) = check_spans([replace(span, channel=span.channel or "1")], 1, allow_pipes=allow_pipes)
            if isinstance(seconds, DataError):
                raise seconds
            lengths.append(seconds)
        self.bounds = [0.0, *accumulate(lengths)]

    def between(self, start: float, end: float) -> list[Span]:
        """The audio between two of the utterance's times."""
        parts = []
        for index in range(
            max(bisect_right(self.bounds, start) - 1, 0), bisect_left(self.bounds, end, hi=len(self.spans))
        ):
            span, (first, last) = self.spans[index], self.bounds[index : index + 2]
            low, high = (round(span.start + min(max(time, first), last) - first, 7) for time in (start, end))
            parts += [replace(span, start=low, end=high)] * (low < high)
        return parts

    def times_of(self, stretches: Sequence[tuple[float, float]]) -> Floats:
        """Convert (start, end) times in the utterance's only file to sorted [stretches, 2] times in the utterance."""
        parts = [
            np.clip(np.array(stretches) - span.start + first, first, last)
            for span, (first, last) in zip(self.spans, pairwise(self.bounds), strict=True)
        ]
        times = np.concatenate(parts)
        return np.sort(times[times[:, 0] < times[:, 1]], axis=0)


def cut_utterance(utterance: Utterance, start: float, end: float, allow_pipes: bool = False) -> Utterance:
    """The part of an utterance from `start` to `end`, in seconds of its joined spans."""
    if not (spans := JoinedSpans(utterance.spans, allow_pipes).between(start, end)):
        raise DataError(f"{utterance.id}: holds no audio from {start:g} s to {end:g} s")
    return replace(utterance, spans=tuple(spans))
