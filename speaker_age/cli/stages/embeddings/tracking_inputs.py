"""The inputs of track-speakers, from files to arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speaker_age.arrays import Bools, Ints
from speaker_age.cli.outputs import Input, Source
from speaker_age.errors import DataError, blame
from speaker_age.io.archive.reading import joint_lineage, open_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.names import hashes, locate
from speaker_age.io.formats.tables import read_lists
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.io.kinds.backends import backend_of
from speaker_age.io.kinds.embeddings import Embeddings
from speaker_age.io.kinds.keyed import training_speakers, training_utt2spk
from speaker_age.io.kinds.scores import find_trials
from speaker_age.io.kinds.templates import gallery_of
from speaker_age.models.backends.backend import Backend
from speaker_age.protocol.flaws import training_flaw
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.speakers import Speakers
from speaker_age.protocol.trials import Trials, join_trials
from speaker_age.protocol.visits import UNLABELLED, Attempts, Utterances
from speaker_age.systems.tracking.gallery import Gallery, Vectors, date_attempts, enrol, enrolment_name
from speaker_age.systems.tracking.policy import Policy, PolicySettings, settle_policy


class Run(NamedTuple):
    backend: Backend
    gallery: Gallery
    policy: Policy
    trials: Trials
    attempts: Attempts  # one for each trial
    origin: str = ""
    flaws: Sequence[str] = ()


class TrackingInputs:
    """Nothing large but DATA is read until `load`, which lets go of it before it reads the vectors."""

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
        # A night without attempts has no audio to make these two from. `load` misses them if it needs them.
        if self.templates and (_is_absent(embeddings) or _is_absent(data / "utt2spk")):
            self.embeddings, self.data, self.lineage = None, None, dict(self.templates.lineage)
        else:
            self.embeddings, self.data = open_archive(embeddings, "embeddings"), read_data_dir(data)
            self.lineage = joint_lineage(self.backend, self.embeddings)
        self.lineage |= {"scoring": {"backend": self.backend.digest}, "normalisation": "none"}
        if self.templates and self.templates.lineage["scoring"] != self.lineage["scoring"]:
            raise DataError(f"{templates}: these templates and their thresholds are of another back end than {backend}")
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
        may_be_empty = bool(self.templates or (writes_templates and self.enrolments))
        trials, label, is_probe = _read_lists(may_be_empty, *self.lists)
        earlier, policy = gallery_of(self.templates) if self.templates else (None, None)
        wanted, backend = self._new_enrolments(trials, earlier), backend_of(self.backend)
        if earlier and policy and not len(trials) and not wanted and asked.far in (None, policy.thresholds.far):
            nobody = Utterances.of(DataDir({}), [], [])
            attempts = Attempts(trials.model_index, trials.test_index, np.empty(0), label, is_probe)
            return Run(backend, earlier, settle_policy(backend, earlier, nobody, {}, asked, policy), trials, attempts)
        embeddings, data = Embeddings(self.embeddings_path), vars(self).pop("data") or read_data_dir(self.data_path)
        archive = embeddings.archive
        resolver = Speakers(embeddings.utt2spk, data.utt2spk, training=training_utt2spk(self.backend))
        groups, owners = embeddings.enrolments(wanted, resolver, self.enrolments or self.lists[0])
        test = np.array(embeddings.rows(trials.tests, " or ".join(map(str, self.lists))), int)[trials.test_index]
        utterances = Utterances.of(data, embeddings.ids, resolver.of_utterances(embeddings.ids))
        names, origin = embeddings.ids, data.origin
        del embeddings, data, resolver  # a million utterances' tables take as much memory as their vectors

        vectors = Vectors(names, utterances.speakers, [archive.read("vectors")])
        with blame(self.data_path):
            gallery = enrol(vectors, utterances, dict(zip(wanted, groups, strict=True)), owners)
        gallery = gallery.joined_by(earlier) if earlier else gallery
        model = locate(hashes(trials.models), hashes(gallery.models))[trials.model_index]
        with blame(f"{self.lists[0]} with {self.data_path}"):
            attempts = date_attempts(gallery, utterances, Attempts(model, test, np.empty(0), label, is_probe))
        people = {owner: rows[0] for owner, rows in zip(owners, groups, strict=True)}
        with blame(self.data_path):
            policy = settle_policy(backend, gallery, utterances, people, asked, policy)
        judged = {*gallery.speakers[model], *utterances.speakers[test]}
        flaws = training_flaw("the back end", training_speakers(self.backend) - set(backend.speakers), judged)
        flaws += training_flaw("the extractor", training_speakers(archive), judged)
        return Run(backend, gallery, policy, trials, attempts, origin, flaws)

    def _new_enrolments(self, trials: Trials, earlier: Gallery | None) -> dict[str, list[str]]:
        listed, known = read_lists(self.enrolments) if self.enrolments else {}, earlier.enrolments if earlier else {}
        wanted = {model: listed.get(model, [model]) for model in sorted({*listed, *set(trials.models) - known.keys()})}
        return {model: names for model, names in wanted.items() if enrolment_name(names) != known.get(model)}


def _is_absent(path: Path) -> bool:
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def _read_lists(may_be_empty: bool, trials_path: Path, probes_path: Path | None = None) -> tuple[Trials, Ints, Bools]:
    """The trials and then the probes that aren't among them; each one's label; and which are probes."""
    lists = [read_trials(trials_path, may_be_empty=may_be_empty)]
    if probes_path:
        probes = read_trials(probes_path)
        lists.append(probes.select(find_trials(probes, lists[0]) < 0))
    labels = [np.full(len(own), UNLABELLED) if own.is_target is None else own.is_target for own in lists]
    trials = join_trials(lists) if probes_path else lists[0]
    return trials, np.concatenate(labels, dtype=np.int8), np.arange(len(trials)) >= len(lists[0])
