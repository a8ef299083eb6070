"""Make a corpus of ageing voices from real speech, by simulating the ageing and the recording equipment.

Each ageing speaker gets six recordings at ages that span 40 years, and six control recordings of the same words at the
first age. A speaker can be aged if they have at least half of the speech that the options ask for. If DATA gives some
speakers the role ageing, only those are aged. Every other speaker gets one recording, as an impostor or as a cohort or
background speaker.

A result on this corpus does not predict the gain on real ageing.

Arguments:
  DATA     A data directory of real speech, with each speaker's gender.
  OUT_DIR  Output: a folder with the new audio and manifest.csv, which prepare-data and the recipes take.

Example: simulate-ageing --seed 1 data/librispeech exp/simulated

Manual: docs/simulation.md
"""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import click

from speaker_age.cli.options import allow_pipes_option, channel_option, count_option, paths, seed_option
from speaker_age.cli.progress import progress
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.data.generating import SECONDS, generating, no_ageing_option
from speaker_age.errors import DataError, blame, examples, log, raise_problems
from speaker_age.io.audio.utterances import read_span, recordings_digest, spans_by_source
from speaker_age.io.corpus.covariates import shared_covariates
from speaker_age.io.corpus.datadir import Utterance, read_data_dir, read_utterances
from speaker_age.io.corpus.manifest import covariate_cells
from speaker_age.io.corpus.simulated_corpus import AUDIO
from speaker_age.simulate.frames import RATE
from speaker_age.simulate.studio import Casting, SpeechSource, Studio, cast_roles


@stage
@paths("DATA", "OUT_DIR")
@count_option("--num-ageing", 20, "The most ageing speakers of each gender.")
@count_option("--num-impostors", 20, "The number of impostors of each gender.")
@count_option(
    "--num-cohort",
    20,
    "The number of cohort speakers of each gender, for score normalisation. If speakers are scarce, there "
    "may be as few as half of this number.",
)
@click.option(
    "--first-seconds", type=SECONDS, default=135, help="The seconds of speech in an ageing speaker's first recording."
)
@click.option(
    "--later-seconds", type=SECONDS, default=35, help="The seconds of speech in each of the five later recordings."
)
@click.option(
    "--other-seconds",
    type=SECONDS,
    default=15,
    help="The most seconds of speech in the recording of a speaker who does not age.",
)
@click.option(
    "--test-seconds",
    type=SECONDS,
    default=10,
    help="Impostors and cohort speakers must have more than this many seconds of speech.",
)
@channel_option(
    "--channel", "The channel to read from a file that has several, unless the data directory names one for that file."
)
@allow_pipes_option
@no_ageing_option
@seed_option
def command(
    data_path: Path, out_dir_path: Path, channel: str | None, allow_pipes: bool, no_ageing: bool, **options: Any
) -> None:
    plan = Casting(**options)
    if plan.other_seconds <= plan.test_seconds:
        raise click.BadParameter("must be more than --test-seconds", param_hint="--other-seconds")
    data = read_data_dir(data_path)
    everything, sources = read_utterances(data), defaultdict[str, list[SpeechSource]](list)
    for utterance in everything:
        sources[utterance.speaker] += [
            SpeechSource(span.source, partial(read_span, span, RATE, channel, allow_pipes)) for span in utterance.spans
        ]
    if unknown := sorted(sources.keys() - data.spk2gender.keys()):
        raise DataError(
            f"{data_path / 'spk2gender'}: the simulation needs each speaker's gender, and this table has none for "
            f"{examples(unknown)}"
        )
    named = [speaker for speaker in sources if data.spk2role.get(speaker) == "ageing"]
    covariates = {
        speaker: shared_covariates(
            {name: table[u] for name, table in data.covariates.items() if u in table} for u in own
        )
        for speaker, own in data.spk2utt().items()
    }
    for own in covariates.values():
        own.pop("simulated", None)  # the new rows have their own value
    effects = "channels and no ageing" if no_ageing else "ageing and channels"
    origin = f"{data.origin or 'real speech'} with simulated {effects}"

    with generating(out_dir_path, origin, [data.digest, _audio_digest(everything, out_dir_path)]) as corpus:
        studio = Studio(corpus.save, sources, data.spk2gender, plan, not no_ageing)
        takes = list(progress(studio.record_all(named or list(sources)), len(sources), "speakers"))
        raise_problems([take.problem for take in takes if take.problem])
        with blame(data_path):
            roles = cast_roles(takes, data.spk2gender, plan)
        if left_out := [speaker for speaker in named if roles[speaker] != "ageing"]:
            log.info(
                "these speakers are not aged, because they have too little speech or --num-ageing was reached: %s",
                examples(left_out),
            )
        for take in sorted(takes, key=lambda take: take.speaker):
            labels = {"role": roles[take.speaker], **covariate_cells(covariates[take.speaker])}
            corpus.rows.extend(row | labels for row in take.rows)


def _audio_digest(utterances: list[Utterance], out_dir: Path) -> str:
    sources = spans_by_source(utterances)
    replaced = (out_dir / AUDIO).resolve()
    if any(Path(source).is_relative_to(replaced) for source in sources):
        raise DataError(f"{out_dir}: holds the audio of the input; give the output another name")
    # A change in what a wav.scp command reads cannot be detected, so such a corpus is never up to date.
    return uuid4().hex if any(source.endswith("|") for source in sources) else recordings_digest(utterances)
