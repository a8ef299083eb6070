"""The main jobs on arrays, without files. Each checks its arguments, and makes its stage's call. See docs/python.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speaker_age.arrays import Floats
from speaker_age.checks import (
    check_choice,
    check_count,
    check_flag,
    check_list,
    check_number,
    check_type,
    checked_ages,
    checked_array,
    checked_flags,
    checked_frames,
    checked_labels,
    checked_lapses,
    checked_names,
    checked_samples,
    checked_sides,
)
from speaker_age.decision.calibration import LAPSE_CURVES, Calibration
from speaker_age.decision.direction import as_similarities
from speaker_age.decision.trial_calibration import CalibrationSettings, train_calibrations
from speaker_age.errors import DataError, blame
from speaker_age.frontend import features as _features
from speaker_age.frontend.samples import at_rate
from speaker_age.frontend.settings import FrontEnd
from speaker_age.io.corpus.cases import read_case
from speaker_age.io.digests import digest_of
from speaker_age.io.kinds.systems import read_system
from speaker_age.io.neural_models import DEFAULT_MODEL, locate_model, read_extractor
from speaker_age.limits import LOWEST_RATE, MAX_AGE, MAX_COMPONENTS, MAX_RANK, MAX_SAMPLE_RATE
from speaker_age.metrics import drift as _drift
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.figures import as_json
from speaker_age.metrics.summary import summarise
from speaker_age.models.backends import training as _backends
from speaker_age.models.backends.backend import Backend
from speaker_age.models.backends.training import METHODS, MOST_STRENGTH, BackendSettings
from speaker_age.models.factors.eigenageing import train_ageing_subspaces
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.factors.subspace_training import train_total_variability
from speaker_age.models.gmm import training as _ubms
from speaker_age.models.gmm.mixture import Gmm, Statistics, map_offsets
from speaker_age.models.gmm.posteriors import Mixture
from speaker_age.models.gmm.scoring import score_trials
from speaker_age.models.long_training import FrameStream
from speaker_age.parallel import thread_map
from speaker_age.protocol.covariates import Covariate, TrialCovariate
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.selection import ANY_AGE, Selection, select_chains
from speaker_age.protocol.trials import GENDERS, TrialFacts, Trials
from speaker_age.report import case_page as _pages
from speaker_age.report.case_findings import Refused
from speaker_age.report.case_report import Comparison, compare
from speaker_age.systems.casework.case import SIDES, Case, CaseRecording
from speaker_age.systems.extractors import IvectorExtractor
from speaker_age.systems.neural import PRECISIONS, Begun
from speaker_age.systems.tracking.template import Template
from speaker_age.systems.trial_scoring import TrialScorer
from speaker_age.systems.vector_space import Extracted, TrainedBackend, VectorSpace

__all__ = [
    "Comparison", "DataError", "FrontEnd", "Refused", "Selection", "System", "Template", "apply_calibration",
    "case_page", "enroll", "evaluate", "extract_embeddings", "extract_features", "extract_ivectors", "measure_drift",
    "score", "score_embeddings", "train_ageing_subspace", "train_backend", "train_calibration",
    "train_ivector_extractor", "train_ubm",
]  # fmt: skip

PAPER_FRONT_END, PAPER_SELECTION = FrontEnd(), Selection()


def extract_features(samples: ArrayLike, rate: int, front_end: FrontEnd = PAPER_FRONT_END) -> Floats:
    """[T, D] features of the speech in mono samples, at full scale 1."""
    check_type("front_end", front_end, FrontEnd, "a FrontEnd")
    return _features.extract_features(checked_samples("samples", samples), _rate(rate), front_end)


def extract_embeddings(
    recordings: Sequence[ArrayLike],
    rate: int,
    model: str | PathLike[str] = DEFAULT_MODEL,
    *,
    front_end: str | None = None,
    vad: bool = True,
    precision: str = "auto",
) -> Floats:
    """[U, P] from each recording's mono samples, at full scale 1. Each call loads the model, so give many at once."""
    rate = _rate(rate, LOWEST_RATE)
    check_list("recordings", recordings)
    checked = [checked_samples(f"recordings[{index}]", samples) for index, samples in enumerate(recordings)]
    check_flag("vad", vad)
    check_choice("precision", precision, PRECISIONS)
    check_type("front_end", front_end, str | None, "the name of a front end")
    named = model if isinstance(model, str) else _path("model", model)
    extractor = read_extractor(named, locate_model(named), front_end, bool(vad), precision)

    def begin(index: int) -> Begun:
        with blame(f"recordings[{index}]"):
            return extractor.begin([at_rate(checked[index], rate, extractor.sample_rate, LOWEST_RATE)])

    return Extracted.by(digest_of(extractor.describe()), extractor.vectors(thread_map(begin, range(len(checked)))))


