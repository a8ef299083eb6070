"""The options of the stage report, and the checks that they agree with each other."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from speaker_age.cli.options import SHARE, flag, path_option, together
from speaker_age.cli.stages.evaluation.settings import FAR_HELP, far_by_age_option, require_companions, settings_options
from speaker_age.errors import examples
from speaker_age.report.assembly import pairs_to_compare
from speaker_age.report.papers import PAPERS

DEFAULT_PLOTTED = 4
MOST_PLOTTED = 8
AUTO = "auto"


def _named_texts(_: click.Context, option: click.Parameter, values: Iterable[str]) -> dict[str, str]:
    named = {}
    for value in values:
        rest, _equals, text = value[1:].partition("=")  # a name may start with =
        name = value[:1] + rest
        if not text or not name.isprintable():
            raise click.BadParameter(f"{value!r} is not {option.metavar}")
        named[name] = text
    return named


def _named_paths(context: click.Context, option: click.Parameter, values: Iterable[str]) -> dict[str, Path]:
    return {name: Path(path) for name, path in _named_texts(context, option, values).items()}


def _named_controls(context: click.Context, option: click.Parameter, values: Iterable[str]) -> dict[str, str | None]:
    alone = [value for value in values if "=" not in value[1:]]
    return {**dict.fromkeys(alone), **_named_texts(context, option, (value for value in values if value not in alone))}


def _far_or_auto(context: click.Context, option: click.Parameter, value: str | None) -> float | str | None:
    return value if value in (None, AUTO) else SHARE.convert(value, option, context)


def _named_option(*names: str, **details: Any) -> Any:
    return click.option(*names, multiple=True, callback=_named_paths, **details)


report_options = together(
    _named_option(
        "--system",
        "systems",
        required=True,
        metavar="NAME=SCORES",
        help="A system's name and its scores. Each system is one row of the table. Repeatable.",
    ),
    _named_option(
        "--trials",
        "own_trials",
        metavar="NAME=TRIALS",
        help="The system NAME scored this list, and not the argument TRIALS. Repeatable.",
    ),
    _named_option(
        "--rival",
        "rivals",
        metavar="NAME=SCORES",
        help="A system's name and its scores, to find which system ages best. Give two or more, and --data. Rivals get "
        "one section of their own. The other sections are about the systems of --system, so give at least one of the "
        "rivals as a --system too.",
    ),
    path_option("--rival-trials", "TRIALS", "Compare the rivals on this list, and not on the argument TRIALS."),
    click.option(
        "--describe",
        "descriptions",
        multiple=True,
        callback=_named_texts,
        metavar="NAME=WORDS",
        help="A description of the system NAME, for the reader. Described systems come first in the table, in this "
        "order. Ignored if no system has that name. Repeatable.",
    ),
    click.option(
        "--label",
        "labels",
        multiple=True,
        callback=_named_texts,
        metavar="NAME=WORDS",
        help="What sentences call the system NAME, in a few plain words, as in 'a=the old model'. Repeatable.",
    ),
    click.option(
        "--advice",
        multiple=True,
        callback=_named_texts,
        metavar="NAME=WORDS",
        help="What the reader should do next if the system NAME helps most. Repeatable.",
    ),
    click.option(
        "--control",
        "checks",
        multiple=True,
        metavar="NAME",
        help="The system NAME is only a check on another, so the answer leaves it out. Repeatable.",
    ),
    click.option(
        "--compensation",
        "compensations",
        multiple=True,
        callback=_named_controls,
        metavar="NAME[=CONTROL]",
        help="The system NAME is meant to compensate for ageing. The system CONTROL is the same method, trained to "
        "learn only changes of equipment, as by train-backend --channel-only. Ignored if no system is called NAME. "
        "Repeatable.",
    ),
    click.option(
        "--chance-control",
        default="metadata-only",
        metavar="NAME",
        help="The system NAME never compares the voices, and uses only facts such as the recordings' dates and "
        "lengths. So it should do no better than chance. Ignored if no system has that name.",
    ),
    click.option(
        "--far",
        callback=_far_or_auto,
        metavar="F|auto",
        help=f"{FAR_HELP} auto chooses 0.01, or a rate of up to 0.1 if there are few impostor trials. If there are too "
        "few even for 0.1, the stage works as if --far had not been given.",
    ),
    far_by_age_option,
    path_option(
        "--data",
        "DATA",
        "The data directory that gives the recordings' speakers, genders, ages and dates.",
        "data_path",
    ),
    click.option(
        "--negate",
        "negated",
        multiple=True,
        metavar="NAME",
        help="The scores of the system NAME are distances: lower means the same speaker. Repeatable.",
    ),
    click.option("--title", default="Speaker verification results", help="The title of the table and the page."),
    click.option("--note", "notes", multiple=True, help="A remark on how the figures were made. Repeatable."),
    click.option(
        "--problem", "problems", multiple=True, help="A known problem in the data, to show with the answer. Repeatable."
    ),
    click.option(
        "--paper",
        type=click.Choice(list(PAPERS)),
        help="Show this paper's published results beside yours. A system is matched to the paper's row by its name, "
        "which must be the one that egs/tcdsa or egs/sre08 uses, such as gmm-ubm or map.",
    ),
    flag("--brief", "Print only the answer, one small table and the path of the page, as the recipes do."),
    click.option(
        "--baseline", metavar="NAME", help="The system that you already use. Every other system is compared with it."
    ),
    click.option(
        "--detail",
        metavar="NAME",
        help="Also print this system's errors by lapse, and how fast its scores fall with the years. Without "
        "--baseline, this system is also the baseline.",
    ),
    click.option(
        "--compare",
        "compared",
        multiple=True,
        metavar="A,B",
        help="Also compare the system A with the system B. Repeatable.",
    ),
    click.option(
        "--plot",
        "plotted",
        multiple=True,
        metavar="NAME",
        help=f"Draw this system in the plots. Give up to {MOST_PLOTTED}.  [default: the first {DEFAULT_PLOTTED} "
        "systems]",
    ),
    click.option(
        "--plot-speaker",
        "speakers",
        multiple=True,
        metavar="SPEAKER",
        help=f"Draw a large plot of this speaker's scores. Give up to {MOST_PLOTTED}.  [default: the speakers who "
        "drift most]",
    ),
    _named_option(
        "--age-pool",
        "pools",
        metavar="NAME=DATA",
        help="Plot the ages in this data directory, under the label NAME. Repeatable.",
    ),
    path_option(
        "--settings",
        "ARCHIVE",
        "Also list the options with which a stage made this HDF5 file, such as a back end. Repeatable.",
        "upstream",
        multiple=True,
    ),
    path_option(
        "--audit", "DATA", "Show what audit-data found. Give the data directory that audit-data wrote.", "audit_path"
    ),
    path_option(
        "--unaudited-study",
        "STUDY",
        "A data directory with a file `trials`, made from the data as it was before the audit.",
    ),
    path_option("--unaudited-scores", "SCORES", "The baseline's scores for the trials of --unaudited-study."),
    path_option(
        "--voice",
        "MEASURES",
        "Show what changes in the voices. Give the table that measure-voice wrote, and --data.",
        "voice_path",
    ),
    flag(
        "--anonymise",
        "Replace people's names by codes. WORK/codes.csv says who has which code, so do not share that file.",
    ),
    settings_options,
)


@dataclass(frozen=True)
class Request:
    """What the user asked the stage for. Each field but the last holds one argument or option."""

    trials_path: Path
    systems: Mapping[str, Path]
    own_trials: Mapping[str, Path]
    rivals: Mapping[str, Path]
    rival_trials: Path | None
    descriptions: Mapping[str, str]
    labels: Mapping[str, str]
    advice: Mapping[str, str]
    checks: tuple[str, ...]
    compensations: Mapping[str, str | None]
    chance_control: str
    far: float | str | None
    far_by_age: bool
    data_path: Path | None
    negated: tuple[str, ...]
    title: str
    notes: tuple[str, ...]
    problems: tuple[str, ...]
    paper: str | None
    brief: bool
    baseline: str | None
    detail: str | None
    compared: tuple[str, ...]
    plotted: tuple[str, ...]
    speakers: tuple[str, ...]
    pools: Mapping[str, Path]
    upstream: tuple[Path, ...]
    audit_path: Path | None
    unaudited_study: Path | None
    unaudited_scores: Path | None
    voice_path: Path | None
    anonymise: bool
    settings: dict[str, Any]  # the values of `settings_options`

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Request":
        """Check the options. The described systems come first, and words about an absent system are dropped."""
        own = {field.name: options[field.name] for field in fields(cls) if field.name != "settings"}
        systems = own["systems"]
        own["descriptions"] = {name: words for name, words in own["descriptions"].items() if name in systems}
        own["systems"] = {name: systems[name] for name in [*own["descriptions"], *systems]}
        own["compensations"] = {
            name: control if control in systems else None
            for name, control in own["compensations"].items()
            if name in systems
        }
        own["plotted"] = own["plotted"] or tuple(own["systems"])[:DEFAULT_PLOTTED]
        request = cls(**own, settings={name: value for name, value in options.items() if name not in own})
        request._check_names()
        request._check_companions()
        return request

    @cached_property
    def trial_lists(self) -> dict[str, Path]:
        """The list of trials that each system scored."""
        return {name: self.own_trials.get(name, self.trials_path) for name in self.systems}

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each system with the one that it is compared with."""
        asked = [_parse_pair(pair, self.trial_lists) for pair in self.compared]
        return pairs_to_compare(self.trial_lists, self.baseline, asked)

    def is_negated(self, name: str) -> bool:
        """Whether this system's scores are distances. A system that only shares a rival's name is not negated."""
        return name in self.negated and (name not in self.rivals or self.rivals[name] == self.systems.get(name))

    def _check_names(self) -> None:
        _require_systems("--trials", self.own_trials, self.systems)
        _require_systems("--baseline", [] if self.baseline is None else [self.baseline], self.systems)
        for pair in self.compared:
            _parse_pair(pair, self.trial_lists)
        for name, control in self.compensations.items():
            if control and (control == name or self.trial_lists[control] != self.trial_lists[name]):
                raise click.UsageError(
                    f"--compensation: the control of {name} must be another system on the same trials"
                )
        _require_systems("--plot", self.plotted, self.systems)
        _require_systems("--detail", [self.detail] if self.detail else [], self.systems)
        _require_systems("--negate", self.negated, {**self.systems, **self.rivals})

    def _check_companions(self) -> None:
        require_companions(self.far, self.far_by_age, self.settings, self.data_path is not None)
        if (self.rivals or self.rival_trials) and not (len(self.rivals) > 1 and self.data_path):
            raise click.UsageError("give --rival for two systems or more, and --data for the lapses")
        if max(len(self.plotted), len(self.speakers)) > MOST_PLOTTED:
            raise click.UsageError(f"a plot holds at most {MOST_PLOTTED} systems and {MOST_PLOTTED} speakers")
        if (self.speakers or self.voice_path) and not self.data_path:
            raise click.UsageError(f"{'--plot-speaker' if self.speakers else '--voice'} needs --data")
        unaudited = self.unaudited_study, self.unaudited_scores
        if any(unaudited) and not all([*unaudited, self.audit_path, self.baseline or self.detail]):
            raise click.UsageError("--unaudited-study and --unaudited-scores go together, with --audit and --baseline")


def _require_systems(option: str, names: Iterable[str], systems: Collection[str]) -> None:
    for name in names:
        if name not in systems:
            raise click.UsageError(f"{option}: {name!r} is not one of the systems: {examples(systems, 30)}")


def _parse_pair(text: str, trial_lists: Mapping[str, Path]) -> tuple[str, str]:
    name, comma, other = text.partition(",")
    if not comma:
        raise click.UsageError(f"--compare: {text!r} is not A,B")
    _require_systems("--compare", [name, other], trial_lists)
    if trial_lists[name] != trial_lists[other]:
        raise click.UsageError(f"--compare: {name} and {other} have different trial lists")
    return name, other
