"""Synthetic people whose voices wander, with the files that track-speakers takes."""

import json

import numpy as np
from input_files import write_tables

from speaker_age import api
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.kinds.backends import backend_of
from speaker_age.io.kinds.scores import read_scores

THRESHOLD = 0.35
GIVEN = ("--threshold", THRESHOLD)


def voices(people, visits, spread=1.0, drift=0.25, noise=1.0, seed=0):
    """[people, visits, 96]: each voice wanders from year to year, and each session adds noise."""
    rng = np.random.default_rng(seed)
    steps = drift * rng.normal(size=(people, visits, 96))
    return (rng.normal(size=(people, 1, 96)) + steps.cumsum(axis=1)) * spread + noise * rng.normal(size=steps.shape)


class World:
    """Person 3 is p03, and speaks p03-07 in 2007. Everyone enrols in 2000."""

    def __init__(self, folder, run, vectors, *backend):
        self.folder, self.run, (self.people, self.visits, _) = folder, run, vectors.shape
        self.vectors = {f"p{who:02}-{when:02}": vectors[who, when] for who, when in np.ndindex(vectors.shape[:2])}
        write_tables(
            folder / "data",
            utt2spk="".join(f"{name} {name[:-3]}\n" for name in self.vectors),
            utt2date="".join(f"{name} 20{name[-2:]}\n" for name in self.vectors),
        )
        write_tables(folder, enrolments="".join(f"p{who:02} p{who:02}-00\n" for who in range(self.people)))
        np.savez(folder / "vectors.npz", ids=list(self.vectors), embeddings=list(self.vectors.values()))
        run("import-embeddings", folder / "vectors.npz", folder / "vectors")
        run("train-backend", "--method", "cosine", *backend, folder / "vectors", folder / "data", folder / "backend")
        self.backend = backend_of(open_archive(folder / "backend"))

    def lines(self, *shifts, years=None):
        """Each person against the one so many places on: 0 gives the genuine attempts."""
        return [
            f"p{who:02} p{(who + shift) % self.people:02}-{when:02} {'non' * bool(shift)}target"
            for when in years or range(1, self.visits)
            for who in range(self.people)
            for shift in shifts
        ]

    def listed(self, name, lines):
        return write_tables(self.folder, **{name: "".join(f"{line}\n" for line in lines)}) / name

    def command(self, lines, *options, status=0, data="data", enrolments="enrolments"):
        files = [self.folder / "backend", self.folder / "vectors", self.listed("attempts", lines), self.folder / data]
        listed = ["--enrolments", self.folder / enrolments] if enrolments else []
        return self.run("track-speakers", *listed, *options, *files, self.folder / "scores", status=status)

    def track(self, lines, *options, **others):
        summary = json.loads(self.command(lines, "--json", *options, **others).stdout)
        return self.scores("scores"), summary

    def scores(self, name):
        scores, _ = read_scores(self.folder / name)
        return {scores.trials.name(trial): value for trial, value in enumerate(scores.values)}

    def template(self, who, **options):
        population = [self.vectors[f"p{person:02}-00"] for person in range(self.people)]
        return api.Template(
            self.backend, [self.vectors[f"{who}-00"]], THRESHOLD, **{"population": population} | options
        )


def faulty_world(folder, run):
    """With three faults: p00 is enrolled on a stranger, p02 sounds like p01 in 2003 and 2004, and p04 is hoarse."""
    vectors, others = voices(24, 16), voices(4, 1, seed=1)[:, 0]
    vectors[0, 0], vectors[4, 6:9] = others[0], others[1:]
    vectors[2, 3:5] = vectors[1, :3].mean(0) + 0.1 * others[1:3]
    return World(folder, run, vectors)
