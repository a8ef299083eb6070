"""What a run of tracking fixes before its first attempt: thresholds, the rule for updates, and the population."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.decision.operating_point import PairThresholds
from speaker_age.decision.templates import Population, UpdateRule
from speaker_age.errors import DataError
from speaker_age.models.backends.backend import Backend
from speaker_age.protocol.folds import spread_evenly
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trials import Trials
from speaker_age.protocol.visits import (
    Utterances,
)
from speaker_age.systems.tracking.gallery import Gallery, Vectors

DEFAULT_FAR = 0.001
MOST_PEOPLE = 300  # to measure a population on
FAR_MODELS, FAR_PAIRS = 1000, 1_000_000  # at most, to set a threshold on


@dataclass(frozen=True)
class PolicySettings:
    """What is None stays as in an earlier run, or else takes its default."""

    far: float | None = None
    nearest_far: bool = False
    threshold: float | None = None
    update: str | None = None
    update_threshold: float | None = None
    second_check: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class Policy:
    thresholds: PairThresholds
    rule: UpdateRule
    population: Population

    def decided(self, trials: Trials, scores: Floats, thresholds: Floats) -> Scores:
        """With the decisions that were made, so that evaluation counts the same errors."""
        far, overall, margins = self.thresholds.far, self.thresholds.overall, (scores - thresholds)[None]
        if far is None:
            return Scores(trials, scores)
        rule = f"one threshold for a FAR of {100 * far:g}%, with the trial's target and impostor held out"
        point = {"far": far, "threshold": overall, "by_age": {}}
        return Scores(trials, scores, margins=margins, rule=rule, is_threshold=True, operating_point=point)


def measure_population(backend: Backend, vectors: Vectors, people: Ints) -> Population:
    """`people` holds the row of one utterance of each."""
    rows = people[spread_evenly(len(people), MOST_PEOPLE)]
    return Population.measure(np.arange(len(rows)), vectors.scorer(backend, rows), vectors.dimensions)


def thresholds_for_far(
    backend: Backend, gallery: Gallery, utterances: Utterances, asked: PolicySettings
) -> PairThresholds:
    """From enrolments against other speakers' utterances, of their own gender unless that is unknown."""
    rng, vectors = np.random.default_rng(asked.seed), gallery.vectors
    ids = np.array(vectors.names[: len(utterances.speakers)], object)
    named = (utterances.speakers != "") & (utterances.speakers != ids)  # as Kaldi marks an unknown speaker
    models = rng.permutation(gallery.templates.members[:, 0])[:FAR_MODELS]
    rows = np.r_[models, rng.permutation(np.flatnonzero(named))[: FAR_PAIRS // len(models)]]
    names, speaker = np.unique(vectors.speakers[rows], return_inverse=True)
    gender_of = dict(zip(utterances.speakers.tolist(), utterances.genders.tolist(), strict=True))
    gender = np.array([gender_of.get(name, "") for name in names])[speaker]
    model, test = np.s_[: len(models), None], np.s_[None, len(models) :]
    alike = (gender[model] == gender[test]) | (gender[model] == "") | (gender[test] == "")
    left, right = np.nonzero(alike & (speaker[model] != speaker[test]))
    right += len(models)
    scores = vectors.scorer(backend, rows)(left, right) if len(left) else np.empty(0)
    sides, far = (speaker[left], speaker[right]), asked.far or DEFAULT_FAR
    return PairThresholds.for_far(scores, sides, names.tolist(), far, asked.nearest_far, asked.seed)


def settle_policy(
    backend: Backend,
    gallery: Gallery,
    utterances: Utterances,
    people: Mapping[str, int],
    asked: PolicySettings,
    earlier: Policy | None,
) -> Policy:
    """Nothing here depends on the attempts. `people` gives the row of one enrolled utterance of each speaker."""
    if asked.threshold is not None:
        thresholds = PairThresholds.given(asked.threshold)
    elif earlier and asked.far in (None, earlier.thresholds.far):
        thresholds = earlier.thresholds
    else:
        try:
            thresholds = thresholds_for_far(backend, gallery, utterances, asked)
        except DataError as error:
            raise DataError(
                f"{error}. They are the enrolments against other speakers' utterances; give a higher --far, or a "
                "--threshold from other data"
            ) from None
    given = {name: value for name in vars(UpdateRule()) if (value := getattr(asked, name)) is not None}
    if earlier:
        return Policy(thresholds, replace(earlier.rule, **given), earlier.population)
    rows = np.array([people[speaker] for speaker in sorted(people)])
    return Policy(thresholds, UpdateRule(**given), measure_population(backend, gallery.vectors, rows))
