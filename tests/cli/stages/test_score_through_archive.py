import csv
from dataclasses import replace

import numpy as np
import pytest
from bridged_people import wandering_people
from input_files import write_manifest

from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.trial_lists import read_trials
from speaker_age.io.kinds.scores import read_scores
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.report.bridging import find_source, finding

COUNT = 60


def write_collection(run, folder, people):
    """The trials pair each person's third session with everybody's eighth."""
    rows = [
        {"id": f"{session}-x", "speaker": f"p{speaker}", "session": session, "date": f"{1980 + 3 * year}-06-30"}
        for session, speaker, year in zip(people.sessions, people.speaker, people.year, strict=True)
    ]
    write_manifest(folder / "manifest.csv", rows)
    np.savez(folder / "all.npz", ids=[row["id"] for row in rows], embeddings=people.vectors)
    pairs = [(model, test) for model in range(COUNT) for test in range(COUNT)]
    (folder / "trials").write_text("".join(f"s{m}-2-x s{t}-7-x {'non' * (m != t)}target\n" for m, t in pairs))
    run("prepare-data", "--no-audio", folder / "manifest.csv", folder / "data")
    run("import-embeddings", folder / "all.npz", folder / "all.h5")
    run(
        "train-backend",
        "--method",
        "cosine",
        "--leave-one-out",
        folder / "all.h5",
        folder / "data",
        folder / "backend.h5",
    )
    return folder


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    return write_collection(run, tmp_path_factory.mktemp("bridging"), wandering_people(COUNT, drift=0.55))


@pytest.fixture
def score(run, folder, tmp_path):
    def score(*options, out="scores.h5", trials=None, of=folder, status=0):
        inputs = of / "backend.h5", of / "all.h5", of / "all.h5", trials or of / "trials"
        result = run("score-embeddings", *options, *inputs, tmp_path / out, status=status)
        return result.output if status or "--shard" in options else read_scores(tmp_path / out)[0]

    return score


