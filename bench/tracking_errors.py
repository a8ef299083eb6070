"""The error rates of docs/tracking.md: tracking_errors.py EMBEDDINGS.npz MANIFEST.csv WORK.

The manifest has the columns id, speaker, gender, session and age. Each session is a visit, and the first enrols.
"""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from inputs import write_lines
from timing import header, row

from speaker_age.io.formats.npz import read_npz
from speaker_age.metrics.figures import Figure
from speaker_age.report.table import format_figure

HISTORIES = 8  # of each speaker, each with its own draw of clips and impostors
PROBES = 1500  # impostors' clips for each speaker, at random visits
TRIES = 100


class Corpus:
    """An impostor's clip is copied under a new id, since it takes the date of the victim's visit."""

    def __init__(self, embeddings: Path, manifest: Path) -> None:
        self.vectors, self.rng = dict(read_npz(embeddings)), np.random.default_rng(1)
        self.visits: dict[str, dict[tuple[float, str], list[str]]] = defaultdict(lambda: defaultdict(list))
        self.clips: dict[str, list[str]] = defaultdict(list)
        self.speaker, self.date, self.gender = dict[str, str](), dict[str, float](), dict[str, str]()
        for clip in csv.DictReader(manifest.read_text().splitlines()):
            name, speaker, date = clip["id"], clip["speaker"], 1950 + float(clip["age"])
            self.visits[speaker][date, clip["session"]].append(name)
            self.clips[speaker].append(name)
            self.speaker[name], self.date[name], self.gender[speaker] = speaker, date, clip["gender"]

    def pick(self, choices: list[Any]) -> Any:
        return choices[self.rng.integers(len(choices))]

    def dated_clip(self, speaker: str, date: float) -> str:
        name = f"copy{len(self.vectors)}"
        self.vectors[name] = self.vectors[self.pick(self.clips[speaker])]
        self.speaker[name], self.date[name] = speaker, date
        return name

    def write(self) -> None:
        lists: dict[str, list[str]] = defaultdict(list)
        for speaker, visits in self.visits.items():
            first, *later = sorted(visits)
            dates = [date for date, _ in later]
            others = [who for who, own in self.gender.items() if who != speaker and own == self.gender[speaker]]
            pools = {"by-clip": [who for who in others for _ in self.clips[who]], "by-speaker": others}
            clips = {
                name: [self.dated_clip(self.pick(pool), self.pick(dates)) for _ in range(PROBES)]
                for name, pool in pools.items()
            }
            for model in (f"{speaker}-{number}" for number in range(HISTORIES)):
                genuine = [f"{model} {self.pick(visits[visit])} target" for visit in later]
                passing = [self.dated_clip(self.pick(others), date) for date in dates]
                impostor = self.pick(others)
                insisting = [self.dated_clip(impostor, date) for date in self.rng.uniform(first[0], dates[-1], TRIES)]
                lists["video"].append(f"{model} {' '.join(visits[first])}")
                lists["clip"].append(f"{model} {self.pick(visits[first])}")
                lists["attempts"] += genuine + [f"{model} {name} nontarget" for name in passing]
                lists["insisting"] += genuine + [f"{model} {name} nontarget" for name in insisting]
                for kind, names in clips.items():
                    lists[kind] += [f"{model} {name} nontarget" for name in names]
        for name, lines in lists.items():
            write_lines(name, lines)
        tables: dict[str, dict[str, Any]] = {"utt2spk": self.speaker, "utt2date": self.date, "spk2gender": self.gender}
        for name, table in tables.items():
            write_lines(f"data/{name}", (f"{key} {value}" for key, value in table.items()))
        write_lines("own/utt2spk", (f"{name} {speaker}" for speaker, names in self.clips.items() for name in names))
        np.savez("vectors.npz", ids=list(self.vectors), embeddings=list(self.vectors.values()))


def cell(found: dict, name: str, digits: int) -> str:
    return format_figure(Figure(found[name], found["intervals"][name]), digits)


def stage(command: str) -> str:
    return subprocess.check_output(["speaker-age", *command.split()], text=True)


def track(enrolments: str, attempts: str, options: str) -> Any:
    files = f"--enrolments {enrolments} backend.h5 vectors.h5 {attempts} data scores.h5"
    return json.loads(stage(f"track-speakers --json --far 0.001 {options} {files}"))


def main(embeddings: Path, manifest: Path, work: Path) -> None:
    corpus = Corpus(embeddings, manifest)
    work.mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    corpus.write()
    stage("import-embeddings vectors.npz vectors.h5")
    stage("train-backend --method cosine --leave-one-out vectors.h5 own backend.h5")

    header(
        "Enrolment",
        "Options",
        "Static FRR",
        "Tracked",
        "Ratio",
        "Shuffled",
        "Static FAR",
        "Tracked",
        "Joined",
        "Checks",
    )
    for enrolments in ("video", "clip"):
        for options in ("", "--second-check 0.25", "--second-check -1", "--update verified"):
            found = track(enrolments, "attempts", f"--probes by-clip {options}")
            frr, far, impostors = found["long_lapse"]["frr"], found["long_lapse"]["far"], found["impostors"]
            row(
                *(enrolments, options, cell(frr, "static", 1), cell(frr, "tracked", 1)),
                *(cell(frr["against_static"], "ratio", 2), f"{frr['shuffled']:.1f}"),
                *(
                    f"{far['static']:.3f}",
                    f"{far['tracked']:.3f}",
                    f"{impostors['joined']} of {impostors['histories']}",
                ),
                "{genuine} of {checks}".format(**found["identity_checks"]) if found["identity_checks"] else "",
            )
    header("Every impostor equally often", "Static FAR", "Tracked", "Ratio")
    for enrolments in ("video", "clip"):
        far = track(enrolments, "attempts", "--probes by-speaker")["long_lapse"]["far"]
        row(enrolments, cell(far, "static", 3), cell(far, "tracked", 3), cell(far["against_static"], "ratio", 2))
    header(f"One impostor, {TRIES} tries", "Histories", "Passed a static template", "A tracked one", "Joined it")
    for enrolments in ("video", "clip"):
        impostors = track(enrolments, "insisting", "")["impostors"]
        row(enrolments, impostors["histories"], *impostors["passed"].values(), impostors["joined"])


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
