"""Measure the pitch, formants, hoarseness and speech rate of each recording.

`report --voice MEASURES` then shows how these measures change with the years. If other people talk in the recordings,
run find-speaker first. If a recording is too noisy, or its band is too narrow, for one of the measures, that cell is
left empty.

The stage uses Praat, and so needs the optional packages of the extra `voice`. It chooses Praat's settings to suit each
person, and uses the same settings for all of that person's recordings.

Arguments:
  DATA      A data directory with audio, such as the output of prepare-data or find-speaker.
  MEASURES  Output: a CSV file with a row for each recording.

Example: measure-voice data/own voice.csv

Columns of MEASURES:
  id, speaker                     The recording and its speaker.
  f0_median                       The median pitch, in Hz.
  f0_range                        The distance from the 10th to the 90th percentile of the pitch, in semitones.
  f1, f2, f3                      The median of each formant in voiced speech, in Hz.
  jitter, shimmer                 Praat's local jitter and shimmer, in percent.
  hnr                             The harmonics-to-noise ratio of voiced speech, in dB.
  speech_rate                     Syllables a second, not counting the pauses.
  voiced_seconds                  The seconds of voiced speech that were measured.
  pitch_floor, pitch_ceiling      The range in which Praat looked for the pitch, in Hz.
  formant_ceiling, formant_count  The frequency under which Praat looked for formants, and how many it looked for.
  why_empty                       The reason for each empty cell.

With --shard, each job writes its rows into the folder MEASURES.parts. When all the jobs have ended, run the same
command once without --shard, to join the parts.

Manual: docs/voice.md
"""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from speaker_age.cli.options import allow_pipes_option, channel_option, flag, paths, shard_option
from speaker_age.cli.outputs import refuse_own_input, stage_fingerprint
from speaker_age.cli.stage import UpToDate, stage
from speaker_age.cli.stages.features.audio_job import AudioJob
from speaker_age.cli.stages.features.voice_pass import VoicePass
from speaker_age.errors import log
from speaker_age.frontend.voice.measures import MEASURES
from speaker_age.frontend.voice.praat import require_praat
from speaker_age.io.archive.shards import Shard
from speaker_age.io.atomic import refuse_unwritable
from speaker_age.io.audio.sources import is_command
from speaker_age.io.audio.utterances import recordings_digest, spans_by_source
from speaker_age.io.formats.sheets import format_sheet
from speaker_age.io.ownership import Ledger
from speaker_age.io.voice_sheets import Row, empty_row, read_rows

SKIPPED = "skipped: "


@stage
@paths("DATA", "MEASURES")
@channel_option(
    "--channel", "The channel to read from a file that has several, unless the data directory names one for that file."
)
@allow_pipes_option
@flag("--skip-bad", "Go on past recordings that cannot be used. Their rows are empty, except for the reason.")
@shard_option
def command(
    data_path: Path, measures_path: Path, channel: str | None, allow_pipes: bool, skip_bad: bool, shard: Shard | None
) -> None:
    require_praat()
    refuse_own_input(measures_path)
    job: AudioJob[Row] = AudioJob(data_path, lambda tasks: voice_pass(tasks), skip_bad, None)
    voice_pass = VoicePass(job.data, job.utterances, channel, allow_pipes)
    fingerprint = stage_fingerprint(job.data.digest, recordings_digest(job.utterances))
    is_piped = any(map(is_command, spans_by_source(job.utterances)))
    parts = measures_path.with_name(f"{measures_path.name}.parts")
    path = _part_file(parts, shard) if shard else measures_path
    ledger = Ledger.of_file(path)
    if ledger.is_current(fingerprint) and not is_piped and not _has_skips(path):
        raise UpToDate(path)
    ledger.check_replaceable(path.name)
    refuse_unwritable(path)

    def rows_of(part: Shard) -> Iterable[Row]:
        file = _part_file(parts, part)
        if not shard and file.exists() and Ledger.of_file(file).is_current(fingerprint):
            return [row | {name: float(row[name]) for name in MEASURES if row[name]} for _, row in read_rows(file)]
        own = job.again(voice_pass)
        own.shard = part
        rows = list(own.results(None))
        return rows + [empty_row(name, job.data.utt2spk[name], SKIPPED + why) for name, why in own.bad.items()]

    found = {row["id"]: row for row in chain.from_iterable(map(rows_of, [shard] if shard else _shards_in(parts)))}
    if rows := [found[each.id] for each in job.utterances if each.id in found]:
        ledger.write({path.name: format_sheet(rows).encode()}, fingerprint)
    incomplete = sum(bool(row["why_empty"]) for row in rows)
    log.info("measured %d recordings for %s; %d have empty measures: see why_empty", len(rows), path, incomplete)


def _has_skips(path: Path) -> bool:
    """Skipped recordings are tried again, since a fix, such as to a folder's permissions, may not change a file."""
    return any(row["why_empty"].startswith(SKIPPED) for _, row in read_rows(path))


def _part_file(parts: Path, shard: Shard) -> Path:
    return (parts / shard.file_name).with_suffix(".csv")


def _shards_in(parts: Path) -> list[Shard]:
    """Every shard of the latest jobs' split, so that a missing or outdated one is measured again."""
    latest = max(parts.glob("shard-*-of-[1-9]*.csv"), key=lambda file: file.stat().st_mtime_ns, default=None)
    count = int(latest.stem.rpartition("-")[2]) if latest else 1
    return [Shard(index, count) for index in range(1, count + 1)]
