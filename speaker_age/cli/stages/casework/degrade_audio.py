"""Make degraded copies of recordings, with a simulated room, frequency band, noise and codec.

Use this stage to make good recordings sound like those of a case, so that a system can be validated in the case's
conditions. State the conditions with options, or give --like to copy them from a recording. The stage then measures
that recording's room, band, noise, clipping and codec, and takes the noise from its pauses. An option that you state
overrides what is measured.

Arguments:
  DATA      The data directory of the recordings to degrade.
  OUT_DATA  Output: a data directory with the same labels, and a degraded copy of each utterance.

Example: degrade-audio --like call.wav data/population data/calls

--like may also name a data directory. Each utterance of DATA then gets the conditions of one recording in it: the
recording that DATA/utt2like names, or else each recording in turn. If that directory has a table utt2codec, the table
overrides each file's own codec.

If a recording went through a codec and was later converted, say to WAV, the stage cannot see that codec, so state it
with --codec. The codec amr needs the program sox. If the recording of --like is in Vorbis, WMA, MP2 or AC-3, the copies
get AAC at the same bit rate.

The audio is processed at 16 kHz. A copy depends only on the conditions, the seed, and the utterance's name and audio.
The files origin and utt2degraded in OUT_DATA record what was done. With --shard, OUT_DATA is complete when all the jobs
have ended.

Manual: docs/casework.md
"""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from speaker_age.cli.options import (
    Number,
    allow_pipes_option,
    channel_option,
    path_option,
    paths,
    seed_option,
    shard_option,
)
from speaker_age.cli.outputs import input_digest, refuse_own_input, stage_fingerprint
from speaker_age.cli.progress import counting, progress
from speaker_age.cli.stage import UpToDate, stage
from speaker_age.errors import DataError, log, raise_problems
from speaker_age.frontend.quality.bands import RATE
from speaker_age.io.archive.shards import Shard
from speaker_age.io.audio.codecs import CODECS, parse_codec
from speaker_age.io.audio.sources import is_command
from speaker_age.io.audio.spans import Span
from speaker_age.io.audio.utterances import group_by_source, load_group, read_span, recordings_digest, spans_by_source
from speaker_age.io.corpus.datadir import Utterance, read_data_dir, read_utterances
from speaker_age.io.ownership import Ledger
from speaker_age.limits import LOWEST_RATE
from speaker_age.parallel import thread_map
from speaker_age.simulate.seeds import stream

if TYPE_CHECKING:
    from speaker_age.io.corpus.degraded import Conditions

NARROWEST_BAND = 500  # Hz
HIGHEST_LOW_EDGE = 2000  # Hz, so that a band is left in audio of any sample rate and codec
SHORTEST_RT60 = 0.05  # seconds; no real room is drier


def _parse_band(text: str) -> tuple[float, float]:
    found = re.fullmatch(r"(?:(\d+\.?\d*)\s*-\s*)?(\d+\.?\d*)", text.strip())
    low, high = (float(found[1] or 0), float(found[2])) if found else (0, 0)
    if low > HIGHEST_LOW_EDGE or not low + NARROWEST_BAND <= high <= RATE / 2:
        raise ValueError(
            f"{text!r} is not a band in hertz, such as 300-3400. A band must start at {HIGHEST_LOW_EDGE} Hz or lower, "
            f"end at {RATE // 2} Hz or lower, and be at least {NARROWEST_BAND} Hz wide"
        )
    return low, high


