"""List every problem of a data directory and its audio.

It reads the tables and each recording's header, and changes nothing.

Example: validate-data data/all

Tables need not be sorted, and ids stay as typed. Only utt2spk is required; stages that read audio need wav.scp too.

\b
A line of each table:
  utt2spk       Utterance, speaker. Stages write spk2utt too.
  wav.scp       Recording, then a path, ARK:OFFSET, or a command that ends in |.
  segments      Utterance, recording, start, end, and perhaps the channel, which Kaldi counts from 0. An end
                of -1, or up to 0.5 s too late, is the end of the audio.
  reco2channel  Recording, channel.
  utt2parts     Utterance, then the keys of segments or wav.scp that it joins. Kaldi cannot read this.
  utt2age       Utterance, then a value as for prepare-data. Likewise utt2date, utt2session and utt2control;
                and by speaker, spk2gender and spk2role.
  date_order    day-first or month-first, where utt2date doesn't tell.
  utt2gender    Serves where there is no spk2gender.
  spk2age       Serves where utt2age gives none.
  utt2dur       Utterance, seconds.
  model2utt     Model, then its utterances.

Relative paths in wav.scp start from the working directory, as in Kaldi, from DATA's parent, or from DATA. One of
these serves the whole table, and a path that leads to two different files is refused.

Kaldi's reco2file_and_channel is not read, because it is scoring metadata and often says A for everything. If yours is
right, its first and third columns make a reco2channel.

Compressed audio is decoded to its real end, whatever its header says, so joined MP3 and Ogg files are read whole. So
is a WAV whose size is a placeholder, or too small as after a recorder's crash. A size may be too large by 128 bytes,
and SPHERE's count by 1,024 samples. Opus counts as having the rate that its header says was recorded. A playlist is
refused: no media file makes the toolkit open another file or an address. Where converting would help, the message
gives the ffmpeg command.

Channels hold one talker if their waveforms or levels move together throughout, and neither speaks while the other is
quiet. The first is then read, or the loudest if it is 3 dB louder. Judging this takes a second pass, which choosing a
channel saves. Two people whom both microphones hear equally pass as one, as in mono. mix is refused where the
channels cancel.
"""

from collections.abc import Iterable
from pathlib import Path

import click

from speaker_age.arrays import Floats
from speaker_age.cli.options import channel_option, paths
from speaker_age.cli.progress import progress
from speaker_age.cli.stage import stage
from speaker_age.errors import MAX_LISTED_PROBLEMS, DataError, examples, log, raise_problems
from speaker_age.io.audio.spans import Span, check_spans, read_spans
from speaker_age.io.audio.utterances import group_by_source, spans_by_source
from speaker_age.io.corpus.datadir import Utterance, scan_data_dir, scan_utterances
from speaker_age.io.corpus.repeats import REMOVE_REPEATS, repeated_audio
from speaker_age.io.formats.tables import scan_table
from speaker_age.parallel import thread_map
from speaker_age.protocol.labels import DataDir, group_keys, tally

MIN_SECONDS = 0.1  # Kaldi's shortest segment


def check_lists(data: DataDir, problems: list[str]) -> None:
    if data.utt2spk and (data.path / "spk2utt").exists():
        stated = {key: sorted(ids.split()) for key, ids in scan_table(data.path / "spk2utt", problems).items()}
        derived = group_keys(data.utt2spk)
        if stated and (differing := sorted(key for key in stated | derived if stated.get(key) != derived.get(key))):
            problems.append(f"{data.path / 'spk2utt'}: disagrees with utt2spk on the speakers {examples(differing)}")
    if strangers := sorted({name for ids in data.model2utt.values() for name in ids} - data.utt2spk.keys()):
        problems.append(f"{data.path / 'model2utt'}: utterances that are not in utt2spk: {examples(strangers)}")


def lack_of_speech(samples: Floats, rate: int) -> str:
    """Why extract-feats would find no speech here; empty if it would find some."""
    from speaker_age.frontend.speech import speech_mask

    if not samples.any():
        return "every sample is zero"
    try:
        speech_mask(samples, rate)
    except DataError as error:
        return str(error)
    return ""


@stage
@paths("DATA")
@click.option("--audio/--no-audio", default=True, help="Check wav.scp and the audio too.")
@click.option("--decode", is_flag=True, help="Decode all the audio, to find damage, NaNs and files without speech.")
@click.option("--sample-rate", type=click.IntRange(1), default=8000, help="The lowest rate that will do, in Hz.")
@channel_option("--channel", "As for extract-feats.")
@click.option("--allow-pipes", is_flag=True, help="Run the shell commands in wav.scp.")
def command(
    data_path: Path, audio: bool, decode: bool, sample_rate: int, channel: str | None, allow_pipes: bool
) -> None:
    problems: list[str] = []
    data = scan_data_dir(data_path, problems)
    check_lists(data, problems)
    utterances = scan_utterances(data, problems) if audio else []
    groups = group_by_source(utterances)
    if repeats := repeated_audio(utterances, data.controls):
        log.warning("%s: %s. %s", data_path, examples(repeats, 3), REMOVE_REPEATS)

    def measure(spans: list[Span]) -> Iterable[tuple[float, str] | DataError]:
        """Each span's seconds, and why it is known to hold no speech."""
        if decode:
            decoded = read_spans(spans, sample_rate, channel=channel, allow_pipes=allow_pipes)
            return [
                x if isinstance(x, DataError) else (len(x) / sample_rate, lack_of_speech(x, sample_rate))
                for x in decoded
            ]
        checked = check_spans(spans, sample_rate, channel=channel, allow_pipes=allow_pipes)
        return [x if isinstance(x, DataError) else (x, "") for x in checked]

    def check(group: list[Utterance]) -> tuple[float, list[str]]:
        measured: dict[Span, tuple[float, str] | DataError] = {}
        for spans in spans_by_source(group).values():
            measured |= dict(zip(spans, measure(spans), strict=True))
        total = 0.0
        faults: dict[str, list[str]] = {}
        for utterance in group:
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

    seconds = 0.0
    for length, faults in progress(thread_map(check, groups), len(groups), "recordings"):
        seconds += length
        problems += faults
    if len(problems) > MAX_LISTED_PROBLEMS:  # an error would list only the first of them
        for problem in problems:
            log.error("%s", problem)
        raise DataError(f"{data_path}: {len(problems)} problems")
    raise_problems(problems)
    log.info("%s is valid: %s%s", data_path, tally(data), f"; {seconds / 3600:.2f} hours" if audio else "")
