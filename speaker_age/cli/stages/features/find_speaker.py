"""Cut each interview or broadcast down to the speech of the person that it is listed under.

The stage divides each recording among the people who talk in it. It keeps the talker whose voice is also in the listed
person's other recordings, however little that talker says. If it cannot tell which talker is the listed person, it
leaves the recording out and names it. A recording with one talker stays as it is.

The stage needs a neural speaker model, and so the optional packages of the extra `neural`.

Arguments:
  DATA      A data directory with audio, such as the output of prepare-data.
  OUT_DATA  Output: a data directory with the same ids, in which each recording holds only its listed speaker.
            OUT_DATA/rttm has everybody's turns, and OUT_DATA/talkers.json has the reason for each choice.

Example: find-speaker --model campplus data/all data/own

To overrule a choice, write the right talker's name in the manifest's column own_talker. To say yourself who speaks
when, use the column turns_file.

With --shard, each job only analyses its part of the recordings. When all the jobs have ended, run the same command once
without --shard, to join their results and write OUT_DATA.

Manual: docs/talkers.md
"""

from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from speaker_age.cli.options import flag, paths
from speaker_age.cli.outputs import Input, Source, refuse_own_input
from speaker_age.cli.progress import progress
from speaker_age.cli.stage import UpToDate, stage
from speaker_age.cli.stages.embeddings.check_model import model_options
from speaker_age.cli.stages.features.audio_job import AudioJob, recording_options
from speaker_age.cli.stages.features.talker_pass import TalkerPass
from speaker_age.errors import DataError, examples, log
from speaker_age.io.archive.reading import open_archive, read_header
from speaker_age.io.archive.shards import Shard, shard_files
from speaker_age.io.corpus.datadir import write_data_dir
from speaker_age.io.corpus.divisions import RECORD, Divided
from speaker_age.io.corpus.given_turns import GivenTurns
from speaker_age.io.digests import digest_of
from speaker_age.io.kinds.talkers import HEARD, HeardRecordings, put_heard
from speaker_age.io.neural_models import locate_model, read_extractor
from speaker_age.report.talker_text import WAY_FORWARD, describe_division


@stage
@paths("DATA", "OUT_DATA")
@model_options
@flag(
    "--keep-undecided",
    "If the listed person cannot be told from the other talkers, keep the whole recording, and warn.",
)
@recording_options
def command(
    data_path: Path,
    out_data_path: Path,
    model: str,
    front_end: str | None,
    keep_undecided: bool,
    channel: str | None,
    allow_pipes: bool,
    skip_bad: bool,
    shard: Shard | None,
) -> None:
    refuse_own_input(out_data_path)
    del click.get_current_context().params["keep_undecided"]  # changing it must not repeat the analysis
    job = AudioJob(data_path, lambda tasks: talker_pass(tasks), skip_bad, shard)
    given, located = GivenTurns.read(data_path), locate_model(model)
    load = partial(read_extractor, model, located, front_end, precision="auto")
    talker_pass = TalkerPass(load, job.utterances, given, channel, allow_pipes)
    inputs: dict[str, Input] = {"model": located, "turns": Source(data_path, digest_of(given.turns))}

    def listen(part: Shard) -> None:
        recordings = job.again(talker_pass)
        recordings.shard = part
        output, extractor = recordings.plan(out_data_path / HEARD, "talkers", inputs), talker_pass.extractor
        with output.write({"extractor": extractor.describe()}) as writer:
            put_heard(writer, recordings.results(writer), extractor.dimensions)

    if shard:
        listen(shard)
        log.info("finished part %s; when all the parts are finished, run this command without --shard", shard)
        return
    for part in _shards_in(out_data_path / HEARD):
        with suppress(UpToDate):
            listen(part)
    heard = HeardRecordings(open_archive(out_data_path / HEARD, "talkers"))
    divided = Divided.of(
        job.data, job.utterances, given, heard, allow_pipes, lambda items, total: progress(items, total, "choices")
    )
    undecided = [each for each in divided.divisions if each.left_out]
    if undecided and keep_undecided:
        log.warning("cannot tell the speaker from the other talkers in %s", examples([e.recording for e in undecided]))
    for each in () if keep_undecided else undecided:
        log.warning("left out %s. %s", each.recording, describe_division(each, with_way_forward=False))
    if not (tables := divided.tables(keep_undecided))["utt2spk"]:
        raise DataError(
            f"{data_path}: no recording is left. {WAY_FORWARD} To see each talker's turns, run again with "
            "--keep-undecided"
        )
    if undecided:
        log.info(WAY_FORWARD)
    changed = write_data_dir(out_data_path, tables, job.data.origin, divided.texts())
    log.info(
        "%s: of %d recordings, cut %d down to the listed person, and could not pick that person out in %d; see %s",
        f"wrote {out_data_path}" if changed else f"{out_data_path} is up to date",
        *(len(job.utterances), len(divided.cut), len(undecided), out_data_path / RECORD),
    )


def _shards_in(folder: Path) -> list[Shard]:
    """Every shard of the earlier jobs' split, so that a missing or outdated one is analysed again."""
    count = 1
    with suppress(DataError, IndexError):
        count = Shard.parse(read_header(shard_files(folder)[0]).shard).count
    return [Shard(index, count) for index in range(1, count + 1)]
