"""A data directory of degraded copies: the conditions that each copy gets, and where its audio lies."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, blame, examples
from speaker_age.frontend.quality.bands import RATE
from speaker_age.frontend.quality.meter import measure_quality
from speaker_age.io.archive.shards import Shard
from speaker_age.io.audio.codecs import CODECS, LIKE_AAC, known_codec, parse_codec, write_coded
from speaker_age.io.audio.listening import Measured
from speaker_age.io.audio.spans import Measurements, Span
from speaker_age.io.audio.utterances import load_group, read_span
from speaker_age.io.corpus.datadir import Utterance, label_tables, read_data_dir, read_utterances, write_data_dir
from speaker_age.io.digests import digest_of
from speaker_age.io.ownership import LEDGER, Ledger
from speaker_age.limits import LOWEST_RATE
from speaker_age.protocol.labels import DataDir
from speaker_age.simulate.degrading import CORRECTIONS, Degradation, middle

AUDIO = "audio"
LIKE = "like"  # the covariate that names, for each utterance, the recording whose conditions it gets
CODEC = "codec"  # the covariate that names a codec which the file does not show
DEGRADED = "degraded"  # the covariate that says in words what was done
LONGEST_NAME = 200
PROBE_SECONDS = 8
CLOSE_DB, MOST_DB = 1, 6  # an SNR error up to CLOSE_DB is left alone; one correction is at most MOST_DB


@dataclass(frozen=True)
class Conditions:
    """What a copy goes through, and how it is stored."""

    degradation: Degradation
    codec: str = "pcm"
    kbps: float | None = None
    rate: int = RATE
    like: str = ""  # the recording that these conditions were measured in
    noise_name: str = ""  # of the file that the noise comes from

    def write(self, file: Path, samples: Floats, source_rate: int, random: np.random.Generator) -> None:
        """Degrade samples that are at RATE, and write them. A copy of narrowband audio stays narrowband."""
        rate = self.rate if source_rate >= RATE else min(self.rate, source_rate)
        coded_rate, degradation = self._coded_rate(rate), self.degradation

        def store(part: Floats) -> None:
            write_coded(file, degradation(part, coded_rate, random), RATE, self.codec, self.kbps, rate)

        # A speech codec removes some noise, and the wanted SNR was measured after a codec. So encode a short probe,
        # measure it, and correct the amount of noise.
        if degradation.snr_is_measured and (wanted := degradation.snr) is not None and self.kbps:
            for _ in range(CORRECTIONS):
                store(samples[middle(len(samples), PROBE_SECONDS)])
                found = measure_quality(read_span(Span(str(file)), RATE, lowest_rate=LOWEST_RATE), RATE).snr
                if not abs(found - wanted) > CLOSE_DB:
                    break
                degradation = replace(degradation, snr=degradation.snr - np.clip(found - wanted, -MOST_DB, MOST_DB))
        store(samples)

    def _coded_rate(self, rate: int) -> int:
        return min(rate, max(CODECS[self.codec].rates or [rate]))

    def __str__(self) -> str:
        done, (low, high) = self.degradation, self.degradation.band
        noise = (
            "its own noise" if done.noise_is_pauses else f"the noise {self.noise_name}" if self.noise_name else "hiss"
        )
        kbps = CODECS[self.codec].nearest_kbps(self.kbps)
        parts = [
            done.rt60 and f"a room with {done.rt60:.2f} s of reverberation",
            (low or high < RATE / 2) and f"a band of {low:.0f} to {min(high, self._coded_rate(self.rate) / 2):.0f} Hz",
            done.snr is not None and f"{noise} at {done.snr:.0f} dB SNR",
            done.clipping and f"{done.clipping:.1f}% clipped",
            f"the codec {self.codec}" + (f" at {kbps:.3g} kbit/s" if kbps else ""),
        ]
        return (f"like {self.like}: " if self.like else "") + ", ".join(part for part in parts if isinstance(part, str))


def recordings_to_match(path: Path) -> tuple[list[Utterance], dict[str, str]]:
    """The recordings of --like, which is a file or a data directory, and any codecs that the directory states."""
    if not path.is_dir():
        return [Utterance(path.name, "", (Span(str(path.absolute())),))], {}
    data = read_data_dir(path)
    return read_utterances(data), data.covariates.get(CODEC, {})


def conditions_of(recording: Utterance, channel: str | None, codec: str | None) -> Conditions:
    """Measure a recording's conditions. `codec` names one that the file does not show, as it was converted later."""
    measured: Measurements = {}
    rates: dict[str, int] = {}
    ((_, samples),) = load_group(
        [recording], RATE, channel=channel, lowest_rate=LOWEST_RATE, source_rates=rates, measured=measured
    )
    if isinstance(samples, DataError):
        raise samples
    coding, rate = Measured.pooled(list(measured.values())).coding, min(rates.values())
    own_codec = "aac" if coding.codec in LIKE_AAC else coding.codec
    with blame(recording.spans[0].source):
        degradation = Degradation.like(samples, rate)
        try:
            name = parse_codec(codec or own_codec)
        except DataError as error:
            raise DataError(f"{error}. Name the nearest with --codec, or in a case's column codec") from None
    is_own = name == known_codec(own_codec)
    kbps = CODECS[name].kbps and (coding.bit_rate if is_own else CODECS[name].kbps)
    return Conditions(degradation, name, kbps, rate if kbps and is_own else min(rate, RATE), recording.id)


