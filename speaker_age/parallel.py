"""Threads over pieces of work. Pieces never depend on the number of threads, so results don't either."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# None means every core that this process may use.
thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@dataclass(eq=False)
class JobUnderway:
    pieces: int
    start: float
    done: int = 0


jobs_underway: list[JobUnderway] = []  # the running calls of map_pieces, oldest first, for a stage's progress


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(thread_limit.get() or cores, cores)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, in order. Only the calling thread advances `items`, a few ahead, so it may read an archive."""
    threads = thread_count()
    if threads == 1:
        yield from map(function, items)
        return
    from threadpoolctl import threadpool_limits

    pending: deque[Future[Result]] = deque()
    # Workers get a limit of 1, so that a nested call doesn't multiply the threads.
    with threadpool_limits(1), ThreadPoolExecutor(threads, initializer=thread_limit.set, initargs=(1,)) as pool:
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def map_pieces(function: Callable[[Item], Result], pieces: Sequence[Item]) -> Iterator[Result]:
    """Like `thread_map`, with the progress in `jobs_underway`.

    A single piece starts no pool, so it may start its own.
    """
    return _counted(thread_map(function, pieces), len(pieces)) if len(pieces) > 1 else map(function, pieces)


def _counted(results: Iterable[Result], total: int) -> Iterator[Result]:
    jobs_underway.append(job := JobUnderway(total, time.monotonic()))
    try:
        for result in results:
            job.done += 1
            yield result
    finally:
        jobs_underway.remove(job)


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def for_slices(function: Callable[[slice], None], count: int, size: int) -> None:
    """Split range(count) into slices of `size`, and call `function` on each in threads, as to fill an array."""
    deque(map_pieces(function, slices(count, size)), maxlen=0)
