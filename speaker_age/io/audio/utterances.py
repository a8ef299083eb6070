"""Utterances as independent units of work, in which each source is decoded once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypedDict, Unpack

import xxhash

from speaker_age import limits
from speaker_age.arrays import Floats
from speaker_age.errors import DataError, FileError
from speaker_age.io.audio.sources import split_offset
from speaker_age.io.audio.spans import Measurements, SampleBuffer, Span, check_spans, read_spans
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.digests import file_state
from speaker_age.parallel import slices

BATCH_SAMPLES = 1 << 20
TASK_BYTES = 2 << 20
MOST_TASK_GROUPS = 32


class ReadOptions(TypedDict, total=False):
    """Those of read_spans."""

    channel: str | None
    allow_pipes: bool
    lowest_rate: int | None
    source_rates: dict[str, int] | None
    measured: Measurements | None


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
    """Each utterance in turn, with its spans' samples joined, or with what is wrong with it."""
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
    """What load_group gives, in lists of about BATCH_SAMPLES. A longer utterance comes alone."""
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
    """Each utterance with its samples in blocks, among which a FileError is raised if something is wrong with it.

    Where a source serves several spans, it is still decoded once, so each utterance is one block.
    """
    for group in groups:
        if all(len(spans) == 1 for spans in spans_by_source(group).values()):
            readers = [read_spans([span], rate, in_blocks=True, **options) for span in group[0].spans]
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


def as_tasks(groups: Sequence[list[Utterance]]) -> list[Sequence[list[Utterance]]]:
    """Runs of groups that are worth a thread's while, judged by the largest of a few of their files."""
    states = [file_state(group[0].spans[0].source) for group in groups[:: len(groups) // 16 + 1]]
    largest = max((state[0] if state else TASK_BYTES for state in states), default=0)
    return [groups[part] for part in slices(len(groups), min(TASK_BYTES // (largest + 1) + 1, MOST_TASK_GROUPS))]


def recordings_digest(utterances: Sequence[Utterance]) -> str:
    """Changes with any id, span, or file's state. It cannot see what a command reads."""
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


def cut_utterance(utterance: Utterance, start: float, end: float, allow_pipes: bool = False) -> Utterance:
    """Its audio between two times, which count through its spans."""
    spans, passed = [], 0.0
    for span in utterance.spans:
        seconds = math.inf if span.end is None else span.end - span.start
        if span is not utterance.spans[-1]:
            (measured,) = check_spans([replace(span, channel=span.channel or "1")], 1, allow_pipes=allow_pipes)
            if isinstance(measured, DataError):
                raise measured
            seconds = measured
        low, high = (round(span.start + min(max(time - passed, 0), seconds), 7) for time in (start, end))
        spans += [replace(span, start=low, end=high)] * (low < high)
        passed += seconds
    if not spans:
        raise DataError(f"{utterance.id}: holds no audio from {start:g} s to {end:g} s")
    return replace(utterance, spans=tuple(spans))
