"""What a report may claim of its systems: a gain over the user's system, and compensation for ageing."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from speaker_age.metrics.equal_far import AtEqualFar, Effect, Pair, allowing_for_many
from speaker_age.report.bridging import GainSource


class Doubt(StrEnum):
    """Why a compensation is not credited with ageing."""

    NO_CONTROL = "no control"
    FLAWED = "flawed"
    EQUIPMENT_UNKNOWN = "equipment unknown"
    NO_AGEING = "no ageing established"
    NO_BASELINE = "no baseline"
    NO_GAIN = "no gain"
    CONTROL_UNBEATEN = "control not beaten"


@dataclass(frozen=True)
class Compensation:
    control: str | None  # the system that learnt the channel alone
    against_control: AtEqualFar | None
    doubt: Doubt | None

    @property
    def kind(self) -> str:
        return "channel" if self.doubt else "ageing"


@dataclass(frozen=True)
class Claims:
    gains: Mapping[Pair, AtEqualFar] = field(default_factory=dict)
    compensations: Mapping[str, Compensation] = field(default_factory=dict)
    bridging: Mapping[str, GainSource] = field(default_factory=dict)  # of the systems that carry that control


def judge(
    pairs: Collection[Pair],
    controls: Mapping[str, str | None],
    sound: Collection[str],
    ageing: bool | None,
    compare: Callable[[str, str], AtEqualFar],
) -> Claims:
    """Decide the claims. `ageing` says whether scores fall with unchanged equipment, or is None if that is unknown."""
    families: dict[str, dict[Pair, AtEqualFar]] = {}  # what tries to beat one system; each has its own trials
    for pair in (pair for pair in pairs if all(name in sound for name in pair)):
        families.setdefault(pair[1], {})[pair] = compare(*pair)
    gains = {pair: found for family in families.values() for pair, found in allowing_for_many(family).items()}

    def compensation(name: str, control: str | None) -> Compensation:
        if control is None:
            return Compensation(None, None, Doubt.NO_CONTROL)
        if name not in sound or control not in sound:
            return Compensation(control, None, Doubt.FLAWED)
        # Every condition has to hold, so the comparison with the control needs no allowance for the other systems.
        found = compare(name, control)
        first = next((gains[pair] for pair in pairs if pair[0] == name and pair in gains), None)  # with its baseline
        doubts = {
            Doubt.EQUIPMENT_UNKNOWN: ageing is None,
            Doubt.NO_AGEING: not ageing,
            Doubt.NO_BASELINE: first is None,
            Doubt.NO_GAIN: first is not None and first.effect is not Effect.GAIN,
            Doubt.CONTROL_UNBEATEN: found.effect is not Effect.GAIN,
        }
        return Compensation(control, found, next((doubt for doubt, holds in doubts.items() if holds), None))

    return Claims(gains, {name: compensation(name, control) for name, control in controls.items()})
