"""The archives that a system is packed from: checking that they belong together, and joining them into one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, NoSpeech, blame, examples
from speaker_age.frontend.neural import NeuralFrontEnd
from speaker_age.frontend.quality.meter import Quality
from speaker_age.io.archive.reading import Archive, is_archive, joint_lineage, open_archive
from speaker_age.io.archive.writing import Writer
from speaker_age.io.audio.utterances import stream_groups
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.kinds.backends import backend_of, scoring_lineage
from speaker_age.io.kinds.calibrations import calibrations_of
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.features import UNCOMPENSATED, Features, front_end_of
from speaker_age.io.kinds.keyed import training_speakers
from speaker_age.io.kinds.systems import CEPSTRAL_MODELS, cepstral_extractor_of, put_scope
from speaker_age.io.neural_models import PUBLISHED, locate_model, read_network
from speaker_age.limits import LOWEST_RATE
from speaker_age.parallel import thread_map
from speaker_age.protocol.labels import DataDir
from speaker_age.systems.casework.case import SIDES
from speaker_age.systems.casework.packing import Measured, Pieces, check_packable, piece_lengths, survey
from speaker_age.systems.casework.population import Cut
from speaker_age.systems.casework.profiles import Profile, embedding_profile
from speaker_age.systems.casework.system import Scope
from speaker_age.systems.extractors import CepstralExtractor
from speaker_age.systems.neural import NeuralExtractor


class NeuralParts:
    """A network, and the embeddings of the recordings that the calibration enrolled on and tested."""

    profiling = NeuralExtractor.profiling

    def __init__(self, model: str, backend: Archive, side_paths: Mapping[str, Path]) -> None:
        sides = {side: Embeddings(path) for side, path in side_paths.items()}
        self._network = read_network(model, model_path := locate_model(model))
        if self._network.sha256 != (wanted := backend.lineage["extractor"]["sha256"]):
            raise DataError(
                f"{model}: not the model whose embeddings trained {backend.path}. That model's SHA-256 is {wanted}"
            )
        self.archives = {side: own.archive for side, own in sides.items()}
        self.files = {"model": (model_path, self._network.sha256)}  # inputs that are not archives, with their digests
        self._lineage, self.name = backend.lineage["extractor"], _model_name(model_path, self._network.sha256)
        self._sides, self._places = sides, [(own, row) for own in sides.values() for row in range(len(own.ids))]

    @cached_property
    def cuts(self) -> Sequence[Cut]:
        return [
            Cut(name, seconds, rate, side, speaker, gender, bandwidth)
            for side, own in self._sides.items()
            for name, speaker, gender, seconds, rate, bandwidth in zip(
                own.ids,
                own.speakers,
                own.genders,
                *(own.archive.read(name).tolist() for name in ("speech_seconds", "sample_rates", "bandwidths")),
                strict=True,
            )
        ]

    def read(self, rows: Sequence[int]) -> Iterator[tuple[Floats, Profile]]:
        for own, row in map(self._places.__getitem__, rows):
            yield own.vectors[row], embedding_profile(own.vectors[row, None])

    def pieces(
        self, audio: Mapping[str, Utterance], channel: str | None, cuts: Sequence[Cut]
    ) -> Iterator[list[Measured]]:
        """For each cut, the embeddings of consecutive short pieces. Only the audio that they need is decoded."""
        self._network.batch_frames = 0  # a recording's pieces differ in length, so none would share a batch
        front_end = NeuralFrontEnd.of_description(self._lineage)
        extractor = NeuralExtractor(self._network, front_end, "auto", self._lineage["dimensions"])

        def pieces_of(cut: Cut) -> list[Measured]:
            if not (lengths := piece_lengths(cut.speech_seconds)):
                return []
            if cut.utterance not in audio:
                raise DataError(f"the data directory of --audio has no utterance {cut.utterance}")
            ends = (np.cumsum(lengths) * extractor.frames_per_second).round().astype(int)
            found: list[Floats] = []
            reading = stream_groups(
                [[audio[cut.utterance]]], front_end.sample_rate, channel=channel, lowest_rate=LOWEST_RATE
            )
            try:
                for stretch in extractor.speech_in_blocks(next(reading)[1]):
                    found.append(stretch.frames)
                    if sum(map(len, found)) >= ends[-1]:
                        break
            except NoSpeech:  # the user kept this recording although no speech was found
                return []
            frames = np.concatenate(found)
            ends = ends[ends <= len(frames)]
            vectors = extractor.embed_windows(np.split(frames, ends)[:-1])
            return [
                (replace(cut, speech_seconds=seconds), vector, embedding_profile(vector[None]))
                for seconds, vector in zip(lengths, vectors, strict=False)
            ]

        return thread_map(pieces_of, cuts)

    def put_model(self, writer: Writer) -> None:
        writer.put("onnx", np.frombuffer(self._network.onnx, np.uint8))
        writer.details["model name"] = self.name


def _model_name(path: Path, sha256: str) -> str | None:
    if published := [(name, each.source) for name, each in PUBLISHED.items() if each.sha256 == sha256]:
        return "{} ({})".format(*published[0])
    return open_archive(path).details.get("model name") if is_archive(path) else path.name


class CepstralParts:
    """A UBM or an extractor of i-vectors, and the recordings' features."""

    profiling = CepstralExtractor.profiling

    def __init__(self, model: str, backend: Archive, side_paths: Mapping[str, Path]) -> None:
        rate = front_end_of(backend).sample_rate
        if backend.lineage["compensation"] != UNCOMPENSATED:
            raise DataError(
                f"{backend.path}: trained on compensated features, which a packed system cannot make from a case's "
                "audio. Train it on features from before compensate-feats"
            )
        self._backend = backend
        self._model = open_archive(Path(model), CEPSTRAL_MODELS[backend.lineage["extractor"]["name"]])
        sides = {side: Features(path) for side, path in side_paths.items()}
        self.archives = {self._model.kind: self._model} | {side: own.archive for side, own in sides.items()}
        self.files: dict[str, tuple[Path, str]] = {}
        self._places = [(own, row) for own in sides.values() for row in range(len(own.ids))]
        self.cuts: Sequence[Cut] = [
            Cut(name, length / own.frames_per_second, rate, side, speaker, gender)
            for side, own in sides.items()
            for name, speaker, gender, length in zip(
                own.ids, own.speakers, own.genders, own.lengths.tolist(), strict=True
            )
        ]

    def read(self, rows: Sequence[int]) -> Iterator[tuple[Floats, Profile]]:
        extractor = cepstral_extractor_of(self._backend, self._model)

        def measure(frames: Floats) -> tuple[Floats, Profile]:
            vectors = extractor.extract([frames])
            return vectors[0], extractor.profile(frames, vectors)

        return thread_map(measure, (next(own.batches([row]))[0][1] for own, row in map(self._places.__getitem__, rows)))

    def put_model(self, writer: Writer) -> None:
        writer.embed(self._model.kind, self._model)


