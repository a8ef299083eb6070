"""What updating the templates gained, and what it risked, as plain values for strict JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from speaker_age.arrays import Bools, Floats, Ints
from speaker_age.decision.template_updates import Outcome
from speaker_age.metrics.clusters import Clusters
from speaker_age.metrics.intervals import (
    FEWEST_SPEAKERS,
    TAIL,
    Resamples,
    Tally,
    error_rate_interval,
    worst_edge,
)
from speaker_age.metrics.lockouts import Runs
from speaker_age.metrics.summary import Summary, paired, plain
from speaker_age.protocol.bands import bands
from speaker_age.protocol.folds import group_rows
from speaker_age.protocol.visits import NONTARGET, TARGET, Attempts

RESAMPLES = 2000
REAL = ("static", "tracked")  # the systems but for the control


@dataclass(frozen=True)
class Replayed:
    """N attempts and probes, and what became of them."""

    attempts: Attempts
    thresholds: Floats  # [N]
    lapse: Floats  # [N]; NaN where unknown
    speakers: tuple[Ints, Ints]  # [N] each: the model's and the test's, numbered in one series
    outcome: Outcome
    shuffled: Outcome

    @property
    def scores(self) -> dict[str, Floats]:
        return {"static": self.outcome.static, "tracked": self.outcome.tracked, "shuffled": self.shuffled.tracked}


def errors_by_lapse(replayed: Replayed, edges: Sequence[float], long_lapse: float, seed: int) -> Summary:
    """Of the labelled attempts and probes together, in percent."""
    label, (owner, speaker) = replayed.attempts.label, replayed.speakers
    speaker = np.where(label == TARGET, owner, speaker)
    clusters = Clusters.of_speakers(owner, speaker, np.arange(max(owner.max(initial=0), speaker.max(initial=0)) + 1))
    resamples = Resamples(clusters.units, RESAMPLES, seed)
    margins = {name: scores - replayed.thresholds for name, scores in replayed.scores.items()}

    def rates(rows: Ints, is_target: bool) -> Summary | None:
        if not len(rows):
            return None
        trials, found, figures = np.bincount(owner[rows]), {"intervals": dict[str, Any]()}, {}
        has_interval = np.count_nonzero(trials) >= FEWEST_SPEAKERS
        errors = {name: (margin[rows] >= 0) != is_target for name, margin in margins.items()}
        for name, wrong in errors.items():
            badness, tally = margins[name][rows] * (-1 if is_target else 1), Tally(clusters.units)
            tally.add(clusters.cell[rows], badness >= worst_edge(badness.copy(), trials), {name: wrong})
            rate = tally.rates({name: 1})[name]
            draws = resamples.draw(rate, is_target) if has_interval else np.empty((2, 0))
            figures[name] = 100 * np.c_[[wrong.mean()] * 2, draws]
            bounds = [plain(100 * bound) for bound in rate.quantiles(np.array([TAIL, 1 - TAIL]))]
            found["intervals"][name] = bounds if has_interval else None

        def against(rival: str) -> Summary:
            differs = not np.array_equal(
                margins["tracked"][rows], margins[rival][rows]
            )  # else they share unseen errors
            return paired(figures["tracked"][0], figures[rival][int(differs)])

        return {
            "trials": len(rows),
            "speakers": int(np.count_nonzero(trials)),
            **{name: plain(figure[0, 0]) for name, figure in figures.items()},
            **found,
            "against_static": against("static"),
            "against_shuffled": against("shuffled"),
            "mean_updates": {
                name: plain(outcome.members[rows].mean() - 1)
                for name, outcome in (("tracked", replayed.outcome), ("shuffled", replayed.shuffled))
            },
        }

    def both(chosen: Bools | np.bool_) -> Summary:
        return {
            "frr": rates(np.flatnonzero(chosen & (label == TARGET)), True),
            "far": rates(np.flatnonzero(chosen & (label == NONTARGET)), False),
        }

    by_lapse = {str(name): both(members) for name, members in bands(replayed.lapse, edges)}
    return {
        "all": both(np.True_),
        "long_lapse": {"years": long_lapse, **both(replayed.lapse >= long_lapse)},
        "by_lapse": {name: part for name, part in by_lapse.items() if any(part.values())},
    }


def impostor_updates(replayed: Replayed, models: Sequence[str], tests: Sequence[str]) -> Summary | None:
    """Each history that an impostor joined, and what followed the first such update. None without impostors."""
    attempts, outcome = replayed.attempts, replayed.outcome
    is_impostor = (attempts.label == NONTARGET) & ~attempts.is_probe
    if not is_impostor.any():
        return None
    accepted = {name: replayed.scores[name] >= replayed.thresholds for name in REAL}
    tried, first = np.unique(attempts.model[is_impostor], return_index=True)
    joined = np.isin(tried, attempts.model[is_impostor & outcome.joined])

    def history(rows: Ints) -> Summary:
        rows = rows[attempts.date[rows].argsort(kind="stable")]
        updates = rows[is_impostor[rows] & outcome.joined[rows]]
        later = rows[attempts.date[rows] > attempts.date[updates[0]]]
        intruders = np.isin(replayed.speakers[1][later], replayed.speakers[1][updates])
        groups = {
            "genuine": attempts.label[later] == TARGET,
            "same_impostor": (attempts.label[later] == NONTARGET) & intruders,
            "other_impostors": (attempts.label[later] == NONTARGET) & ~intruders,
        }
        return {
            "model": models[attempts.model[rows[0]]],
            "updates": [
                {
                    "test": tests[attempts.test[row]],
                    "date": plain(attempts.date[row]),
                    "score": plain(outcome.tracked[row]),
                }
                for row in updates
            ],
            "accepted_afterwards": {
                group: {"trials": int(chosen.sum())}
                | {name: int(own[later[chosen]].sum()) for name, own in accepted.items()}
                for group, chosen in groups.items()
            },
        }

    affected = np.flatnonzero(np.isin(attempts.model, tried[joined]))
    bounds = error_rate_interval(joined, replayed.speakers[0][is_impostor][first])
    return {
        "histories": len(tried),
        "passed": {name: len(np.unique(attempts.model[is_impostor & own])) for name, own in accepted.items()},
        "joined": int(joined.sum()),
        "share": plain(100 * joined.mean()),
        "intervals": {"share": bounds and [plain(100 * bound) for bound in bounds]},
        "updates": int((is_impostor & outcome.joined).sum()),
        "cases": [history(affected[rows]) for rows in group_rows(attempts.model[affected])],
    }


def lockouts(runs: Mapping[str, Runs], least: int, models: Sequence[str]) -> Summary:
    """For each system, the runs of `least` rejected visits or more."""
    return {
        name: [
            {"model": models[model], "visits": visits, "since": plain(since), "until": plain(until)}
            for model, visits, since, until in zip(
                *(column[own.visits >= least].tolist() for column in own), strict=True
            )
        ]
        for name, own in runs.items()
    }


def checks(replayed: Replayed) -> Summary:
    """What it cost to confirm identities by other means."""
    checked, attempts = replayed.outcome.checked, replayed.attempts
    return {
        "checks": int(checked.sum()),
        "genuine": int((checked & (attempts.label == TARGET)).sum()),
        "share": plain(100 * checked.sum() / max(np.count_nonzero(~attempts.is_probe), 1)),
    }
