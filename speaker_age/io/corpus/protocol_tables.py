"""A longitudinal protocol as the tables of a data directory."""

from collections.abc import Sequence
from functools import cache, reduce
from operator import or_

from speaker_age.io.kinds.features import Features
from speaker_age.protocol.longitudinal import Protocol, Recording
from speaker_age.protocol.trials import GENDERS

Tables = dict[str, dict[str, str]]


def trial_tables(protocol: Protocol, recordings: list[Recording]) -> Tables:
    @cache
    def trials_of(gender: str, roles: frozenset[str], mutual: bool) -> dict[str, str]:
        listed = protocol.trials(gender, *roles, mutual=mutual).items()
        return {f"{model} {test}": "target" if is_target else "nontarget" for (model, test), is_target in listed}

    def trials(genders: Sequence[str], *roles: str, mutual: bool = False) -> dict[str, str]:
        return reduce(or_, (trials_of(gender, tested_roles.intersection(roles), mutual) for gender in genders))

    def speakers_of(listed: list[Recording], role: str, gender: str | None = None) -> dict[str, str]:
        return {item.id: item.speaker for item in listed if item.role == role and gender in (None, item.gender)}

    firsts, tested_roles = protocol.enrolments, frozenset(test.role for test in protocol.tests)
    tables = {
        "trials": trials(("m", "f", ""), "ageing", "impostor"),
        "model2utt": {speaker: first.id for speaker, first in firsts.items()},
        "cohort": speakers_of(protocol.tests, "cohort"),
        "background": speakers_of(recordings, "background"),
    }
    for gender in GENDERS.keys() & {first.gender for first in firsts.values()}:
        own = {
            "trials": trials([gender], "ageing", "impostor", "cohort"),
            "model2utt": {speaker: first.id for speaker, first in firsts.items() if first.gender == gender},
            "enrol": speakers_of(list(firsts.values()), "ageing", gender),
            "tests": {test.id: test.speaker for test in protocol.tests if test.gender == gender},
            "ageing": speakers_of(recordings, "ageing", gender),
            "background": speakers_of(recordings, "background", gender),
        }
        if protocol.test_spans:
            own["headline.trials"] = trials([gender], "ageing", "impostor", "cohort", mutual=True)
        tables |= {f"{GENDERS[gender]}.{name}": table for name, table in own.items()}
    if protocol.test_spans:
        tables["headline.trials"] = trials(list(GENDERS), "ageing", "impostor", mutual=True)
    return tables


def cut_tables(protocol: Protocol, features: Features) -> Tables:
    """Each recording's cut, as a start and an end in seconds of speech and, if the features are timed, of the audio."""
    rate = features.frames_per_second
    tables = {"utt2dur": {name: str((stop - start) / rate) for name, (start, stop) in protocol.test_spans.items()}}
    for side, spans in {"enrol": protocol.enrolment_spans, "test": protocol.test_spans}.items():
        tables[f"{side}.spans"] = {name: f"{start / rate} {stop / rate}" for name, (start, stop) in spans.items()}
        if features.timed:
            tables[f"{side}.times"] = {
                name: "{} {}".format(*features.audio_times(name, *span)) for name, span in spans.items()
            }
    return tables
