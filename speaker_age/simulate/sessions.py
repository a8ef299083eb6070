"""Which recordings a speaker gets, at which ages: the plan that real and synthetic voices share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.simulate.ageing import VoiceChange, voice_change
from speaker_age.simulate.channel import draw_channel, transmit
from speaker_age.simulate.seeds import stream

FIRST_AGES = (20, 25)
SESSIONS = 6
YEARS_BETWEEN_SESSIONS = 8

# Given a session's number and a change of voice, returns that session's speech.
Performer = Callable[[int, VoiceChange, np.random.Generator], Floats]


@dataclass(frozen=True)
class Take:
    name: str  # unique within the speaker
    age: int
    is_control: bool
    samples: Floats


def record_speaker(
    perform: Performer, speaker: str, gender: str, *, seed: int, longitudinal: bool, ageing: bool
) -> Iterator[Take]:
    """Yield every session and its control or, unless `longitudinal`, one recording at a random session's age.

    A control has its session's words, the voice of the first age, and its own channel. Without `ageing`, the labelled
    age rises but the voice stays the same.
    """
    random = stream(seed, "ages", speaker)
    first_age = int(random.integers(*FIRST_AGES, endpoint=True))
    ages = [first_age + session * YEARS_BETWEEN_SESSIONS for session in range(SESSIONS)]
    for session, age in enumerate(ages if longitudinal else [int(random.choice(ages))]):
        takes = [(f"age{age}", age, False), (f"control{session + 1}", first_age, True)]
        performances: dict[int, Floats] = {}
        for name, label, is_control in takes if longitudinal else takes[:1]:
            voice_age = label if ageing else first_age
            if voice_age not in performances:
                change = voice_change(seed, speaker, gender, voice_age)
                performances[voice_age] = perform(session, change, stream(seed, "speech", speaker, session))
            chance = stream(seed, "channel", speaker, name)
            yield Take(name, label, is_control, transmit(performances[voice_age], draw_channel(chance), chance))
