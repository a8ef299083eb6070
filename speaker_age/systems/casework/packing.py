"""What a system keeps of its calibration's recordings: their ranges, the guard against others, and the population."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.decision.trial_calibration import Calibrations
from speaker_age.errors import DataError, log
from speaker_age.models.backends.backend import Backend
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.recordings import Recordings
from speaker_age.systems.casework.case import SIDES
from speaker_age.systems.casework.domain import LEAST_SPEAKERS, Domain, fit_domain
from speaker_age.systems.casework.population import (
    Cut,
    choose_cuts,
    has_two_sessions,
    score_population,
    speakers_and_sessions,
)
from speaker_age.systems.casework.profiles import Profile, Profiling
from speaker_age.systems.casework.system import Scope

MOST_ODD_SINGLES = 0.25  # of the recordings of people with one session; more, and they are of another collection
STRAY_BANDS = 0.02  # so many narrow or wide recordings don't make a calibration cover their band


class CutSource(Protocol):
    profiling: Profiling

    @property
    def cuts(self) -> Sequence[Cut]: ...

    def read(self, rows: Sequence[int]) -> Iterable[tuple[Floats, Profile]]:
        """The vector and the profile of these cuts."""


def check_packable(calibrations: Calibrations) -> None:
    if list(calibrations.informed.ranges) != ["lapse"]:
        raise DataError("a system's calibration is trained with --terms lapse, and no age, duration or covariate")
    if calibrations.flaws:
        flaws = "; ".join(map(str, calibrations.flaws))
        raise DataError(f"its ratios would be too strong, so it is not packed: {flaws}")


def survey(backend: Backend, source: CutSource, speakers: Collection[str], data: DataDir | None) -> Scope:
    """Trials need `data`. They are among `speakers`, the calibration's, whom the back end can hold out."""
    every = source.cuts
    owners = {cut.utterance: cut.speaker or cut.utterance for cut in every}
    labels = data or DataDir(owners, {owners[cut.utterance]: cut.gender for cut in every})

    def table_of(rows: Sequence[int]) -> Recordings:
        return labels.recordings.take([every[row].utterance for row in rows])

    usable: dict[tuple[str, float], int] = {}  # a recording that both enrols and is tested counts once
    for row, cut in enumerate(every):
        if not data or (data.utt2spk.get(cut.utterance) in speakers and cut.utterance not in data.controls):
            usable.setdefault((cut.utterance, cut.speech_seconds), row)
    rows = list(usable.values())
    if (people := len(set(table_of(rows).speaker))) < LEAST_SPEAKERS:
        raise DataError(
            f"they hold {people} of the calibration's people{f', by {data.path}' if data else ''}, and telling "
            f"whether a case is like them needs {LEAST_SPEAKERS} or more"
        )
    rows = [rows[index] for index in choose_cuts([every[row] for row in rows], table_of(rows))]
    vectors, profiles = zip(*source.read(rows), strict=True)
    domain, kept = _guard(table_of(rows), profiles, source.profiling.shrinkage)
    cuts, table = [every[rows[index]] for index in kept], table_of([rows[index] for index in kept])
    bands = [cut.bandwidth for cut in cuts if cut.bandwidth is not None]
    return Scope(
        speech_seconds={side: _range([cut.speech_seconds for cut in every if cut.side == side]) for side in SIDES},
        sample_rates=[int(rate) for rate in _range([cut.sample_rate for cut in cuts])],
        bandwidths=np.quantile(bands, [STRAY_BANDS, 1 - STRAY_BANDS]).tolist() if bands else None,
        genders=sorted(set(table.gender.tolist()) - {""}),
        simulated=_is_simulated(table),
        domain=domain,
        population=score_population(backend, cuts, np.array(vectors)[kept], table) if data else None,
    )


def _range(values: Sequence[float]) -> list[float]:
    return [float(min(values)), float(max(values))]


def _is_simulated(table: Recordings) -> bool | None:
    """Whether any recording is, by the covariate `simulated`, which is 1 or 0. None if that leaves it open."""
    stated = set(table.covariate("simulated").texts()) if "simulated" in table.covariates else set()
    return True if "1" in stated else False if stated == {"0"} else None


def _guard(table: Recordings, profiles: Sequence[Profile], shrinkage: float) -> tuple[Domain, list[int]]:
    """And the rows behind it. Impostors from another collection would be too easy, and would let their kind pass."""

    def fit(rows: list[int]) -> Domain:
        labels = speakers_and_sessions(table.take([table.names[row] for row in rows]))
        return fit_domain([profiles[row] for row in rows], *labels, shrinkage)

    is_repeated = has_two_sessions(*speakers_and_sessions(table))
    repeated, singles = np.flatnonzero(is_repeated).tolist(), np.flatnonzero(~is_repeated).tolist()
    if singles and len(set(table.speaker[repeated])) >= LEAST_SPEAKERS:
        own = fit(repeated)
        odd = np.mean([own.oddness(profiles[row]) > own.oddness_limit for row in singles])
        if odd > MOST_ODD_SINGLES:
            log.info("left out the people with one session: %.0f%% of their recordings are unlike the rest", 100 * odd)
            return own, repeated
    everyone = list(range(len(table)))
    return fit(everyone), everyone
