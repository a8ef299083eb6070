"""The stages that only recipes run."""

import numpy as np
import pytest
from input_files import write_tables

from speaker_age.cli.stages import ONLY_FOR_RECIPES
from speaker_age.io.formats.kaldi import ark_entry


def test_they_run_but_the_help_leaves_them_out(run):
    shown = run("--help").stdout
    for name in ONLY_FOR_RECIPES:
        assert name not in shown and f"speaker-age {name}" in run(name, "--help").stdout


def write_people(folder, people, ages):
    """Each person's first recording is scored against everyone's last."""
    names = {f"p{person}-{take}": (f"p{person}", age) for person in people for take, age in enumerate(ages)}
    labels = {(a, b): "target" if a == b else "nontarget" for a in people for b in people}
    write_tables(
        folder,
        utt2spk="".join(f"{name} {speaker}\n" for name, (speaker, _) in names.items()),
        utt2age="".join(f"{name} {age}\n" for name, (_, age) in names.items() if age),
        trials="".join(f"p{a}-0 p{b}-{len(ages) - 1} {label}\n" for (a, b), label in labels.items()),
    )
    return folder


@pytest.mark.parametrize(
    ("question", "people", "ages", "answer"),
    [
        ("enough-people", 5, (20, 30), "true"),
        ("enough-people", 4, (20, 30), "false"),
        ("dated-targets", 2, (20, 30), "true"),
        ("dated-targets", 2, (20, None), "false"),
        ("same-age-speakers", 3, (20, 20.5, 30), "true"),
        ("same-age-speakers", 2, (20, 20.5, 30), "false"),
        ("same-age-speakers", 3, (20, 21, 30), "false"),
    ],
)
def test_questions_about_a_data_directory(run, tmp_path, question, people, ages, answer):
    assert run("ask-data", question, write_people(tmp_path, range(people), ages)).stdout == f"{answer}\n"


def test_shared_speakers(run, tmp_path):
    a, b, c = (write_people(tmp_path / people, people, (20, 30)) for people in ("12", "23", "34"))
    assert [run("ask-data", "shared-speakers", a, other).stdout for other in (b, c)] == ["true\n", "false\n"]
    assert "takes 2 path(s)" in run("ask-data", "shared-speakers", a, status=2).stderr


def test_scores_count_as_decided_by_what_they_hold_and_not_by_their_options(run, tmp_path):
    data = write_people(tmp_path / "data", range(6), (20, 30))
    (data / "utt2date").write_text((data / "utt2age").read_text().replace(" ", " 19"))
    names, rng = (data / "utt2spk").read_text().split()[::2], np.random.default_rng(0)
    vectors = np.repeat(rng.normal(size=(6, 16)), 2, axis=0) + rng.normal(0, 0.3, (12, 16))
    np.savez(tmp_path / "vectors.npz", ids=names, embeddings=vectors)
    embeddings, backend, tracked, decided = (tmp_path / name for name in ("e.h5", "b.h5", "tracked.h5", "decided.h5"))
    run("import-embeddings", tmp_path / "vectors.npz", embeddings)
    run("train-backend", "--method", "cosine", embeddings, data, backend)
    run("track-speakers", "--threshold", 0.5, backend, embeddings, data / "trials", data, tracked)
    run("set-thresholds", "--train-on", "all-lapses", tracked, data / "trials", data, decided)
    assert [run("ask-data", "decided", path).stdout for path in (tracked, decided)] == ["false\n", "true\n"]


def test_config_value_gives_the_last_files_value_and_the_names_of_all(run, tmp_path):
    write_tables(tmp_path, a='[report]\ntitle = "A"\nplot = ["x", "y"]', b='[report]\ntitle = "B"')
    files = tmp_path / "a", tmp_path / "b"
    assert run("config-value", "report.title", *files).stdout == "B\n"
    assert run("config-value", "report.plot", *files).stdout == "x\ny\n"
    assert run("config-value", "--names", "report", *files).stdout == "plot\ntitle\n"


@pytest.mark.parametrize(("option", "status"), [("--vectors", 1), ("--reads", 0)])
def test_an_scp_counts_with_its_arks_only_as_vectors(run, tmp_path, option, status):
    ark, scp = tmp_path / "x.ark", tmp_path / "x.scp"
    scp.write_text(f"a {ark}:2\n")
    for action, value, expected in (("record", 1, 0), ("check", 1, 0), ("check", 2, status)):
        ark.write_bytes(ark_entry("a", np.full(3, value, np.float32)))
        run("track-step", option, f"embeddings={scp}", action, 1, tmp_path / "work", status=expected)


def test_a_step_without_a_record_may_be_skipped_only_before_the_first_that_has_one(run, tmp_path):
    run("track-step", "record", 2, tmp_path)
    run("track-step", "check", 1, tmp_path)
    assert "step 3 has not run" in run("track-step", "check", 3, tmp_path, status=1).stderr
