import json
from dataclasses import replace

import numpy as np
import pytest
from ageing_scores import make_study, save
from hypothesis import given
from hypothesis import strategies as st

from speaker_age.errors import DataError
from speaker_age.io.corpus.datadir import read_data_dir
from speaker_age.io.formats import names
from speaker_age.io.formats import text as table_text
from speaker_age.io.formats.trial_lists import format_trials, read_trials
from speaker_age.io.kinds.scores import read_scores, scores_for
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.trial_facts import trial_facts
from speaker_age.protocol.trials import Trials

KEY = "a 007 target\na é nontarget\n13 é target\n"
SCORES = "a 007 1.5\na é -2\n13 é 3e-1\n"


@pytest.mark.parametrize(
    "text",
    [
        KEY.rstrip(),
        "\ufeff" + KEY.replace("\n", "  \r\n\r\n").replace(" ", "\t"),
        "a 007 Target\na é NonTarget\n13 é TARGET\n",
        "a 007 1\na é 0\n13 é 1\n",
        "1 a 007\n0 a é\n1 13 é\n",
        "a 007 target Y N\na é nontarget N N\n13 é target Y Y\n",
        "a 007 target\na é nontarget A B C\n13 é target A\n",
    ],
)
def test_forms_of_a_key(tmp_path, text):
    (tmp_path / "key").write_bytes(text.encode())
    assert format_trials(read_trials(tmp_path / "key", labelled=True)) == KEY


@pytest.mark.parametrize("text", ["1 a target\n0 b nontarget\n", "1 a\n0 b\n"])
def test_models_may_be_called_0_and_1(tmp_path, text):
    (tmp_path / "key").write_text(text)
    assert format_trials(read_trials(tmp_path / "key")) == text


@pytest.mark.parametrize(
    ("key", "scores", "message"),
    [
        ("\n", SCORES, "key: the trial list is empty"),
        ("1 a 0\n0 b 1\n", SCORES, "key: ambiguous"),
        ("a 007\n", SCORES, "key: the trials have no labels"),
        ("a 007 target\n", SCORES, "key: no nontarget trials"),
        (KEY + "\na é target\n", SCORES, "key: line 5: the trial a é is repeated from line 2"),
        (KEY + "b c nont", SCORES, "key: line 4: 'nont' is not a label"),
        (KEY + "b c", SCORES, "key: line 4: two fields"),
        (KEY + "b", SCORES, "key: line 4: only one field"),
        ("1 a b\n0 a c\n2 a d\n", SCORES, "key: line 3: '2' is not a label"),
        (KEY + "x" * 1001 + " b target\n", SCORES, "key: line 4: a field is longer"),
        (KEY + "b é target\n", SCORES, "no score for 1 of the 4 trials"),
        (KEY + "a c target\n", SCORES, ": a c."),
        (KEY + "13 007 target\n", SCORES, ": 13 007."),
        (KEY, "", "scores: the score file is empty"),
        (KEY, SCORES + "a 007 1.5\n", "scores: line 4: the trial a 007 is repeated from line 1"),
        (KEY, SCORES.replace("-2", "NaN"), "scores: line 2: the score 'NaN' is not a finite number"),
        (KEY, SCORES.replace("-2", "-1e999"), "scores: line 2: the score '-1e999' is beyond the limit"),
        (KEY, SCORES.replace("1.5", "1,500"), "write decimals with a point"),
        (KEY, SCORES.replace("1.5", "1_5"), "scores: line 1: the score '1_5' is not a number"),
        (KEY, SCORES.replace("-2", "1 -2"), "scores: line 2: '-2' follows the score"),
        (KEY, SCORES[:-5], "scores: line 3: fewer than three fields"),
        (KEY, "b b 0.1234\na 007 1.5000\na é -2.0000\n13 é 0.3", "scores: line 4: the file looks cut off"),
        (KEY, KEY, "scores: line 1: the score 'target' is not a number"),
    ],
)
def test_bad_text_is_named(run, tmp_path, key, scores, message):
    (tmp_path / "key").write_text(key)
    (tmp_path / "scores").write_text(scores)
    result = run("eval-hter", tmp_path / "scores", tmp_path / "key", status=1)
    assert message in result.stderr
    assert not result.stdout


def test_scores_beyond_the_key_are_counted(run, tmp_path):
    (tmp_path / "key").write_text(KEY)
    (tmp_path / "scores").write_text("x y 9 nontarget\n" + SCORES)
    result = run("eval-hter", "--json", tmp_path / "scores", tmp_path / "key")
    assert "1 scores have no trial" in result.stderr
    assert json.loads(result.stdout)["eer"] == 0