def assign_conditions(data: DataDir, choices: Sequence[Conditions]) -> dict[str, Conditions]:
    """Give each utterance one of the conditions: by the covariate LIKE if the data has it, and otherwise in turn."""
    names = sorted(data.utt2spk)
    if len(choices) == 1 or LIKE not in data.covariates:
        return {name: choices[index % len(choices)] for index, name in enumerate(names)}
    named, wanted = {choice.like: choice for choice in choices}, data.covariates[LIKE]
    if unmatched := [name for name in names if wanted.get(name) not in named]:
        raise DataError(f"{data.path / f'utt2{LIKE}'}: names no recording of --like for {examples(unmatched)}")
    return {name: named[wanted[name]] for name in names}


@dataclass(frozen=True)
class Copies:
    """Where the degraded copies go. Each job of each run has its own folder, so jobs never wait and runs never mix."""

    data_path: Path
    fingerprint: str  # of the run
    conditions: Mapping[str, Conditions]  # of each utterance
    seed: int

    def folder(self, shard: Shard) -> Path:
        return self.data_path.absolute() / AUDIO / f"{self.fingerprint[:12]}-{shard.index}-of-{shard.count}"

    def file_name(self, utterance: str) -> str:
        name = quote(utterance, safe="")  # an id may hold a slash
        extension = CODECS[self.conditions[utterance].codec].extension
        return f"{name if len(name) <= LONGEST_NAME else digest_of(name)}.{extension}"

    def summary(self) -> str:
        kinds = dict.fromkeys(f"({each})" for each in self.conditions.values())
        return f"degraded by simulation with the seed {self.seed} {examples(kinds, 4)}"

    def write_tables(self, data: DataDir, groups: Sequence[list[Utterance]], jobs: int) -> bool:
        """Write the tables for all the jobs, which share the `groups` among them. Return whether anything changed."""
        files = {
            utterance.id: str(self.folder(shard) / self.file_name(utterance.id))
            for shard in _shards(jobs)
            for utterance in chain.from_iterable(shard.take(groups))
        }
        done = {name: str(each) for name, each in self.conditions.items()}
        # Casework takes an origin as a sign of simulated voices, and degrading adds one. So mark the voices as real if
        # the source data had no origin.
        as_real = {} if data.origin else {"simulated": dict.fromkeys(done, "0")}
        tables = label_tables(replace(data, covariates=as_real | data.covariates | {DEGRADED: done})) | {
            "wav.scp": files
        }
        note = {f"{AUDIO}/README": "Degraded copies from speaker-age degrade-audio. See ../origin and ../wav.scp.\n"}
        return write_data_dir(self.data_path, tables, f"{data.origin or 'recordings'}, {self.summary()}", note)

    def remove_earlier_audio(self, jobs: int) -> None:
        """Remove the audio folders of earlier runs. A folder stays if it holds a file that the user edited or added."""
        current = set(map(self.folder, _shards(jobs)))
        for record in list((self.data_path.absolute() / AUDIO).glob(f"[!.]*/{LEDGER}")):
            if record.parent not in current:
                with suppress(DataError, OSError):
                    with (ledger := Ledger(record.parent)).staging() as nothing:
                        ledger.commit(nothing)
                    record.unlink()
                    record.parent.rmdir()


def _shards(jobs: int) -> list[Shard]:
    return [Shard(index + 1, jobs) for index in range(jobs)]
