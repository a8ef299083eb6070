"""A longitudinal corpus from real speakers: who ages, who is an impostor, and their recordings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, blame
from speaker_age.frontend.vad import frame_energies, is_speech, speech_seconds
from speaker_age.parallel import thread_map
from speaker_age.protocol.trials import GENDERS
from speaker_age.simulate.ageing import VoiceChange
from speaker_age.simulate.casting import Speech, cast_testers
from speaker_age.simulate.frames import RATE
from speaker_age.simulate.render import render
from speaker_age.simulate.seeds import stream
from speaker_age.simulate.sessions import SESSIONS, Take, record_speaker

VAD_STEP = RATE // 100


class SpeechSource(NamedTuple):
    name: str
    read: Callable[[], Floats]


@dataclass(frozen=True)
class Casting:
    """Speakers of each gender, and seconds of speech: the options of simulate-ageing."""

    num_ageing: int
    num_impostors: int
    num_cohort: int
    first_seconds: float
    later_seconds: float
    other_seconds: float
    test_seconds: float
    seed: int

    @property
    def session_seconds(self) -> Floats:
        return np.array([self.first_seconds] + [self.later_seconds] * (SESSIONS - 1))


@dataclass(frozen=True)
class Recorded:
    speaker: str
    is_ageing: bool = False
    rows: list[dict[str, object]] = field(default_factory=list)
    seconds: tuple[float, float] = (0, 0)  # of speech, before and after rendering, if the speaker doesn't age
    problem: str = ""


@dataclass(frozen=True)
class Studio:
    """Renders each real speaker: at every age if they have the speech for it, and otherwise once."""

    # Called with a take, speaker, gender and role. Returns a manifest's row.
    save: Callable[[Take, str, str, str], dict[str, object]]
    sources: Mapping[str, Sequence[SpeechSource]]  # each speaker's utterances
    genders: dict[str, str]
    plan: Casting
    ageing: bool

    def record_all(self, candidates: list[str]) -> Iterator[Recorded]:
        """Try candidates in a random order until each gender's places are filled, then record everyone else."""
        order = stream(self.plan.seed, "candidates").permutation(sorted(candidates)).tolist()
        places = dict.fromkeys(GENDERS, self.plan.num_ageing)
        remaining = set(self.sources)

        def next_candidates(gender: str) -> list[str]:
            return [each for each in order if each in remaining and self.genders[each] == gender][: places[gender]]

        while batch := next_candidates("m") + next_candidates("f"):
            remaining -= set(batch)
            for take in thread_map(lambda speaker: self._record(speaker, may_age=True), batch):
                places[self.genders[take.speaker]] -= take.is_ageing
                yield take
        yield from thread_map(lambda speaker: self._record(speaker, may_age=False), sorted(remaining))

    def _record(self, speaker: str, may_age: bool) -> Recorded:
        wanted = float(self.plan.session_seconds.sum())
        try:
            speech = self._gather(speaker, max(wanted * may_age, self.plan.other_seconds))
        except DataError as error:
            return Recorded(speaker, problem=str(error))
        is_ageing = may_age and speech.seconds >= wanted / 2
        first, *later = speech.cut(self.plan.session_seconds if is_ageing else np.array([self.plan.other_seconds]))
        # Shuffled, so that a drift within one long source recording doesn't follow the lapse.
        pieces = [first, *(later[index] for index in stream(self.plan.seed, "pieces", speaker).permutation(len(later)))]
        gender = self.genders[speaker]

        def perform(session: int, change: VoiceChange, random: np.random.Generator) -> Floats:
            return render(pieces[session], change, gender, random)

        recordings = record_speaker(
            perform, speaker, gender, seed=self.plan.seed, longitudinal=is_ageing, ageing=self.ageing
        )
        if is_ageing:
            return Recorded(speaker, True, [self.save(each, speaker, gender, "ageing") for each in recordings])
        (only,) = recordings
        seconds = min(speech.seconds, self.plan.other_seconds), speech_seconds(only.samples)
        return Recorded(speaker, False, [self.save(only, speaker, gender, "background")], seconds)

    def _gather(self, speaker: str, seconds: float) -> Speech:
        """Join utterances in a random order, which mixes the source's sessions, until they hold enough speech."""
        pieces, frame_ends, length, frames = [], [], 0, 0
        for index in stream(self.plan.seed, "utterances", speaker).permutation(len(self.sources[speaker])):
            samples = self.sources[speaker][index].read()
            speech = np.flatnonzero(is_speech(frame_energies(samples, 2 * VAD_STEP, VAD_STEP)))
            pieces.append(samples)
            frame_ends.append(length + (speech + 2) * VAD_STEP)
            length, frames = length + len(samples), frames + len(speech)
            if frames * VAD_STEP >= seconds * RATE:
                break
        if not frames:
            raise DataError(f"{self.sources[speaker][0].name}: no speech in this or any other recording of {speaker}")
        return Speech(np.concatenate(pieces), np.concatenate(frame_ends), RATE // VAD_STEP)


def cast_roles(recorded: Sequence[Recorded], genders: Mapping[str, str], plan: Casting) -> dict[str, str]:
    roles = {each.speaker: "ageing" if each.is_ageing else "background" for each in recorded}
    if "ageing" not in roles.values():
        least = plan.session_seconds.sum() / 2
        raise DataError(f"no speaker who may age has {least:g} s of speech; lower --first-seconds and --later-seconds")
    for gender in sorted({genders[each.speaker] for each in recorded if each.is_ageing}):
        seconds = {
            each.speaker: each.seconds for each in recorded if not each.is_ageing and genders[each.speaker] == gender
        }
        with blame(f"{GENDERS[gender]} speakers"):
            roles |= cast_testers(
                seconds, plan.test_seconds, plan.num_impostors, plan.num_cohort, stream(plan.seed, "roles", gender)
            )
    return roles
