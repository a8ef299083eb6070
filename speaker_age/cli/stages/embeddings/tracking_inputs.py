"""The inputs of track-speakers, from files to arrays."""

import sys
from pathlib import Path

import numpy as np

from speaker_age.cli.outputs import Input, Source
from speaker_age.errors import DataError, blame
from speaker_age.io.archive.reading import joint_lineage, open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.tables import read_lists
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.io.kinds.backends import backend_of, scoring_lineage
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.keyed import training_speakers, training_utt2spk
from speaker_age.io.kinds.scores import find_trials
from speaker_age.io.kinds.templates import gallery_of
from speaker_age.protocol.flaws import Flaw, training_flaw
from speaker_age.protocol.labels import DataDir
from speaker_age.systems.tracking.gallery import Enrolments, Vectors
from speaker_age.systems.tracking.policy import PolicySettings
from speaker_age.systems.tracking.run import Listed, Run, new_enrolments, start_run


class TrackingInputs:
    """DATA is the only large input that is read before `load`, which frees it before reading the vectors."""

    def __init__(
        self,
        backend: Path,
        embeddings: Path,
        trials: Path,
        data: Path,
        enrolments: Path | None,
        probes: Path | None,
        templates: Path | None,
    ) -> None:
        self.backend = open_archive(backend, "backend")
        self.templates = open_archive(templates, "templates") if templates else None
        self.lists = [trials, probes] if probes else [trials]
        self.enrolments, self.embeddings_path, self.data_path = enrolments, embeddings, data
        self.origin, self.flaws = "", list[Flaw]()
        # A nightly run without attempts may have no EMBEDDINGS or DATA. `load` fails later if it does need them.
        if self.templates and (_is_absent(embeddings) or _is_absent(data / "utt2spk")):
            self.embeddings, self.data, self.lineage = None, None, dict(self.templates.lineage)
        else:
            self.embeddings, self.data = open_archive(embeddings, "embeddings"), read_data_dir(data)
            self.lineage = joint_lineage(self.backend, self.embeddings)
        self.lineage |= scoring_lineage(self.backend)
        if self.templates and self.templates.lineage["scoring"] != self.lineage["scoring"]:
            raise DataError(
                f"{templates}: these templates and their thresholds were made with another back end than {backend}. "
                "Give that back end, or move the templates to this one with rebuild-templates"
            )
        if self.templates and self.embeddings:
            joint_lineage(self.templates, self.embeddings)  # a back end from Python may not know its extractor
        self.inputs: dict[str, Input | None] = {
            "backend": self.backend,
            "embeddings": self.embeddings,
            "trials": trials,
            "data": Source(data, self.data.digest) if self.data else None,
            "enrolments": enrolments,
            "probes": probes,
            "templates": self.templates,
        }

    def load(self, asked: PolicySettings, writes_templates: bool) -> Run:
        """Also sets `origin` and `flaws`."""
        listed = _read_lists(bool(self.templates or (writes_templates and self.enrolments)), *self.lists)
        backend, earlier = backend_of(self.backend), gallery_of(self.templates) if self.templates else None
        model2utt = read_lists(self.enrolments) if self.enrolments else {}
        wanted = new_enrolments(model2utt, listed.trials, earlier[0] if earlier else None)
        if earlier and not len(listed.trials) and not wanted and asked.far in (None, earlier[1].thresholds.far):
            vectors = Vectors.nameless(np.empty((0, earlier[0].vectors.dimensions), np.float32))
            return start_run(backend, vectors, DataDir({}).recordings, Enrolments(), listed, [], asked, earlier)

        embeddings, data = Embeddings(self.embeddings_path), self.data or read_data_dir(self.data_path)
        archive, names, self.origin = embeddings.archive, embeddings.ids, data.origin
        resolver = embeddings.resolver(data.utt2spk, training_utt2spk(self.backend))
        enrolments = Enrolments(
            list(wanted), *embeddings.enrolments(wanted, resolver, self.enrolments or self.lists[0])
        )
        test_rows = embeddings.rows(listed.trials.tests, " or ".join(map(str, self.lists)))
        speakers = np.array(list(map(sys.intern, resolver.of_utterances(names))), object)
        with blame(self.data_path):
            recordings = data.recordings.take(names)
        del embeddings, data, self.data, resolver  # a million utterances' tables take as much memory as their vectors

        vectors = Vectors(names, speakers, [archive.read("vectors")])
        with blame(f"{self.lists[0]} with {self.data_path}"):
            run = start_run(backend, vectors, recordings, enrolments, listed, test_rows, asked, earlier)
        tested = run.speakers
        self.flaws += training_flaw("the back end", training_speakers(self.backend) - set(backend.speakers), tested)
        self.flaws += training_flaw("the extractor", training_speakers(archive), tested)
        return run


def _is_absent(path: Path) -> bool:
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def _read_lists(may_be_empty: bool, trials_path: Path, probes_path: Path | None = None) -> Listed:
    """A probe that is among the trials counts as a trial."""
    trials = read_trials(trials_path, may_be_empty=may_be_empty)
    if not probes_path:
        return Listed.of(trials)
    probes = read_trials(probes_path)
    return Listed.of(trials, probes.select(find_trials(probes, trials) < 0))
