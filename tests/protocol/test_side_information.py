import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speaker_age.protocol.side_information import TERMS, draw_terms
from speaker_age.protocol.trials import TrialFacts, Trials

COUNTS = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 9)), min_size=1, max_size=6)


def made_up(counts):
    """Each model's targets and impostors. Every trial has terms of its own, and the impostors' are far off."""
    model = np.repeat(np.arange(len(counts)), [sum(pair) for pair in counts])
    is_target = np.concatenate([np.arange(sum(pair)) < pair[0] for pair in counts])
    rows, names = np.arange(len(model)), [f"{number:03}" for number in range(100)]
    lapse = np.where(is_target, rows, 1000.0)
    known = {"gender": np.full(len(model), "m"), "enrolment_age": 20.0 + model, "lapse": lapse, "duration": lapse + 1}
    facts = TrialFacts.given(names, model, model, **known)
    return Trials(names, names, model, rows, is_target), facts


@given(COUNTS.filter(lambda counts: all(map(any, zip(*counts, strict=True)))))
def test_impostors_take_every_targets_terms_equally_often(counts):
    trials, facts = made_up(counts)
    for terms in draw_terms(TERMS, trials, facts, 3):
        donor = terms["lapse"].astype(int)
        assert trials.labels[donor].all() and (donor == np.arange(len(donor)))[trials.labels].all()
        assert np.ptp(np.bincount(donor, minlength=len(donor))[trials.labels]) <= 1
        np.testing.assert_array_equal([terms["age"], terms["duration"]], [facts.enrolment_age[donor], donor + 1])


def test_where_the_models_are_balanced_an_impostor_keeps_its_own():
    trials, facts = made_up([(2, 4), (3, 6), (1, 2)])
    np.testing.assert_array_equal(draw_terms(["age"], trials, facts)[0]["age"], facts.enrolment_age)
