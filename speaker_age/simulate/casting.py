"""Dividing real speech: each speaker's speech among sessions, and the speakers among roles."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError

SPARE_SECONDS = 0.1  # for the frames that a front end loses at a recording's ends


@dataclass(frozen=True)
class Speech:
    samples: Floats
    frame_ends: Ints  # the sample at which each frame of speech ends
    frames_per_second: int = 100

    @property
    def seconds(self) -> float:
        return len(self.frame_ends) / self.frames_per_second

    def cut(self, seconds: Floats) -> list[Floats]:
        """Disjoint pieces with these amounts of speech, or all shorter in proportion if there is too little."""
        frames = np.cumsum(seconds) * self.frames_per_second * min(self.seconds / seconds.sum(), 1)
        return np.split(self.samples, self.frame_ends[np.maximum(np.rint(frames).astype(int), 1) - 1])[:-1]


def cast_testers(
    seconds: Mapping[str, tuple[float, float]],
    test_seconds: float,
    impostors: int,
    cohort: int,
    random: np.random.Generator,
) -> dict[str, str]:
    """Choose the impostors and the cohort, from each speaker's seconds of speech before and after rendering.

    The speakers with the most source speech are chosen, since choosing by rendered speech would favour the old and
    slow. The cohort may fall to half its size, and one speaker is always left for the background.
    """
    speakers = random.permutation(sorted(seconds)).tolist()
    able = [speaker for speaker in speakers if seconds[speaker][1] >= test_seconds + SPARE_SECONDS]
    chosen = sorted(able, key=lambda speaker: -seconds[speaker][0])[: min(impostors + cohort, len(speakers) - 1)]
    if len(chosen) < impostors + (cohort + 1) // 2:
        raise DataError(
            f"{len(able)} of the {len(speakers)} speakers who don't age have over {test_seconds:g} s of speech. That "
            f"is too few for {impostors} impostors, at least half of the {cohort} cohort speakers, and one background "
            "speaker. Lower --num-impostors, --num-cohort or --test-seconds"
        )
    shuffled = random.permutation(chosen).tolist()
    return {speaker: "impostor" if place < impostors else "cohort" for place, speaker in enumerate(shuffled)}
