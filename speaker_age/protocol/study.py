"""A study of any collection: each person's recordings are paired across time, and the others are their impostors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from speaker_age.errors import DataError
from speaker_age.protocol.cross_age_trials import draw_targets, draw_trials, sorted_trials
from speaker_age.protocol.labels import DataDir, group_keys
from speaker_age.protocol.span import AutoBands, lapse_edges
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import GENDER_GROUPS, TrialFacts, Trials

AGE_TOLERANCE = 5.0  # years
LEAST_IMPOSTORS = 10  # for each target trial, even if some of them match less well
TARGET_SHARE = 0.1  # the share of the trials that are targets, when the trials are sampled
BANDS_OF_A_PERSON = 3  # how many bands of lapse a typical person's pairs fall in
MOST_PER_BAND = 100  # one person's pairs in a band, so that nobody outweighs the rest
LACKING = "they have fewer than two recordings with a date or an age"


class Note(NamedTuple):
    """A remark about the study's data. The names are kept apart from the sentence, so that a report can be shared."""

    sentence: str
    names: Sequence[str] = ()
    is_problem: bool = False  # for a report's first screen, which also has every note with names


@dataclass(frozen=True)
class Study:
    data: DataDir  # without those who are left out
    trials: Trials
    facts: TrialFacts
    notes: list[Note]


def plan_study(data: DataDir, most_trials: int, seed: int, equipment: Sequence[str] = ()) -> Study:
    """Choose a study's trials. Background and cohort speakers are never tested, and impostors give no target trial."""
    data, groups, notes = _gender_groups(data)
    people = sum(map(len, groups.values()))
    per_band = min(MOST_PER_BAND, max(1, int(TARGET_SHARE * most_trials) // (BANDS_OF_A_PERSON * people)))
    rng, utterances = np.random.default_rng(seed), data.spk2utt("ageing", "impostor")
    edges = lapse_edges(AutoBands.AUTO, data.recordings.since_first(), data.recordings.speaker)
    plans = []
    for speakers in groups.values():
        ids = [name for speaker in speakers for name in utterances[speaker]]
        recordings = data.recordings.take(ids)
        drawn = draw_targets(recordings, (0, *edges), per_band, rng)
        plans.append((recordings, [t for t in drawn if data.role(data.utt2spk[ids[t.model]]) == "ageing"]))
    if not (target_count := sum(len(targets) for _, targets in plans)):
        raise DataError(
            "nobody who can be tested has two recordings with a date or an age, so there is no same-person trial. "
            "Add a column date or age, and list several recordings of each person"
        )

    labels: dict[tuple[str, str], bool] = {}
    count = max(1, most_trials // target_count - 1)
    for recordings, targets in plans:
        labels |= draw_trials(recordings, targets, equipment, count, AGE_TOLERANCE, rng, LEAST_IMPOSTORS, one_way=True)
    trials = sorted_trials(labels)
    facts = trial_facts(data, trials)
    if not (trials.labels & ~facts.same_session).any():
        raise DataError(
            "nobody who can be tested has recordings of two sessions with a date or an age. Add recordings from "
            "other occasions, or correct the column session"
        )
    notes += _describe(data, trials, facts, utterances)
    return Study(data, trials, facts, notes)


def _gender_groups(data: DataDir) -> tuple[DataDir, dict[str, list[str]], list[Note]]:
    """Group the people by gender, since impostors of the other gender are too easy to reject.

    A person who is the only one of their gender is left out.
    """
    everyone = data.spk2utt("ageing", "impostor")
    if len(everyone) < 2:
        raise DataError(f"a study takes two people or more, who are each other's impostors; there is {len(everyone)}")
    groups = group_keys({speaker: data.spk2gender.get(speaker, "") for speaker in everyone})
    voices = {speaker: data.spk2voice.get(speaker) or (speaker,) for speaker in everyone}
    alone = {gender: speakers for gender, speakers in groups.items() if len({voices[who] for who in speakers}) == 1}
    if len(alone) == len(groups):
        raise DataError("no two people have the same gender, so nobody has an impostor. Add more people")
    notes = [
        Note(
            f"The one {GENDER_GROUPS[gender]} speaker is left out, since impostors must be of the same gender.",
            speakers,
        )
        for gender, speakers in alone.items()
    ]
    if "" in groups and "" not in alone:
        whose = f"of {len(groups[''])} people are unknown" if len(groups) > 1 else "are unknown"
        effect = "their impostors may be of either gender, which makes the errors look lower"
        notes.append(Note(f"The genders {whose}, so {effect}.", is_problem=True))
    gone = {speaker for speakers in alone.values() for speaker in speakers}
    kept = data.subset(name for name, speaker in data.utt2spk.items() if speaker not in gone)
    return replace(kept, model2utt={}), {key: groups[key] for key in sorted(groups.keys() - alone.keys())}, notes


def _describe(data: DataDir, trials: Trials, facts: TrialFacts, utterances: dict[str, list[str]]) -> list[Note]:
    notes = []
    table = data.recordings
    untimed = {table.names[row] for row in np.flatnonzero(np.isnan(table.times.years)).tolist()}
    timed = {who: len(set(names) - untimed) for who, names in utterances.items() if data.role(who) == "ageing"}
    targets, pairs = int(trials.labels.sum()), sum(count * (count - 1) // 2 for count in timed.values())
    if targets < pairs:
        notes.append(
            Note(f"The same-person trials are a sample of {targets} of the {pairs} possible pairs of recordings.")
        )
    used = {data.utt2spk[name] for name in [*trials.models, *trials.tests]}
    if single := [speaker for speaker, count in timed.items() if count < 2 and speaker in used]:
        lacking = f"Of the {len(table.speakers)} people, {len(single)} serve only as impostors"
        notes.append(Note(f"{lacking}, because {LACKING}.", single))
    if unused := [speaker for speaker in utterances if speaker not in used]:
        who = f"Another {len(unused)}" if single else f"{len(unused)} of the people"
        notes.append(Note(f"{who} are in no trial: {LACKING}, and they were not chosen as impostors.", unused))
    if timeless := [name for who, count in timed.items() if count > 1 for name in utterances[who] if name in untimed]:
        undated = f"{len(timeless)} of the recordings are in no same-person trial, because they lack a date or an age."
        notes.append(Note(undated, timeless))
    if table.clashes:
        clash = f"The ages of {len(table.clashes)} of the people disagree with their dates, so the dates are used."
        notes.append(Note(clash, list(table.clashes)))
    if doubtful := np.count_nonzero(facts.maybe_same_session):
        notes.append(
            Note(
                f"In {doubtful} of {targets} same-person trials, both recordings may be from one session, which would "
                "make the errors look lower. To settle that, add a column session, or give the dates to the day.",
                is_problem=True,
            )
        )
    matching = (
        f"Impostors were chosen to be within {AGE_TOLERANCE:g} years of the person's age. Where fewer than "
        f"{LEAST_IMPOSTORS} recordings are that close, the nearest in age were taken."
        if data.utt2age
        else "No ages are known, so impostors are not matched in age, and there are no figures by age."
    )
    return [*notes, Note(matching)]
