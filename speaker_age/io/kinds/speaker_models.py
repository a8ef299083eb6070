"""Archives of enrolled speakers, and of the eigenvoices that they may be enrolled with."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speaker_age.io.archive.reading import Archive, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.kinds.keyed import Keyed, training_utt2spk
from speaker_age.models.factors.eigenvoice import Voices
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.protocol.speakers import Speakers


class SpeakerModels(Keyed):
    noun = "model"

    def __init__(self, path: Path) -> None:
        super().__init__(open_archive(path, "models"))

    def resolve_speakers(self, trained: Archive | None) -> list[str]:
        """Each model's speaker.

        Unlabelled features leave it unknown, so the training labels of `trained` are used too.
        """
        enrolled_on = self.archive.strings("enrolled_on") if trained else self.ids
        training = training_utt2spk(trained) if trained else None
        resolver = Speakers(dict(zip(enrolled_on, self.speakers, strict=True)), training=training)
        return [resolver.of_model(speaker, [name]) for speaker, name in zip(self.speakers, enrolled_on, strict=True)]


def voices_of(archive: Archive) -> Voices:
    residual = archive.read("d") if "d" in archive.members() else None
    return Voices(Subspace(archive.read("v_age")), Subspace(archive.read("v_other")), residual)


def put_voices(writer: Writer, voices: Voices, eigenvoice_speakers: Sequence[str]) -> None:
    writer.put_strings("eigenvoice_speakers", eigenvoice_speakers)
    writer.put("v_age", voices.age.basis)
    writer.put("v_other", voices.other.basis)
    if voices.residual is not None:
        writer.put("d", voices.residual.astype(np.float32))
