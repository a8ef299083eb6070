"""A generated corpus: audio/ and manifest.csv."""

import wave
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import numpy as np

from speaker_age.simulate.frames import RATE
from speaker_age.simulate.sessions import Take

AUDIO, MANIFEST = "audio", "manifest.csv"


@dataclass(frozen=True)
class CorpusWriter:
    staging: Path  # with an empty AUDIO folder
    origin: str
    # The caller appends the rows, so that their order does not depend on the threads.
    rows: list[dict[str, object]] = field(default_factory=list)

    def save(self, recording: Take, speaker: str, gender: str, role: str) -> dict[str, object]:
        """Write the audio, and return its row of the manifest. Thread-safe."""
        key = f"{speaker}-{recording.name}"
        name = f"{quote(key, safe='')}.wav"  # an id may hold a slash
        with wave.open(str(self.staging / AUDIO / name), "wb") as file:
            file.setparams((1, 2, RATE, len(recording.samples), "NONE", ""))
            file.writeframes(np.rint(recording.samples * 32767).astype(np.int16).tobytes())
        return {
            "path": f"{AUDIO}/{name}",
            "id": key,
            "speaker": speaker,
            "gender": gender,
            "role": role,
            "age": recording.age,
            "control": int(recording.is_control),
            "origin": self.origin,
            "simulated": 1,
        }
