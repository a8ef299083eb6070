"""The main jobs on arrays, without files. Each checks its arguments, and makes its stage's call. See docs/python.md."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speaker_age.arrays import Floats
from speaker_age.checks import check_count, check_number, checked_array, checked_frames, checked_labels, checked_names
from speaker_age.decision.calibrating import CalibrationSettings, train_calibrations
from speaker_age.decision.calibration import LAPSE_CURVES, Calibration
from speaker_age.decision.direction import as_similarities
from speaker_age.errors import DataError, blame
from speaker_age.frontend import features as _features
from speaker_age.frontend.samples import at_rate
from speaker_age.frontend.settings import FrontEnd
from speaker_age.io.corpus.cases import read_case
from speaker_age.io.kinds.systems import read_system
from speaker_age.io.neural_models import DEFAULT_MODEL, locate_model, read_extractor
from speaker_age.limits import LARGEST_VALUE, MAX_AGE, MAX_COMPONENTS, MAX_RANK, MAX_SAMPLE_RATE
from speaker_age.metrics import drift as _drift
from speaker_age.metrics.evaluation import Evaluator, Settings
from speaker_age.metrics.summary import summarise
from speaker_age.models.backends import training as _backends
from speaker_age.models.backends.backend import Backend
from speaker_age.models.backends.scoring import EmbeddingScorer
from speaker_age.models.backends.training import METHODS, MOST_STRENGTH, BackendSettings
from speaker_age.models.factors.eigenageing import train_ageing_subspaces
from speaker_age.models.factors.lowrank import Subspace
from speaker_age.models.factors.total_variability import train_total_variability
from speaker_age.models.gmm import training as _ubms
from speaker_age.models.gmm.mixture import Gmm, Statistics, map_offsets
from speaker_age.models.gmm.posteriors import Mixture
from speaker_age.models.gmm.sampling import FrameStream
from speaker_age.models.gmm.scoring import score_trials
from speaker_age.parallel import thread_map
from speaker_age.protocol.labels import DataDir
from speaker_age.protocol.scores import Scores
from speaker_age.protocol.selection import ANY_AGE, Selection, select_chains
from speaker_age.protocol.side_information import Terms
from speaker_age.protocol.trials import GENDERS, TrialFacts, Trials
from speaker_age.report.case_page import render_case
from speaker_age.systems.casework.case import SIDES, Case, Recording, Refused
from speaker_age.systems.casework.comparing import Comparison, compare
from speaker_age.systems.extractors import IvectorExtractor
from speaker_age.systems.neural import LOWEST_RATE, Begun
from speaker_age.systems.tracking.template import Template

__all__ = [
    "Comparison", "DataError", "FrontEnd", "Refused", "Selection", "System", "Template", "apply_calibration",
    "case_page", "enroll", "evaluate", "extract_embeddings", "extract_features", "extract_ivectors", "measure_drift",
    "score", "score_embeddings", "train_ageing_subspace", "train_backend", "train_calibration",
    "train_ivector_extractor", "train_ubm",
]  # fmt: skip

PAPER_FRONT_END, PAPER_SELECTION = FrontEnd(), Selection()


def extract_features(samples: ArrayLike, rate: int, front_end: FrontEnd = PAPER_FRONT_END) -> Floats:
    """[T, D] features of the speech in mono samples."""
    check_number("rate", rate, 1, MAX_SAMPLE_RATE)
    return _features.extract_features(samples, rate, front_end)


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
    check_number("rate", rate, LOWEST_RATE, MAX_SAMPLE_RATE)
    checked = [checked_array(f"recordings[{index}]", samples, None) for index, samples in enumerate(recordings)]
    if not checked:
        raise DataError("recordings: the list is empty")
    if integers := [index for index, samples in enumerate(recordings) if np.asarray(samples).dtype.kind in "iu"]:
        raise DataError(f"recordings[{integers[0]}]: holds integers; scale them to lie between -1 and 1")
    named = model if isinstance(model, str) else Path(model)
    extractor = read_extractor(named, locate_model(named), front_end, vad, precision)

    def begin(index: int) -> Begun:
        with blame(f"recordings[{index}]"):
            return extractor.begin([at_rate(checked[index], rate, extractor.sample_rate, LOWEST_RATE)])

    return extractor.vectors(thread_map(begin, range(len(checked))))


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
    check_number("relevance", relevance, 1 / LARGEST_VALUE)
    mixture, checked = Mixture(ubm), checked_frames("recordings", recordings, ubm.means.shape[1])
    return np.vstack(list(thread_map(lambda frames: map_offsets(mixture.statistics([frames]), relevance), checked)))


def train_ageing_subspace(
    models: ArrayLike, speakers: Sequence[str], ages: ArrayLike, rank: int = 20, selection: Selection = PAPER_SELECTION
) -> Subspace:
    """From `enroll`'s model of each recording. Leave out the speakers that you will test, and the other gender."""
    check_count("rank", rank, 1, MAX_RANK)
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
    offsets = checked_array("models", models, None, *ubm.means.shape)
    frames = checked_frames("tests", tests, ubm.means.shape[1])
    if subspace:
        checked_array("subspace", subspace.basis, *ubm.means.shape, None)
    scores = np.empty((len(offsets), len(frames)))
    model_rows, test_rows = np.indices(scores.shape).reshape(2, -1)
    for trials, values in score_trials(
        Mixture(ubm),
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
    mixture, checked = Mixture(ubm), checked_frames("recordings", recordings, ubm.means.shape[1])
    statistics = Statistics.join(list(thread_map(lambda frames: mixture.statistics([frames]), checked)))
    subspace, _ = train_total_variability(
        range(len(checked)), lambda rows: statistics[np.array(rows)], (*ubm.means.shape, rank), iterations, seed
    )
    return IvectorExtractor(mixture, subspace)


def extract_ivectors(extractor: IvectorExtractor, recordings: Sequence[ArrayLike]) -> Floats:
    """[U, R] from each recording's features."""
    return extractor.extract(checked_frames("recordings", recordings, extractor.mixture.ubm.means.shape[1]))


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
    if method not in METHODS:
        raise DataError(f"method: {method!r} is not one of {', '.join(METHODS)}")
    if ages is None and method == "ageing":
        raise DataError('ages: the method "ageing" needs them')
    if strength is not None:
        check_number("strength", strength, 0, MOST_STRENGTH)
    vectors = checked_array("embeddings", embeddings, None, None)
    others = None if background is None else checked_array("background", background, None, vectors.shape[1])
    data, read = _labelled(vectors, speakers, ages, others)
    if sessions is not None:
        sittings = checked_names("sessions", sessions, len(vectors)).tolist()
        data = replace(data, utt2session=dict(zip(data.utt2spk, sittings, strict=False)))
    if genders is not None:
        owned = zip(data.utt2spk.values(), _genders(genders, len(vectors)).tolist(), strict=False)
        data = replace(data, spk2gender=dict(owned))
    settings = BackendSettings(method, selection, strength, snorm=None if snorm is None else bool(snorm))
    return _backends.train_backend(data, read, settings)[0]


def score_embeddings(
    backend: Backend, enrolled: ArrayLike, tested: ArrayLike, counts: ArrayLike | None = None
) -> Floats:
    """[N]: each row of `enrolled[N, P]` against the same row of `tested`.

    A row of `enrolled` may be the mean of several recordings' vectors. PLDA takes their number from `counts[N]`.
    """
    left = checked_array("enrolled", enrolled, None, len(backend.transform.centre))
    vectors, rows = np.concatenate([left, checked_array("tested", tested, *left.shape)]), np.arange(len(left))
    ones = np.ones(len(left))
    given = ones if counts is None else checked_array("counts", counts, len(left), dtype=float)
    if (given < 1).any() or (given % 1).any():
        raise DataError("counts: each must be a whole number from 1")
    scorer = EmbeddingScorer(backend, vectors, [""] * len(vectors), np.append(given, ones).astype(int))
    return scorer.score(rows, rows + len(left))


def train_calibration(
    scores: ArrayLike, is_target: ArrayLike, lapses: ArrayLike | None = None, terms: Sequence[str] = ("lapse",)
) -> Calibration:
    """Without `lapses`, it is blind. Impostors take lapses drawn from the targets', so their own may be NaN."""
    if "lapse" not in terms or not set(terms) <= {"lapse", *LAPSE_CURVES}:
        raise DataError(f"terms: must hold lapse, and may hold {' and '.join(LAPSE_CURVES)}")
    values = checked_array("scores", scores, None, dtype=float)
    rows, unknown = np.arange(len(values), dtype=np.int32), np.full(len(values), np.nan)
    names = [f"{row:012}" for row in rows]
    trials = Trials(names, names, rows, rows, checked_labels(is_target, len(values)))
    years = unknown if lapses is None else checked_array("lapses", lapses, len(values), gaps=True)
    facts = TrialFacts(names, rows, rows, np.full(len(rows), ""), unknown, years, unknown, np.zeros(len(rows), bool))
    settings = CalibrationSettings(() if lapses is None else terms)
    return train_calibrations(Scores(trials, values), facts, "", settings).informed


def apply_calibration(calibration: Calibration, scores: ArrayLike, lapses: ArrayLike | None = None) -> Floats:
    """Bounded natural-log likelihood ratios. A lapse outside the trained range is refused."""
    values = checked_array("scores", scores, None, dtype=float)
    if (lapses is None) == ("lapse" in calibration.ranges):
        raise DataError("lapses: give them if and only if the calibration was trained with them")
    return calibration.apply(values, _terms(lapses, values))


def evaluate(scores: ArrayLike, is_target: ArrayLike, threshold: float | None = None) -> dict[str, Any]:
    """The figures of `eval-hter --json`, without intervals: eer, hter, far, frr (percent), min_dcf, cllr and more."""
    if threshold is not None:
        check_number("threshold", threshold)
    values = checked_array("scores", scores, None, dtype=float, infinite=True)
    anyone = np.zeros(len(values), np.int32)
    trials = Trials(["model"], ["test"], anyone, anyone, checked_labels(is_target, len(values)))
    summary = summarise(Evaluator(trials, None, Settings(resamples=0)).evaluate(Scores(trials, values), threshold))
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
    far: float = 0.01,
    max_frr: float = 0.1,
    threshold: float | None = None,
) -> dict[str, Any]:
    """The figures of `measure-drift --json`. Each array has an entry a trial, and NaN for an unknown lapse or age.

    `speakers`, `ages` and `genders` ("m", "f" or "") are the enrolment's. For a log, `test_speakers` is `speakers`.
    """
    check_number("far", far, 1 / LARGEST_VALUE, 1 - 1e-9)
    check_number("max_frr", max_frr, 0, 1)
    if threshold is not None:
        check_number("threshold", threshold)
    values = checked_array("scores", scores, None, dtype=float)
    count = len(values)
    sides = [
        checked_names(name, side, count) for name, side in (("speakers", speakers), ("test_speakers", test_speakers))
    ]
    names, index = np.unique(np.concatenate(sides), return_inverse=True)
    model, test = index.astype(np.int32).reshape(2, -1)
    gender = _genders([""] * count if genders is None else genders, count)
    marks = np.zeros(count) if same_session is None else checked_array("same_session", same_session, count)
    unknown, known = np.full(count, np.nan), names.tolist()
    age = checked_array("ages", unknown if ages is None else ages, count, gaps=True)
    lapse = checked_array("lapses", lapses, count, gaps=True)
    facts = TrialFacts(known, model, test, gender, age, lapse, unknown, (marks != 0) & (model == test))
    similarities = as_similarities(
        Scores(Trials(known, known, model, test, model == test), values), option="them negated"
    )
    return _drift.measure_drift(similarities, facts, _drift.DriftSettings(far, max_frr, threshold))


