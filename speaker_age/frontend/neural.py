"""What a neural speaker model is fed. A wrong front end gives embeddings that look right, so none is ever guessed."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.errors import DataError, NoSpeech
from speaker_age.frontend.filterbank import Filterbank
from speaker_age.frontend.levels import ORDINARY_LEVEL, speech_level
from speaker_age.frontend.samples import TimedFrames
from speaker_age.frontend.settings import FrontEnd

BANDS = 80
SAMPLE_RATES = ("8000", "16000")
VAD_METHODS = ("network", "voice")
UNSTATED_VAD_METHOD = "voice"  # assumed if an archive names none, as archives up to release 0.4.0 don't


class Preset(NamedTuple):
    window: str | None  # of the filterbank; None if the model takes the waveform
    full_scale: int


# These follow each publisher's own inference script.
PRESETS = {"3d-speaker": Preset("povey", 1), "wespeaker": Preset("hamming", 32768), "waveform": Preset(None, 1)}


@dataclass(frozen=True)
class NeuralFrontEnd:
    preset: str
    sample_rate: int = 16000
    vad: bool = True
    vad_method: str = VAD_METHODS[0]

    def describe(self) -> dict[str, Any]:
        """Two front ends have equal descriptions if and only if they give the same frames, in any release."""
        described = asdict(self)
        if not self.vad or self.vad_method == UNSTATED_VAD_METHOD:
            del described["vad_method"]
        return described

    @classmethod
    def of_description(cls, described: Mapping[str, Any]) -> "NeuralFrontEnd":
        stated = {"vad_method": UNSTATED_VAD_METHOD, **described}
        return cls(**{field.name: stated[field.name] for field in fields(cls)})

    @classmethod
    def of_model(cls, metadata: Mapping[str, str], preset: str | None, vad: bool) -> "NeuralFrontEnd":
        """The front end given by a model's metadata (in sherpa-onnx's keys) and by the user's `preset`, if any."""
        stated, rate = metadata.get("framework"), metadata.get("sample_rate", str(cls.sample_rate))
        if preset and stated in PRESETS and preset != stated:
            raise DataError(f"its metadata asks for the front end {stated}, not {preset}; leave out --front-end")
        preset = preset or stated
        if preset not in PRESETS:
            raise DataError(
                f"its front end is {'not stated' if preset is None else f'{preset!r}, which is unknown'}; if it was "
                f"trained with one of {', '.join(PRESETS)}, name that with --front-end"
            )
        window, full_scale = PRESETS[preset]
        allowed = {"sample_rate": SAMPLE_RATES, "normalize_samples": ("1" if full_scale == 1 else "0",)}
        allowed |= {"feature_normalize_type": ("global-mean",)} if window else {}
        for key, values in allowed.items():
            if metadata.get(key, values[0]) not in values:
                raise DataError(
                    f"its metadata gives {key} as {metadata[key]!r}, but the front end {preset} takes "
                    f"{' or '.join(values)}"
                )
        return cls(preset, int(rate), vad)

    @property
    def takes_samples(self) -> bool:
        return PRESETS[self.preset].window is None

    @cached_property
    def framing(self) -> FrontEnd:
        return FrontEnd(self.sample_rate, self.vad, frame_ms=25, num_bands=BANDS, low_hz=20, vad_method=self.vad_method)

    @cached_property
    def _filterbank(self) -> Filterbank:
        return Filterbank(self.framing, str(PRESETS[self.preset].window))

    def frames(self, samples: Floats, pauses: bool = True) -> TimedFrames:
        """The frames of speech, and with `pauses` of the pauses near it: [T, BANDS], or [T, step] samples."""
        from speaker_age.frontend.features import find_speech  # numba is slow to import

        return self._frames(samples, *find_speech(samples, self.framing, pauses))

    def marked_frames(self, samples: Floats) -> tuple[TimedFrames, Bools]:
        """The result of `frames` with the pauses kept, and a mask [T] that is False in the pauses."""
        from speaker_age.frontend.features import find_speech
        from speaker_age.frontend.network_vad import log_odds_of

        if not (self.vad and self.vad_method == "network"):  # no other VAD marks pauses
            speech = self.frames(samples)
            return speech, np.ones(len(speech.numbers), bool)
        log_odds = log_odds_of(samples, self.sample_rate)
        speech = self._frames(samples, *find_speech(samples, self.framing, True, log_odds))
        try:
            return speech, np.isin(speech.numbers, find_speech(samples, self.framing, False, log_odds)[0])
        except NoSpeech:
            return speech, np.zeros(len(speech.numbers), bool)

    def _frames(self, samples: Floats, numbers: Ints, level: float) -> TimedFrames:
        if not self.takes_samples:
            return TimedFrames(self._filterbank(samples, numbers, PRESETS[self.preset].full_scale, level), numbers)
        step = self.framing.step
        steps = samples[: len(samples) // step * step].reshape(-1, step)
        if not self.vad:
            numbers = np.r_[numbers, np.arange(numbers[-1] + 1, len(steps))[:2]]  # the last frame spans more steps
            return TimedFrames(steps[numbers], numbers)
        return TimedFrames(steps[numbers + 1], numbers)  # the second step is the middle of a frame

    def model_input(self, frames: Floats) -> Floats:
        """One piece of speech, as the model takes it. The recording's gain leaves no trace in it."""
        if not self.takes_samples:
            return frames - frames.mean(axis=0, dtype=float).astype(np.float32)
        level = speech_level(frames.var(axis=1)) or ORDINARY_LEVEL
        return frames.ravel() * (ORDINARY_LEVEL / level) ** 0.5
