"""The control learns the changes of equipment that ageing compensation learns, and none of the ageing."""

import numpy as np
import pytest

from speaker_age.io.corpus.datadir import label_tables, write_data_dir
from speaker_age.io.formats.trial_lists import format_trials
from speaker_age.io.kinds.scores import read_scores
from speaker_age.protocol.auc import auc
from speaker_age.protocol.channel_control import ageing_contrast, channel_control
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.selection import ANY_AGE, select_chains
from speaker_age.protocol.study import plan_study

AGES, DIM = (25, 25.5, 35, 45, 55, 55.5), 24


def collection(ageing, equipment, ages=AGES):
    """Synthetic: each voice ages within the first three dimensions, and tape moves it within the next three."""
    rng, vectors, utt2age = np.random.default_rng(0), {}, {}
    for person in range(30):
        voice, (drift, tape) = rng.normal(size=DIM), np.zeros((2, DIM))
        drift[:3], tape[3:6] = rng.normal(size=(2, 3))
        for take, age in enumerate(ages):
            moved = ageing * (age - 40) * drift + equipment * (age < 40) * tape
            vectors[f"p{person}-{take}"], utt2age[f"p{person}-{take}"] = voice + moved + rng.normal(0, 0.5, DIM), age
    medium = {name: "tape" if equipment and age < 40 else "disc" for name, age in utt2age.items()}
    return DataDir({name: name.split("-")[0] for name in vectors}, {}, utt2age, covariates={"medium": medium}), vectors


def test_the_contrast_is_the_residual_of_a_ridge_regression():
    rng = np.random.default_rng(0)
    years, conditions = rng.uniform(1980, 2020, 8), rng.normal(size=(8, 3))
    times = years - years.mean()
    weights = np.linalg.solve(conditions.T @ conditions + 2 * np.eye(3), conditions.T @ times)
    assert ageing_contrast(years, conditions) == pytest.approx((times - conditions @ weights) / np.linalg.norm(times))


def test_a_speaker_with_two_sessions_keeps_their_difference():
    data, vectors = collection(0.3, 0, ages=(25, 55))
    chains, read = channel_control(
        data, select_chains(data, ANY_AGE), lambda ids: np.array([vectors[n] for n in ids]), []
    )
    assert read(chains["p0"]) == pytest.approx(np.array([vectors["p0-0"], vectors["p0-1"]]))


@pytest.mark.parametrize(("ageing", "equipment"), [(0, 8), (0.3, 0)])
def test_the_compensation_beats_the_control_only_where_voices_age(run, tmp_path, ageing, equipment):
    data, vectors = collection(ageing, equipment)
    trials = plan_study(data, 3000, 0, ["medium"]).trials
    write_data_dir(tmp_path / "data", label_tables(data), texts={"trials": format_trials(trials)})
    np.savez(tmp_path / "vectors.npz", ids=list(vectors), embeddings=list(vectors.values()))
    run("import-embeddings", "--data", tmp_path / "data", tmp_path / "vectors.npz", stored := tmp_path / "e.h5")

    def errors(*options):
        backend, scores = (tmp_path / f"{kind}{''.join(options)}.h5" for kind in ("backend", "scores"))
        run("train-backend", "--leave-one-out", "--strength", 3, *options, stored, tmp_path / "data", backend)
        run("score-embeddings", backend, stored, stored, tmp_path / "data/trials", scores)
        values = read_scores(scores)[0].values
        return 1 - auc(values[trials.labels], values[~trials.labels])

    compensated, control = errors(), errors("--channel-only")
    assert errors("--same-age") > 3 * compensated
    assert control > 3 * compensated if ageing else control < 1.2 * compensated


@pytest.mark.parametrize("options", ["--adjust-for medium", "--channel-only --same-age", "--channel-only --method lda"])
def test_options_that_the_control_cannot_use_are_refused(run, made, tmp_path, options):
    inputs = made / "extract-supervectors", made / "data", tmp_path / "backend.h5"
    assert "--channel-only" in run("train-backend", *options.split(), *inputs, status=2).stderr
