"""A pass over the audio of a data directory: what extract-feats, extract-embeddings and measure-quality share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

from speaker_age.cli.options import allow_pipes_option, channel_option, flag, shard_option, together
from speaker_age.cli.outputs import Input, Source, plan_archive
from speaker_age.cli.progress import progress
from speaker_age.errors import DataError, NoSpeech, log, raise_problems
from speaker_age.io.archive.output import Output
from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.shards import Shard
from speaker_age.io.archive.writing import Writer
from speaker_age.io.audio.sources import is_command, split_offset
from speaker_age.io.audio.utterances import as_tasks, group_by_source, recordings_digest, spans_by_source
from speaker_age.io.corpus.datadir import Utterance, read_data_dir, read_utterances
from speaker_age.io.digests import digest_of, file_state
from speaker_age.io.kinds.keyed import put_labels, put_skipped

Result = TypeVar("Result")
Other = TypeVar("Other")
Task = Sequence[list[Utterance]]  # groups of utterances; no two groups share an audio source
Extract = Callable[[Iterable[Task]], Iterator[tuple[Utterance, Result | DataError]]]

recording_options = together(
    channel_option(
        "--channel",
        "The channel to read from a file that has several, unless the data directory names one for that file.",
    ),
    allow_pipes_option,
    flag(
        "--skip-bad",
        "Go on past the recordings that cannot be used, such as damaged files. A warning names them, with the reasons.",
    ),
    shard_option,
)


class AudioJob(Generic[Result]):
    """Runs `extract` over a data directory. `extract` yields each utterance in turn, with its result or its error.

    `no_speech_advice` is added to the error message if a recording without speech stops the stage.
    """

    def __init__(
        self,
        data_path: Path,
        extract: Extract[Result],
        skip_bad: bool,
        shard: Shard | None,
        skip_no_speech: bool = False,
        no_speech_advice: str = "",
    ) -> None:
        self.skip_no_speech, self.no_speech_advice = skip_no_speech, no_speech_advice
        self.data_path, self.extract, self.skip_bad, self.shard = data_path, extract, skip_bad, shard
        self.data = read_data_dir(data_path)
        self.utterances = read_utterances(self.data)
        self.done: list[Utterance] = []
        self.bad: dict[str, str] = {}

    def again(self, extract: Extract[Other]) -> "AudioJob[Other]":
        """Another pass over the same utterances."""
        other: AudioJob[Any] = copy(self)
        other.extract, other.done, other.bad = extract, [], {}
        return other

    def plan(
        self,
        path: Path,
        kind: str,
        inputs: Mapping[str, Input | None],
        still_holds: Callable[[Archive], bool] = lambda _: True,
    ) -> Output:
        """Plan the output. It depends on no label but speakers and genders, so correcting a date repeats no work."""
        sources = spans_by_source(self.utterances)
        piped = any(map(is_command, sources))
        one_file = next(filter(None, map(_existing_file, sources)), None)
        recordings = Source(self.data_path, recordings_digest(self.utterances), one_file)
        labels = Source(self.data.path, digest_of([self.data.utt2spk, self.data.spk2gender]))
        output = plan_archive(
            path,
            kind,
            {"data": labels, "recordings": recordings, **inputs},
            self.shard,
            reusable=not piped,
            still_holds=lambda archive: still_holds(archive) and self._still_bad(archive),
        )
        if self.skip_bad:
            gone = {source for source in sources if not (is_command(source) or _existing_file(source))}
            lost = {each.id for each in self.utterances if any(span.source in gone for span in each.spans)}
            output.check_holds_none_of(lost)
        return output

    def results(self, writer: Writer | None) -> Iterator[Result]:
        """The results of this shard's good utterances. After the last, their labels and the skips go to `writer`."""
        groups = (self.shard or Shard()).take(group_by_source(self.utterances))
        without_speech = []
        results, count = self.extract(as_tasks(groups)), sum(map(len, groups))
        # The reader counts the seconds of a long recording, which says more than "0 of 1".
        for utterance, result in progress(results, count, "utterances") if count > 1 else results:
            if isinstance(result, DataError):
                self.bad[utterance.id] = str(result)
                without_speech += [utterance.id] * isinstance(result, NoSpeech)
            else:
                self.done.append(utterance)
                yield result
        problems = {name: f"{name}: {reason}" for name, reason in self.bad.items()}
        if not self.skip_bad:
            excused = set(without_speech if self.skip_no_speech else ())
            stopping = [problem for name, problem in problems.items() if name not in excused]
            advice = "Mend or remove them, or give --skip-bad to go on without them."
            raise_problems(stopping, f"{advice} {self.no_speech_advice}" if without_speech and not excused else advice)
        if len(self.bad) == len(self.utterances):
            raise_problems(list(problems.values()), "No utterance is left.")
        if writer:
            speakers = [utterance.speaker for utterance in self.done]
            genders = [self.data.spk2gender.get(speaker, "") for speaker in speakers]
            put_labels(writer, [utterance.id for utterance in self.done], speakers, genders)
            put_skipped(writer, self.bad, without_speech)
        _warn_of(self.bad)

    def _still_bad(self, archive: Archive) -> bool:
        """Whether the skipped recordings still fail. Fixing a folder's permissions, say, changes no file."""
        skipped = dict(zip(archive.strings("skipped"), archive.strings("skip_reasons"), strict=True))
        tasks = as_tasks(group_by_source([utterance for utterance in self.utterances if utterance.id in skipped]))
        if not all(isinstance(each, DataError) for _, each in self.extract(tasks)):
            return False
        _warn_of(skipped)
        return True


def unless_known(extract: Extract[Result], known: Mapping[str, Result]) -> Extract[Result]:
    """Wrap `extract` so that it reads no audio for the utterances whose results are in `known`, by id."""

    def extract_others(tasks: Iterable[Task]) -> Iterator[tuple[Utterance, Result | DataError]]:
        groups = list(chain.from_iterable(tasks))
        unknown = [own for group in groups if (own := [each for each in group if each.id not in known])]
        found = extract(as_tasks(unknown))
        for utterance in chain.from_iterable(groups):
            yield (utterance, known[utterance.id]) if utterance.id in known else next(found)
        yield from found  # yields nothing, but lets the generator end its threads

    return lambda tasks: extract_others(tasks) if known else extract(tasks)


def _existing_file(source: str) -> Path | None:
    path, _ = split_offset(source)
    return Path(path) if file_state(path) else None


def _warn_of(skipped: Mapping[str, str]) -> None:
    for name, reason in skipped.items():
        log.warning("skipped %s: %s", name, reason)
