"""The scores of a trial list, with the decisions that a stage has made on them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.errors import DataError
from speaker_age.protocol.flaws import Flaw
from speaker_age.protocol.trials import Trials, join_trials


@dataclass(frozen=True)
class DecisionRule:
    """How the margins were made. Two rules are equal if their method and terms are, so `words` may change freely."""

    method: str  # year-1, all-lapses, far, far-by-age, svm, calibration or nested-calibration
    words: str = field(compare=False)
    terms: tuple[str, ...] = ()  # all that a classifier or calibration was given, such as ("score", "lapse")
    # If each fold of a calibration chose whether to use the terms: how many folds used them, and how many folds chose.
    folds_with_terms: int = field(default=0, compare=False)
    choosing_folds: int = field(default=0, compare=False)

    def __str__(self) -> str:
        if not self.choosing_folds:
            return self.words
        if not self.folds_with_terms:
            return f"{self.words}. Here it uses only the score, because the rest never helped on held-out people"
        return (
            f"{self.words}. It uses more than the score only where that helps on held-out people, which was so in "
            f"{self.folds_with_terms} of its {self.choosing_folds} trainings"
        )


@dataclass(frozen=True)
class OperatingPoint:
    far: float  # the false acceptance rate that the thresholds aim at, as a fraction
    threshold: float | None  # from all speakers; None for merged scores, whose parts each have their own
    by_age: Mapping[str, float] = field(default_factory=dict)  # by the name of a band of age at enrolment
    common_bands: Sequence[str] | None = None  # if `by_age` decides: the bands that had to use `threshold` instead


@dataclass(frozen=True)
class Scores:
    trials: Trials
    values: Floats  # [N]
    calibrated: bool = False  # the values are natural-log likelihood ratios
    # What a cross-validated decision stage adds. A trial is accepted where its margin is 0 or more.
    margins: Floats | None = None  # [draws, N], from a rule trained on both genders; one draw unless lapses are drawn
    margins_within_gender: Floats | None = None  # [draws, N], from a rule trained on the trial's own gender
    rule: DecisionRule | None = None
    is_threshold: bool = False  # a margin is the score minus a threshold
    operating_point: OperatingPoint | None = None
    lapses: Floats | None = None  # [N]: the lapses that were used for `values` and for the first draw's margins
    flaws: tuple[Flaw, ...] = ()  # why error rates from these scores are optimistic
    includes_lapse: bool = False  # the values come from a calibration or classifier that was given the lapse
    is_tracked: bool = False  # the values are against templates that were updated as people came
    pooled: Floats | None = None  # [N]: cross-validated ratios, with every fold on one scale
    is_distance: bool = False  # the file's header calls the values distances
    # [3, N]: each trial's score without the archive, through the sessions between its two dates, and through as many
    # sessions outside those dates. NaN for a target whose speaker lacks either kind of session.
    bridging_control: Floats | None = None

    @property
    def ranking(self) -> Floats:
        """The values to use when one threshold must serve the trials of all the folds."""
        return self.values if self.pooled is None else self.pooled

    def flawed(self, flaws: Iterable[Flaw]) -> "Scores":
        return replace(self, flaws=tuple(dict.fromkeys([*self.flaws, *flaws])))

    def select(self, chosen: Bools | Ints) -> "Scores":
        per_trial = ("values", "margins", "margins_within_gender", "lapses", "pooled", "bridging_control")
        arrays = {name: array[..., chosen] for name in per_trial if (array := getattr(self, name)) is not None}
        return replace(self, trials=self.trials.select(chosen), **arrays)


def _kind_of_decisions(scores: Scores) -> tuple[object, ...]:
    far = scores.operating_point and scores.operating_point.far
    chooses = scores.rule and scores.rule.choosing_folds > 0
    return scores.rule, chooses, far, scores.margins is None, scores.margins_within_gender is None


def join_scores(parts: Sequence[Scores]) -> Scores:
    """Join the scores of different trials. Their decisions are kept, so all the parts must have the same kind."""
    if len(set(map(_kind_of_decisions, parts))) > 1:
        rules = dict.fromkeys(str(part.rule or "undecided") for part in parts)
        raise DataError(f"they are decided differently ({' against '.join(rules)}); merge first, and decide afterwards")
    trials = join_trials([part.trials for part in parts])
    pairs = trials.model_index * len(trials.tests) + trials.test_index
    _, first, counts = np.unique(pairs, return_index=True, return_counts=True)
    if counts.max(initial=0) > 1:
        raise DataError(
            f"more than one of these files holds the trial {trials.name(first[counts.argmax()])}. If they are "
            "different trials with the same names, give --distinct"
        )
    joined: dict[str, Any] = {"values": np.hstack([part.values for part in parts])}
    for name in ("margins", "margins_within_gender"):
        if margins := [own for part in parts if (own := getattr(part, name)) is not None]:
            draws = math.lcm(*map(len, margins))  # repeating a part's draws leaves its mean errors as they are
            joined[name] = np.hstack([np.tile(own, (draws // len(own), 1)) for own in margins])
    lapses = [part.lapses for part in parts if part.lapses is not None]
    joined["lapses"] = np.hstack(lapses) if len(lapses) == len(parts) else None
    if any(part.pooled is not None for part in parts):
        joined["pooled"] = np.hstack([part.ranking for part in parts])
    joined["calibrated"] = all(part.calibrated for part in parts)
    controls = [part.bridging_control for part in parts if part.bridging_control is not None]
    joined["bridging_control"] = np.hstack(controls) if len(controls) == len(parts) else None
    joined["includes_lapse"] = any(part.includes_lapse for part in parts)
    joined["is_tracked"] = any(part.is_tracked for part in parts)
    if rules_of_parts := [part.rule for part in parts if part.rule]:
        joined["rule"] = replace(
            rules_of_parts[0],
            folds_with_terms=sum(rule.folds_with_terms for rule in rules_of_parts),
            choosing_folds=sum(rule.choosing_folds for rule in rules_of_parts),
        )
    if len(parts) > 1 and (point := parts[0].operating_point):  # each part has a threshold of its own
        joined["operating_point"] = OperatingPoint(point.far, None)
    return replace(parts[0], trials=trials, **joined).flawed(flaw for part in parts for flaw in part.flaws)
