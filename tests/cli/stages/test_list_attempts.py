from input_files import write_tables

from speaker_age.io.corpus.datadir import read_data_dir


def test_listed_attempts_are_later_sessions_and_impostors_like_the_speaker(tmp_path, run):
    names = [f"{who}-{year}-{clip}" for who in "abcdef" for year in range(2000, 2006) for clip in "xy"]
    data = write_tables(
        tmp_path / "data",
        utt2spk="".join(f"{name} {name[0]}\n" for name in names),
        utt2date="".join(f"{name} {name[2:6]}\n" for name in names),
        utt2session="".join(f"{name} {name[:6]}\n" for name in names),
        spk2gender="a m\nb m\nc m\nd f\ne f\nf f\n",
    )
    write_tables(tmp_path, trials="a-2001-x a-2004-y\nd-2003-x e-2005-x\n", back="a-2001-x a-2000-x\n")
    run("list-attempts", tmp_path / "trials", data, tmp_path / "attempts")
    listed = [line.split() for line in (tmp_path / "attempts").read_text().splitlines()]
    genuine = [test[:6] for _, test, label in listed if label == "target"]
    assert genuine == ["a-2002", "a-2003", "a-2004", "d-2004", "d-2005"]
    impostors, known = [(model, test) for model, test, label in listed if label != "target"], read_data_dir(data)
    assert len(impostors) >= 4
    for model, test in impostors:
        assert test[0] in {"a": "bc", "d": "ef"}[model[0]] and known.utt2date[test] > known.utt2date[model]
    assert "later session" in run("list-attempts", tmp_path / "back", data, tmp_path / "none", status=1).stderr
