"""Made-up scores of speakers whose genuine scores fall with the years, with their key and data directory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speaker_age.io.archive.header import Header
from speaker_age.io.archive.writing import write_archive
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.trial_lists import format_trials
from speaker_age.io.kinds.scores import format_scores, put_scores
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import TrialFacts, Trials

LAPSES = (0, 0.5, 8, 16, 24, 32, 40)


@dataclass
class Study:
    data: Path
    key: Path
    trials: Trials
    facts: TrialFacts

    def scores(self, separation=4.0, seed=0) -> Scores:
        random = np.random.default_rng(seed)
        offsets = random.normal(0, 0.5, len(self.facts.speakers))[self.facts.model_speaker]
        genuine = np.where(self.trials.is_target, separation * (1 - self.facts.lapse / 60), 0)
        return Scores(self.trials, genuine + offsets + (self.facts.gender == "f") + random.normal(size=len(offsets)))


def make_study(folder, speakers=12, impostors=10, genders="mf", names=(), origin="synthetic scores") -> Study:
    """`impostors` is the number for each gender; with 0, the enrolled speakers are each other's impostors."""
    enrolled = [*names, *(f"s{number}" for number in range(len(names), speakers))]
    gender = {name: genders[number % len(genders)] for number, name in enumerate(enrolled)}
    gender |= {f"i{letter}{number}": letter for letter in genders for number in range(impostors)}
    utt2age = {f"{name}-{lapse}": 20 + 2 * n % 30 + lapse for n, name in enumerate(enrolled) for lapse in LAPSES}
    utt2spk = {utterance: utterance.rpartition("-")[0] for utterance in utt2age}
    utt2spk |= {f"{name}-0": name for name in gender}
    utt2spk |= {f"{name}-enrolment": name for name in enrolled}
    utt2age |= {f"{name}-enrolment": utt2age[f"{name}-0"] for name in enrolled}
    others = [name for name in gender if (name in enrolled) == (impostors == 0)]
    pairs = [(name, f"{name}-{lapse}") for name in enrolled for lapse in LAPSES]
    pairs += [
        (name, f"{other}-0") for name in enrolled for other in others if gender[other] == gender[name] and other != name
    ]
    trials = Trials.of_pairs(pairs, np.array([utt2spk[test] == model for model, test in pairs]))
    data = folder / "data"
    data.mkdir(parents=True)
    for name, table in {"utt2spk": utt2spk, "utt2age": utt2age, "spk2gender": gender}.items():
        (data / name).write_text("".join(f"{key} {value}\n" for key, value in table.items()))
    (data / "origin").write_text(origin)
    (folder / "trials").write_text(format_trials(trials))
    return Study(data, folder / "trials", trials, trial_facts(read_data_dir(data), trials))


def save(path, scores, shard="1/1"):
    """As an archive if the name ends in .h5, else as text."""
    if path.suffix == ".h5":
        with write_archive(path, Header("scores", "made-up", {"top-n": 5}, shard=shard)) as writer:
            put_scores(writer, scores)
    else:
        path.write_text("".join(format_scores(scores)))
    return path