class SystemParts:
    """The arguments are those of pack-system. Parts that don't belong together are refused at once."""

    def __init__(self, model: str, backend: Path, calibration: Path, enrol: Path, tests: Path) -> None:
        self._backend, self._calibration = open_archive(backend, "backend"), open_archive(calibration, "calibration")
        if (name := self._backend.lineage["extractor"]["name"]) not in ("neural", *CEPSTRAL_MODELS):
            raise DataError(
                f"{backend}: trained on {name} embeddings, which a system cannot extract from a case's audio. Train "
                "it on those of extract-embeddings, extract-ivectors or extract-supervectors"
            )
        parts = NeuralParts if name == "neural" else CepstralParts
        self.extractor = parts(model, self._backend, dict(zip(SIDES, (enrol, tests), strict=True)))
        self.archives = {"backend": self._backend, "calibration": self._calibration} | self.extractor.archives
        self.lineage = joint_lineage(*self.archives.values())
        with blame(calibration):
            if not scoring_lineage(self._backend).items() <= self._calibration.lineage.items():
                raise DataError(
                    f"not trained on the scores that score-embeddings gives with {backend}. Run train-calibration on "
                    "that archive of scores"
                )
            check_packable(calibrations_of(self._calibration))

    def survey(self, data: DataDir | None, quality: Archive | None = None, pieces: Pieces | None = None) -> Scope:
        """Find the conditions that the calibration covers.

        `data` has the calibration's speakers, sessions, dates and ages. Without it, the system stores no trials.
        """
        speakers, measures = training_speakers(self._calibration), _measures_by_utterance(quality) if quality else None
        with blame(" and ".join(str(self.archives[side].path) for side in SIDES)):
            return survey(backend_of(self._backend), self.extractor, speakers, data, measures, pieces)

    def put(self, writer: Writer, scope: Scope) -> None:
        self.extractor.put_model(writer)
        writer.embed("backend", self._backend)
        writer.embed("calibration", self._calibration)
        writer.details["judged by"] = self.extractor.profiling.name
        put_scope(writer, scope)


def _measures_by_utterance(quality: Archive) -> dict[str, Quality]:
    if missing := set(Quality._fields).difference(quality.members()):
        raise DataError(f"{quality.path}: not from measure-quality, since it has no {examples(sorted(missing))}")
    columns = (quality.read(name).tolist() for name in Quality._fields)
    return dict(zip(quality.strings("ids"), map(Quality, *columns), strict=True))
