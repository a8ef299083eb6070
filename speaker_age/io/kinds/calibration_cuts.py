"""The recordings that a calibration enrolled on and tested, from an archive of each side."""

from collections.abc import Iterator, Mapping, Sequence

from speaker_age.arrays import Floats
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.features import Features, front_end_of
from speaker_age.parallel import thread_map
from speaker_age.systems.casework.domain import Profile
from speaker_age.systems.casework.population import Cut
from speaker_age.systems.casework.profiles import CEPSTRA, EMBEDDINGS, cepstral_profile, embedding_profile
from speaker_age.systems.extractors import FrameExtractor


class EmbeddedCuts:
    judged_by = EMBEDDINGS

    def __init__(self, sides: Mapping[str, Embeddings]) -> None:
        self._places = [(own, row) for own in sides.values() for row in range(len(own.ids))]
        self.cuts: Sequence[Cut] = [
            Cut(name, seconds, rate, side, speaker, gender, bandwidth)
            for side, own in sides.items()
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


class FeatureCuts:
    judged_by = CEPSTRA

    def __init__(self, sides: Mapping[str, Features], extractor: FrameExtractor) -> None:
        self._places, self._extractor = [(own, row) for own in sides.values() for row in range(len(own.ids))], extractor
        rate = front_end_of(self._places[0][0].archive).sample_rate
        self.cuts: Sequence[Cut] = [
            Cut(name, length / own.frames_per_second, rate, side, speaker, gender)
            for side, own in sides.items()
            for name, speaker, gender, length in zip(
                own.ids, own.speakers, own.genders, own.lengths.tolist(), strict=True
            )
        ]

    def read(self, rows: Sequence[int]) -> Iterator[tuple[Floats, Profile]]:
        per_second = self._places[0][0].frames_per_second
        each = (next(own.batches([row]))[0][1] for own, row in map(self._places.__getitem__, rows))
        return thread_map(
            lambda frames: (self._extractor.extract([frames])[0], cepstral_profile(frames, per_second)), each
        )
