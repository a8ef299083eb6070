"""What --model names: an ONNX file, a packed system, a published model by its short name, or a model on the hub."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from speaker_age.checks import check_choice
from speaker_age.errors import DataError, blame
from speaker_age.frontend.neural import PRESETS, VAD_METHODS, NeuralFrontEnd
from speaker_age.io.archive.reading import is_archive, open_archive
from speaker_age.io.hub import HUB_ID, HubFile, fetch, recorded_sha256, source_of
from speaker_age.io.kinds.systems import neural_extractor_of
from speaker_age.io.network_cache import open_network
from speaker_age.limits import MAX_MODEL_BYTES
from speaker_age.models.network import Network, UnreadableModel, require_runtime
from speaker_age.systems.neural import NeuralExtractor

DEFAULT_MODEL = "campplus"


class Published(NamedTuple):
    source: HubFile
    sha256: str
    preset: str


PUBLISHED = {
    "campplus": Published(
        HubFile(
            "csukuangfj/speaker-embedding-models",
            "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
            "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        ),
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
        "3d-speaker",
    ),
    "resnet34": Published(
        HubFile(
            "Wespeaker/wespeaker-voxceleb-resnet34-LM",
            "f0c48c298fd835726c27956a5d617bad7115627e",
            "voxceleb_resnet34_LM.onnx",
        ),
        "7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
        "wespeaker",
    ),
}


def locate_model(model: str | Path) -> Path:
    """The model's file, downloaded if need be. A Path, or text that looks like a path, is never sent to the hub."""
    require_runtime()  # before a download that would be of no use
    path = Path(model)
    if isinstance(model, Path) or path.is_file():
        return path
    with blame(model):
        if model in PUBLISHED:
            return fetch(PUBLISHED[model].source, is_public=True)
        named = HUB_ID.fullmatch(model)
        may_be_path = path.parent.exists() or re.fullmatch(r"\.([A-Za-z]+|h5)", path.suffix)
        if not named or (named["repo"] == model and may_be_path):
            raise DataError(
                f"no such file. A model is an ONNX file, a system, {', '.join(PUBLISHED)}, or on the hub: "
                "OWNER/NAME[@REVISION][:FILE.onnx]. If you meant a model on the hub whose name looks like a path, "
                "add its revision, such as @main"
            )
        return fetch(HubFile(**named.groupdict()))


def read_network(model: str | Path, path: Path) -> Network:
    """`path` is where `locate_model` found the model."""
    if is_archive(path):
        return neural_extractor_of(open_archive(path, "system")).network
    with blame(model):
        if not path.is_file():
            raise DataError("no such file")
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise DataError(f"is larger than the limit of {MAX_MODEL_BYTES >> 30} GiB")
        onnx, expected = path.read_bytes(), _expected_sha256(model, path)
        source = source_of(path) if path == Path(model) else model
        cure = f"Remove it, and then download it again with: speaker-age check-model --model {source or 'OWNER/NAME'}"
        if expected and (found := hashlib.sha256(onnx).hexdigest()) != expected:
            raise DataError(f"{path} is not the published file: its SHA-256 is {found}, not {expected}. {cure}")
        try:
            return open_network(onnx)
        except UnreadableModel as error:
            if source and not expected:
                raise DataError(f"{error}. {path} may be damaged. {cure}") from None
            raise


def _expected_sha256(model: str | Path, path: Path) -> str | None:
    """The model's known checksum, if any. A path into the hub's cache, as recipes give their jobs, is checked too."""
    for name, published in PUBLISHED.items():
        if (name == model and path != Path(name)) or published.source == source_of(path):
            return published.sha256
    return recorded_sha256(path)


def read_extractor(
    model: str | Path,
    path: Path,
    preset: str | None = None,
    vad: bool = True,
    precision: str = "float32",
    vad_method: str | None = None,
) -> NeuralExtractor:
    """Load a neural extractor.

    A packed system fixes its front end and detector: `preset` and `vad_method` must agree.
    """
    if vad_method is not None:
        check_choice("vad_method", vad_method, VAD_METHODS)
    if preset is not None and preset not in PRESETS:
        raise DataError(f"front_end: {preset!r} is not one of {', '.join(PRESETS)}")
    if is_archive(path):
        packed = neural_extractor_of(open_archive(path, "system"))
        if preset not in (None, packed.front_end.preset):
            raise DataError(f"{model}: its front end is {packed.front_end.preset}, not {preset}")
        if vad and packed.front_end.vad and vad_method not in (None, packed.front_end.vad_method):
            raise DataError(f"{model}: its speech detector is {packed.front_end.vad_method}, not {vad_method}")
        return NeuralExtractor(packed.network, replace(packed.front_end, vad=vad and packed.front_end.vad), precision)
    network = read_network(model, path)
    known = [{"framework": each.preset} for each in PUBLISHED.values() if each.sha256 == network.sha256]
    with blame(model):
        front_end = NeuralFrontEnd.of_model(known[0] if known else network.facts.metadata, preset, vad)
        return NeuralExtractor(network, replace(front_end, vad_method=vad_method or front_end.vad_method), precision)