IDS = st.text("ab01é/<", min_size=1, max_size=3) | st.sampled_from(
    ["a" * 8, "a" * 9, "a" * 8 + "b" * 8, "b" * 8 + "a" * 8]
)


@given(st.dictionaries(st.tuples(IDS, IDS), st.tuples(st.booleans(), st.floats(-1e9, 1e9)), min_size=1), st.randoms())
def test_any_layout_joins_by_key(tmp_path_factory, table, random):
    def write(name, rows):
        lines = [random.choice([" ", "\t", "  "]).join(row) + random.choice(["\n", "\r\n", " \n\n"]) for row in rows]
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes("".join(random.sample(lines, len(lines))).encode())
        return path

    key = write("key", [(*pair, "target" if label else "nontarget") for pair, (label, _) in table.items()])
    text = write("scores", [(*pair, repr(value)) for pair, (_, value) in table.items()])
    with pytest.MonkeyPatch.context() as patch:  # take the paths of large files
        patch.setattr(table_text, "BLOCK_CHARACTERS", 30)
        patch.setattr(names, "LONGEST_LIST", 2)
        patch.setattr(names, "BLOCK_NAMES", 3)
        joined = scores_for(read_scores(text)[0], read_trials(key), text, key)
        trials = joined.trials
        assert {
            tuple(trials.name(n).split()): (trials.is_target[n], joined.values[n]) for n in range(len(trials))
        } == table


@given(
    st.lists(st.sampled_from(["a", "1", "0", "target", "nan", " ", " ", "\n", "\n", "\0", "\x85", ","]), max_size=25)
)
def test_any_text_is_read_whole_or_named(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "text"
    path.write_text("".join(pieces))
    for read in (read_trials, lambda path: read_scores(path)[0].trials):
        try:
            assert len(read(path)) == sum(bool(line.split()) for line in "".join(pieces).split("\n"))
        except DataError as error:
            assert str(error).startswith(str(path))


def test_shards_hold_their_own_names(tmp_path):
    parts = [[("a", "x"), ("b", "x")], [], [("b", "y"), ("c", "x")]]
    for number, pairs in enumerate(parts, 1):
        values = np.arange(len(pairs), dtype=np.float32) + number
        scores = Scores(Trials.of_pairs(pairs), values, True, np.array([values, -values]))
        save(tmp_path / f"shard-{number}-of-3.h5", scores, f"{number}/3")
    scores, _ = read_scores(tmp_path)
    assert format_trials(scores.trials) == "a x\nb x\nb y\nc x\n"
    assert scores.trials.models == ["a", "b", "c"]
    assert scores.margins.tolist() == [[1, 2, 3, 4], [-1, -2, -3, -4]]
    assert scores.calibrated and scores.margins_within_gender is None


@pytest.mark.parametrize("name", ["scores.h5", "scores.txt"])
def test_scores_come_back_exactly_and_nan_is_named(tmp_path, name):
    scores = make_study(tmp_path).scores()
    assert np.array_equal(read_scores(save(tmp_path / name, scores))[0].values, scores.values)
    with pytest.raises(DataError, match="not a finite number"):
        read_scores(save(tmp_path / name, replace(scores, values=scores.values * np.nan)))


def test_facts_of_the_three_kinds_of_model(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("speaker_age.errors.log.handlers", [caplog.handler])
    for name, text in {
        "utt2spk": "a1 a\na2 a\na3 a\nb1 b\nc1 c\n",
        "utt2age": "a1 31.3\na2 32.3\na3 50.3\nb1 70\n",
        "utt2date": "a2 1990\nc1 2002.5\n",
        "utt2dur": "a3 9.5\n",
        "spk2gender": "a f\n",
        "model2utt": "both a1 a2\n",
    }.items():
        (tmp_path / name).write_text(text)
    data = read_data_dir(tmp_path)
    pairs = [("a", "a3"), ("a2", "a3"), ("both", "a3"), ("a2", "b1"), ("a2", "c1"), ("b", "stranger")]
    facts = trial_facts(data, Trials.of_pairs(pairs))
    np.testing.assert_array_equal(facts.lapse, [19, 18, 18.5, np.nan, 12.5, np.nan])
    np.testing.assert_allclose(facts.enrolment_age, [31.3, 32.3, 31.8, 32.3, 32.3, 70], rtol=1e-6)
    assert facts.test_speaker.tolist() == [0, 0, 0, 1, 2, -1]
    assert facts.gender.tolist() == ["f"] * 5 + [""]
    assert facts.duration[1] == 9.5
    assert "b stranger" in caplog.text
    assert trial_facts(data, Trials.of_pairs([("a1", "a2")])).lapse == 1
    with pytest.raises(DataError, match="nobody"):
        trial_facts(data, Trials.of_pairs([("nobody", "a1")]))
