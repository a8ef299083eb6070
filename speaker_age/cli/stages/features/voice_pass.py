"""measure-voice's pass over the audio."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.cli.progress import counting, working
from speaker_age.cli.stages.features.audio_job import Task
from speaker_age.errors import DataError
from speaker_age.frontend.quality.bands import RATE
from speaker_age.frontend.voice.praat import STRETCH, measure_voice, survey
from speaker_age.frontend.voice.settings import Survey, VoiceSettings
from speaker_age.io.audio.utterances import stream_groups
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.voice_sheets import Row, measured_row
from speaker_age.limits import LOWEST_RATE
from speaker_age.protocol.labels import DataDir
from speaker_age.systems.neural import in_pieces

MOST_SURVEYED = 8  # recordings of one person from which their Praat settings are chosen


class VoicePass:
    """A person's Praat settings come from all of DATA, so that every shard chooses the same ones."""

    def __init__(self, data: DataDir, utterances: Sequence[Utterance], channel: str | None, allow_pipes: bool) -> None:
        self._data, self._channel, self._allow_pipes = data, channel, allow_pipes
        self._settings: dict[str, VoiceSettings | None] = {}
        self._histories: dict[str, list[Utterance]] = defaultdict(list)
        years = data.recordings.take([each.id for each in utterances]).times.years
        for place in years.argsort(kind="stable"):
            self._histories[utterances[place].speaker].append(utterances[place])

    def __call__(self, tasks: Iterable[Task]) -> Iterator[tuple[Utterance, Row | DataError]]:
        """In one thread, since Praat cannot be called from several."""
        for utterance, stretches in chain.from_iterable(map(self._stretches, tasks)):
            name, speaker = utterance.id, utterance.speaker
            try:
                with working(f"measuring {name}"):
                    if speaker not in self._settings:
                        self._settings[speaker] = self._choose_settings(speaker)
                    voice = measure_voice(stretches, self._settings[speaker])
            except DataError as error:
                yield utterance, error.bare()
            else:
                yield utterance, measured_row(name, speaker, voice, self._settings[speaker])

    def _stretches(self, task: Task) -> Iterator[tuple[Utterance, Iterator[Floats]]]:
        streams = stream_groups(
            task, RATE, channel=self._channel, allow_pipes=self._allow_pipes, lowest_rate=LOWEST_RATE, counting=counting
        )
        return ((utterance, in_pieces(blocks, STRETCH)) for utterance, blocks in streams)

    def _choose_settings(self, speaker: str) -> VoiceSettings | None:
        """Choose from a survey of recordings spread over the person's years, including the first and the last."""
        history = self._histories[speaker]
        spread = np.linspace(0, len(history) - 1, MOST_SURVEYED).round().astype(int).tolist()
        order = dict.fromkeys([*spread, *range(len(history))])  # the rest replace any that have no speech
        surveys = list(islice(filter(None, (self._survey(history[place]) for place in order)), MOST_SURVEYED))
        ages = [self._data.utt2age[each.id] for each in history if each.id in self._data.utt2age]
        gender, age = self._data.spk2gender.get(speaker, ""), float(np.median(ages)) if ages else np.nan
        return VoiceSettings.suited_to(surveys, gender, age) if surveys else None

    def _survey(self, utterance: Utterance) -> Survey | None:
        with suppress(DataError):  # the main pass will report the error
            return survey(next(self._stretches([[utterance]]))[1])
        return None