def read_links(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_explanation_names_the_dated_recordings_behind_each_raised_score(score, folder, tmp_path):
    direct = score(out="direct.h5")
    options = "--archive", folder / "all.h5", "--archive-data", folder / "data", "--explain", tmp_path / "links.csv"
    bridged, links = score(*options), read_links(tmp_path / "links.csv")
    raised = np.flatnonzero(bridged.values > direct.values + 1e-6)
    assert len(raised) > COUNT / 2 and (bridged.values > direct.values - 1e-6).all()
    assert {f"{link['model']} {link['test']}" for link in links} == set(map(bridged.trials.name, raised))
    for link in links:
        assert link["recording"] not in (link["model"], link["test"])
        assert link["date"] == f"{1980 + 3 * int(link['recording'].split('-')[1])}-06-30"
    (tmp_path / "links.csv").unlink()
    score(*options)
    assert read_links(tmp_path / "links.csv") == links


def test_shards_and_a_shorter_list_give_the_same_scores(score, folder, tmp_path):
    options = "--archive", folder / "all.h5", "--data", folder / "data", "--control"
    whole = score(*options)
    for shard in ("1/2", "2/2"):
        score(*options, "--shard", shard, out="shards")
    joined = read_scores(tmp_path / "shards")[0]
    order = np.argsort([joined.trials.name(trial) for trial in range(COUNT**2)])
    expected = whole.select(np.argsort([whole.trials.name(trial) for trial in range(COUNT**2)]))
    assert np.allclose(joined.values[order], expected.values, atol=1e-5)
    assert np.allclose(joined.bridging_control[:, order], expected.bridging_control, atol=1e-5, equal_nan=True)
    (tmp_path / "one").write_text("s0-2-x s0-7-x\n")
    assert score(*options, out="one.h5", trials=tmp_path / "one").values == pytest.approx(whole.values[:1], abs=0.01)


def test_an_enrolment_of_several_recordings_is_not_linked_to_their_copies(run, score, folder, tmp_path):
    with np.load(folder / "all.npz") as stored:
        np.savez(tmp_path / "renamed.npz", ids=np.char.add("copy-", stored["ids"]), embeddings=stored["embeddings"])
    run("import-embeddings", tmp_path / "renamed.npz", tmp_path / "renamed.h5")
    (tmp_path / "spk2utt").write_text("p0 s0-0-x s0-1-x s0-2-x\n")
    (tmp_path / "trials").write_text("p0 s0-9-x\n")
    (tmp_path / "utts").write_text(
        "".join(f"copy-s{who}-{year}-x\n" for who in range(20) for year in (0, 1, 2, 4, 7, 9))
    )
    options = (
        "--archive",
        tmp_path / "renamed.h5",
        "--archive-utts",
        tmp_path / "utts",
        "--enrolments",
        tmp_path / "spk2utt",
    )
    score(*options, "--explain", tmp_path / "links.csv", trials=tmp_path / "trials")
    assert {link["recording"] for link in read_links(tmp_path / "links.csv")} == {"copy-s0-4-x", "copy-s0-7-x"}


def test_what_is_refused(run, score, folder, tmp_path):
    run("import-embeddings", "--name", "other", folder / "all.npz", tmp_path / "other.h5")
    assert "don't belong together" in score("--archive", tmp_path / "other.h5", status=1)
    assert "go with --archive" in score("--explain", tmp_path / "links.csv", status=2)
    assert "same file" in score("--archive", folder / "all.h5", "--explain", tmp_path / "scores.h5", status=2)
    assert "needs --data" in score("--archive", folder / "all.h5", "--control", status=2)

    score("--archive", folder / "all.h5")
    run("merge-scores", tmp_path / "scores.h5", tmp_path / "merged.h5")
    for name in ("scores.h5", "merged.h5"):
        refused = run("train-calibration", tmp_path / name, folder / "trials", tmp_path / "calibration.h5", status=1)
        assert "leads and not evidence" in refused.output
    inputs = tmp_path / "scores.h5", folder / "trials", folder / "data"
    assert "leads and not evidence" in run("cross-calibrate", *inputs, tmp_path / "ratios.h5", status=1).output
    score(out="direct.h5")
    run("export-archive", tmp_path / "direct.h5", tmp_path / "direct.txt")
    for kind in ("h5", "txt"):  # a calibration from text does not know how its scores were made
        calibration = tmp_path / f"from-{kind}.h5"
        run("train-calibration", tmp_path / f"direct.{kind}", folder / "trials", calibration)
        refused = run("apply-calibration", calibration, tmp_path / "scores.h5", tmp_path / "ratios.h5", status=1)
        assert "leads and not evidence" in refused.output


@pytest.mark.parametrize(
    ("drift", "noise", "sources"),
    [
        (0.6, 0.3, {"ages between", "both"}),
        (0, np.tile([0.4, 0.4, 1.3, 0.4, 0.4, 0.4, 0.4, 1.3, 0.4, 0.4], COUNT), {"more sessions"}),
        (0, 0.3, {"cannot tell"}),
    ],
)
def test_the_control_finds_where_a_planted_gain_comes_from(run, score, tmp_path, drift, noise, sources):
    own = write_collection(run, tmp_path, wandering_people(COUNT, drift=drift, noise=noise))
    scores = score("--archive", own / "all.h5", "--data", own / "data", "--control", of=own)
    trials = read_trials(own / "trials", labelled=True)
    evaluator = Evaluator(trials, trial_facts(read_data_dir(own / "data"), trials), Settings())
    found = find_source(replace(scores, trials=trials), evaluator, 0.005)
    assert found.source in sources and (found.targets, found.speakers) == (COUNT, COUNT)
    assert ("cannot tell" in finding("bridged", found)) == (sources == {"cannot tell"})
