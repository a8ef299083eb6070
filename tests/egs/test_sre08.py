import json
import re

import numpy as np
import pytest
from egs.miniatures import ldc_corpora, small_config, sphere, write_files
from processes import run_recipe

from speaker_age.io.archive.reading import open_archive
from speaker_age.io.audio.spans import Span, read_spans
from speaker_age.io.corpus.datadir import read_data_dir, read_utterances
from speaker_age.protocol.labels import group_keys

SYSTEMS = ["map", "map-cc", "eigenvoice", "age-eigenvoice", "jfa-all", "jfa-younger", "jfa-older", "ivector-plda"]


@pytest.fixture(scope="module")
def corpora():
    return ldc_corpora()


@pytest.fixture
def files(corpora):
    return dict(corpora[0])


@pytest.fixture
def prepare(run, checkout, tmp_path):
    def prepare(files, *options, name="a", status=0):
        root, data = write_files(tmp_path / name, files), tmp_path / f"{name}-data"
        result = run(checkout / "egs/sre08/local/prepare_sre08.py", "--corpus", root, *options, data, status=status)
        assert data.exists() == (status == 0)
        return data, result.stderr

    return prepare


def sizes(pool):
    return {speaker: len(ids) for speaker, ids in group_keys(read_data_dir(pool).utt2spk).items()}


@pytest.mark.slow
def test_the_whole_recipe(corpora, checkout, tmp_path):
    files, key = corpora
    write_files(tmp_path / "the corpora", files | {"speaker_list": key})
    config, work = small_config(checkout / "conf/lei2009.toml", tmp_path), tmp_path / "my work $(x)"
    words = ["--corpus", "the corpora", "--config", config, "--work", work.name]
    result = run_recipe(checkout / "egs/sre08/run.sh", *words, cwd=tmp_path)

    systems = json.loads((work / "results.json").read_text())["systems"]
    assert sorted(systems) == sorted(SYSTEMS)
    beside_the_papers = f"the paper's baseline {systems['map']['male']['eer']:.2f} 12.69"
    assert beside_the_papers in " ".join(result.stdout.split()) and "They were not measured here" in " ".join(
        result.stdout.split()
    )
    assert systems["map"]["male"]["eer"] < 15  # near 50 if sides or speakers were mixed up
    warnings = [line for line in result.stderr.splitlines() if "warning:" in line]
    assert all("too little speech to be measured" in line for line in warnings)  # the miniature holds only noise
    ages = (work / "report/ages.csv").read_text()
    assert "Pool for v (male),male,45,4," in ages and "Pool for d (male),male,60,1," in ages
    for pool, pins in {"all": "12345", "younger": "12", "older": "34"}.items():
        speakers = open_archive(work / f"male/voices/jfa-{pool}.h5").strings("training_speakers")
        assert [name for name in speakers if "fisher" in name] == [f"fisher-10{pin}" for pin in pins]
    scores = {open_archive(work / "male/scores" / name).read("scores").tobytes() for name in SYSTEMS}
    assert len(scores) == len(SYSTEMS)

    config.write_text(config.read_text() + '\n[report]\ntitle = "Mine"\ncompare = ["jfa-all,map-cc"]\n')
    assert run_recipe(checkout / "egs/sre08/run.sh", *words, "--stage", 7, cwd=tmp_path).stdout.startswith("Mine")
    next((tmp_path / "the corpora").rglob("*trial.key")).write_text("another key")
    said = run_recipe(checkout / "egs/sre08/run.sh", *words, "--stage", 7, cwd=tmp_path, status=1).stderr
    assert "changed since step 1 ran: corpus/" in said


def test_the_miniature_of_fisher_is_shortened_without_loss(tmp_path):
    write_files(tmp_path, {f"{flag}.sph": sphere("ab", "", shortened=flag) for flag in (False, True)})
    plain, shortened = (next(read_spans([Span(f"{tmp_path}/{flag}.sph", channel="2")], 8000)) for flag in (False, True))
    np.testing.assert_array_equal(plain, shortened)


def test_pools(prepare, files):
    data, said = prepare(files)
    collections = ("swb-cell1", "swb-cell2", "swb2-phase2", "swb2-phase3")
    assert sizes(data / "male/voices") == {f"{name}-{pin}": 5 for name in collections for pin in (11, 12)}
    assert sizes(data / "male/residual") == {f"fisher-10{pin}": 2 for pin in range(1, 6)}
    assert list(sizes(data / "male/channel").values()) == [4] * 4  # from 12 models
    assert "no --speaker-key" in said

    ubm = read_data_dir(data / "male/ubm")
    assert len(ubm.utt2spk) == 44 + 10 + 16 and set(ubm.spk2gender.values()) == {"m"}
    ages = {speaker: ubm.utt2age.get(name) for name, speaker in ubm.utt2spk.items()}
    assert [ages[f"swb2-phase2-{pin}"] for pin in (11, 12, 13)] == [25, 45, None]
    assert [ages[f"fisher-10{pin}"] for pin in range(1, 6)] == [24, 34, 35, 60, None]
    channels = {(item.speaker, item.spans[0].channel) for item in read_utterances(ubm) if "cell1" in item.id}
    assert channels == {("swb-cell1-11", "1"), ("swb-cell1-12", "2"), ("swb-cell1-13", "1")}


