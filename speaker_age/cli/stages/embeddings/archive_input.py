"""The option --archive: reads the embeddings of other recordings, and builds a Bridge from them."""

from pathlib import Path

from speaker_age.arrays import Floats
from speaker_age.cli.options import path_option
from speaker_age.errors import DataError, blame, examples, log
from speaker_age.io.archive.reading import Archive, joint_lineage
from speaker_age.io.corpus.dates import format_date
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.models.backends.backend import Backend
from speaker_age.protocol.labels import DataDir
from speaker_age.systems.bridging.bridge import Bridge

archive_option = path_option(
    "--archive",
    "EMBEDDINGS",
    "The embeddings of a collection of other recordings, of any people. They must come from the same "
    "extractor, and need no labels. A score is raised if some of these recordings link the two voices "
    "that are compared.",
)


class ArchiveInput:
    """The embeddings of --archive, which must come from the same extractor as `used_with`.

    `tables` give sessions and dates; the first table that lists a recording wins. `utts` restricts the recordings used.
    """

    def __init__(
        self, path: Path, used_with: Archive, tables: list[DataDir] | None = None, utts: Path | None = None
    ) -> None:
        self._embeddings, self._tables, self._utts = Embeddings(path), tables or [], utts
        joint_lineage(used_with, self._embeddings.archive)
        self.inputs = {"archive": self._embeddings.archive, "archive utterances": utts}
        self.digest = self._embeddings.archive.digest
        self.ids = self._embeddings.ids

    def date_and_age(self, name: str) -> tuple[str | None, float | None]:
        date = next((format_date(table.utt2date[name]) for table in self._tables if name in table.utt2date), None)
        return date, next((table.utt2age[name] for table in self._tables if name in table.utt2age), None)

    def sessions_of(self, name: str) -> set[str]:
        """The recording's session in each table, and its own id, which serves as its session if it has no other."""
        return {name, *(table.utt2session[name] for table in self._tables if name in table.utt2session)}

    def bridge(self, backend: Backend, others: Floats | None = None) -> Bridge:
        """`others` are the embeddings that will be scored. Afterwards `ids` names the bridge's rows."""
        path, vectors = self._embeddings.archive.path, self._embeddings.vectors
        if self._utts:
            if not (rows := self._embeddings.listed_rows(self._utts)):
                raise DataError(f"{self._utts}: names no recording of {path}")
            self.ids, vectors = [self._embeddings.ids[row] for row in rows], vectors[rows]
        known = {name: session for table in self._tables[::-1] for name, session in table.utt2session.items()}
        with blame(path):
            bridge = Bridge(backend, vectors, list(map(known.get, self.ids, self.ids)), others)
        log.info("%s: %d different recordings; a link needs a cosine above %.3f", path, len(bridge.rows), bridge.floor)
        return bridge

    def check_described_by(self, data: DataDir) -> None:
        if data.utt2spk.keys().isdisjoint(self.ids):
            raise DataError(
                f"{data.path}: describes no recording of {self._embeddings.archive.path}, whose ids are "
                f"{examples(self.ids, 3)}"
            )
