"""Archives with a row for each utterance or model: finding rows by name, and labelling them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, islice
from pathlib import Path

import numpy as np

from speaker_age.arrays import Ints
from speaker_age.errors import DataError, blame, examples, log
from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.shards import Shard
from speaker_age.io.archive.writing import Writer
from speaker_age.io.formats.tables import read_ids
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.lookup import same_order
from speaker_age.protocol.speakers import Speakers
from speaker_age.protocol.trials import Trials


class Keyed:
    """An archive with a row for each of `ids`, and that row's speaker and gender ("" where unknown)."""

    noun = "utterance"

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.ids = archive.strings("ids")
        if not self.ids:
            reasons = [f"; {name} was skipped: {reason}" for name, reason in islice(self.skipped.items(), 3)]
            raise DataError(f"{archive.path}: holds no {self.noun}{''.join(reasons)}")

    @cached_property
    def speakers(self) -> list[str]:
        return self.archive.strings("speakers")

    @cached_property
    def genders(self) -> list[str]:
        return self.archive.strings("genders")

    @cached_property
    def row_of(self) -> dict[str, int]:
        return dict(zip(self.ids, count()))

    def rows(self, names: Iterable[str], named_in: object) -> list[int]:
        names = list(names)
        try:
            return list(map(self.row_of.__getitem__, names))
        except KeyError:
            missing = [name for name in names if name not in self.row_of]
            skipped = [f"{name} was skipped: {self.skipped[name]}" for name in missing if name in self.skipped]
            raise DataError(
                f"{named_in}: names {len(missing)} {self.noun}(s) that {self.archive.path} lacks: {examples(missing)}"
                + "".join(f"; {reason}" for reason in skipped[:1])
            ) from None

    def read_rows(self, dataset: str, rows: Iterable[int]) -> np.ndarray:
        blocks = [self.archive.rows(dataset, run.start, run.stop) for run in runs(rows)]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    @cached_property
    def skipped(self) -> dict[str, str]:
        """For each utterance that an earlier stage skipped, as with --skip-bad, the reason."""
        if "skipped" not in self.archive.members():
            return {}
        return dict(zip(self.archive.strings("skipped"), self.archive.strings("skip_reasons"), strict=True))

    @cached_property
    def without_speech(self) -> list[str]:
        """The skipped utterances whose audio could be read, but held no speech."""
        return self.archive.strings("without_speech") if "without_speech" in self.archive.members() else []

    @property
    def utt2spk(self) -> dict[str, str]:
        return dict(zip(self.ids, self.speakers, strict=True))

    def resolver(self, labels: Mapping[str, str], training: Mapping[str, str]) -> Speakers:
        """Finds speakers in this archive's labels first, then in `labels`, then in a model's `training` labels."""
        agrees = same_order(self.ids, labels) and same_order(self.speakers, labels.values())  # then one table serves
        return Speakers(*([labels] if agrees else [self.utt2spk, labels]), training=training)

    def usable(self, data: DataDir) -> DataDir:
        """The data without the utterances that were skipped during extraction."""
        skipped = data.utt2spk.keys() & self.skipped.keys()
        if skipped:
            log.warning("left out %d utterance(s) that were skipped during extraction", len(skipped))
        return data.subset(name for name in data.utt2spk if name not in skipped) if skipped else data

    def enrolments(
        self, model2utt: Mapping[str, Sequence[str]], resolver: Speakers, named_in: object
    ) -> tuple[list[list[int]], list[str]]:
        """Each model's rows, and its speaker."""
        self.rows((name for names in model2utt.values() for name in names), named_in)
        with blame(named_in):
            speakers = resolver.of_models(model2utt)
        return [sorted({self.row_of[name] for name in names}) for names in model2utt.values()], speakers

    def listed_rows(self, table: Path | None) -> Sequence[int]:
        """The rows that a table's first fields name, in the archive's order; all of them without a table."""
        if table is None:
            return range(len(self.ids))
        return sorted(self.rows(self.usable(DataDir(dict.fromkeys(read_ids(table), ""))).utt2spk, table))

    def put_labels(self, writer: Writer, rows: Sequence[int], *models: Archive) -> None:
        """Copy these rows' labels to an output, with the skipped utterances and all training speakers so far.

        The training speakers are those that this archive and the `models` list.
        """
        put_training_speakers(writer, training_speakers(self.archive, *models))
        is_first = writer.shard.index == 1
        put_skipped(writer, self.skipped if is_first else {}, self.without_speech if is_first else [])
        names = [self.ids[row] for row in rows]
        put_labels(writer, names, [self.speakers[row] for row in rows], [self.genders[row] for row in rows])


def put_labels(writer: Writer, ids: Sequence[str], speakers: Sequence[str], genders: Sequence[str]) -> None:
    for name, strings in {"ids": ids, "speakers": speakers, "genders": genders}.items():
        writer.put_strings(name, strings)


def put_training_speakers(writer: Writer, speakers: Iterable[str]) -> None:
    """Record the speakers who trained this model or, for utterances or enrolments, any model that was used on them."""
    writer.put_strings("training_speakers", sorted(set(speakers) - {""}) if writer.shard.index == 1 else [])


def training_speakers(*archives: Archive | None) -> set[str]:
    stating = [archive for archive in archives if archive and "training_speakers" in archive.members()]
    return {speaker for archive in stating for speaker in archive.strings("training_speakers")}


def put_training_utt2spk(writer: Writer, utt2spk: Mapping[str, str]) -> None:
    """Store the training labels, so that scoring can find an utterance's speaker when its own archive has no labels."""
    writer.put_strings("utterances", list(utt2spk))
    writer.put_strings("utterance_speakers", list(utt2spk.values()))


def training_utt2spk(archive: Archive) -> dict[str, str]:
    if "utterances" not in archive.members():
        return {}
    return dict(zip(archive.strings("utterances"), archive.strings("utterance_speakers"), strict=True))


def put_skipped(writer: Writer, reasons: Mapping[str, str], without_speech: Sequence[str] = ()) -> None:
    writer.put_strings("skipped", list(reasons))
    writer.put_strings("skip_reasons", list(reasons.values()))
    writer.put_strings("without_speech", without_speech)


def runs(rows: Iterable[int]) -> Iterator[range]:
    """The rows, in their order, as ranges of consecutive ones: each range is one read."""
    run = range(0)
    for row in rows:
        if run and row != run.stop:
            yield run
        run = range(run.start if run and row == run.stop else row, row + 1)
    if run:
        yield run


def locate_trials(
    trials: Trials, models: Keyed, tests: Keyed, path: Path, shard: Shard | None
) -> tuple[Trials, Ints, Ints]:
    """A shard's trials, without labels and sorted by test and then model; and each trial's model row and test row.

    A name that its archive lacks is an error.
    """
    model_rows = np.array(models.rows(trials.models, path))[trials.model_index]
    test_rows = np.array(tests.rows(trials.tests, path))[trials.test_index]
    order = np.lexsort((model_rows, test_rows))
    order = order[np.isin(test_rows[order], (shard or Shard()).take(np.unique(test_rows).tolist()))]
    model_rows, test_rows = model_rows[order], test_rows[order]
    used_models, model_index = np.unique(model_rows, return_inverse=True)
    used_tests, test_index = np.unique(test_rows, return_inverse=True)
    names = [models.ids[row] for row in used_models], [tests.ids[row] for row in used_tests]
    return Trials(*names, model_index.astype(np.int32), test_index.astype(np.int32)), model_rows, test_rows
