"""No stage replaces a file that cannot be made again."""

import shutil
from pathlib import Path

import pytest
from input_files import write_tables
from jobs import STAGES, state, words

from speaker_age.errors import DataError
from speaker_age.io.archive.reading import open_archive
from speaker_age.io.ownership import Ledger


@pytest.fixture(scope="module")
def templates(made, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    run(*words("track-speakers", made, "--write-templates", folder / "live.h5"), folder.with_name("store-scores"))
    return folder / "live.h5"


@pytest.mark.parametrize("stage", STAGES)
def test_no_other_output_replaces_templates(stage, made, run, templates):
    before = state(templates.parent)
    assert str(templates) in run(*words(stage, made), templates, status=1).stderr
    assert state(templates.parent) == before


def test_no_shard_and_no_scp_replaces_templates(made, run, templates, tmp_path):
    shards = tmp_path / "shards"
    shards.mkdir()
    before = state(shutil.copy(templates, shards / "shard-1-of-3.h5")), state(templates)
    for out in (templates, shards):
        run(*words("score-embeddings", made, "--shard", "1/2"), out, status=1)
    run("export-archive", "--scp", templates, made / "extract-supervectors", tmp_path / "ark", status=1)
    assert (state(shards / "shard-1-of-3.h5"), state(templates)) == before


@pytest.mark.parametrize(
    ("stage", "source", "later"),
    [
        ("import-embeddings", "vectors", "import-embeddings"),
        ("import-embeddings", "vectors", "extract-supervectors"),
        ("import-feats", "export-archive", "cut-feats"),
        ("merge-scores", "adapt-score", "score-embeddings"),
        ("extract-feats", "data", "extract-feats"),
        ("extract-embeddings", "model", "import-embeddings"),
        ("pack-system", "cut-feats", "pack-system"),
    ],
)
def test_an_original_is_kept_once_its_source_is_gone(stage, source, later, made, changed, run, tmp_path):
    own, out = tmp_path / "source", tmp_path / "out"
    (shutil.copytree if source == "data" else shutil.copy)(changed / source, own)
    run(*words(stage, made, **{source.replace("-", "_"): own}), out)
    before, hidden = state(out), own.rename(tmp_path / "hidden")
    assert f"what it was made from is gone: {own}" in run(*words(later, made), out, status=1).stderr
    assert state(out) == before
    hidden.rename(own)
    run(*words(later, made), out)
    assert open_archive(out).digest == open_archive(made / later).digest


def test_shards_whose_source_is_gone_are_kept_from_any_job_count(made, changed, run, tmp_path):
    data, out = shutil.copytree(changed / "data", tmp_path / "data"), tmp_path / "out"
    run(*words("extract-feats", made, "--shard", "1/1", data=data), out)
    shutil.rmtree(data)
    for shard in ("1/1", "2/2"):
        assert "is gone" in run(*words("extract-feats", made, "--shard", shard), out, status=1).stderr


def test_a_list_is_gone_with_the_files_that_it_names(made, run, tmp_path):
    audio, ark = Path(shutil.copy(made / "s0-0.wav", tmp_path)), tmp_path / "ark"
    data = write_tables(tmp_path / "data", wav_scp=f"a {audio}\n", utt2spk="a s\n")
    run(*words("extract-feats", made, data=data), tmp_path / "extract-feats")
    for stage, archive in (("import-feats", "cut-feats"), ("import-embeddings", "extract-ivectors")):
        run("export-archive", "--scp", tmp_path / f"{stage}.scp", made / archive, ark)
        run(stage, tmp_path / f"{stage}.scp", tmp_path / stage)
    for gone, stages in ((audio, ["extract-feats"]), (ark, ["import-feats", "import-embeddings"])):
        gone.unlink()
        for stage in stages:
            assert f"is gone: {gone}" in run(*words(stage, made), tmp_path / stage, status=1).stderr


def test_a_source_may_be_renamed_updated_or_moved_with_its_archive(made, changed, run, tmp_path, monkeypatch):
    (tmp_path / "first").mkdir()
    monkeypatch.chdir(tmp_path / "first")
    run("import-embeddings", shutil.copy(made / "vectors", "monday"), "out")
    run("import-embeddings", "--name", "renamed", Path("monday").rename("tonight"), "out")
    run("import-embeddings", shutil.copy(changed / "vectors", "tonight"), "out")
    monkeypatch.chdir(tmp_path)
    run("import-embeddings", made / "vectors", Path("first").rename("moved") / "out")
    assert open_archive(Path("moved/out")).header.inputs["source"]["path"] == str(made / "vectors")


def test_a_file_of_the_same_name_in_another_folder_is_not_the_source(made, changed, run, tmp_path, monkeypatch):
    for day, source, status in (("monday", made, 0), ("tuesday", changed, 1)):
        (tmp_path / day).mkdir()
        monkeypatch.chdir(tmp_path / day)
        run("import-embeddings", shutil.copy(source / "vectors", "vectors"), "../out", status=status)
        Path("vectors").unlink()


@pytest.mark.parametrize("key_file", ["", "scores"])
def test_a_ledger_keeps_the_copy_of_a_source_that_is_gone(tmp_path, key_file):
    def write(source):
        Ledger(tmp_path / "out", key_file=key_file, source=tmp_path / source).write({"scores": source.encode()})

    write_tables(tmp_path, monday="1", tuesday="2")
    write("monday")
    write("tuesday")
    (tmp_path / "tuesday").unlink()
    with pytest.raises(DataError, match=r"is gone: .*tuesday"):
        write("monday")
    assert (tmp_path / "out/scores").read_text() == "tuesday"
