import json
import subprocess

import numpy as np
import pytest
from embedded_speakers import ageing_corpus, save_corpus

from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats.kaldi import ark_entry

USUAL_ROWS = "cosine", "best", "bridged", "tracked", "tracked-checked", "ea", "lda", "ea-channel"


@pytest.fixture
def recipe(checkout, tmp_path):
    def recipe(*words, status=0):
        command = [checkout / "egs/embeddings/run.sh", "--work", "my work", *words]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        return result.stderr

    return recipe


def error_rates(folder):
    systems = json.loads((folder / "my work/results.json").read_text())["systems"]
    return {name: system["all"]["eer"] for name, system in systems.items()}


@pytest.mark.slow
def test_a_planted_direction_is_found_from_ageing_alone(recipe, tmp_path):
    rows, vectors = ageing_corpus({"ageing": 16, "impostor": 20, "background": 20}, controls=2)
    manifest, npz = save_corpus(tmp_path, [row | {"site": "a"} for row in rows], vectors)
    recipe("--manifest", manifest, "--embeddings", npz, "--adjust-for", "site")
    eer = error_rates(tmp_path)
    assert json.loads((tmp_path / "my work/results.json").read_text())["compensations"]["ea"]["kind"] == "ageing"
    assert list(eer) == [*USUAL_ROWS, "ea-same-age", "metadata-only"]
    assert eer["metadata-only"] > 40
    assert max(eer["ea"], eer["best"]) < min(eer["cosine"], eer["ea-same-age"], eer["ea-channel"]) / 2


def test_a_manifest_of_only_ids_speakers_and_childrens_ages_with_a_second_model(recipe, tmp_path):
    rows, vectors = ageing_corpus({"ageing": 8})
    rows = [row | {"age": 5 + row["age"] / 10} for row in rows]  # three years in all
    np.savez(tmp_path / "cut.npz", **{name: vector[:10] for name, vector in list(vectors.items())[:-1]})
    manifest, npz = save_corpus(
        tmp_path, [{key: row[key] for key in ("id", "speaker", "age")} for row in rows], vectors
    )
    recipe("--manifest", manifest, "--embeddings", f"whole={npz}", "--embeddings", "cut down=cut.npz")
    rivals = json.loads((tmp_path / "my work/results.json").read_text())["rivals"]
    assert list(rivals["systems"]) == ["whole", "cut down"] and rivals["unscored"] == {"cut down": 8}
    eer = error_rates(tmp_path)
    assert list(eer) == [*USUAL_ROWS, "metadata-only"]
    assert eer["ea"] < eer["cosine"]
    assert (tmp_path / "my work/protocol/trials").read_text().count("nontarget") == 8 * 7 * 3


def save_vox(folder, speakers):
    """Eight tested speakers, of whom two also train. Trials spell ids as paths, and the scp's paths are relative."""
    rows, vectors = ageing_corpus({"ageing": speakers})
    names = list(vectors)
    (folder / "test.ark").write_bytes(b"".join(ark_entry(name, vectors[name]) for name in names[:32]))
    size = len(ark_entry(names[0], vectors[names[0]]))
    offsets = [f"{name} test.ark:{index * size + len(name) + 1}\n" for index, name in enumerate(names[:32])]
    (folder / "test.scp").write_text("".join(offsets))
    np.savez(folder / "train.npz", **{name: vectors[name] for name in names[24:]})
    (folder / "ages").write_text("".join(f"{row['id'].removesuffix('-00001')} {row['age']}\n" for row in rows))
    paths = [f"{name[:5]}/{name[6:-6]}/00001.wav" for name in names[:32]]
    trials = [f"{int(a[:5] == b[:5])} {a} {b}\n" for a in paths[::4] for b in paths if b not in paths[::4]]
    (folder / "trials").write_text("".join(trials))
    return "--trials", "trials", "--embeddings", "test.scp", "--train-embeddings", "train.npz"


@pytest.mark.slow
def test_a_trial_list_with_other_training_speakers(recipe, tmp_path):
    assert "2 speaker(s) of the trials are left out" in recipe(*save_vox(tmp_path, 60), "--utt2age", "ages")
    train, test = (set(read_data_dir(tmp_path / "my work" / name).utt2spk.values()) for name in ("train", "test"))
    assert len(train) == 52 and not train & test
    eer = error_rates(tmp_path)
    assert eer["ea"] < eer["cosine"] / 2


@pytest.mark.slow
def test_a_trial_list_that_trains_on_its_own_speakers_and_lacks_an_age(recipe, tmp_path):
    arguments = save_vox(tmp_path, 8)[:4]
    (tmp_path / "ages").write_text((tmp_path / "ages").read_text().replace(" 55", " NA", 1))
    messages = recipe(*arguments, "--utt2age", "ages", "--stop-stage", "2")
    assert "calibrated without the years" in messages
    assert "nothing can be tracked" in messages
    assert "optimistic" not in messages and "cannot leave out" not in messages


def test_pickled_ages_are_refused_with_the_cure(recipe, tmp_path):
    np.save(tmp_path / "segment2age.npy", {"id000-a-b_0": 25.0})
    assert "> utt2age" in recipe(*save_vox(tmp_path, 9), "--utt2age", "segment2age.npy", status=1)