def train_ubm(recordings: Sequence[ArrayLike], components: int = 512, iterations: int = 10, seed: int = 0) -> Gmm:
    """From each recording's features."""
    check_count("components", components, 1, MAX_COMPONENTS)
    check_count("iterations", iterations, 1)
    check_count("seed", seed, 0)
    frames = np.concatenate(checked_frames("recordings", recordings, None))
    stream = FrameStream(lambda start, stop: frames[start:stop], [(0, len(frames))])
    return _ubms.train_ubm(stream, components, iterations, seed)[0]


def enroll(ubm: Gmm, recordings: Sequence[ArrayLike], relevance: float = 16.0) -> Floats:
    """[M, C, D]: a MAP model from each recording's features, as offsets from the UBM's means in its deviations."""
    check_number("relevance", relevance, 0, least_open=True)
    mixture, checked = _mixture_and_frames(ubm, "recordings", recordings)
    return np.vstack(list(thread_map(lambda frames: map_offsets(mixture.statistics([frames]), relevance), checked)))


def train_ageing_subspace(
    models: ArrayLike, speakers: Sequence[str], ages: ArrayLike, rank: int = 20, selection: Selection = PAPER_SELECTION
) -> Subspace:
    """From `enroll`'s model of each recording. Leave out the speakers that you will test, and the other gender."""
    check_count("rank", rank, 1, MAX_RANK)
    check_type("selection", selection, Selection, "a Selection")
    offsets = checked_array("models", models, None, None, None)
    data, read = _labelled(offsets, speakers, ages)
    variant = next(train_ageing_subspaces(data, select_chains(data, selection), read, rank))
    return Subspace(variant.directions.basis.reshape(*offsets.shape[1:], rank), prior_precision=0)


def score(
    ubm: Gmm,
    models: ArrayLike,
    tests: Sequence[ArrayLike],
    subspace: Subspace | None = None,
    *,
    adapt_background: bool = True,
    top_n: int | None = None,
) -> Floats:
    """[models, tests] log likelihood ratios a frame, as adapt-score gives."""
    if top_n is not None:
        check_count("top_n", top_n, 0)
    check_flag("adapt_background", adapt_background)
    check_type("subspace", subspace, Subspace | None, "a subspace from train_ageing_subspace")
    mixture, frames = _mixture_and_frames(ubm, "tests", tests)
    offsets = checked_array("models", models, None, *ubm.means.shape)
    if subspace:
        checked_array("subspace", subspace.basis, *ubm.means.shape, None)
    scores = np.empty((len(offsets), len(frames)))
    model_rows, test_rows = np.indices(scores.shape).reshape(2, -1)
    for trials, values in score_trials(
        mixture,
        model_rows,
        test_rows,
        lambda rows: (offsets[rows], [subspace] * len(rows) if subspace else []),
        lambda rows: ([(row, [frames[row]])] for row in rows),
        adapt_background=adapt_background,
        top_n=top_n,
    ):
        scores.flat[trials] = values
    return scores


def train_ivector_extractor(
    ubm: Gmm, recordings: Sequence[ArrayLike], rank: int = 400, iterations: int = 10, seed: int = 0
) -> IvectorExtractor:
    """From each recording's features."""
    check_count("rank", rank, 1, MAX_RANK)
    check_count("iterations", iterations, 1)
    check_count("seed", seed, 0)
    mixture, checked = _mixture_and_frames(ubm, "recordings", recordings)
    statistics = Statistics.join(list(thread_map(lambda frames: mixture.statistics([frames]), checked)))
    subspace, _ = train_total_variability(
        range(len(checked)), lambda rows: statistics[np.array(rows)], (*ubm.means.shape, rank), iterations, seed
    )
    return IvectorExtractor(mixture, subspace)


