"""The data directories and trial lists that steps 2 to 6 of egs/sre08/run.sh read.

A group is a set of speakers with models of its own, such as one gender. WORK/data holds:
  GROUP/all              every utterance below, with its audio
  GROUP/ubm, GROUP/channel, GROUP/voices, GROUP/residual    the pools for the UBM, u, v and d
  GROUP/ivectors         the pools for u and v together, which train the i-vector extractor and PLDA
  GROUP/eval             enrolments and tests, with model2utt
  GROUP/trials           their trial list
  GROUP/uncompensated    a list of the utterances in ivectors and eval, which are also needed without compensation
  eval, trials           those of all groups together
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from speaker_age.recipe import write_data, write_text


@dataclass(frozen=True)
class Recording:
    id: str
    speaker: str
    gender: str
    age: float | None
    source: str
    channel: str | None = None


@dataclass(frozen=True)
class Evaluation:
    recordings: Collection[Recording]
    model2utt: Mapping[str, Sequence[str]]
    trials: Mapping[tuple[str, str], bool]  # (model, test) -> whether it is a target trial


@dataclass(frozen=True)
class Group:
    """Speakers with models of their own, such as one gender."""

    pools: Mapping[str, Collection[Recording]]  # ubm, channel, voices and residual
    evaluation: Evaluation

    def tally(self) -> list[str]:
        trials = self.evaluation.trials
        targets = sum(trials.values())
        return [
            *(
                f"{name} pool: {len({recording.speaker for recording in pool})} speakers, {len(pool)} recordings"
                for name, pool in self.pools.items()
            ),
            f"{len(self.evaluation.model2utt)} models, {targets} target and {len(trials) - targets} non-target trials",
        ]


def write_groups(folder: Path, groups: Mapping[str, Group]) -> None:
    for name, group in groups.items():
        everything = {item for pool in (*group.pools.values(), group.evaluation.recordings) for item in pool}
        for_ivectors = {*group.pools["channel"], *group.pools["voices"]}
        for pool_name, pool in {**group.pools, "ivectors": for_ivectors, "all": everything}.items():
            write_data(folder / name / pool_name, _tables(pool))
        write_list(folder / name / "uncompensated", {*for_ivectors, *group.evaluation.recordings})
        _write_evaluations(folder / name, [group.evaluation])
    _write_evaluations(folder, [group.evaluation for group in groups.values()])


def write_list(path: Path, recordings: Collection[Recording]) -> None:
    """A table for --utts."""
    write_text(path, "".join(sorted({f"{item.id} {item.speaker}\n" for item in recordings})))


def _tables(recordings: Collection[Recording]) -> dict[str, dict[str, str]]:
    return {
        "utt2spk": {item.id: item.speaker for item in recordings},
        "spk2gender": {item.speaker: item.gender for item in recordings},
        "utt2age": {item.id: f"{item.age:g}" for item in recordings if item.age},
        "wav.scp": {item.id: item.source for item in recordings},
        "reco2channel": {item.id: item.channel for item in recordings if item.channel},
    }


def _write_evaluations(folder: Path, parts: Sequence[Evaluation]) -> None:
    tables = _tables([item for part in parts for item in part.recordings])
    tables["model2utt"] = {model: " ".join(ids) for part in parts for model, ids in part.model2utt.items()}
    write_data(folder / "eval", tables)
    trials = sorted(trial for part in parts for trial in part.trials.items())
    lines = (f"{model} {test} {'target' if is_target else 'nontarget'}\n" for (model, test), is_target in trials)
    write_text(folder / "trials", "".join(lines))