class System:
    """A file from pack-system, or a recipe's system.h5."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._system = read_system(Path(path))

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
        check_number("rate", rate, 1, MAX_SAMPLE_RATE)
        if years is not None:
            check_number("years", years, 0)
        if age is not None:
            check_number("age", age, 0, MAX_AGE)
        if gender not in (None, *GENDERS):
            raise DataError('gender: must be "m", "f" or None')
        recordings = [
            Recording(side, side, [checked_array(side, samples, None)], rate, rate, age=own)
            for side, samples, own in zip(SIDES, (known, questioned), (age, None), strict=True)
        ]
        return compare(self._system, Case(recordings, gender, years))

    def compare_case(self, manifest: str | PathLike[str]) -> Comparison:
        """As compare-voices --case."""
        return compare(self._system, read_case(Path(manifest), self._system.scope.sample_rates))


def case_page(comparison: Comparison) -> str:
    """The HTML that compare-voices --report writes."""
    return render_case(asdict(comparison))


def _terms(lapses: ArrayLike | None, scores: Floats) -> Terms:
    return {} if lapses is None else {"lapse": np.abs(checked_array("lapses", lapses, len(scores), dtype=float))}


def _genders(genders: Sequence[str], count: int) -> NDArray[np.str_]:
    checked = checked_names("genders", genders, count)
    if not np.isin(checked, ["", *GENDERS]).all():
        raise DataError('genders: each must be "m", "f" or ""')
    return checked


def _labelled(
    rows: Floats, speakers: Sequence[str], ages: ArrayLike | None, background: Floats | None = None
) -> tuple[DataDir, Callable[[Sequence[str]], Floats]]:
    """The labels of utterances that are named by their row, and a function from such names to rows."""
    owners = checked_names("speakers", speakers, len(rows)).tolist()
    years = np.empty(0) if ages is None else checked_array("ages", ages, len(rows), dtype=float)
    rows = rows if background is None else np.concatenate([rows, background])
    names = [f"{row:012}" for row in range(len(rows))]
    strangers = {f"\0{name}": "background" for name in names[len(owners) :]}  # each is a speaker of their own
    utt2spk = dict(zip(names, [*owners, *strangers], strict=True))
    data = DataDir(utt2spk, {}, dict(zip(names, years.tolist(), strict=False)), spk2role=strangers)
    return replace(data, path=Path("the training data")), lambda names: rows[list(map(int, names))]
