"""What a system keeps of its calibration's recordings: their ranges, the guard against others, and the population."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.errors import DataError, log
from speaker_age.models.backends.backend import Backend
from speaker_age.protocol.labels import DataDir
from speaker_age.systems.casework.case import SIDES
from speaker_age.systems.casework.domain import LEAST_SPEAKERS, Domain, Profile
from speaker_age.systems.casework.population import Cut, choose_cuts, has_two_sessions, label_cuts, score_population
from speaker_age.systems.casework.profiles import fit_guard
from speaker_age.systems.casework.system import Scope

MOST_ODD_SINGLES = 0.25  # of the recordings of people with one session; more, and they are of another collection
STRAY_BANDS = 0.02  # so many narrow or wide recordings don't make a calibration cover their band


class CutSource(Protocol):
    cuts: Sequence[Cut]
    judged_by: str

    def read(self, rows: Sequence[int]) -> Iterable[tuple[Floats, Profile]]:
        """The vector and the profile of these cuts."""


def survey(backend: Backend, source: CutSource, speakers: Collection[str], data: DataDir | None) -> Scope:
    """Trials need `data`. They are among `speakers`, the calibration's, whom the back end can hold out."""
    every = source.cuts
    owners = {cut.utterance: cut.speaker or cut.utterance for cut in every}
    labels = data or DataDir(owners, {owners[cut.utterance]: cut.gender for cut in every})
    usable: dict[tuple[str, float], int] = {}  # a recording that both enrols and is tested counts once
    for row, cut in enumerate(every):
        if not data or (data.utt2spk.get(cut.utterance) in speakers and cut.utterance not in data.controls):
            usable.setdefault((cut.utterance, cut.speech_seconds), row)
    rows = list(usable.values())
    if (people := len({labels.utt2spk[every[row].utterance] for row in rows})) < LEAST_SPEAKERS:
        raise DataError(
            f"they hold {people} of the calibration's people{f', by {data.path}' if data else ''}, and telling "
            f"whether a case is like them needs {LEAST_SPEAKERS} or more"
        )
    rows = [rows[index] for index in choose_cuts([every[row] for row in rows], labels)]
    vectors, profiles = zip(*source.read(rows), strict=True)
    domain, kept = _guard([every[row] for row in rows], profiles, labels, source.judged_by)
    cuts = [every[rows[index]] for index in kept]
    bands = [cut.bandwidth for cut in cuts if cut.bandwidth is not None]
    return Scope(
        speech_seconds={side: _range([cut.speech_seconds for cut in every if cut.side == side]) for side in SIDES},
        sample_rates=[int(rate) for rate in _range([cut.sample_rate for cut in cuts])],
        bandwidths=np.quantile(bands, [STRAY_BANDS, 1 - STRAY_BANDS]).tolist() if bands else None,
        genders=sorted({labels.spk2gender.get(labels.utt2spk[cut.utterance], "") for cut in cuts} - {""}),
        judged_by=source.judged_by,
        domain=domain,
        population=score_population(backend, cuts, np.array(vectors)[kept], data) if data else None,
    )


def _range(values: Sequence[float]) -> list[float]:
    return [float(min(values)), float(max(values))]


def _guard(
    cuts: Sequence[Cut], profiles: Sequence[Profile], data: DataDir, judged_by: str
) -> tuple[Domain | None, list[int]]:
    """And the cuts behind it. Impostors from another collection would be too easy, and would let their kind pass."""

    def fit(rows: list[int]) -> Domain | None:
        return fit_guard(judged_by, [profiles[row] for row in rows], *label_cuts([cuts[row] for row in rows], data))

    is_repeated = has_two_sessions(*label_cuts(cuts, data))
    repeated, singles, everyone = (
        np.flatnonzero(mask).tolist() for mask in (is_repeated, ~is_repeated, np.ones(len(cuts)))
    )
    if singles and repeated and (own := fit(repeated)):
        odd = np.mean([own.oddness(profiles[row]) > own.oddness_limit for row in singles])
        if odd > MOST_ODD_SINGLES:
            log.info("left out the people with one session: %.0f%% of their recordings are unlike the rest", 100 * odd)
            return own, repeated
    return fit(everyone), everyone
