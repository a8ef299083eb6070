"""Turn the audio of a data directory into embeddings, with a pretrained neural model.

An embedding is one vector that describes the voice in an utterance. The stage finds the speech in each utterance, and
runs the model on it. It needs the optional packages of the extra `neural`.

The audio may have any sample rate from 8 kHz up. If its rate is below the model's, the output marks the utterance as
narrowband.

Arguments:
  DATA        A data directory with audio, such as the output of prepare-data.
  EMBEDDINGS  Output: an HDF5 file with an embedding for each utterance.

Example: extract-embeddings --model campplus data/all embeddings.h5

A recording in which no speech is found stops the stage, unless you give --skip-no-speech or --skip-bad. If the
recording does hold speech, write keep in its row of the manifest's column `audit` (in a data directory, the table
utt2audit). All of its sound is then used.

If find-speaker wrote DATA with the same model, it has already embedded the recordings that it left whole. Those
embeddings are reused, so their audio is not read again. The result is the same either way.

Manual: docs/neural.md
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import click

from speaker_age.arrays import Floats
from speaker_age.cli.options import choice_option, flag, path_option, paths
from speaker_age.cli.outputs import Input, Source
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.embeddings.check_model import model_options
from speaker_age.cli.stages.features.audio_job import AudioJob, Task, recording_options, unless_known
from speaker_age.cli.stages.features.embedding_pass import Decoded, begin_each
from speaker_age.cli.stages.features.measuring import also_measuring, quality_option
from speaker_age.errors import DataError, NoSpeech, blame, examples, log
from speaker_age.frontend.neural import VAD_METHODS
from speaker_age.io.archive.shards import Shard
from speaker_age.io.corpus.datadir import Utterance
from speaker_age.io.corpus.values import parse_seconds
from speaker_age.io.digests import digest_of
from speaker_age.io.formats.tables import read_table
from speaker_age.io.kinds.embeddings import Embedded, kept_without_speech, put_embedded
from speaker_age.io.kinds.talkers import heard_whole
from speaker_age.io.neural_models import locate_model, read_extractor
from speaker_age.parallel import thread_map
from speaker_age.protocol.overrules import vouched_for
from speaker_age.systems.neural import LEAST_SECONDS, PRECISIONS, Begun, NeuralExtractor

NO_SPEECH_ADVICE = (
    "To leave out only the recordings that hold no speech, give --skip-no-speech. If one of those does hold speech, "
    "write keep in its row of the manifest's column audit (the table utt2audit), or give --no-vad for all the "
    "recordings."
)


def _read_seconds(path: Path, utterances: Iterable[Utterance]) -> dict[str, float]:
    table, seconds = read_table(path), {}
    if unknown := sorted(table.keys() - {utterance.id for utterance in utterances}):
        raise DataError(f"{path}: names utterances that the data directory lacks: {examples(unknown)}")
    for name, text in table.items():
        with blame(f"{path}: {name}"):
            seconds[name] = parse_seconds(text)
            if seconds[name] < LEAST_SECONDS:
                raise DataError(f"{text} s is too short: a neural model needs {LEAST_SECONDS:g} s")
    return seconds


@stage
@paths("DATA", "EMBEDDINGS")
@model_options
@flag("--no-vad", "Turn speech detection off, and give the model all the audio except digital silence.")
@click.option(
    "--vad-method",
    type=click.Choice(VAD_METHODS),
    help="The speech detector. Give voice if the embeddings must match a back end, templates or embeddings from "
    "release 0.4.0 or earlier.  [default: network, or a packed system's own detector]",
)
@choice_option(
    "--precision",
    "|".join(PRECISIONS),
    "The arithmetic of the network. auto uses bfloat16 where that is both fast and accurate enough.",
)
@path_option(
    "--max-seconds",
    "TABLE",
    "Limit how much speech is used. Each line of this file is `utterance seconds`, and only that many seconds "
    "from the start of the utterance's speech go to the model.",
)
@quality_option
@recording_options
@flag(
    "--skip-no-speech", "Go on without the recordings that hold no speech, but still stop at any that cannot be read."
)
def command(
    data_path: Path,
    embeddings_path: Path,
    model: str,
    front_end: str | None,
    no_vad: bool,
    vad_method: str | None,
    precision: str,
    max_seconds: Path | None,
    quality: Path | None,
    channel: str | None,
    allow_pipes: bool,
    skip_bad: bool,
    shard: Shard | None,
    skip_no_speech: bool,
) -> None:
    def hear(task: Task, by: NeuralExtractor) -> Iterator[tuple[Decoded, Begun | DataError]]:
        def begin(utterance: Utterance, blocks: Iterable[Floats]) -> Begun:
            return by.begin(blocks, most_seconds.get(utterance.id))

        return begin_each(task, begin, by.sample_rate, channel, allow_pipes, measured if by is extractor else None)

    def begin(task: Task) -> list[tuple[Decoded, Begun | DataError]]:
        results = list(hear(task, extractor))
        for place, (decoded, begun) in enumerate(results):
            if isinstance(begun, NoSpeech) and decoded.utterance.id in kept:
                ((decoded, begun),) = hear([[decoded.utterance]], extractor.without_detector())
                results[place] = decoded._replace(kept_without_speech=True), begun
        return results

    def extract(tasks: Iterable[Task]) -> Iterator[tuple[Utterance, Embedded | DataError]]:
        for decoded, result in extractor.finish(chain.from_iterable(thread_map(begin, tasks))):
            yield decoded.utterance, result if isinstance(result, DataError) else decoded.with_embedding(result)

    recordings = AudioJob(data_path, extract, skip_bad, shard, skip_no_speech, NO_SPEECH_ADVICE)
    kept = vouched_for(recordings.data)
    most_seconds = _read_seconds(max_seconds, recordings.utterances) if max_seconds else {}
    located = locate_model(model)
    extractor = read_extractor(model, located, front_end, not no_vad, precision, vad_method)
    described = extractor.describe()
    uncut = [each for each in recordings.utterances if each.id not in most_seconds]
    known = heard_whole(data_path, uncut, extractor, channel)
    recordings.extract = unless_known(extract, {name: whole.embedded for name, whole in known.items()})
    known_quality = {name: whole.measured for name, whole in known.items()}
    with also_measuring(quality, embeddings_path, recordings, channel, allow_pipes, known_quality) as measured:
        inputs: dict[str, Input | None] = {"model": Source(located, digest_of(described)), "max seconds": max_seconds}
        output = recordings.plan(embeddings_path, "embeddings", inputs, lambda old: kept_without_speech(old) <= kept)
        with output.write({"extractor": described}) as writer:
            count, narrow = put_embedded(
                writer, recordings.results(writer), extractor.dimensions, extractor.sample_rate
            )
        if taken := sum(each.id in known for each in recordings.done):
            log.info("took %d embeddings from find-speaker, which has already run this model on their audio", taken)
        log.info(
            "wrote %d embeddings of %d dimensions, %d of them narrowband; skipped %d",
            *(count, extractor.dimensions, narrow, len(recordings.bad)),
        )