def test_the_speaker_key_links_the_years_and_covers_for_its_gaps(prepare, corpora, tmp_path):
    (tmp_path / "key").write_bytes(corpora[1].replace(b"mp m sre2005 jmpd B\n", b""))
    data, said = prepare(corpora[0], "--speaker-key", tmp_path / "key")
    assert sizes(data / "male/channel") == {"sre-m-mp": 8, "sre-m-mq": 8}
    assert sizes(data / "male/voices").keys() >= {"sre-m-mp", "sre-m-mq"}
    assert "1 sides are not in the speaker key" in said


@pytest.mark.parametrize(
    ("options", "models", "targets", "trials"),
    [
        ("", 6, 12, 36),
        ("--condition 7", 6, 6, 18),
        ("--condition 4 --gender female", 3, 6, 18),
        ("--condition all --gender both", 18, 36, 108),
    ],
)
def test_conditions_and_genders(prepare, files, options, models, targets, trials):
    data, _ = prepare(files, *options.split())
    evaluation = read_data_dir(data / "eval")
    rows = [line.split() for line in (data / "trials").read_text().splitlines()]
    assert (len(evaluation.model2utt), [row[2] for row in rows].count("target"), len(rows)) == (models, targets, trials)
    assert len(evaluation.spk2gender) == (6 if "both" in options else 3)
    for model, test, label in rows:
        (enrolment,) = evaluation.model2utt[model]
        assert (evaluation.utt2spk[enrolment] == evaluation.utt2spk[test]) == (label == "target")
    assert set(evaluation.utt2age.values()) == (set() if "female" in options else {30, 58})


def test_copies_that_differ_in_folders_and_case_give_the_same_data(prepare, files, tmp_path):
    def content(data):
        tables = {file.relative_to(data): file.read_text() for file in data.rglob("[!.]*") if file.is_file()}
        return {
            name: re.sub(r" /.*/", " ", text.lower()) if name.name == "wav.scp" else text
            for name, text in tables.items()
        }

    expected = content(prepare(files)[0])
    newer = {name.replace("DISC1/doc", "docs").replace("DISC2/swb2", "data"): text for name, text in files.items()}
    upper = {
        f"LDC/{name.upper()}": text if name.endswith("sph") else text.replace(b"\n", b"\r\n")
        for name, text in files.items()
    }
    discs = {name.replace("LDC99S79/DISC", "swb2_ldc99s79_d"): text for name, text in files.items()}
    discs["swb2_ldc99s79_d2/doc/callinfo.tbl"] = files["LDC99S79/DISC1/doc/callinfo.tbl"]
    for name, copy in {"newer": newer, "upper": upper, "discs": discs}.items():
        assert content(prepare(copy, name=name)[0]) == expected

    (tmp_path / "a/LDC99S79").rename(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "elsewhere")
    assert content(prepare({}, "--swb2-phase2", tmp_path / "elsewhere")[0]) == expected


def test_everything_missing_is_listed_before_any_work(files, checkout, tmp_path):
    gone = ("LDC2004S07", "LDC2005T19", "spkrinfo", "LDC2011S05/data")
    kept = {name: text for name, text in files.items() if not any(part in name for part in gone)}
    write_files(tmp_path / "ldc", kept | {"LDC2011S05/README": b""})
    said = run_recipe(checkout / "egs/sre08/run.sh", "--corpus", "ldc", status=1, cwd=tmp_path).stderr
    for cause in ("5 problems", "LDC2004S07", "--fisher2-tables DIR", "phase 3): no spkrinfo.tbl", "no audio"):
        assert cause in said
    assert not (tmp_path / "exp").exists()


@pytest.mark.parametrize(
    ("table", "old", "new", "cause"),
    [
        ("swb_callsubjects.tbl", b"12,M,45", b"12,M,1974", "swb_callsubjects.tbl: line 2: the age 1974"),
        ("callinfo.tbl", b",21,B,", b",21,C,", "callinfo.tbl: line 2: 'c' is not the side"),
        ("trial.key", b",N,N,N,N,N,Y,Y,N", b"", "trial.key: line 2: expected 12 fields"),
        ("trial.key", b"10000,fxxaa", b"99999,fxxaa", "not in .*model.key: 99999"),
        ("trial.key", b"fxxaa", b"fzzzz", "no audio for 1 file.* fzzzz"),
    ],
)
def test_bad_tables_are_named(prepare, files, table, old, new, cause):
    files |= {name: text.replace(old, new) for name, text in files.items() if name.endswith(table)}
    assert re.search(cause, prepare(files, status=1)[1])


def test_a_missing_disc_is_noticed(prepare, files):
    _, said = prepare({name: text for name, text in files.items() if "fe_03_p2_sph2" not in name})
    assert "warning: LDC2005S13 (Fisher English 2 audio): no audio for 2 listed file(s): fe_03_06001" in said
