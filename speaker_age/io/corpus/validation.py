"""The checks of a data directory that go beyond reading it: its labels, and its audio."""

from collections.abc import Sequence
from dataclasses import dataclass

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, examples
from speaker_age.io.audio.spans import Span, check_spans, read_spans
from speaker_age.io.audio.utterances import spans_by_source
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.formats.tables import scan_table
from speaker_age.protocol.labels import DataDir, group_keys

MIN_SECONDS = 0.1  # Kaldi's shortest segment

Measured = tuple[float, str] | DataError  # a span's seconds, and why it holds no speech or ""; or an error


def check_labels(data: DataDir, problems: list[str]) -> None:
    if data.utt2spk and (data.path / "spk2utt").exists():
        stated = {key: sorted(ids.split()) for key, ids in scan_table(data.path / "spk2utt", problems).items()}
        derived = group_keys(data.utt2spk)
        if stated and (differing := sorted(key for key in stated | derived if stated.get(key) != derived.get(key))):
            problems.append(f"{data.path / 'spk2utt'}: disagrees with utt2spk on the speakers {examples(differing)}")
    if strangers := sorted({name for ids in data.model2utt.values() for name in ids} - data.utt2spk.keys()):
        problems.append(f"{data.path / 'model2utt'}: utterances that are not in utt2spk: {examples(strangers)}")
    try:
        _ = data.recordings  # this property refuses dates and ages that clash
    except DataError as error:
        problems.append(str(error))


def _lack_of_speech(samples: Floats, rate: int) -> str:
    """Why extract-feats would find no speech here; empty if it would find some."""
    from speaker_age.frontend.speech import speech_mask

    if not samples.any():
        return "every sample is zero"
    try:
        speech_mask(samples, rate)
    except DataError as error:
        return str(error)
    return ""


@dataclass(frozen=True)
class AudioCheck:
    """Checks the audio of utterances. Without `decode`, it reads only enough to find each recording's length."""

    sample_rate: int
    decode: bool = False
    channel: str | None = None
    allow_pipes: bool = False

    def __call__(self, utterances: Sequence[Utterance]) -> tuple[float, list[str]]:
        """The utterances' total seconds, and their problems."""
        measured: dict[Span, Measured] = {}
        for spans in spans_by_source(utterances).values():
            measured |= dict(zip(spans, self._measure(spans), strict=True))
        total = 0.0
        faults: dict[str, list[str]] = {}
        for utterance in utterances:
            parts = [measured[span] for span in utterance.spans]
            sound = [part for part in parts if not isinstance(part, DataError)]
            seconds = sum(length for length, _ in sound)
            total += seconds
            causes = [str(part) for part in parts if isinstance(part, DataError)]
            if not causes and seconds < MIN_SECONDS:
                causes = [f"{utterance.spans[0].source}: too short: {seconds:.3g} s"]
            elif not causes and all(lack for _, lack in sound):
                causes = [f"{utterance.spans[0].source}: {sound[0][1]}"]
            for cause in causes:
                faults.setdefault(cause, []).append(utterance.id)
        return total, [f"{examples(ids)}: {cause}" for cause, ids in faults.items()]

    def _measure(self, spans: list[Span]) -> list[Measured]:
        rate = self.sample_rate
        if self.decode:
            decoded = read_spans(spans, rate, channel=self.channel, allow_pipes=self.allow_pipes)
            return [x if isinstance(x, DataError) else (len(x) / rate, _lack_of_speech(x, rate)) for x in decoded]
        checked = check_spans(spans, rate, channel=self.channel, allow_pipes=self.allow_pipes)
        return [x if isinstance(x, DataError) else (x, "") for x in checked]
