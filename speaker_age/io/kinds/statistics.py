"""Archives of the UBM and of Baum-Welch statistics."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from speaker_age.io.archive.reading import Archive, joint_lineage, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.kinds.keyed import Keyed
from speaker_age.models.gmm.mixture import Gmm, Statistics
from speaker_age.parallel import slices
from speaker_age.protocol.labels import DataDir

ROWS_AT_ONCE = 64


def gmm_of(archive: Archive) -> Gmm:
    return Gmm(archive.read("weights"), archive.read("means"), archive.read("variances"))


def put_gmm(writer: Writer, gmm: Gmm) -> None:
    for name, array in vars(gmm).items():
        writer.put(name, array)


def put_statistics(writer: Writer, ubm: Gmm, statistics: Statistics) -> None:
    """Append the statistics.

    In memory, `first` is in the UBM's standard deviations; on disk, in the features' units.
    """
    writer.append("zeroth", statistics.zeroth.astype(np.float32))
    writer.append("first", np.multiply(statistics.first, np.sqrt(ubm.variances), dtype=np.float32))


class StoredStatistics(Keyed):
    """Statistics with the UBM that they belong to."""

    def __init__(self, ubm_path: Path, path: Path) -> None:
        self.ubm_archive = open_archive(ubm_path, "ubm")
        super().__init__(open_archive(path, "stats"))
        self.lineage = joint_lineage(self.ubm_archive, self.archive)
        self.ubm = gmm_of(self.ubm_archive)
        self.inputs = {"ubm": self.ubm_archive, "stats": self.archive}
        self._inverse_deviations = (self.ubm.variances**-0.5).astype(np.float32)

    def read(self, rows: Sequence[int]) -> Statistics:
        statistics = Statistics(self.read_rows("zeroth", rows), self.read_rows("first", rows))
        np.multiply(statistics.first, self._inverse_deviations, out=statistics.first)
        return statistics

    def named(self, names: Sequence[str], data: DataDir) -> Statistics:
        return self.read(self.rows(names, data.path / "utt2spk"))

    def pooled_by_name(self, groups: Iterable[Sequence[str]], data: DataDir) -> Statistics:
        return self.pooled([self.rows(names, data.path / "utt2spk") for names in groups])

    def pooled(self, groups: Sequence[Sequence[int]]) -> Statistics:
        """The sum over each group of rows."""
        shape = (len(groups), *self.ubm.means.shape)
        pooled = Statistics(np.empty(shape[:2], np.float32), np.empty(shape, np.float32))
        for index, rows in enumerate(groups):
            parts = [self.read(rows[part]).total()[np.newaxis] for part in slices(len(rows), ROWS_AT_ONCE)]
            total = parts[0][0] if len(parts) == 1 else Statistics.join(parts).total()
            pooled.zeroth[index], pooled.first[index] = total.zeroth, total.first
        return pooled