def extract_ivectors(extractor: IvectorExtractor, recordings: Sequence[ArrayLike]) -> Floats:
    """[U, R] from each recording's features."""
    check_type("extractor", extractor, IvectorExtractor, "an extractor from train_ivector_extractor")
    vectors = extractor.extract(checked_frames("recordings", recordings, extractor.mixture.ubm.means.shape[1]))
    return Extracted.by(digest_of(extractor.subspace.basis[0, 0].tolist()), vectors)


def train_backend(
    embeddings: ArrayLike,
    speakers: Sequence[str],
    ages: ArrayLike | None = None,
    background: ArrayLike | None = None,
    *,
    method: str = "ageing",
    strength: float | None = None,
    snorm: bool | None = False,
    selection: Selection = ANY_AGE,
    sessions: Sequence[str] | None = None,
    genders: Sequence[str] | None = None,
) -> Backend:
    """For [U, P] embeddings. `background`, or else they, give the centre and S-norm's cohort.

    A `strength` or `snorm` of None is chosen by cross-validation, on trials across `sessions` and within `genders`.
    The result's `note` says what was chosen. Only the method "ageing" needs `ages`.
    """
    check_choice("method", method, METHODS)
    check_type("selection", selection, Selection, "a Selection")
    if ages is None and method == "ageing":
        raise DataError('ages: the method "ageing" needs them')
    if strength is not None:
        check_number("strength", strength, 0, MOST_STRENGTH)
    if snorm is not None:
        check_flag("snorm", snorm)
    vectors, space = VectorSpace().take("embeddings", embeddings, None)
    others = None if background is None else space.take("background", background, None)[0]
    data, read = _labelled(vectors, speakers, ages, others)
    if sessions is not None:
        named = zip(data.utt2spk, checked_names("sessions", sessions, len(vectors), gaps=True).tolist(), strict=False)
        data = replace(data, utt2session={name: session for name, session in named if session})
    if genders is not None:
        owners = list(data.utt2spk.values())[: len(vectors)]
        data = replace(data, spk2gender=_speakers_genders(owners, _genders(genders, len(vectors)).tolist()))
    settings = BackendSettings(method, selection, strength, snorm=None if snorm is None else bool(snorm))
    return TrainedBackend(**vars(_backends.train_backend(data, read, settings)[0]), space=space)


def score_embeddings(
    backend: Backend, enrolled: ArrayLike, tested: ArrayLike, counts: ArrayLike | None = None
) -> Floats:
    """[N]: each row of `enrolled[N, P]` against the same row of `tested`.

    A row of `enrolled` may be the mean of several recordings' vectors. PLDA takes their number from `counts[N]`.
    """
    models, space = VectorSpace.of(backend).take("enrolled", enrolled, None)
    tests, rows = space.take("tested", tested, len(models))[0], np.arange(len(models))
    sizes = np.ones(len(rows)) if counts is None else checked_array("counts", counts, len(rows), dtype=float)
    if (sizes < 1).any() or (sizes % 1).any():
        raise DataError("counts: each must be a whole number from 1")
    return TrialScorer(backend, models, sizes.astype(int), tests, [""] * 2 * len(rows), (rows, rows)).score()


