"""Measure the noise, band, room, clipping and coding of each recording.

No model is needed, and audio of any rate from 8 kHz is accepted. `export-archive QUALITY -` prints the measures as a
table. extract-embeddings and extract-feats write the same archive with --quality, without decoding the audio again.

Example: measure-quality data/all quality.h5

The measures are speech_seconds; level, of the speech, in dB of full scale; snr, in dB; bandwidth, the highest
frequency that the equipment let the speech through at, in Hz up to 8000; reverberation, the seconds that sound takes
to fall by 60 dB; clipping, in percent of the speech's samples; spectral_holes, the percentage of the spectrogram that
a lossy codec has dropped; and the file's own codec and bit_rate, in kbit/s. An earlier coding that is hidden in a WAV
file is seen only through its effects on the bandwidth and the spectral holes.

A recording without speech is not bad: it has 0 seconds of speech, and its other measures of the audio are unknown.
"""

from pathlib import Path

from speaker_age.cli.options import paths
from speaker_age.cli.stage import stage
from speaker_age.cli.stages.features.audio_job import AudioJob, recording_options
from speaker_age.cli.stages.features.measuring import QualityPass, write_quality
from speaker_age.io.archive.shards import Shard


@stage
@paths("DATA", "QUALITY")
@recording_options
def command(
    data_path: Path, quality_path: Path, channel: str | None, allow_pipes: bool, skip_bad: bool, shard: Shard | None
) -> None:
    recordings = AudioJob(data_path, QualityPass(channel, allow_pipes), skip_bad, shard)
    write_quality(recordings, recordings.plan(quality_path, "quality", {}))
