"""Write the background, impostor and cohort rows of a manifest from the CSLU Speaker Recognition corpus."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np

from speaker_age.recipe import (
    GENDER_SPELLINGS,
    PATH,
    POSITIVE,
    DataError,
    audio_seconds,
    examples,
    log,
    paths,
    read_genders,
    read_lines,
    read_manifest,
    seed_option,
    stage,
    visible_files,
    write_manifest,
)

CORPUS_RATE = 8000
PROMPT_FILE = re.compile(r"(?P<caller>\w{4})\w(?P<prompt>[a-z]{2})\d\.wav")  # the fifth character is the session


def listed_genders(transcripts: Sequence[Path]) -> dict[str, str]:
    """From lines of caller, session, prompt, repeat, sex and more. A caller who is listed as both is left out."""
    stated: dict[str, set[str]] = {}
    for line in (line for path in transcripts for _, line in read_lines(path)):
        fields = re.findall(r"\w+", line.lower())
        if len(fields) >= 5 and fields[4] in GENDER_SPELLINGS:
            stated.setdefault(fields[0].zfill(4), set()).add(GENDER_SPELLINGS[fields[4]])
    if both := sorted(caller for caller, genders in stated.items() if len(genders) > 1):
        log.warning("leaving out callers who are listed with both sexes: %s", examples(both))
    return {caller: min(genders) for caller, genders in stated.items() if len(genders) == 1}


def longest_prompts(files: Sequence[Path], seconds: float) -> list[Path]:
    """Enough files for `seconds`, or none. The longest come first: they are the likeliest to be free speech."""
    chosen, total = [], 0.0
    for file in sorted(files, key=lambda file: (-file.stat().st_size, file.name.lower())):
        try:
            total += audio_seconds(file, CORPUS_RATE)
        except DataError as error:
            log.warning("leaving out %s", error)
            continue
        chosen.append(file)
        if total >= seconds:
            return chosen
    return []


def caller_rows(caller: str, gender: str, role: str, files: Sequence[Path]) -> Iterator[dict[str, object]]:
    name = f"cslu-{caller}"
    return ({"path": file, "speaker": name, "gender": gender, "role": role, "recording": name} for file in files)


@stage
@paths("CSLU", "MANIFEST")
@click.option("--extend", type=PATH, metavar="FILE", help="Also copy the rows of this manifest, such as TCDSA's.")
@click.option("--background", type=click.IntRange(0), default=10, help="Background speakers of each gender.")
@click.option("--impostors", type=click.IntRange(1), default=20, help="Impostors of each gender.")
@click.option("--cohort", type=click.IntRange(0), default=10, help="Z-norm speakers of each gender.")
@click.option("--seconds", type=POSITIVE, default=180.0, help="Audio from each speaker.")
@click.option("--prompts", metavar="AA,BB", help="Use only these two-letter prompts.")
@click.option("--spk2gender", type=PATH, metavar="TABLE", help="The callers' genders, in place of docs/trans.txt.")
@seed_option
def command(
    cslu_path: Path,
    manifest_path: Path,
    extend: Path | None,
    background: int,
    impostors: int,
    cohort: int,
    seconds: float,
    prompts: str | None,
    spk2gender: Path | None,
    seed: int,
) -> None:
    """Write the background, impostor and cohort rows of a manifest from the CSLU Speaker Recognition corpus.

    The numbers of speakers are those of Kelly et al., section 5.1. A speaker has one role, and one recording, which
    joins their longest prompts. CSLU is the folder of LDC2006S26, with docs/ and speech/ at any depth.

    Example: speaker-age local/cslu_manifest.py --extend tcdsa.csv /corpora/LDC2006S26 manifest.csv
    """
    own_rows = read_manifest(extend) if extend else []
    if any(str(row["speaker"]).startswith("cslu-") for row in own_rows):
        raise DataError(f"{extend}: has CSLU rows already; extend the manifest without them")
    files = list(visible_files(cslu_path.resolve()))
    audio: dict[str, list[Path]] = {}
    for file in files:
        match = PROMPT_FILE.fullmatch(file.name.lower())
        if match and (not prompts or match["prompt"] in re.findall(r"\w+", prompts.lower())):
            audio.setdefault(match["caller"], []).append(file)
    if not audio:
        raise DataError(f"{cslu_path}: no audio like speech/0001/1/00011aa1.wav{' for --prompts' if prompts else ''}")
    if spk2gender:
        genders = {caller.lower().zfill(4): gender for caller, gender in read_genders(spk2gender).items()}
    else:
        genders = listed_genders([file for file in files if file.name.lower() == "trans.txt"])
    if not audio.keys() & genders.keys():
        raise DataError(
            f"{spk2gender or cslu_path}: found no gender for callers such as {min(audio)}; it should be the fifth "
            f"field of docs/trans.txt, or give --spk2gender with lines such as `{min(audio)} f`"
        )

    roles = ["background"] * background + ["impostor"] * impostors + ["cohort"] * cohort
    rng = np.random.default_rng(seed)
    rows: list[dict[str, object]] = []
    for gender in "mf":
        callers = rng.permutation(sorted(caller for caller in audio if genders.get(caller) == gender)).tolist()
        usable = [(caller, chosen) for caller in callers if (chosen := longest_prompts(audio[caller], seconds))]
        if len(usable) < len(roles):
            raise DataError(
                f"{cslu_path}: {len(usable)} callers of gender {gender} have {seconds:g} s of audio, but {len(roles)} "
                "are needed; lower --seconds, --background, --impostors or --cohort"
            )
        for role, (caller, chosen) in zip(roles, usable, strict=False):
            rows += caller_rows(caller, gender, role, chosen)
    write_manifest(manifest_path, [*rows, *own_rows])
    log.info("wrote %d rows of %d CSLU speakers, and %d other rows", len(rows), 2 * len(roles), len(own_rows))
