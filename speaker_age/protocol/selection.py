"""Which recordings give ageing differences (Kelly et al., section 3.1), for supervectors and embeddings alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.checks import check_count, check_number
from speaker_age.errors import DataError, examples, log
from speaker_age.limits import MAX_AGE
from speaker_age.protocol.folds import spread_evenly
from speaker_age.protocol.labels import DataDir

SAME_AGE_YEARS = 1.0
AGE_ROUNDING = 1e-6


class NoAgeingPairs(DataError):
    """No speaker has two recordings that the selection accepts."""


@dataclass(frozen=True)
class Selection:
    """Which of one speaker's recordings train the subspace."""

    min_age: float = 20
    max_age: float = 60
    min_gap: float = 5
    max_gap: float = 10
    max_recordings: int = 6
    same_age: bool = False  # the control: recordings of one age, whose differences hold no ageing

    def __post_init__(self) -> None:
        for name in ("min_age", "max_age", "min_gap", "max_gap"):
            check_number(name, getattr(self, name), 0)
        check_count("max_recordings", self.max_recordings, 2, 1000)

    def choose(self, ages: Floats) -> list[int]:
        """Indices into `ages`, youngest first."""
        order = np.argsort(ages, kind="stable")
        order = order[(ages[order] >= self.min_age) & (ages[order] < self.max_age + 1)]  # 60.5 is aged 60
        if not len(order):
            return []
        return order[self._one_age(ages[order]) if self.same_age else self._chain(ages[order])].tolist()

    def _one_age(self, ages: Floats) -> list[int]:
        ends = np.searchsorted(ages, ages + SAME_AGE_YEARS - AGE_ROUNDING)
        start = int((ends - np.arange(len(ages))).argmax())
        return list(range(start, min(ends[start], start + self.max_recordings)))

    def _chain(self, all_ages: Floats) -> list[int]:
        """The longest chain with gaps of at least min_gap; of those, the earliest with fewest gaps above max_gap."""
        ages, first_of_age = np.unique(all_ages, return_index=True)
        gaps = ages - ages[:, None]
        allowed = (gaps > 0) & (gaps >= self.min_gap - AGE_ROUNDING)
        step_cost = np.where(allowed, gaps > self.max_gap + AGE_ROUNDING, np.inf)
        cost, successors = np.zeros(len(ages)), []  # cost[i]: of the best chain of the current length from i
        for _ in range(self.max_recordings - 1):
            longer = step_cost + cost
            if np.isinf(longer).all():
                break
            cost = longer.min(1)
            successors.append(longer.argmin(1))
        chain = [int(cost.argmin())]
        for successor in reversed(successors):
            chain.append(int(successor[chain[-1]]))
        return first_of_age[chain].tolist()


ANY_AGE = Selection(min_age=0, max_age=MAX_AGE)


def _ages(data: DataDir, names: Sequence[str]) -> Mapping[str, float]:
    """Of one speaker's utterances; or, if their clock is the date, the years since the first."""
    if data.is_timed_by_age(names):
        return data.utt2age
    dates = {name: data.utt2date[name] for name in names if name in data.utt2date}
    first = min(dates.values(), default=0)
    return {name: date - first for name, date in dates.items()}


def spread_sessions(data: DataDir, names: Sequence[str], most: int) -> list[str]:
    """An utterance from each of one speaker's sessions, or from `most` of them that span the ages."""
    ages = _ages(data, names)
    by_age = sorted(names, key=lambda name: ages.get(name, 0))
    each = list({data.session(name): name for name in by_age}.values())
    return [each[index] for index in spread_evenly(len(each), most)]


def select_chains(data: DataDir, selection: Selection, gender: str | None = None) -> dict[str, list[str]]:
    """The chosen utterances, youngest first, of each speaker who gives a pair. Only ageing speakers count."""
    any_age = selection.min_age == 0 and selection.max_age >= MAX_AGE  # then dates serve as well
    if not data.utt2age and not (any_age and data.utt2date):
        raise NoAgeingPairs(f"{data.path}: no recording has an age; the ageing differences need utt2age")
    chains, without, unaged = {}, [], 0
    for speaker, names in data.spk2utt().items():
        if data.role(speaker) != "ageing" or gender not in (None, data.spk2gender.get(speaker)):
            continue
        ages = _ages(data, names) if any_age else data.utt2age
        aged = [name for name in names if name in ages]
        controls = [name for name in aged if name in data.controls]
        usable = (controls or aged) if selection.same_age else [name for name in aged if name not in data.controls]
        chosen = [usable[index] for index in selection.choose(np.array([ages[name] for name in usable]))]
        unaged += len(names) - len(aged)
        if len(chosen) > 1:
            chains[speaker] = chosen
        else:
            without.append(speaker)
    if unaged:
        log.info("left out %d recording(s) of unknown age", unaged)
    apart = "of one age" if selection.same_age else f"at least {selection.min_gap:g} years apart"
    rule = f"two recordings {apart} at ages {selection.min_age:g} to {selection.max_age:g}"
    if not chains:
        raise NoAgeingPairs(
            f"{data.path}: no speaker has {rule}; "
            "change --min-age, --max-age or --min-gap (for a recipe, in its --config file)"
        )
    if without:
        log.warning("%d speaker(s) gave no pair, for want of %s: %s", len(without), rule, examples(without, 50))
    return chains
