"""Trial lists, keys and scores as arrays."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.errors import DataError

GENDERS = {"m": "male", "f": "female"}
GENDER_GROUPS = GENDERS | {"": "unknown-gender"}


@dataclass(frozen=True)
class Trials:
    """N (model, test) pairs. Each name is stored once."""

    models: Sequence[str]
    tests: Sequence[str]
    model_index: Ints  # [N]
    test_index: Ints  # [N]
    is_target: Bools | None = None  # [N], where the list has labels

    def __len__(self) -> int:
        return len(self.model_index)

    @property
    def labels(self) -> Bools:
        """`is_target`, of a list that was read as labelled."""
        assert self.is_target is not None
        return self.is_target

    def name(self, trial: int) -> str:
        return f"{self.models[self.model_index[trial]]} {self.tests[self.test_index[trial]]}"

    def select(self, chosen: Bools | Ints) -> "Trials":
        """Some of the trials. The lists of names stay whole."""
        labels = None if self.is_target is None else self.is_target[chosen]
        return Trials(self.models, self.tests, self.model_index[chosen], self.test_index[chosen], labels)

    def prefixed(self, prefix: str) -> "Trials":
        return replace(
            self, models=[prefix + name for name in self.models], tests=[prefix + name for name in self.tests]
        )

    @classmethod
    def of_pairs(cls, pairs: Sequence[tuple[str, str]], is_target: Bools | None = None) -> "Trials":
        models: dict[str, int] = {}
        tests: dict[str, int] = {}
        model_index = np.array([models.setdefault(model, len(models)) for model, _ in pairs], np.int32)
        test_index = np.array([tests.setdefault(test, len(tests)) for _, test in pairs], np.int32)
        return cls(list(models), list(tests), model_index, test_index, is_target)


@dataclass(frozen=True)
class Scores:
    trials: Trials
    values: Floats  # [N]
    calibrated: bool = False  # the values are natural-log likelihood ratios
    # What a cross-validated decision stage adds. A trial is accepted where its margin is 0 or more.
    margins: Floats | None = None  # [draws, N], from a rule trained on both genders; one draw unless lapses are drawn
    margins_within_gender: Floats | None = None  # [draws, N], from a rule trained on the trial's own gender
    rule: str = ""  # where the margins come from, in words
    is_threshold: bool = False  # a margin is the score minus a threshold
    operating_point: Mapping[str, Any] | None = None  # the `far` that the margins aim at, and thresholds that give it
    lapses: Floats | None = None  # [N]: those that made the values, and the first draw's margins
    flaws: tuple[str, ...] = ()  # why error rates from these scores are optimistic
    includes_lapse: bool = False  # the values come from a calibration or classifier that was given the lapse

    def flawed(self, flaws: Iterable[str]) -> "Scores":
        return replace(self, flaws=tuple(dict.fromkeys([*self.flaws, *flaws])))

    def select(self, chosen: Bools | Ints) -> "Scores":
        pooled, within = (
            None if both is None else both[:, chosen] for both in (self.margins, self.margins_within_gender)
        )
        trials, values = self.trials.select(chosen), self.values[chosen]
        lapses = None if self.lapses is None else self.lapses[chosen]
        return replace(self, trials=trials, values=values, lapses=lapses, margins=pooled, margins_within_gender=within)


def join_scores(parts: Sequence[Scores]) -> Scores:
    """Of different trials. Decisions are kept, so the parts must all have the same kind."""
    if len({(part.rule, part.margins is None, part.margins_within_gender is None) for part in parts}) > 1:
        rules = dict.fromkeys(part.rule or "undecided" for part in parts)
        raise DataError(f"they are decided differently ({' against '.join(rules)}); merge first, and decide afterwards")
    trials = join_trials([part.trials for part in parts])
    pairs = trials.model_index * len(trials.tests) + trials.test_index
    _, first, counts = np.unique(pairs, return_index=True, return_counts=True)
    if counts.max(initial=0) > 1:
        raise DataError(f"more than one holds the trial {trials.name(first[counts.argmax()])}")
    joined: dict[str, Any] = {"values": np.hstack([part.values for part in parts])}
    for name in ("margins", "margins_within_gender"):
        if margins := [own for part in parts if (own := getattr(part, name)) is not None]:
            draws = math.lcm(*map(len, margins))  # repeating a part's draws leaves its mean errors as they are
            joined[name] = np.hstack([np.tile(own, (draws // len(own), 1)) for own in margins])
    lapses = [part.lapses for part in parts if part.lapses is not None]
    joined["lapses"] = np.hstack(lapses) if len(lapses) == len(parts) else None
    joined |= {"calibrated": all(part.calibrated for part in parts)}
    if len(parts) > 1 and (point := parts[0].operating_point):  # each part has a threshold of its own
        joined["operating_point"] = {"far": point["far"], "threshold": None, "by_age": {}}
    return replace(parts[0], trials=trials, **joined).flawed(flaw for part in parts for flaw in part.flaws)


def join_trials(parts: Sequence[Trials]) -> Trials:
    """One after another, without their labels."""
    models, model_index = _join_names([(part.models, part.model_index) for part in parts])
    tests, test_index = _join_names([(part.tests, part.test_index) for part in parts])
    return Trials(models, tests, model_index, test_index)


def _join_names(sides: Sequence[tuple[Sequence[str], Ints]]) -> tuple[list[str], Ints]:
    number: dict[str, int] = {}
    index = [np.array([number.setdefault(name, len(number)) for name in names], np.int64)[own] for names, own in sides]
    return list(number), np.concatenate(index)


@dataclass(frozen=True)
class TrialFacts:
    """What a data directory knows of each of N trials. NaN, -1 and "" mean unknown."""

    speakers: Sequence[str]
    model_speaker: Ints  # [N], into `speakers`
    test_speaker: Ints  # [N]
    gender: np.ndarray  # [N] of "m", "f" or "": the model's
    enrolment_age: Floats  # [N], years: the model's speaker at enrolment
    lapse: Floats  # [N], years from enrolment to test; unknown for an impostor without dates
    duration: Floats  # [N], seconds of speech in the test
    same_session: Bools  # [N]: one speaker, whose test comes from a sitting that the model was enrolled on
    enrolment_date: Floats | None = None  # [N], years, where the data has dates
