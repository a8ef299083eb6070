"""A plain account of how the recordings differ, and whether that changes with the years."""

from collections.abc import Iterable

from speaker_age.listing import in_a_row
from speaker_age.metrics.quality_differences import Account, Cut, Difference
from speaker_age.protocol.equipment import NARROWBAND
from speaker_age.report.table import printable
from speaker_age.report.words import MEASURES, measure_name


def listed(names: Iterable[str]) -> str:
    """The measures in words, and the user's columns by their names."""
    return in_a_row(list(map(measure_name, names)) or ["equipment"])


def impostors_note(names: Iterable[str]) -> str:
    return (
        "So that the equipment does not give impostors away, each impostor's recording was chosen to resemble the "
        f"right person's in {listed(names)}, as far as the collection allows."
    )


def brief(equipment: Account) -> list[str]:
    """One sentence for the first screen, if the equipment changes with the years."""
    if not equipment.changed:
        return []
    return [f"Older and newer recordings differ in {listed(equipment.changed[:3])}, which can be mistaken for ageing."]


def account(equipment: Account) -> list[str]:
    """The differences that change with the years come first, since only they can pass for ageing."""
    ordered = sorted(equipment.differences, key=lambda found: not found.changes_with_years)
    lines = [f"{_group(found)} {_years(found)}" for found in ordered]
    ungrouped = [name for name in equipment.names if name not in {found.name for found in ordered}]
    if slight := [name for name in ungrouped if name in equipment.changed]:
        lines.append(f"There is a slight change with the years in {listed(slight)}, which can be mistaken for ageing.")
    if alike := [name for name in ungrouped if name not in slight]:
        lines.append(f"The recordings are much alike in {listed(alike)}.")
    return lines


def finding(equipment: Account) -> list[str]:
    """The three differences that change most with the years. `account` has them all."""
    changing = [found for found in equipment.differences if found.changes_with_years]
    changing.sort(key=lambda found: equipment.changed.index(found.name))
    return [f"{_group(found)} {_years(found)}" for found in changing[:3]]


def _group(found: Difference) -> str:
    count, cut = f"{found.members} of {found.recordings} recordings", found.group
    if not isinstance(cut, Cut):
        return f"The {found.name} of {count} is {printable(cut)}."
    like, measure, unit = MEASURES.get(found.name, ("differ from the rest", found.name, ""))
    if found.name == "bandwidth" and cut.poorer_median < NARROWBAND:
        like = "are narrowband"
    poorer, others = (f"{float(f'{median:.2g}'):g}{unit}" for median in (cut.poorer_median, cut.other_median))
    return f"{count} {like}: their {measure} is {cut}{unit} (typically {poorer}, against {others} in the rest)."


def _years(found: Difference) -> str:
    if found.earlier is None or found.later is None:
        return "It is not known whether such recordings become more or less common with the years."
    shares = (
        f"If each person's recordings are split into an earlier and a later half, such recordings make up "
        f"{found.earlier:.0f}% of the earlier halves and {found.later:.0f}% of the later halves"
    )
    if found.changes_with_years:
        return f"{shares}. So the equipment changes with the years, which can be mistaken for ageing."
    return f"{shares}. That is no clear change with the years."
