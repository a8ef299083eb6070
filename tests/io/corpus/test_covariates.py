import pytest
from input_files import contents, write_tables

from speaker_age.io.corpus.covariates import covariate_name, covariate_values
from speaker_age.io.corpus.datadir import read_data_dir


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Tape Speed (ips)", "tape_speed_ips"),
        ("../Medium", "medium_2"),
        ("भाषा", "भाषा"),
        ("Duration", "column_duration"),
        ("num frames", "column_num_frames"),
        ("%", "column"),
    ],
)
def test_names_are_safe_and_clash_with_nothing(title, name):
    assert covariate_name(title, ["medium"]) == name


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12,5", "\N{MINUS SIGN}3", "1,250", "NA", "None"], ["12.5", "-3", "1.250"]),
        (["Tape", "tape", "tape", "#REF!"], ["tape", "tape"]),
        (["1,250", "7"], ["1,250", "7"]),
        (["reel  to\nreel", "none", "?", "1,5"], ["reel to reel", "none", "1,5"]),
    ],
)
def test_numbers_become_plain_and_words_stay(cells, values):
    assert list(covariate_values(cells).values()) == values


def test_tables_are_read_digested_and_copied(tmp_path, run):
    folder = write_tables(tmp_path / "data", utt2spk="a s\nb s\nc t\n")
    plain = read_data_dir(folder).digest
    write_tables(folder, utt2uniq="a a\n", utt2spk_bak="a t\n", utt2bytes=b"\xff\0", utt2empty="", utt2other="x 1\n")
    (folder / "utt2folder").mkdir()
    assert read_data_dir(folder).digest == plain

    data = read_data_dir(write_tables(folder, utt2lang="a en\nb NA\nc de\n", utt2lapse="a 1,5\n"))
    assert data.covariates == {"lang": {"a": "en", "c": "de"}, "column_lapse": {"a": "1.5"}}
    assert data.digest != plain
    run("subset-data", "--min-recordings", 2, folder, tmp_path / "part")
    copied = contents(tmp_path / "part")
    assert (copied["utt2lang"], copied["utt2column_lapse"]) == ("a en\n", "a 1.5\n")


def test_a_simulated_corpus_keeps_what_holds_for_each_speaker(tmp_path, run):
    counts = ["--num-ageing", 1, "--num-impostors", 1, "--num-cohort", 1]
    seconds = ["--first-seconds", 2, "--later-seconds", 3, "--background-seconds", 3]
    run("synthesise-corpus", *counts, "--num-background", 1, *seconds, tmp_path / "voices")
    run("prepare-data", tmp_path / "voices/manifest.csv", tmp_path / "data")
    speakers = read_data_dir(tmp_path / "data").utt2spk
    write_tables(
        tmp_path / "data",
        utt2side="".join(f"{name} {'AB'['-f' in speaker]}\n" for name, speaker in speakers.items()),
        utt2take="".join(f"{name} {name}\n" for name in speakers),
    )
    seconds = ["--first-seconds", 1, "--later-seconds", 1, "--other-seconds", 2, "--test-seconds", 1]
    run("simulate-ageing", *counts, *seconds, tmp_path / "data", tmp_path / "aged")
    run("prepare-data", tmp_path / "aged/manifest.csv", tmp_path / "aged-data")
    aged = read_data_dir(tmp_path / "aged-data")
    assert aged.covariates["side"] == {name: "AB"["-f" in speaker] for name, speaker in aged.utt2spk.items()}
    assert aged.covariates["simulated"] == dict.fromkeys(aged.utt2spk, "1")
    assert not any(name.startswith("ageing") for name in aged.covariates["take"])
