"""Facts that release 0.3.0 kept only in sentences are read from its archives, and from no later one's words."""

from dataclasses import replace

import numpy as np
import pytest
from ageing_scores import save

from speaker_age.errors import DataError
from speaker_age.io.archive.header import Header
from speaker_age.io.archive.writing import write_archive
from speaker_age.io.kinds.scores import put_scores, read_scores
from speaker_age.protocol.flaws import training_flaw
from speaker_age.protocol.scores import DecisionRule, OperatingPoint, Scores, join_scores
from speaker_age.protocol.trials import Trials

HELD_OUT = "with the trial's target and impostor held out"


def decided(model="m", **fields):
    return Scores(Trials.of_pairs([(model, "t")]), np.ones(1), margins=np.ones((1, 1)), **fields)


def read_old(folder, **details):
    with write_archive(folder / "old.h5", Header("scores", "made-up")) as writer:
        put_scores(writer, decided())
        writer.details = {"calibrated": False, **details}
    return read_scores(folder / "old.h5")[0]


@pytest.mark.parametrize(
    ("key", "words", "method", "terms"),
    [
        ("threshold", "leave-one-out threshold from other speakers' year-1 trials", "year-1", ""),
        ("threshold", f"threshold from all lapses, {HELD_OUT}", "all-lapses", ""),
        ("threshold", f"one threshold for a FAR of 1%, {HELD_OUT}", "far", ""),
        ("threshold", f"a threshold for each age band for a FAR of 1%, {HELD_OUT}", "far-by-age", ""),
        ("decision", "leave-one-out linear SVM on score, lapse, Wnorm", "svm", "score lapse Wnorm"),
        ("decision", f"likelihood ratio of 1, calibrated on score {HELD_OUT}", "calibration", "score"),
        (
            "decision",
            f"likelihood ratio of 1, calibrated on score and lapse {HELD_OUT}, from the back end too",
            "nested-calibration",
            "score lapse",
        ),
    ],
)
def test_old_rules_are_read(tmp_path, key, words, method, terms):
    scores = read_old(tmp_path, **{key: words})
    assert scores.rule == DecisionRule(method, "", tuple(terms.split())) and str(scores.rule) == words
    assert scores.includes_lapse == ("lapse" in terms) and scores.is_threshold == (key == "threshold")


def test_old_flaws_give_up_their_names(tmp_path):
    sentences = [
        "the UBM was trained on 7 of these speakers (a(1), b, c, d, e and 2 more)",
        "the back end was trained on 1 of these speakers (a)",
        "targets and impostors differ in lapse (AUC 0.90), which gives the label away",
    ]
    flaws = read_old(tmp_path, flaws=sentences).flaws
    assert list(map(str, flaws)) == sentences
    assert [flaw.speakers for flaw in flaws] == [("a(1)", "b", "c", "d", "e"), ("a",), ()]
    assert str(flaws[0].without_names()) == "the UBM was trained on 7 of these speakers"


def test_rewording_changes_no_fact(tmp_path):
    rule = DecisionRule("svm", "a classifier that never saw the lapse", ("score",))
    flaws = training_flaw("the UBM of these speakers (all)", "abcdefg", "bcdefgh")
    read = read_scores(save(tmp_path / "new.h5", decided(rule=rule).flawed(flaws)))[0]
    assert not read.includes_lapse and read.rule == rule
    assert [vars(flaw) for flaw in read.flaws] == [vars(flaws[0])]
    assert len(join_scores([read, decided("other", rule=replace(rule, words="other words"))]).trials) == 2
    for other in ({"rule": replace(rule, terms=("age",))}, {"rule": rule, "operating_point": OperatingPoint(0.1, 0)}):
        with pytest.raises(DataError, match="decided differently"):
            join_scores([read, decided("other", **other)])