def train_calibration(
    scores: ArrayLike, is_target: ArrayLike, lapses: ArrayLike | None = None, terms: Sequence[str] = ("lapse",)
) -> Calibration:
    """Without `lapses`, it is blind. Impostors take lapses drawn from the targets', so their own may be NaN."""
    asked = checked_names("terms", terms, None).tolist()
    if "lapse" not in asked or not set(asked) <= {"lapse", *LAPSE_CURVES}:
        raise DataError(f"terms: must hold lapse, and may hold {' and '.join(LAPSE_CURVES)}")
    if lapses is None and asked != ["lapse"]:
        raise DataError(f"lapses: the terms {', '.join(asked)} need them")
    values = checked_array("scores", scores, None, dtype=float)
    rows = np.arange(len(values), dtype=np.int32)
    names = [f"{row:012}" for row in rows]
    trials = Trials(names, names, rows, rows, checked_labels(is_target, len(values)))
    known = {} if lapses is None else {"lapse": checked_lapses(lapses, len(values)).astype(np.float32)}
    facts, settings = TrialFacts.given(names, rows, rows, **known), CalibrationSettings(asked if known else ())
    return train_calibrations(Scores(trials, values), facts, "", settings).informed


def apply_calibration(calibration: Calibration, scores: ArrayLike, lapses: ArrayLike | None = None) -> Floats:
    """Bounded natural-log likelihood ratios. A lapse outside the trained range is refused."""
    check_type("calibration", calibration, Calibration, "a calibration from train_calibration")
    values = checked_array("scores", scores, None, dtype=float)
    if (lapses is None) == ("lapse" in calibration.ranges):
        raise DataError("lapses: give them if and only if the calibration was trained with them")
    terms = {} if lapses is None else {"lapse": np.abs(checked_lapses(lapses, len(values), gaps=False))}
    return calibration.apply(values, terms)


def evaluate(scores: ArrayLike, is_target: ArrayLike, threshold: float | None = None) -> dict[str, Any]:
    """The figures of `eval-hter --json`, without intervals: eer, hter, far, frr (percent), min_dcf, cllr and more."""
    if threshold is not None:
        check_number("threshold", threshold)
    values = checked_array("scores", scores, None, dtype=float, infinite=True)
    anyone = np.zeros(len(values), np.int32)
    trials = Trials(["model"], ["test"], anyone, anyone, checked_labels(is_target, len(values)))
    evaluation = Evaluator(trials, None, Settings(resamples=0)).evaluate(Scores(trials, values), threshold)
    summary = as_json(summarise(evaluation))
    return {name: value for name, value in summary.items() if name not in ("intervals", "speakers")}


def measure_drift(
    scores: ArrayLike,
    speakers: Sequence[str],
    test_speakers: Sequence[str],
    lapses: ArrayLike,
    *,
    ages: ArrayLike | None = None,
    genders: Sequence[str] | None = None,
    same_session: ArrayLike | None = None,
    adjust_for: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
    far: float = 0.01,
    max_frr: float = 0.1,
    threshold: float | None = None,
) -> dict[str, Any]:
    """The figures of `measure-drift --json`. Each array has an entry a trial, and NaN for an unknown lapse or age.

    `speakers`, `ages` and `genders` ("m", "f" or "") are the enrolment's. For a log, `test_speakers` is `speakers`.
    `adjust_for` describes the equipment on both sides, as in {"medium": (of_enrolments, of_tests)}.
    """
    check_number("far", far, 0, 1, least_open=True, most_open=True)
    check_number("max_frr", max_frr, 0, 1, least_open=True, most_open=True)
    if threshold is not None:
        check_number("threshold", threshold)
        if far != _drift.DriftSettings.far:
            raise DataError("give far or threshold, not both")
    values = checked_array("scores", scores, None, dtype=float)
    count = len(values)
    sides = [
        checked_names(name, side, count) for name, side in (("speakers", speakers), ("test_speakers", test_speakers))
    ]
    names, index = np.unique(np.concatenate(sides), return_inverse=True)
    model, test = index.astype(np.int32).reshape(2, -1)
    known, gender = names.tolist(), np.full(count, "") if genders is None else _genders(genders, count)
    sessions = {}
    if same_session is not None:
        sessions["same_session"] = checked_flags("same_session", same_session, count) & (model == test)
    check_type("adjust_for", adjust_for, Mapping | None, "a dict from a name to the enrolments' and the tests' values")
    covariates = {
        name: TrialCovariate(*map(Covariate.of, checked_sides(f"adjust_for[{name!r}]", values, count)))
        for name, values in (adjust_for or {}).items()
    }
    facts = TrialFacts.given(
        known,
        model,
        test,
        gender=gender,
        enrolment_age=checked_ages(ages, count).astype(np.float32),
        lapse=checked_lapses(lapses, count).astype(np.float32),
        covariates=covariates,
        **sessions,
    )
    similarities = as_similarities(
        Scores(Trials(known, known, model, test, model == test), values), option="them negated"
    )
    settings = _drift.DriftSettings(far, max_frr, threshold, equipment=tuple(covariates))
    return as_json(_drift.measure_drift(similarities, facts, settings))


