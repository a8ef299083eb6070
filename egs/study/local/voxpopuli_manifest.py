"""Write a manifest from a copy of VoxPopuli."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from speaker_age.recipe import GENDER_SPELLINGS, DataError, examples, log, paths, read_lines, stage, write_manifest

COLUMNS = ("id_", "session_id", "speaker_id", "gender", "vad", "split")
SPLITS = ("train", "dev", "test")  # the others, such as `invalid`, are left out by the corpus's own scripts too
BRACKETS = str.maketrans("()", "[]")  # vad is a Python list, which may hold tuples
ORIGIN = "VoxPopuli (Wang et al. 2021)"


@dataclass(frozen=True)
class Segment:
    speaker: str
    gender: str
    event: str  # the event's id, which starts with its date
    name: str
    spans: list[tuple[float, float]]  # in the event's recording

    @property
    def day(self) -> str:
        return f"{self.event[:4]}-{self.event[4:6]}-{self.event[6:8]}"

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)


def read_segments(table: Path) -> Iterator[Segment]:
    """The valid ones whose speaker is known."""
    reader = csv.DictReader((f"{line}\n" for _, line in read_lines(table)), delimiter="|")
    try:
        if missing := [name for name in COLUMNS if name not in (reader.fieldnames or ())]:
            raise ValueError(f"no column {examples(missing)}")
        for row in reader:
            if None in row.values() or not re.match(r"\d{8}-[\w-]+$", row["session_id"]):
                raise ValueError("the row is cut short, or its session_id doesn't start with a date")
            if row["speaker_id"] not in ("", "None") and row["split"] in SPLITS:
                spans = [(float(start), float(end)) for start, end, *_ in json.loads(row["vad"].translate(BRACKETS))]
                gender = GENDER_SPELLINGS.get(row["gender"].lower(), "")
                yield Segment(row["speaker_id"], gender, row["session_id"], f"{row['session_id']}-{row['id_']}", spans)
    except (ValueError, TypeError, csv.Error) as error:
        raise error if isinstance(error, DataError) else DataError(f"{table}:{reader.line_num}: {error}") from None


def audio_rows(segment: Segment, root: Path, language: str) -> list[dict[str, object]]:
    """The cut file if there is one, else spans of the event's recording; nothing if neither is there."""
    year = segment.event[:4]
    if (cut := root / "transcribed_data" / language / year / f"{segment.name}.ogg").is_file():
        return [{"path": cut, "start": "", "end": "", "recording": ""}]
    if (whole := root / "raw_audios/original" / year / f"{segment.event}_original.ogg").is_file():
        return [{"path": whole, "start": start, "end": end, "recording": segment.name} for start, end in segment.spans]
    return []


@stage
@paths("VOXPOPULI", "MANIFEST")
@click.option("--language", default="en", help="Of the transcribed data.")
@click.option("--days", type=click.IntRange(2), default=20, help="The most days of a person, spread over their years.")
@click.option(
    "--per-day", type=click.IntRange(1), default=2, help="The most segments of a person's day, longest first."
)
@click.option("--min-seconds", type=click.FloatRange(0), default=5.0, help="Leave out shorter segments.")
def command(
    voxpopuli_path: Path, manifest_path: Path, language: str, days: int, per_day: int, min_seconds: float
) -> None:
    """Write a manifest from a copy of VoxPopuli.

    VOXPOPULI holds transcribed_data/LANGUAGE/asr_LANGUAGE.tsv.gz, and the segments beside it or the events in
    raw_audios/original. A person's day is one session. Only the splits train, dev and test are used.

    Example: speaker-age local/voxpopuli_manifest.py --language de corpora/voxpopuli voxpopuli.csv
    """
    root = voxpopuli_path.resolve()
    table = root / "transcribed_data" / language / f"asr_{language}.tsv.gz"
    by_speaker: dict[str, dict[str, list[Segment]]] = {}
    absent = 0
    for segment in read_segments(table):
        if segment.seconds >= min_seconds:
            if audio_rows(segment, root, language):
                by_speaker.setdefault(segment.speaker, {}).setdefault(segment.day, []).append(segment)
            else:
                absent += 1
    if not by_speaker:
        raise DataError(f"{table}: no segment of {min_seconds:g} s has a known speaker and its audio under {root}")
    if absent:
        log.warning("%s: left out %d segment(s) whose audio is not under %s", table, absent, root)
    rows = []
    for speaker, by_day in sorted(by_speaker.items()):
        genders = {segment.gender for segments in by_day.values() for segment in segments} - {""}
        gender, dated = genders.pop() if len(genders) == 1 else "", sorted(by_day)
        for index in np.unique(np.linspace(0, len(dated) - 1, days).round().astype(int)):
            day = dated[index]
            for segment in sorted(by_day[day], key=lambda segment: -segment.seconds)[:per_day]:
                labels = {
                    "speaker": speaker,
                    "gender": gender,
                    "date": day,
                    "session": day,
                    "origin": ORIGIN,
                    "simulated": 0,
                }
                rows += [audio | labels for audio in audio_rows(segment, root, language)]
    write_manifest(manifest_path, rows)
    log.info("%s: %d people", manifest_path, len(by_speaker))