@stage
@paths("DATA", "OUT_DATA")
@path_option("--like", "FILE", "Copy the conditions of this recording, or of the recordings in this data directory.")
@channel_option("--like-channel", "The channel to read from the recording of --like.")
@click.option("--codec", type=parse_codec, metavar="C", help=f"The codec: one of {', '.join(CODECS)}.  [default: pcm]")
@click.option(
    "--bit-rate",
    type=Number(4, 320),
    metavar="KBIT/S",
    help="The codec's bit rate. The nearest rate that the codec supports is used.",
)
@click.option(
    "--band",
    type=_parse_band,
    metavar="LOW-HIGH",
    help="Keep only this band of frequencies, in Hz. A telephone's band is 300-3400.",
)
@click.option("--snr", type=Number(-10, 60), metavar="DB", help="Add noise that is this many dB below the speech.")
@path_option(
    "--noise",
    "FILE",
    "A recording of the noise to add, which is looped. Without this option or --like, the noise is hiss.",
)
@click.option(
    "--rt60",
    type=Number(0, 5),
    metavar="S",
    help="Simulate a room in which sound takes this many seconds to fall by 60 dB.",
)
@channel_option(
    "--channel", "The channel to read from a file that has several, unless the data directory names one for that file."
)
@allow_pipes_option
@seed_option
@shard_option
def command(
    data_path: Path,
    out_data_path: Path,
    like: Path | None,
    like_channel: str | None,
    codec: str | None,
    bit_rate: float | None,
    band: tuple[float, float] | None,
    snr: float | None,
    noise: Path | None,
    rt60: float | None,
    channel: str | None,
    allow_pipes: bool,
    seed: int,
    shard: Shard | None,
) -> None:
    if not (like or codec or band or rt60) and snr is None:
        raise click.UsageError("give --like, or at least one of --codec, --band, --snr and --rt60")
    if not like and (like_channel or (noise and snr is None)):
        raise click.UsageError("--like-channel needs --like" if like_channel else "--noise needs --snr or --like")
    if rt60 and rt60 < SHORTEST_RT60:
        raise click.UsageError(f"--rt60 is in seconds: give {SHORTEST_RT60} or more, or 0 for no room")
    from speaker_age.io.corpus import degraded  # scipy is slow to import
    from speaker_age.simulate.degrading import Degradation

    def as_stated(conditions: "Conditions") -> "Conditions":
        done = conditions.degradation
        done = replace(done, band=band or done.band)
        done = done if rt60 is None else replace(done, rt60=rt60, rt60_is_measured=False)
        done = done if snr is None else replace(done, snr=snr, snr_is_measured=False)
        done = done if noise_samples is None else replace(done, noise=noise_samples, noise_is_pauses=False)
        if bit_rate and not CODECS[conditions.codec].kbps:
            raise click.UsageError(f"--bit-rate would not be used: the codec {conditions.codec} has only one bit rate")
        return replace(
            conditions, degradation=done, kbps=bit_rate or conditions.kbps, noise_name=noise.name if noise else ""
        )

    refuse_own_input(out_data_path)
    data = read_data_dir(data_path)
    utterances = read_utterances(data)
    to_match, codecs = degraded.recordings_to_match(like) if like else ([], {})
    sources = spans_by_source([*utterances, *to_match])
    if any(Path(source).is_relative_to(out_data_path.absolute() / degraded.AUDIO) for source in sources):
        raise DataError(f"{out_data_path}: holds the audio of the input; give the output another name")
    noise_samples = read_span(Span(str(noise.absolute())), RATE, "1", lowest_rate=LOWEST_RATE) if noise else None
    if noise_samples is not None and not noise_samples.std():
        raise DataError(f"{noise}: holds only silence, and no noise")
    choices = [degraded.conditions_of(each, like_channel, codec or codecs.get(each.id)) for each in to_match]
    choices = choices or [degraded.Conditions(Degradation(), codec or "pcm")]
    conditions = degraded.assign_conditions(data, list(map(as_stated, choices)))

    audio_digest = recordings_digest([*utterances, *to_match])
    fingerprint = stage_fingerprint(data.digest, audio_digest, codecs, noise and input_digest(noise))
    shard, groups = shard or Shard(), group_by_source(utterances)
    copies = degraded.Copies(out_data_path, fingerprint, conditions, seed)

    def degrade(group: list[Utterance]) -> list[str]:
        """Write the group's degraded copies. Returns each utterance's problem, or "" if it has none."""
        rates, problems = dict[str, int](), []
        for utterance, samples in load_group(
            group,
            RATE,
            channel=channel,
            allow_pipes=allow_pipes,
            lowest_rate=LOWEST_RATE,
            source_rates=rates,
            counting=counting,
        ):
            problems.append(f"{utterance.id}: {samples}" if isinstance(samples, DataError) else "")
            if not isinstance(samples, DataError):
                own, rate = conditions[utterance.id], min(rates[span.source] for span in utterance.spans)
                own.write(staging / copies.file_name(utterance.id), samples, rate, stream(seed, utterance.id))
        return problems

    ledger, own_groups = Ledger(copies.folder(shard)), shard.take(groups)
    # A change in what a wav.scp command reads cannot be detected, so its copies are never up to date.
    is_current = ledger.is_current(fingerprint) and not any(map(is_command, sources))
    with ledger.staging() as staging:
        if not is_current:
            results = chain.from_iterable(thread_map(degrade, own_groups))
            raise_problems(list(filter(None, progress(results, sum(map(len, own_groups)), "utterances"))))
        tables_changed = shard.index == 1 and copies.write_tables(data, groups, shard.count)
        if not is_current:
            ledger.commit(staging, fingerprint)
    if shard.index == 1:
        copies.remove_earlier_audio(shard.count)
    if is_current and not tables_changed:
        raise UpToDate(out_data_path)
    log.info("wrote %d recordings to %s, %s", sum(map(len, own_groups)), out_data_path, copies.summary())
