import numpy as np
import pytest

from speaker_age.errors import DataError
from speaker_age.protocol.longitudinal import Lengths, Recording, plan_protocol

PAPER = Lengths(enrolment=6000, piece=3000, most_pieces=3)


def recordings():
    others = [
        Recording(f"{role}{n}", f"{role}{n}", "m", role, np.nan, 3500)
        for role in ("impostor", "cohort", "background")
        for n in range(2)
    ]
    sizes = {"long": (40_000, 7000), "short": (7000, 2000), "tiny": (1000, 3000), "untested": (1000, 100)}
    return others + [
        Recording(f"{speaker}{age}", speaker, "m", "ageing", age, frames)
        for speaker, (first, later) in sizes.items()
        for age, frames in ((50, later), (25, first))
    ]


def test_enrolment_takes_a_minute_or_half_and_tests_take_whole_pieces_of_the_rest():
    protocol = plan_protocol(recordings(), PAPER)
    assert protocol.enrolment_spans == {
        "long25": (0, 6000),
        "short25": (0, 3500),
        "tiny25": (0, 500),
        "untested25": (0, 500),
    }
    genuine = {"long25": (6000, 9000), "long50": (0, 3000), "short25": (3500, 6500), "tiny50": (0, 3000)}
    assert protocol.test_spans == genuine | {
        f"{role}{n}": (0, 3000) for role in ("impostor", "cohort") for n in range(2)
    }
    assert protocol.untested == ["untested"]
    assert sorted(protocol.too_short) == ["short50", "tiny25", "untested25", "untested50"]
    targets = {(test[:-2], test): True for test in genuine}
    impostors = {(model, f"impostor{n}"): False for model in ("long", "short", "tiny") for n in range(2)}
    assert protocol.trials("m", "ageing", "impostor") == targets | impostors
    assert not protocol.trials("f", "ageing", "impostor")


def test_all_that_is_lacking_is_named_with_the_cure():
    with pytest.raises(DataError, match=r"(?s)male impostors with a test: there are 0.*cohort.*--test-seconds"):
        plan_protocol(recordings(), Lengths(6000, 4000, 3))


@pytest.mark.parametrize("seed", range(5))
def test_targets_and_impostors_get_the_same_lengths_and_no_fewer_than_they_must(seed):
    rng = np.random.default_rng(seed)
    listed = [
        Recording(f"{role}{n}", f"{role}{n}", "m", role, np.nan, 3000 * int(rng.integers(1, 4)))
        for role in ("impostor", "cohort", "background")
        for n in range(10)
    ]
    listed += [
        Recording(f"s{n}-{age}", f"s{n}", "m", "ageing", age, 20_000) for n in range(4) for age in range(20, 70, 10)
    ]
    protocol = plan_protocol(listed, PAPER)

    def lengths(role):
        return sorted(np.ptp(protocol.test_spans[test.id]) for test in protocol.tests if test.role == role)

    assert lengths("impostor") == sorted(item.frames for item in listed if item.role == "impostor")
    assert lengths("ageing") == sorted(lengths("impostor") * 2)
    assert len(protocol.trials("m", "ageing", "impostor", mutual=True)) == 4 * (20 + 10)
