"""No stage is silent for long: it says what it is doing, how far it has come, and how long it has run.

Every stage runs inside `showing_progress`, whose thread writes a line whenever the log has been quiet for a while. A
stage adds detail to that line: `working` names a phase, and `counting` or `progress` gives a count. On a terminal, a
count is a bar instead. All three may be nested, and used from any thread.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from speaker_age.errors import log
from speaker_age.parallel import jobs_underway

Item = TypeVar("Item")

# Users are promised a line every ten seconds. This is half of that, since a library call can hold the GIL.
SECONDS_BETWEEN_LINES = 5.0
CHECKS_BETWEEN_LINES = 10


@dataclass(eq=False)
class _Activity:
    words: str  # a phase, or the unit of a count
    total: float | None = None  # of a count
    done: float = 0
    bar: Any = None

    def __str__(self) -> str:
        return self.words if self.total is None else f"{self.done:,.0f} of {self.total:,.0f} {self.words}"


_activities: list[_Activity] = []  # the outermost first
_stage_names: list[str] = []
_lock = threading.RLock()


def _describe_work() -> str:
    parts = list(map(str, _activities)) or ["still working"]
    # The stage's own count stands still during a long job, such as a network's pass over many short recordings.
    long_jobs = (job for job in list(jobs_underway) if time.monotonic() - job.start >= SECONDS_BETWEEN_LINES / 2)
    parts += [f"{job.done:,} of {job.pieces:,} parts" for job in islice(long_jobs, 1)]
    return ", ".join(parts)


@contextmanager
def showing_progress(stage_name: str) -> Iterator[None]:
    """Log a progress line whenever the log has been quiet for a while. Wraps the whole of a stage's run."""
    ended = threading.Event()
    start = last_output = time.monotonic()

    def note_output(_: logging.LogRecord) -> bool:
        nonlocal last_output
        last_output = time.monotonic()
        return True

    def watch() -> None:
        while not ended.wait(SECONDS_BETWEEN_LINES / CHECKS_BETWEEN_LINES):
            with _lock:
                bars = [activity.bar for activity in _activities if activity.bar is not None]
                for bar in bars:
                    bar.refresh()  # its clock moves even while its count stands still
                state = _describe_work()
            if not bars and time.monotonic() - last_output >= SECONDS_BETWEEN_LINES:
                log.info("%s (%.0f s so far)", state, time.monotonic() - start)

    watcher = threading.Thread(target=watch, daemon=True)
    log.addFilter(note_output)
    _stage_names.append(stage_name)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        _stage_names.pop()
        log.removeFilter(note_output)
        _activities.clear()  # an error's traceback may keep a generator's count open


@contextmanager
def _shown(activity: _Activity) -> Iterator[None]:
    with _lock:
        _activities.append(activity)
    try:
        yield
    finally:
        with _lock:
            _activities[:] = [other for other in _activities if other is not activity]


@contextmanager
def working(phase: str) -> Iterator[None]:
    """Name a phase of the work, such as "reading the scores"."""
    with _shown(_Activity(phase)):
        yield


@contextmanager
def counting(total: float, unit: str) -> Iterator[Callable[[float], None]]:
    """Count towards `total` units. Yields a function to call with each amount of work done."""
    count = _Activity(unit, total)

    def advance(amount: float) -> None:
        with _lock:
            count.done = min(count.done + amount, total)  # a total taken from file headers may be too low
            if count.bar is not None:
                count.bar.update(round(count.done) - count.bar.n)

    with ExitStack() as stack:
        if sys.stderr.isatty():
            from tqdm import tqdm
            from tqdm.contrib.logging import logging_redirect_tqdm

            stack.enter_context(logging_redirect_tqdm([log]))
            bar = tqdm(desc=" ".join(_stage_names), total=round(total), unit=f" {unit}", leave=False)
            count.bar = stack.enter_context(bar)
        stack.enter_context(_shown(count))
        yield advance


def progress(items: Iterable[Item], total: int, unit: str, size: Callable[[Item], int] = lambda _: 1) -> Iterator[Item]:
    """Pass the items on. Each counts as `size(item)` of `total` units."""
    with counting(total, unit) as advance:
        for item in items:
            yield item
            advance(size(item))
