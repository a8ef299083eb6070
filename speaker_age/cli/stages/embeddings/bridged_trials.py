"""Scoring the trials of score-embeddings --archive, and naming the recordings that raised each score."""

import numpy as np

from speaker_age.arrays import Bools
from speaker_age.cli.progress import progress
from speaker_age.cli.stages.embeddings.archive_input import ArchiveInput
from speaker_age.cli.stages.embeddings.embedding_trials import EmbeddingTrials
from speaker_age.errors import blame, log
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import Trials
from speaker_age.report.table import Column, Table
from speaker_age.systems.bridging.control import control_scores
from speaker_age.systems.bridging.scoring import BridgedScorer
from speaker_age.systems.trial_scoring import TrialScorer

LINK_COLUMNS = "model", "test", "score", "direct_score", "side", "recording", "date", "age", "linked_to", "cosine"


class BridgedTrials:
    def __init__(
        self, job: EmbeddingTrials, direct: TrialScorer, archive: ArchiveInput, trials: Trials, chosen: Bools
    ) -> None:
        self._job, self._archive, self._trials = job, archive, trials.select(chosen)
        self._pairs = direct.models[chosen], direct.tests[chosen]
        files = [job.models] if job.models is job.tests else [job.models, job.tests]
        bridge = archive.bridge(direct.backend, np.concatenate([file.vectors for file in files]))
        means = [side for side, names in enumerate(job.recordings) if len(names) > 1]
        rows = [job.models.row_of[name] for side in means for name in job.recordings[side]]
        parts = np.repeat(np.array(means, int), [len(job.recordings[side]) for side in means]), job.models.vectors[rows]
        with blame(job.backend.path):
            self._scorer = BridgedScorer(
                bridge,
                direct.vectors,
                direct.counts,
                direct.speakers,
                sessions=[set().union(*map(archive.sessions_of, names)) for names in job.recordings],
                parts=parts,
                used=np.union1d(*self._pairs),
                watch=lambda blocks, total, unit: progress(blocks, total, unit, lambda block: block.stop - block.start),
            )
            self._bridged = self._scorer.bridged(*self._pairs)
        if raised := len(self._bridged.raised):
            log.info("the archive raised %d of %d scores", raised, len(self._trials))
        elif len(self._trials):
            log.warning("the archive raised no score. Does it hold other sessions of these people, by the same model?")

    def scores(self, control: bool) -> Scores:
        arms = None
        if control and (data := self._job.data):
            table, recordings = data.recordings, self._job.recordings
            sides = table.enrolments([""] * len(recordings), table.rows_of_groups(recordings))
            archived = table.take(self._archive.ids)
            arms = control_scores(self._scorer, self._pairs, self._bridged, sides.speaker, sides.times.years, archived)
        return Scores(self._trials, self._bridged.scores, bridging_control=arms)

    def explanation(self) -> Table:
        """A row for each archived recording behind a raised score, in the order in which they were linked."""
        trials, bridged, ids, rows = self._trials, self._bridged, self._archive.ids, []
        for trial, groups in zip(bridged.raised, bridged.groups, strict=True):
            names = trials.models[trials.model_index[trial]], trials.tests[trials.test_index[trial]]
            scores = round(float(bridged.scores[trial]), 4), round(float(bridged.direct[trial]), 4)
            for side, name, own, group in zip(("model", "test"), names, self._pairs, groups, strict=True):
                for link in self._scorer.links(own[trial], group):
                    recording, linked_to = ids[link.row], name if link.linked_to is None else ids[link.linked_to]
                    when = self._archive.date_and_age(recording)
                    rows.append([*names, *scores, side, recording, *when, linked_to, round(link.cosine, 3)])
        return Table(list(map(Column, LINK_COLUMNS)), rows)
