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
  utt2NAME      Utterance, then its value of the covariate NAME, as in utt2medium or utt2lang.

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

from pathlib import Path

import click

from speaker_age.cli.options import allow_pipes_option, channel_option, paths
from speaker_age.cli.progress import progress
from speaker_age.cli.stage import stage
from speaker_age.errors import MAX_LISTED_PROBLEMS, DataError, examples, log, raise_problems
from speaker_age.io.audio.utterances import group_by_source
from speaker_age.io.corpus.datadir import scan_data_dir, scan_utterances
from speaker_age.io.corpus.repeats import REMOVE_REPEATS, repeated_audio
from speaker_age.io.corpus.validation import AudioCheck, check_labels
from speaker_age.parallel import thread_map
from speaker_age.protocol.labels import tally


@stage
@paths("DATA")
@click.option("--audio/--no-audio", default=True, help="Check wav.scp and the audio too.")
@click.option("--decode", is_flag=True, help="Decode all the audio, to find damage, NaNs and files without speech.")
@click.option("--sample-rate", type=click.IntRange(1), default=8000, help="The lowest rate that will do, in Hz.")
@channel_option("--channel", "As for extract-feats.")
@allow_pipes_option
def command(
    data_path: Path, audio: bool, decode: bool, sample_rate: int, channel: str | None, allow_pipes: bool
) -> None:
    problems: list[str] = []
    data = scan_data_dir(data_path, problems)
    check_labels(data, problems)
    utterances = scan_utterances(data, problems) if audio else []
    groups = group_by_source(utterances)
    if repeats := repeated_audio(utterances, data.controls):
        log.warning("%s: %s. %s", data_path, examples(repeats, 3), REMOVE_REPEATS)

    check = AudioCheck(sample_rate, decode, channel, allow_pipes)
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
