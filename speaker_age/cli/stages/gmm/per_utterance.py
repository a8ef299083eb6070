"""Shared by the stages that pass each utterance through a UBM."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from speaker_age.arrays import Floats
from speaker_age.cli.progress import progress
from speaker_age.io.archive.reading import Archive, joint_lineage, open_archive
from speaker_age.io.archive.shards import Shard
from speaker_age.io.archive.writing import Writer
from speaker_age.io.kinds.features import Features
from speaker_age.io.kinds.statistics import gmm_of
from speaker_age.parallel import thread_map

if TYPE_CHECKING:
    from speaker_age.models.gmm.posteriors import Mixture

Result = TypeVar("Result")


class UbmAndFeatures:
    def __init__(
        self, ubm_path: Path, feats_path: Path, utts: Path | None, shard: Shard | None, kind: str = "ubm"
    ) -> None:
        self.ubm_archive, self.features = open_archive(ubm_path, kind), Features(feats_path)
        self.lineage = joint_lineage(self.ubm_archive, self.features.archive)
        self.inputs: dict[str, Any] = {kind: self.ubm_archive, "feats": self.features.archive, "utts": utts}
        self.ubm = gmm_of(self.ubm_archive)
        self.rows: Sequence[int] = (shard or Shard()).take(self.features.listed_rows(utts))

    @cached_property
    def mixture(self) -> "Mixture":
        """Imported late: numba is slow to import, and a stage that is up to date does not need it."""
        from speaker_age.models.gmm.posteriors import Mixture

        return Mixture(self.ubm)

    def map(self, function: Callable[[list[Floats]], Result], writer: Writer, *models: Archive) -> Iterator[Result]:
        """Yield `function` of each batch of utterances, in order, and then write their labels to `writer`.

        `models` are the archives that `function` uses, besides the UBM. The first batch is empty, so that a shard
        without utterances still writes datasets of the right shape.
        """
        _ = self.mixture
        yield function([])
        results = thread_map(
            lambda batch: (len(batch), function([frames for _, frames in batch])), self.features.batches(self.rows)
        )
        for _count, result in progress(results, len(self.rows), "utterances", lambda counted: counted[0]):
            yield result
        self.features.put_labels(writer, self.rows, self.ubm_archive, *models)
