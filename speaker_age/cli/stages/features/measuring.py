"""The pass that writes a quality archive: alone, or after another stage's pass over the same audio."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from math import isnan
from pathlib import Path
from typing import Any

from speaker_age.cli.options import path_option
from speaker_age.cli.progress import counting
from speaker_age.cli.stage import UpToDate
from speaker_age.cli.stages.features.audio_job import AudioJob, Task, unless_known
from speaker_age.errors import DataError, examples, log
from speaker_age.frontend.quality.bands import RATE
from speaker_age.io.archive.output import Output
from speaker_age.io.audio.listening import Measured
from speaker_age.io.audio.spans import Measurements
from speaker_age.io.audio.utterances import stream_groups
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.kinds.quality import put_measured
from speaker_age.limits import LOWEST_RATE
from speaker_age.parallel import thread_map

quality_option = path_option(
    "--quality",
    "QUALITY",
    "Also measure each recording's quality, as measure-quality does, and write the measures to this "
    "file. That saves reading the audio twice.",
)


class QualityPass:
    """Decodes only the recordings that no earlier pass has put into `measured`."""

    def __init__(self, channel: str | None, allow_pipes: bool) -> None:
        self.channel, self.allow_pipes = channel, allow_pipes
        self.measured: Measurements = {}

    def __call__(self, tasks: Iterable[Task]) -> Iterator[tuple[Utterance, Measured | DataError]]:
        return chain.from_iterable(thread_map(self._measure, tasks))

    def _measure(self, task: Task) -> list[tuple[Utterance, Measured | DataError]]:
        unheard = [group for group in task if any(span not in self.measured for each in group for span in each.spans)]
        faults: dict[str, DataError] = {}
        for utterance, blocks in stream_groups(
            unheard,
            RATE,
            channel=self.channel,
            allow_pipes=self.allow_pipes,
            lowest_rate=LOWEST_RATE,
            measured=self.measured,
            counting=counting,
        ):
            try:
                deque(blocks, maxlen=0)
            except DataError as error:
                faults[utterance.id] = DataError(str(error))  # drops the traceback, which holds the audio
        return [
            (each, faults.get(each.id) or Measured.pooled([self.measured[span] for span in each.spans]))
            for each in chain.from_iterable(task)
        ]


def write_quality(recordings: AudioJob[Measured], output: Output) -> None:
    with output.write({}) as writer:
        rows = list(recordings.results(writer))
        put_measured(writer, rows)
    if unknown := [each.id for each, row in zip(recordings.done, rows, strict=True) if isnan(row.quality.level)]:
        log.warning("%d recording(s) hold too little speech to be measured: %s", len(unknown), examples(unknown))
    log.info("wrote the quality of %d recordings; skipped %d", len(rows), len(recordings.bad))


@contextmanager
def also_measuring(
    path: Path | None,
    own_output: Path,
    recordings: AudioJob[Any],
    channel: str | None,
    allow_pipes: bool,
    known: Mapping[str, Measured] | None = None,
) -> Iterator[Measurements | None]:
    """Yield a dict in which the stage's audio readers store quality measures (None if unwanted); then write them."""
    if path and (path.resolve().is_relative_to(own_output.resolve()) or path.resolve() == own_output.resolve().parent):
        raise DataError(
            f"{path}: the quality and {own_output} would be written in one place; give --quality another name"
        )
    quality_pass, output = QualityPass(channel, allow_pipes), None
    again = recordings.again(unless_known(quality_pass, known or {}))
    try:
        output = again.plan(path, "quality", {}) if path else None
    except UpToDate as done:
        log.info("%s is up to date", done)
    try:
        yield quality_pass.measured if output else None
    except UpToDate as done:  # the stage's own output
        log.info("%s is up to date", done)
    if output:
        write_quality(again, output)