class System:
    """A file from pack-system, or a recipe's system.h5."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._system = read_system(_path("path", path))

    def compare(
        self,
        known: ArrayLike,
        questioned: ArrayLike,
        rate: int,
        years: float | None = None,
        *,
        age: float | None = None,
        gender: str | None = None,
    ) -> Comparison:
        """Mono samples at `rate`. `age` is the known speaker's, at `known`. Raises Refused if no ratio is supported."""
        rate = _rate(rate)
        if years is not None:
            check_number("years", years, 0)
        if age is not None:
            check_number("age", age, 0, MAX_AGE)
        if gender is not None:
            check_choice("gender", gender, GENDERS)
        recordings = [
            CaseRecording(side, side, [checked_samples(side, samples)], rate, rate, age=own)
            for side, samples, own in zip(SIDES, (known, questioned), (age, None), strict=True)
        ]
        return compare(self._system, Case(recordings, gender, years))

    def compare_case(self, manifest: str | PathLike[str]) -> Comparison:
        """As compare-voices --case."""
        return compare(self._system, read_case(_path("manifest", manifest), self._system.scope.sample_rates))


def case_page(comparison: Comparison) -> str:
    """The HTML that compare-voices --report writes."""
    check_type("comparison", comparison, Comparison, "a comparison from a System")
    return _pages.case_page(comparison)


def _rate(rate: int, lowest: int = 1) -> int:
    check_number("rate", rate, lowest, MAX_SAMPLE_RATE)
    if rate % 1:
        raise DataError(f"rate: {rate} is not a whole number of hertz")
    return int(rate)


def _path(name: str, path: str | PathLike[str]) -> Path:
    check_type(name, path, str | PathLike, "a path")
    return Path(path)


def _mixture_and_frames(ubm: Gmm, name: str, recordings: Sequence[ArrayLike]) -> tuple[Mixture, list[Floats]]:
    check_type("ubm", ubm, Gmm, "a UBM from train_ubm")
    return Mixture(ubm), checked_frames(name, recordings, ubm.means.shape[1])


def _speakers_genders(speakers: Sequence[str], genders: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for speaker, gender in zip(speakers, genders, strict=True):
        if gender and found.setdefault(speaker, gender) != gender:
            raise DataError(f'genders: the speaker {speaker} is both "m" and "f"')
    return found


def _genders(genders: Sequence[str], count: int) -> NDArray[np.str_]:
    checked = checked_names("genders", genders, count, gaps=True)
    if not np.isin(checked, ["", *GENDERS]).all():
        raise DataError('genders: each must be "m", "f" or ""')
    return checked


def _labelled(
    rows: Floats, speakers: Sequence[str], ages: ArrayLike | None, background: Floats | None = None
) -> tuple[DataDir, Callable[[Sequence[str]], Floats]]:
    """The labels of utterances that are named by their row, and a function from such names to rows."""
    owners = checked_names("speakers", speakers, len(rows)).tolist()
    years = checked_ages(ages, len(rows))
    rows = rows if background is None else np.concatenate([rows, background])
    names = [f"{row:012}" for row in range(len(rows))]
    strangers = {f"\0{name}": "background" for name in names[len(owners) :]}  # each is a speaker of their own
    utt2spk = dict(zip(names, [*owners, *strangers], strict=True))
    utt2age = {names[row]: float(years[row]) for row in np.flatnonzero(~np.isnan(years))}
    data = DataDir(utt2spk, utt2age=utt2age, spk2role=strangers, path=Path("the training data"))
    return data, lambda names: rows[list(map(int, names))]
