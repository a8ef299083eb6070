"""Does what is learnt on half of the speakers hold on the others? Usage: voxceleb_halves.py WORK

WORK is that of `egs/voxceleb/run.sh --scores`. Trials between the halves, and those within a session, are not used.
"""

import sys
from pathlib import Path

import numpy as np

from speaker_age import api
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.io.kinds.scores import read_keyed_scores
from speaker_age.protocol.bands import bands
from speaker_age.protocol.trial_facts import trial_facts

SPLITS, FAR, EDGES = 10, 0.001, (1, 2, 5, 10, 15)


def main(work: Path) -> None:
    trials = read_trials(work / "test/trials", labelled=True)
    scores = read_keyed_scores(work / "scores/given.h5", trials, work)[0].values
    facts, genuine = trial_facts(read_data_dir(work / "test"), trials), trials.labels
    lapse, names = abs(facts.lapse), np.array(facts.speakers)
    false_accepts, rows = [], dict[str, list[list[float]]]()
    for seed in range(SPLITS):
        rng = np.random.default_rng(seed)
        half = rng.permutation(len(names)) % 2
        seen, unseen = (
            (half[facts.model_speaker] == side) & (half[facts.test_speaker] == side) & ~facts.same_session
            for side in (0, 1)
        )
        sides = (names[speaker[seen]].tolist() for speaker in (facts.model_speaker, facts.test_speaker))
        drift = api.measure_drift(
            scores[seen], next(sides), next(sides), facts.lapse[seen], ages=facts.enrolment_age[seen], far=FAR
        )
        threshold, curve = drift["operating_point"]["threshold"], drift["curve"]
        false_accepts.append(100 * np.mean(scores[unseen & ~genuine] >= threshold))
        blind = api.train_calibration(scores[seen], genuine[seen])
        informed = api.train_calibration(scores[seen], genuine[seen], lapse[seen], ["lapse", "score-lapse"])
        for years_apart, band in bands(lapse, EDGES):
            targets = unseen & genuine & band
            chosen = targets | (unseen & ~genuine)  # every impostor, at one of the band's lapses
            years = np.where(targets, lapse, rng.choice(lapse[targets], len(lapse)))[chosen]
            without = api.evaluate(blind(scores[chosen], {}), genuine[chosen])
            found = api.evaluate(informed(scores[chosen], {"lapse": years}), genuine[chosen])
            predicted = np.interp(lapse[targets], curve["lapse"], curve["frr"]).mean()
            observed = 100 * np.mean(scores[targets] < threshold)
            rows.setdefault(str(years_apart), []).append(
                [predicted, observed, without["cllr"], found["cllr"], found["min_cllr"]]
            )
    print(f"FAR %, mean {np.mean(false_accepts):.3f}:", *(f"{rate:.3f}" for rate in sorted(false_accepts)))
    print("| Years | Predicted FRR % | Observed | Cllr, blind | With the lapse | minCllr | Largest gap |")
    for name, splits in rows.items():
        predicted, observed, *costs = np.mean(splits, axis=0)
        costs.append(max(row[3] - row[4] for row in splits))
        print(f"| {name} | {predicted:.1f} | {observed:.1f} | " + " | ".join(f"{cost:.3f}" for cost in costs) + " |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
