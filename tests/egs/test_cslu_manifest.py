from collections import Counter

import pytest
from input_files import noise, write_audio

from speaker_age.io.corpus.datadir import read_data_dir, read_utterances
from speaker_age.io.corpus.manifest import read_manifest

SIZES = ("--background", 1, "--impostors", 2, "--cohort", 1, "--seconds", 0.7)


def miniature(root, docs="docs", case=str.lower, separator=" "):
    lines = []
    for caller in range(10):
        for session, prompt, seconds in (("1", "aa", 0.1), ("1", "bx", 0.5), ("c", "bx", 0.4)):
            name = case(f"speech/{caller:04}/{session}/{caller:04}{session}{prompt}1.wav")
            write_audio(root / name, noise(seconds), subtype="ULAW" if caller % 3 else "PCM_16")
            lines.append(
                case(separator.join([f"{caller:04}", session, prompt, "1", "mf"[caller % 2], "20-30", "x", "f m"]))
            )
    (root / docs).mkdir(parents=True)
    (root / docs / case("trans.txt")).write_text("\n".join(lines))
    return root


@pytest.fixture
def helper(run, checkout):
    return lambda *words, status=0: run(checkout / "egs/tcdsa/local/cslu_manifest.py", *SIZES, *words, status=status)


def test_extending_a_manifest(helper, run, tmp_path):
    write_audio(tmp_path / "own/a.wav")
    own = tmp_path / "own/tcdsa.csv"
    own.write_text("Path;Speaker;Gender;Role;Year;Birth year;End\na.wav;=Neill;M;ageing;1985;1957;0,5\n")
    arguments = ("--extend", own, miniature(tmp_path / "cslu"))
    for _ in range(2):
        helper(*arguments, tmp_path / "all.csv")
    run("prepare-data", tmp_path / "all.csv", tmp_path / "data")
    run("validate-data", tmp_path / "data")
    data = read_data_dir(tmp_path / "data")
    first, *callers = read_utterances(data)
    assert (first.speaker, first.spans[0].end, data.utt2age) == ("=Neill", 0.5, {"a": 28})
    assert Counter((data.spk2gender[caller.speaker], data.spk2role[caller.speaker]) for caller in callers) == {
        (gender, role): count for gender in "mf" for role, count in (("background", 1), ("impostor", 2), ("cohort", 1))
    }
    for caller in callers:
        assert data.spk2gender[caller.speaker] == "mf"[int(caller.speaker[-1]) % 2]
        assert [span.source[-12:] for span in caller.spans] == [f"{caller.id[-4:]}{session}bx1.wav" for session in "1c"]
    assert "also an input" in helper(*arguments, own, status=1).stderr
    (tmp_path / "all.csv").write_text("mine")
    assert "was edited" in helper("--seed", 1, *arguments, tmp_path / "all.csv", status=1).stderr


def test_layouts_agree_and_seeds_differ(helper, tmp_path):
    def cast(corpus, *options):
        manifest = tmp_path / f"{corpus.name}{len(options)}.csv"
        helper(*options, corpus, manifest)
        return [(row.id, row.gender, row.role, row.span.source[-12:].lower()) for row in read_manifest(manifest)]

    plain = cast(miniature(tmp_path / "a"))
    assert cast(miniature(tmp_path / "b", "DISC1/DOC", str.upper, ",")) == plain
    assert cast(tmp_path / "a", "--seed", 1) != plain


def test_too_few_callers_and_no_genders(helper, run, checkout, tmp_path):
    corpus, manifest = miniature(tmp_path / "cslu"), tmp_path / "m.csv"
    script = checkout / "egs/tcdsa/local/cslu_manifest.py"
    assert "5 callers of gender m" in run(script, "--seconds", 0.5, "--impostors", 9, corpus, manifest, status=1).stderr
    assert "0 callers" in helper("--prompts", "aa", corpus, manifest, status=1).stderr
    (corpus / "docs/trans.txt").unlink()
    assert "--spk2gender" in helper(corpus, manifest, status=1).stderr
    (tmp_path / "genders").write_text("".join(f"{caller} {'MF'[caller < 5]}\n" for caller in range(10)))
    helper("--spk2gender", tmp_path / "genders", corpus, manifest)
    assert all(row.gender == "mf"[int(row.speaker[-1]) < 5] for row in read_manifest(manifest))
