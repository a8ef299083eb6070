"""Archives of subspaces: of channels, or of ageing, with a variant for each gender and held-out fold."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from speaker_age.errors import DataError
from speaker_age.io.archive.reading import Archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.kinds.keyed import put_training_utt2spk
from speaker_age.models.factors.eigenageing import Variant
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.protocol.labels import DataDir


def put_subspaces(writer: Writer, variants: Iterable[Variant], shape: tuple[int, ...], data: DataDir) -> list[int]:
    """Each variant is padded with zeros to `shape`, [C, D, R]. Returns their ranks."""
    genders, ranks, held_out_by = [], [], dict.fromkeys(sorted(data.spk2gender), -1)
    for index, variant in enumerate(variants):
        basis, eigenvalues = variant.directions.basis.astype(np.float32), variant.directions.eigenvalues
        padding = (0, shape[-1] - len(eigenvalues))
        writer.append("basis", np.pad(basis, [(0, 0), padding]).reshape(1, *shape))
        writer.append("eigenvalues", np.pad(eigenvalues, padding)[np.newaxis])
        genders.append(variant.gender)
        ranks.append(len(eigenvalues))
        held_out_by |= dict.fromkeys(variant.held_out, index)
    writer.put_strings("genders", genders)
    writer.put_strings("speakers", list(held_out_by))
    writer.put_strings("speaker_genders", [data.spk2gender.get(speaker, "") for speaker in held_out_by])
    writer.put("held_out_by", np.array(list(held_out_by.values()), np.int32))
    put_training_utt2spk(writer, data.utt2spk)
    writer.details["least rank"] = min(ranks)
    return ranks


def subspace_chooser(archive: Archive) -> tuple[Callable[[str, str], Subspace], set[str]]:
    """A function from a speaker and their gender to a subspace, and the speakers who are held out of their subspace."""
    if archive.kind == "channels":
        channels = Subspace(archive.read("u"))
        return lambda speaker, gender: channels, set()
    speakers, genders = archive.strings("speakers"), archive.strings("genders")
    gender_of = dict(zip(speakers, archive.strings("speaker_genders"), strict=True))
    variants = zip(speakers, archive.read("held_out_by").tolist(), strict=True)
    held_out_by = {speaker: variant for speaker, variant in variants if variant >= 0}
    ranks = (archive.read("eigenvalues") > 0).sum(1)

    @cache
    def load(variant: int) -> Subspace:
        return Subspace(archive.rows("basis", variant, variant + 1)[0, ..., : ranks[variant]], prior_precision=0)

    def choose(speaker: str, gender: str) -> Subspace:
        gender = gender or gender_of.get(speaker, "")
        if speaker in held_out_by or gender in genders:
            return load(held_out_by[speaker] if speaker in held_out_by else genders.index(gender))
        if gender and "" not in genders:
            raise DataError(
                f"{archive.path}: trained for the gender {genders[0]}, but speaker {speaker} is {gender}; "
                "train on that gender too, or with --pool-genders"
            )
        return load(0)

    return choose, set(held_out_by)
