"""Archives of the talkers in each recording: their voices and their turns. find-speaker keeps one in its output.

The same pass gives each whole recording's embedding and quality. The archive keeps those too, for extract-embeddings.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speaker_age.errors import DataError
from speaker_age.frontend.quality.meter import Quality
from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.audio.listening import Measured
from speaker_age.io.audio.sound import Coding
from speaker_age.io.audio.sources import is_command
from speaker_age.io.audio.utterances import recordings_digest
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.digests import digest_of
from speaker_age.io.kinds.embeddings import Embedded
from speaker_age.io.ownership import fingerprint_of
from speaker_age.systems.neural import NeuralExtractor
from speaker_age.systems.talkers.diariser import Turns
from speaker_age.systems.talkers.grouping import Groups
from speaker_age.systems.talkers.hearing import Heard

HEARD = ".talkers"  # the folder of shards, inside find-speaker's output


class Whole(NamedTuple):
    """What extract-embeddings --quality would give for a recording, if it is not cut."""

    key: str
    embedded: Embedded
    measured: Measured


class WholeKeys:
    """Cache keys for whole recordings. Keys are equal only for the same audio, model, options and code."""

    def __init__(self, extractor: NeuralExtractor, channel: str | None) -> None:
        self._run = fingerprint_of(extractor.describe(), extractor.fast, channel)

    def of(self, utterance: Utterance) -> str:
        """The utterance's key, or "" if a command gives the audio, since changes to its input cannot be seen."""
        is_piped = any(is_command(span.source) for span in utterance.spans)
        return "" if is_piped else digest_of([self._run, recordings_digest([utterance])])


def put_heard(writer: Writer, recordings: Iterable[tuple[Heard, Whole | None]], dimensions: int) -> None:
    def put(groups: Groups, turns: Turns, counts: list[tuple[int, int]]) -> None:
        writer.append("counts", np.array(counts, np.int32).reshape(-1, 2))
        writer.append("means", groups.means.astype(np.float32))
        writer.append("sizes", groups.sizes.astype(np.int32))
        writer.append("turn_times", turns.times.astype(float))
        writer.append("turn_talkers", turns.talkers.astype(np.int32))

    put(*Heard.nobody(dimensions), [])
    writer.append("whole_vectors", np.empty((0, dimensions), np.float32))
    keys, codecs, facts, measures = [], [], [], []
    for (groups, turns), whole in recordings:
        put(groups, turns, [(len(groups.sizes), len(turns.talkers))])
        if whole and whole.key:
            embedded, (quality, coding) = whole.embedded, whole.measured
            writer.append("whole_vectors", embedded.vector[None])
            keys.append(whole.key)
            codecs.append(coding.codec)
            facts.append((embedded.speech_seconds, embedded.bfloat16, embedded.sample_rate, embedded.bandwidth))
            measures.append((*quality, coding.bit_rate))
    writer.put_strings("whole_keys", keys)
    writer.put_strings("whole_codecs", codecs)
    writer.put("whole_facts", np.array(facts, float).reshape(-1, 4))
    writer.put("whole_measures", np.array(measures, float).reshape(-1, len(Quality._fields) + 1))


def heard_whole(
    data_path: Path, utterances: Sequence[Utterance], extractor: NeuralExtractor, channel: str | None
) -> dict[str, Whole]:
    """What find-speaker stored in this data directory, by id, for the utterances that have not changed since."""
    with suppress(DataError):  # an absent or damaged archive costs only time
        archive = open_archive(data_path / HEARD, "talkers")
        archive.verify()
        row_of = {key: row for row, key in enumerate(archive.strings("whole_keys"))}
        vectors, facts, measures = (archive.read(f"whole_{name}") for name in ("vectors", "facts", "measures"))
        codecs, keys = archive.strings("whole_codecs"), WholeKeys(extractor, channel)

        def whole(key: str, row: int) -> Whole:
            (seconds, bfloat16, rate, bandwidth), (*quality, bit_rate) = facts[row].tolist(), measures[row].tolist()
            embedded = Embedded(vectors[row], seconds, bool(bfloat16), int(rate), bandwidth, False)
            return Whole(key, embedded, Measured(Quality(*quality), Coding(codecs[row], bit_rate)))

        return {each.id: whole(key, row_of[key]) for each in utterances if (key := keys.of(each)) in row_of}
    return {}


class HeardRecordings:
    """The talkers that find-speaker found.

    Unreadable recordings are absent, and those without speech have no talker.
    """

    def __init__(self, archive: Archive) -> None:
        self.ids = archive.strings("ids")
        self.talker_counts, turn_counts = archive.read("counts").T
        self.groups = Groups(archive.read("means"), archive.read("sizes"))
        times, talkers = (np.split(archive.read(name), turn_counts.cumsum()) for name in ("turn_times", "turn_talkers"))
        self.turns = list(map(Turns, times[:-1], talkers[:-1]))
